"""The result of one query."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pwcmoe.edge.sender import EdgeReason
from pwcmoe.privacy.masked import Masked


@dataclass(frozen=True, slots=True)
class TokenFate:
    start: int
    end: int
    fate: Literal["private", "sent", "kept"]
    """`sent` means handed to the transport, even if the call then failed."""

    def to_json(self) -> dict[str, Any]:
        return {"start": self.start, "end": self.end, "fate": self.fate}


def token_fates(masked: Masked, positions: Sequence[int]) -> tuple[TokenFate, ...]:
    """`positions` are those of the public view that were sent."""
    starts = masked.view_tokens
    sent = {starts[position] for position in positions}
    return tuple(
        TokenFate(token.start, token.end, "private" if kind else "sent" if i in sent else "kept")
        for i, (token, kind) in enumerate(zip(masked.query.tokens, masked.types, strict=True))
    )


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
            "edge_detail": self.edge_detail,
            "tokens": [token.to_json() for token in self.tokens],
            "uplink": self.uplink.hex(),
            "request_bytes": self.request_bytes,
            "downlink_bytes": self.downlink_bytes,
            "public_model": self.public_model,
        }
