"""The result of one query, and why the edge answered alone if it did."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.requests import Ranked, Request
from pwcmoe.edge.sender import EdgeReason, SkipReason
from pwcmoe.edge.slots import Slot
from pwcmoe.errors import StationRefusedError
from pwcmoe.mask.masked import Masked
from pwcmoe.wire.station import Status

_FAILURES: dict[int, tuple[EdgeReason, str]] = {
    Status.DEADLINE_EXCEEDED: ("deadline", "the station did not answer in time"),
    Status.RESOURCE_EXHAUSTED: ("unavailable", "the station is overloaded"),
    Status.OUT_OF_RANGE: ("unavailable", "a message to or from the station is too large"),
    Status.INTERNAL: ("unavailable", "the station's model failed on this request"),
    Status.UNAVAILABLE: ("unavailable", "the station cannot be reached"),
}


@dataclass(frozen=True, slots=True)
class TokenFate:
    start: int
    end: int
    fate: Literal["private", "sent", "kept"]
    """`sent` means handed to the transport, even if the call then failed."""
    why: Literal["not_needed", "over_budget", "offline"] | None = None
    """Why a public token was `kept` on the device."""

    def to_json(self) -> dict[str, Any]:
        found = {"start": self.start, "end": self.end, "fate": self.fate}
        return found if self.why is None else found | {"why": self.why}


def token_fates(
    masked: Masked, positions: Sequence[int], wanted: Sequence[int] | None = None
) -> tuple[TokenFate, ...]:
    """`positions` are those of the public view that were sent, and `wanted` those that would have
    been if there were room. It is None with no link."""
    starts, fates = masked.view_tokens, []
    sent, cut = ({starts[position] for position in some} for some in (positions, wanted or ()))
    for i, ((start, end, *_), kind) in enumerate(
        zip(masked.query.tokens, masked.types, strict=True)
    ):
        if kind or i in sent:
            fates.append(TokenFate(start, end, "private" if kind else "sent"))
        elif wanted is None:
            fates.append(TokenFate(start, end, "kept", "offline"))
        else:
            fates.append(TokenFate(start, end, "kept", "over_budget" if i in cut else "not_needed"))
    return tuple(fates)


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    label: str
    """The best guess, even when `unsure`."""
    confidence: float
    unsure: bool
    edge_reason: EdgeReason | None
    """Why the edge answered alone, or None if the station took part."""
    edge_detail: str | None
    """What went wrong with the station, if something did."""
    tokens: tuple[TokenFate, ...]
    uplink: bytes
    """Every byte of the request that depends on the query."""
    request_bytes: int
    """The whole request message: the uplink, the fingerprint and their field tags."""
    downlink_bytes: int
    """The whole response message."""
    public_model: bool = False
    """A PAC station's budget is spent, and its public model gave the label."""
    slots: tuple[Slot, ...] = ()
    """Their values are the user's own words, which may be secrets."""
    skipped_because: SkipReason | None = None
    """Why there was no call, where `edge_reason` is `skipped`."""
    ranking: tuple[Ranked, ...] = ()
    """The ten likeliest labels, from `label` down."""
    requests: tuple[Request, ...] = ()
    """Each thing that the text asks for, in its order. There is none if the answer is `unsure`."""

    @property
    def answered_by(self) -> Literal["station", "edge"]:
        return "edge" if self.edge_reason else "station"

    def to_json(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "confidence": round(self.confidence, 4),
            "unsure": self.unsure,
            "answered_by": self.answered_by,
            "edge_reason": self.edge_reason,
            "skipped_because": self.skipped_because,
            "edge_detail": self.edge_detail,
            "tokens": [token.to_json() for token in self.tokens],
            "uplink": self.uplink.hex(),
            "request_bytes": self.request_bytes,
            "downlink_bytes": self.downlink_bytes,
            "public_model": self.public_model,
            "slots": [slot.to_json() for slot in self.slots],
            "ranking": [each.to_json() for each in self.ranking],
            "requests": [request.to_json() for request in self.requests],
        }


def explain_failure(status: int, bundle: Bundle) -> tuple[EdgeReason, str]:
    """Raises for a refusal, which trying again would not cure."""
    if status == Status.FAILED_PRECONDITION:
        raise StationRefusedError(
            f"the station does not host this model ({bundle.contract.fingerprint}); "
            "serve this bundle, or one trained with --for-devices from it"
        )
    if status in (Status.UNAUTHENTICATED, Status.PERMISSION_DENIED):
        raise StationRefusedError("the station refused this edge's token or certificate")
    return _FAILURES.get(status, ("unavailable", f"the station failed with status {status}"))
