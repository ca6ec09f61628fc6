"""The way of one turn through the edge: mask, select, send, fill."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.answer import TokenFate, explain_failure, token_fates
from pwcmoe.edge.filling import Filler
from pwcmoe.edge.options import Options
from pwcmoe.edge.reply_sender import ReplyPlan, ReplySender, Turn
from pwcmoe.edge.sender import EdgeReason
from pwcmoe.errors import StationRefusedError
from pwcmoe.privacy.blanks import Blank, blanks_of
from pwcmoe.privacy.mask import Mask
from pwcmoe.wire.dialogue import MAX_HISTORY, MAX_REPLY_CHARACTERS
from pwcmoe.wire.station import ReplyTransport, RequestError, Status
from pwcmoe.wire.v1.station_pb2 import COMPLETE


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    reply: str
    """With its blanks filled. `[?]` stands where there was nothing to fill in."""
    complete: bool
    """False if there is no reply, or only the start of one."""
    unfilled: tuple[str, ...]
    """Each reference that became `[?]`, as the station wrote it."""
    public_model: bool
    """A PAC station's budget is spent, and its public model wrote some or all of this."""
    edge_reason: EdgeReason | None
    """Why nothing was sent, or why the reply broke off."""
    edge_detail: str | None
    tokens: tuple[TokenFate, ...]
    uplink: bytes
    """Every byte of the request that depends on the conversation: this turn, then the history."""
    request_bytes: int
    downlink_bytes: int

    def to_json(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self.__slots__}
        tokens = [token.to_json() for token in self.tokens]
        return values | {
            "unfilled": list(self.unfilled),
            "tokens": tokens,
            "uplink": self.uplink.hex(),
        }


class Conversation:
    """One user's turns, in order. What it remembers stays in this process."""

    def __init__(
        self, bundle: Bundle, mask: Mask, sender: ReplySender, station: ReplyTransport | None
    ) -> None:
        self._bundle, self._mask, self._sender, self._station = bundle, mask, sender, station
        self._history: list[Turn] = []
        self._blanks: dict[int, Blank] = {}
        self._lock = threading.Lock()

    def say(
        self,
        text: str,
        options: Options | None = None,
        on_text: Callable[[str], object] | None = None,
    ) -> Reply:
        """`on_text` is given each new stretch of the filled reply as it arrives."""
        options, masked = options or Options(), self._mask.explain(text)
        blanks, view = blanks_of(masked), masked.view(self._bundle.codebook)
        with self._lock:
            plan = ReplyPlan(reason="offline")
            if self._station is not None:
                plan = self._sender.plan(view, self._history, options)
            known = self._blanks | dict(zip(plan.new_blanks, blanks, strict=False))
            filler = Filler(lambda number: known.get(plan.blank(number) or 0))
            hearing = _Hearing(self._bundle, plan, filler)
            if plan.reason is None and self._station is not None:
                pieces = hearing.listen(self._station, options)
                try:
                    for piece in pieces:
                        if piece and on_text is not None:
                            on_text(piece)
                finally:
                    # `on_text` has seen the secrets, so its failure must not change the history.
                    deque(pieces, 0)
                    if hearing.bytes:
                        self._remember(plan.turn(filler.heard), known)
        return Reply(
            reply=filler.filled,
            complete=hearing.complete,
            unfilled=tuple(filler.unfilled),
            public_model=hearing.public_model,
            edge_reason=hearing.reason,
            edge_detail=hearing.detail,
            tokens=token_fates(masked, plan.positions),
            uplink=plan.request.indices + plan.request.history,
            request_bytes=plan.request.ByteSize(),
            downlink_bytes=hearing.bytes,
        )

    def _remember(self, turn: Turn, known: dict[int, Blank]) -> None:
        self._history = [*self._history, turn][-MAX_HISTORY:]
        self._blanks = {n: b for n, b in known.items() if n >= self._history[0].blanks.start}


class _Hearing:
    """One stream from the station, and how it ended."""

    def __init__(self, bundle: Bundle, plan: ReplyPlan, filler: Filler) -> None:
        self._bundle, self._request, self._filler = bundle, plan.request, filler
        self.reason = plan.reason
        self.detail: str | None = None
        self.complete = self.public_model = False
        self.bytes = 0

    def listen(self, station: ReplyTransport, options: Options) -> Iterator[str]:
        yield from self._pieces(station, options)
        yield self._filler.flush()

    def _pieces(self, station: ReplyTransport, options: Options) -> Iterator[str]:
        characters = 0
        try:
            pieces = station.reply(self._request, options.timeout_s)
            for piece in pieces:
                self.bytes += piece.ByteSize()
                self.public_model |= piece.public_model
                if (characters := characters + len(piece.text)) > MAX_REPLY_CHARACTERS:
                    break
                self.complete = piece.ending == COMPLETE
                yield self._filler.add(piece.text, last=self.complete)
                if piece.ending:
                    self.detail = None if self.complete else "the reply reached its length limit"
                    return
            raise RequestError(Status.UNAVAILABLE, "")
        except RequestError as error:
            if error.status == Status.UNIMPLEMENTED:
                raise StationRefusedError(
                    "the station writes no replies for this bundle; start it with --language-model"
                ) from None
            self.reason, self.detail = explain_failure(error.status, self._bundle)
            if self.bytes and self.reason == "unavailable":
                self.detail = "the reply broke off"
