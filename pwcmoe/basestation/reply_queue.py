"""One thread for the language model. The replies in hand take turns on it, a token at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from pwcmoe.progress import log
from pwcmoe.wire.station import RequestError, Status
from pwcmoe.wire.v1.station_pb2 import ReplyPiece


class ReplyQueue:
    def __init__(self, max_replies: int) -> None:
        self._free = max_replies
        self._thread = ThreadPoolExecutor(1, "pwcmoe-replies")

    async def stream(
        self, pieces: Iterator[ReplyPiece], send: Callable[[ReplyPiece], Awaitable[None]]
    ) -> None:
        """If the caller leaves, no more tokens are made, or charged for."""
        if not self._free:
            raise RequestError(Status.RESOURCE_EXHAUSTED, "the station has enough replies in hand")
        self._free -= 1
        try:
            while piece := await asyncio.wrap_future(self._thread.submit(_next, pieces)):
                await send(piece)
        finally:
            self._free += 1

    def stop(self) -> None:
        self._thread.shutdown(cancel_futures=True)


def _next(pieces: Iterator[ReplyPiece]) -> ReplyPiece | None:
    try:
        return next(pieces, None)
    except Exception as error:
        # The error's text could quote the request.
        log.error("a reply failed with %s", type(error).__name__)
        raise RequestError(Status.INTERNAL, "the reply could not be written") from None
