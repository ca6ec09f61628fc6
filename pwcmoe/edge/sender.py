"""Build a request. Nothing here can reach a query's text: it is given only the public view."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.local import Guess, LocalModel
from pwcmoe.edge.options import Options
from pwcmoe.edge.selection import RECENT_VIEWS, Importance, kept_words
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.view import PublicView
from pwcmoe.wire.uplink import MAX_TOKENS, EmbeddingCodec, IndexCodec, UplinkCodec
from pwcmoe.wire.v1.station_pb2 import ClassifyRequest

EdgeReason = Literal["offline", "skipped", "budget", "deadline", "unavailable"]
SkipReason = Literal["sure", "no_request", "all_private", "follow_up"]
_CERTAIN = 1 - 1e-9


@dataclass(frozen=True, slots=True)
class Plan:
    """What to send for one view, or why nothing is sent."""

    positions: tuple[int, ...] = ()
    uplink: bytes = b""
    coverage: float = 0.0
    """The predicted importance of the chosen tokens, from 0 to 1."""
    reason: EdgeReason | None = None
    skipped_because: SkipReason | None = None
    wanted: Sequence[int] = ()
    """The positions that would be sent if there were room."""


def rank(
    view: PublicView, importance: Sequence[float], options: Options, allowed: Iterable[int]
) -> list[int]:
    """Those of the `allowed` positions that the selector wants, best first."""
    ranking = list(options.selector.rank(view, importance))
    if len(set(ranking).intersection(view.positions)) != len(ranking):
        raise PwcmoeError("a selector must return positions of public tokens, each once")
    return list(filter(set(allowed).__contains__, ranking))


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
        if options.expect is not None:
            return Plan(reason="skipped", skipped_because="follow_up")
        if not (allowed := view.positions):
            return Plan(reason="skipped", skipped_because="all_private")
        if options.send == "needed" and (relevance := self.importance.relevance(view)):
            kept, needed = kept_words(view, relevance), self._local.task_words
            if not (allowed := [p for p in kept if view.indices[p] in needed]):
                return Plan(reason="skipped", skipped_because="no_request")
            least = self._local.sure_above if options.skip_above is None else options.skip_above
            is_sure = (guess := self.guess(view)).share >= least
            # The gate knows a request by its form, and the head whether it is one of this task.
            is_foreign = relevance.best + guess.lead < relevance.thresholds.call
            if is_foreign and least <= _CERTAIN:
                return Plan(reason="skipped", skipped_because="no_request")
        else:
            is_sure = options.skip_above is not None and self.confidence(view) >= options.skip_above
        if is_sure:
            return Plan(reason="skipped", skipped_because="sure")
        importance = self.importance(view)
        wanted = rank(view, importance, options, allowed)
        if not (positions := fit_budget(view, wanted[: options.max_tokens], self.codec, options)):
            return Plan(reason="budget", wanted=wanted)
        uplink = self.codec.encode([view.indices[position] for position in positions])
        return Plan(positions, uplink, sum(importance[p] for p in positions), wanted=wanted)

    def request(self, plan: Plan) -> ClassifyRequest:
        if self._form == "indices":
            return ClassifyRequest(fingerprint=self._fingerprint, indices=plan.uplink)
        return ClassifyRequest(fingerprint=self._fingerprint, embeddings=plan.uplink)

    def confidence(self, view: PublicView) -> float:
        return self.guess(view).confidence

    def _guess(self, view: PublicView) -> Guess:
        """From the public words alone. The edge's usual answer has seen the secrets."""
        relevance = self.importance.relevance(view)
        if not kept_words(view, relevance):
            return Guess(0, 0.0, 0.0)
        read, penalties = view.positions, list[float]()
        if relevance is not None:
            read = [p for p in read if relevance.penalties[p] <= relevance.thresholds.faint]
            penalties = [relevance.penalties[position] for position in read]
        words = [view.indices[position] for position in read]
        label, confidence, share, lead = self._local.guess(words, penalties)
        return Guess(label, min(confidence, _CERTAIN), min(share, _CERTAIN), lead)
