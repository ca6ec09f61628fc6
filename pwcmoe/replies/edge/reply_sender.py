"""Build the request for a reply. Like `sender`, it is given only public views, and past replies
as the station wrote them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.models import load_model, load_ranker
from pwcmoe.edge.options import Options
from pwcmoe.edge.selection import Importance
from pwcmoe.edge.sender import EdgeReason, fit_budget, rank
from pwcmoe.mask.view import BLANK, PublicView
from pwcmoe.replies.edge.needed import Needed
from pwcmoe.replies.history import HistoryCodec
from pwcmoe.replies.references import renumber, without_first
from pwcmoe.wire.station import MAX_HISTORY, MAX_REPLY_CHARACTERS
from pwcmoe.wire.uplink import IndexCodec
from pwcmoe.wire.v1.station_pb2 import ReplyRequest

_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Turn:
    """An exchange as it crossed the link. Blanks are counted through the whole conversation."""

    indices: bytes
    blanks: range
    reply: str


@dataclass(frozen=True, slots=True)
class ReplyPlan:
    """What to send for one view, or why nothing is sent."""

    request: ReplyRequest = field(default_factory=ReplyRequest)
    positions: tuple[int, ...] = ()
    blanks: range = range(0)
    """The blanks that the request holds, history and all. It numbers the first of them 1."""
    new_blanks: range = range(0)
    reason: EdgeReason | None = None
    wanted: Sequence[int] = ()
    """The positions that would be sent if there were room."""

    def of_sent_blanks(self, view: PublicView, values: Sequence[_T]) -> list[_T]:
        """`values` has one for each blank of the view."""
        blanks = (position for position, index in enumerate(view.indices) if index == BLANK)
        return [v for at, v in zip(blanks, values, strict=True) if at in self.positions]

    @property
    def history(self) -> bytes:
        return self.request.packed_history

    def blank(self, number: int) -> int | None:
        """Which of the conversation's blanks a reply means by `number`, if any."""
        return self.blanks[number - 1] if 1 <= number <= len(self.blanks) else None

    def turn(self, reply: str) -> Turn:
        return Turn(self.request.indices, self.new_blanks, renumber(reply, self.blank))


class ReplySender:
    def __init__(self, bundle: Bundle) -> None:
        self._fingerprint, self._codec = bundle.fingerprint, IndexCodec(bundle.codebook.code_bits)
        model = load_model(bundle) if bundle.classifies else None
        self._importance = Importance(model or load_ranker(bundle))
        task_words = () if model is None else model.task_words
        self._needed = Needed(bundle.codebook, bundle.contract.language, task_words)
        self._history = HistoryCodec(bundle.codebook)

    def plan(self, view: PublicView, history: Sequence[Turn], options: Options) -> ReplyPlan:
        """The best word, the blanks in order, the other words, and then the latest turns."""
        needed = self._needed_positions(view, history, options)
        if not needed or options.expect is not None:
            return ReplyPlan(reason="skipped")
        wanted = rank(view, self._importance(view), options, needed) if view.positions else []
        blanks, words = (
            [p for p in needed if view.indices[p] == BLANK],
            wanted[: options.max_tokens],
        )
        positions = fit_budget(view, [*words[:1], *blanks, *words[1:]], self._codec, options)
        if not positions or options.max_tokens == 0:
            return ReplyPlan(reason="budget", wanted=wanted)
        indices = [view.indices[position] for position in positions]
        payload, budget = self._codec.encode(indices), options.budget_bytes
        start = history[-1].blanks.stop if history else 1
        new = range(start, start + indices.count(BLANK))
        first, earlier = start, b""
        counts = range(1, min(len(history), MAX_HISTORY) + 1)
        for count in counts[-1:] if budget is None else counts:
            longer = self._history.encode(_renumbered(history[-count:]))
            if budget is not None and len(payload) + len(longer) > budget:
                break
            first, earlier = history[-count].blanks.start, longer
        request = ReplyRequest(
            fingerprint=self._fingerprint, indices=payload, packed_history=earlier
        )
        return ReplyPlan(request, positions, range(first, new.stop), new, wanted=wanted)

    def _needed_positions(
        self, view: PublicView, history: Sequence[Turn], options: Options
    ) -> Sequence[int]:
        if options.send == "needed" and (relevance := self._importance.relevance(view)):
            return self._needed(view, relevance.kept, history[-1].reply if history else "")
        return range(len(view.indices))


def _renumbered(turns: Sequence[Turn]) -> list[tuple[bytes, str]]:
    gone = turns[0].blanks.start - 1
    return [(t.indices, without_first(gone, t.reply)[:MAX_REPLY_CHARACTERS]) for t in turns]
