"""Build a request. Nothing here can reach a query's text: it is given only the public view."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.local import LocalModel
from pwcmoe.edge.options import Options
from pwcmoe.edge.selection import RECENT_VIEWS, Importance
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.view import PublicView
from pwcmoe.wire.uplink import MAX_TOKENS, EmbeddingCodec, IndexCodec, UplinkCodec
from pwcmoe.wire.v1.station_pb2 import ClassifyRequest

EdgeReason = Literal["offline", "skipped", "budget", "deadline", "unavailable"]


@dataclass(frozen=True, slots=True)
class Plan:
    """What to send for one view, or why nothing is sent."""

    positions: tuple[int, ...] = ()
    uplink: bytes = b""
    coverage: float = 0.0
    """The predicted importance of the chosen tokens, from 0 to 1."""
    reason: EdgeReason | None = None


def rank(view: PublicView, importance: Sequence[float], options: Options) -> list[int]:
    """The positions of the public tokens that the token limit allows, best first."""
    ranking = list(options.selector.rank(view, importance))
    if len(set(ranking).intersection(view.positions)) != len(ranking):
        raise PwcmoeError("a selector must return positions of public tokens, each once")
    return ranking[: options.max_tokens]


def fit_budget(
    view: PublicView, ranking: Sequence[int], codec: UplinkCodec, options: Options
) -> tuple[int, ...]:
    """The longest prefix of the ranking whose encoding fits, in the order of the query."""
    words = [view.indices[position] for position in ranking[:MAX_TOKENS]]
    count = len(words)
    if (budget := options.budget_bytes) is not None:
        count = bisect_right(range(1, count + 1), budget, key=lambda n: codec.size(words[:n]))
    return tuple(sorted(ranking[:count]))


class Sender:
    def __init__(self, bundle: Bundle, local: LocalModel) -> None:
        self._fingerprint, self._form = bundle.fingerprint, bundle.contract.uplink
        self._local = local
        self.codec: UplinkCodec = (
            IndexCodec(bundle.codebook.code_bits)
            if self._form == "indices"
            else EmbeddingCodec(local.vectors(bundle.codebook.words))
        )
        self.importance = Importance(local)
        self.guess = lru_cache(RECENT_VIEWS)(self._guess)

    def plan(self, view: PublicView, options: Options) -> Plan:
        if not view.positions or options.expect is not None:
            return Plan(reason="skipped")
        if options.skip_above is not None and self.confidence(view) >= options.skip_above:
            return Plan(reason="skipped")
        importance = self.importance(view)
        positions = fit_budget(view, rank(view, importance, options), self.codec, options)
        if not positions:
            return Plan(reason="budget")
        uplink = self.codec.encode([view.indices[position] for position in positions])
        return Plan(positions, uplink, sum(importance[position] for position in positions))

    def request(self, plan: Plan) -> ClassifyRequest:
        if self._form == "indices":
            return ClassifyRequest(fingerprint=self._fingerprint, indices=plan.uplink)
        return ClassifyRequest(fingerprint=self._fingerprint, embeddings=plan.uplink)

    def confidence(self, view: PublicView) -> float:
        return self.guess(view)[1] if view.positions else 0.0

    def _guess(self, view: PublicView) -> tuple[int, float]:
        """From the public words alone. The edge's usual answer has seen the secrets."""
        label, confidence = self._local.guess([view.indices[p] for p in view.positions])
        return label, min(confidence, 1 - 1e-9)
