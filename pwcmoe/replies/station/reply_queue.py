"""The replies in hand. Those of a local model take turns on one thread, a token at a time, and
those of a model server wait on their own sockets."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from typing import TYPE_CHECKING, Protocol, TypeVar, runtime_checkable

from pwcmoe.progress import log
from pwcmoe.replies.station.hosted_replies import Writer
from pwcmoe.replies.station.prompt import Message
from pwcmoe.wire.station import RequestError, Status
from pwcmoe.wire.v1.station_pb2 import ChatPiece, ReplyPiece

if TYPE_CHECKING:
    from aiohttp import ClientSession

    from pwcmoe.replies.station.chat_relay import ChatRelay

_Piece = TypeVar("_Piece", ReplyPiece, ChatPiece)
_QUIET_S = 5.0
"""Half of the time that an edge waits for a piece by default."""


@runtime_checkable
class _Remote(Protocol):
    """A `ModelServer`, known by its methods so that other stations need not import aiohttp."""

    def session(self) -> "ClientSession": ...

    def stream(
        self, messages: Sequence[Message], session: "ClientSession"
    ) -> AsyncGenerator[ReplyPiece, None]: ...


class ReplyQueue:
    def __init__(self, max_replies: int) -> None:
        self._free = max_replies
        self._thread = ThreadPoolExecutor(1, "pwcmoe-replies")
        self._session: ClientSession | None = None

    async def stream(
        self,
        writer: Writer,
        messages: Sequence[Message],
        send: Callable[[ReplyPiece], Awaitable[None]],
    ) -> None:
        """If the caller leaves, no more tokens are made, or charged for."""
        if isinstance(writer, _Remote):
            self._session = self._session or writer.session()
            pieces = _with_signs_of_life(writer.stream(messages, self._session), ReplyPiece())
        else:
            pieces = self._in_turn(writer.write(messages))
        await self._send_all(pieces, send)

    async def relay(
        self, relay: "ChatRelay", body: bytes, send: Callable[[ChatPiece], Awaitable[None]]
    ) -> None:
        """A chat completion takes a reply's place."""
        self._session = self._session or relay.session()
        pieces = _with_signs_of_life(relay.pieces(body, self._session), ChatPiece())
        await self._send_all(pieces, send)

    async def _send_all(
        self, pieces: AsyncGenerator[_Piece, None], send: Callable[[_Piece], Awaitable[None]]
    ) -> None:
        if not self._free:
            raise RequestError(Status.RESOURCE_EXHAUSTED, "the station has enough replies in hand")
        self._free -= 1
        try:
            async with aclosing(pieces):
                async for piece in pieces:
                    await send(piece)
        finally:
            self._free += 1

    async def stop(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        if self._session is not None:
            await self._session.close()

    async def _in_turn(self, pieces: Iterator[ReplyPiece]) -> AsyncGenerator[ReplyPiece, None]:
        while piece := await asyncio.wrap_future(self._thread.submit(_next, pieces)):
            yield piece


async def _with_signs_of_life(
    pieces: AsyncGenerator[_Piece, None], empty: _Piece
) -> AsyncGenerator[_Piece, None]:
    """Some models reason in silence. Only the station knows how long to wait for its server, so it
    keeps the edge waiting with empty pieces."""
    async with aclosing(pieces):
        while True:
            coming = asyncio.ensure_future(anext(pieces, None))
            try:
                while not (await asyncio.wait([coming], timeout=_QUIET_S))[0]:
                    yield empty
            finally:
                coming.cancel()
                await asyncio.gather(coming, return_exceptions=True)
            if (piece := coming.result()) is None:
                return
            yield piece


def _next(pieces: Iterator[ReplyPiece]) -> ReplyPiece | None:
    try:
        return next(pieces, None)
    except Exception as error:
        # The error's text could quote the request.
        log.error("a reply failed with %s", type(error).__name__)
        raise RequestError(Status.INTERNAL, "the reply could not be written") from None
