"""The way of one turn through the edge: mask, select, send, fill."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass
from functools import cached_property
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, Literal

from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.answer import TokenFate, token_fates
from pwcmoe.edge.credentials import credential_tokens
from pwcmoe.edge.options import Options, for_a_reply
from pwcmoe.edge.sender import EdgeReason
from pwcmoe.mask.mask import Mask
from pwcmoe.replies.edge.approved import Approved, Covering, Responses
from pwcmoe.replies.edge.blanks import Blank, blanks_of
from pwcmoe.replies.edge.reply_sender import ReplyPlan, ReplySender, Turn
from pwcmoe.replies.edge.reply_stream import ReplyStream
from pwcmoe.wire.station import MAX_HISTORY, ReplyTransport

if TYPE_CHECKING:
    import asyncio

_Skip = Literal["approved", "follow_up", "no_request"]
_DISAGREE = "the public words chose an approved answer, and the private ones a label that has none"
_NO_REQUEST = "no word of it was taken for a request; --send all would send it"


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    reply: str
    """With its blanks filled. `[?]` stands where there was nothing to fill in, or in an address."""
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
    approved_for: str | None = None
    """The label whose approved answer this is, if it is one."""
    skipped_because: _Skip | None = None
    """Why there was no call, where `edge_reason` is `skipped`."""
    credentials: tuple[tuple[int, int], ...] = ()
    """The start and end in `reply` of each password, PIN or code. `to_json` hides them."""

    def to_json(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self.__slots__}
        tokens = [token.to_json() for token in self.tokens]
        reply = self.reply
        for start, end in self.credentials:
            reply = reply[:start] + "*" * (end - start) + reply[end:]
        return values | {
            "reply": reply,
            "credentials": list(map(list, self.credentials)),
            "unfilled": list(self.unfilled),
            "tokens": tokens,
            "uplink": self.uplink.hex(),
        }


class Conversation:
    """One user's turns, in order. What it remembers stays in this process."""

    def __init__(
        self,
        bundle: Bundle,
        mask: Mask,
        sender: ReplySender,
        station: ReplyTransport | None,
        responses: Responses | None = None,
    ) -> None:
        self._bundle, self._mask, self._sender, self._station = bundle, mask, sender, station
        self._responses = responses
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
        show = on_text or (lambda _: None)
        with self._lock:
            turn = _Exchange(self, text, for_a_reply(options))
            if self._station is not None:
                pieces = turn.stream.listen(self._station, turn.options.timeout_s)
                try:
                    for piece in filter(None, pieces):
                        if shown := turn.shown_for(piece):
                            show(shown)
                finally:
                    # `on_text` has seen the secrets, so its failure must not change the history.
                    deque(pieces, 0)
                    self._remember(turn)
        reply, rest = turn.finish()
        if rest:
            show(rest)
        return reply

    async def asay(
        self,
        text: str,
        options: Options | None = None,
        on_text: Callable[[str], object] | None = None,
    ) -> Reply:
        """As `say`, and `on_text` may be a coroutine function. Cancelling it cancels the call, and
        leaves the turn out of the history."""
        import asyncio

        async def show(shown: str) -> None:
            if shown and on_text is not None and isawaitable(result := on_text(shown)):
                await result

        async def listen(station: ReplyTransport) -> None:
            try:
                async with aclosing(turn.stream.alisten(station, turn.options.timeout_s)) as heard:
                    async for piece in heard:
                        pieces.put_nowait(piece)
                self._remember(turn)
            finally:
                pieces.put_nowait(None)

        async with self._async_lock:
            turn = await asyncio.to_thread(_Exchange, self, text, for_a_reply(options))
            if self._station is not None:
                pieces = asyncio.Queue[str | None]()
                listening = asyncio.create_task(listen(self._station))
                try:
                    while (piece := await pieces.get()) is not None:
                        await show(piece and turn.shown_for(piece))
                except asyncio.CancelledError:
                    listening.cancel()
                    raise
                finally:
                    await listening
        reply, rest = await asyncio.to_thread(turn.finish)
        await show(rest)
        return reply

    @cached_property
    def _async_lock(self) -> "asyncio.Lock":
        import asyncio

        return asyncio.Lock()

    def _remember(self, turn: "_Exchange") -> None:
        if turn.stream.answered:
            heard = turn.plan.turn(turn.stream.filler.heard)
            self._history = [*self._history, heard][-MAX_HISTORY:]
            first = self._history[0].blanks.start
            self._blanks = {n: blank for n, blank in turn.blanks.items() if n >= first}


class _Exchange:
    """One turn. The call is planned here, and what is shown is chosen only once it is under way."""

    def __init__(self, chat: Conversation, text: str, options: Options) -> None:
        self.options, self._text, self._responses = options, text, chat._responses
        self._masked, self._begun = chat._mask.explain(text), False
        view = self._masked.view(chat._bundle.codebook)
        self._asked = self._responses.covering(view, options) if self._responses else Covering()
        self._covering = self._asked.label
        if chat._station is None or self._covering is not None:
            plan = ReplyPlan(reason="offline" if chat._station is None else "skipped")
        else:
            plan = chat._sender.plan(view, chat._history, options)
        blanks = blanks_of(self._masked, credential_tokens(chat._mask, self._masked))
        new = dict(zip(plan.new_blanks, plan.of_sent_blanks(view, blanks), strict=True))
        self.plan, self.blanks = plan, chat._blanks | new
        self.stream = ReplyStream(chat._bundle, plan, lambda n: self.blanks.get(plan.blank(n) or 0))

    @cached_property
    def _answers(self) -> tuple[Approved | None, Approved | None]:
        if self._responses is None:
            return None, None
        return self._responses.answers(self._text, self.options, self._covering)

    @property
    def _skip(self) -> _Skip:
        if self._covering:
            return "approved"
        return "no_request" if self.options.expect is None else "follow_up"

    def shown_for(self, piece: str) -> str:
        """An approved answer that the private words find takes the place of the station's."""
        begun, self._begun = self._begun, True
        if (approved := self._answers[0]) is None:
            return piece
        return "" if begun else approved.filled.text

    def finish(self) -> tuple[Reply, str]:
        """The reply, and what is still to be shown of it."""
        stream, (approved, default), detail = self.stream, self._answers, self.stream.detail
        if approved is None and not self._begun:
            approved = default
            if self.plan.reason == "skipped" and self._masked.types:
                detail = {"approved": _DISAGREE, "no_request": _NO_REQUEST}.get(self._skip)
        filled, asked = (approved or stream.filler).filled, self._asked
        reason = None if asked.downlink_bytes and self._covering else stream.reason
        sent = (*asked.plan.positions, *self.plan.positions)
        wanted = None if reason == "offline" else (*asked.plan.wanted, *self.plan.wanted)
        reply = Reply(
            reply=filled.text,
            complete=bool(approved) or stream.complete,
            unfilled=tuple(filled.unfilled),
            public_model=stream.public_model,
            edge_reason=reason,
            skipped_because=self._skip if reason == "skipped" else None,
            edge_detail=detail,
            tokens=token_fates(self._masked, sent, wanted),
            uplink=asked.plan.uplink + self.plan.request.indices + self.plan.history,
            request_bytes=asked.request_bytes + self.plan.request.ByteSize(),
            downlink_bytes=asked.downlink_bytes + stream.bytes,
            approved_for=approved.label if approved else None,
            credentials=tuple(filled.credentials),
        )
        return reply, "" if self._begun else reply.reply
