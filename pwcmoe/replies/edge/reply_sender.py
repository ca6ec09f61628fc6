"""Build the request for a reply. Like `sender`, it is given only public views, and past replies
as the station wrote them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.models import load_ranker
from pwcmoe.edge.options import Options
from pwcmoe.edge.selection import Importance
from pwcmoe.edge.sender import EdgeReason, fit_budget, rank
from pwcmoe.mask.view import BLANK, PublicView
from pwcmoe.replies.history import HistoryCodec
from pwcmoe.replies.references import renumber, without_first
from pwcmoe.wire.station import MAX_HISTORY, MAX_REPLY_CHARACTERS
from pwcmoe.wire.uplink import IndexCodec
from pwcmoe.wire.v1.station_pb2 import ReplyRequest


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
        self._importance = Importance(load_ranker(bundle))
        self._history = HistoryCodec(bundle.codebook)

    def plan(self, view: PublicView, history: Sequence[Turn], options: Options) -> ReplyPlan:
        """The best word, the blanks in order, the other words, and then the latest turns."""
        if not view.indices:
            return ReplyPlan(reason="skipped")
        words = rank(view, self._importance(view), options, view.positions)[: options.max_tokens]
        blanks = [position for position, index in enumerate(view.indices) if index == BLANK]
        positions = fit_budget(view, [*words[:1], *blanks, *words[1:]], self._codec, options)
        if not positions or options.max_tokens == 0:
            return ReplyPlan(reason="budget")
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
        return ReplyPlan(request, positions, range(first, new.stop), new)


def _renumbered(turns: Sequence[Turn]) -> list[tuple[bytes, str]]:
    gone = turns[0].blanks.start - 1
    return [(t.indices, without_first(gone, t.reply)[:MAX_REPLY_CHARACTERS]) for t in turns]
