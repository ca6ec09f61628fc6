"""Have an OpenAI-compatible server write the replies, by streamed chat completions."""

import asyncio
import json
from collections.abc import AsyncGenerator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing

import aiohttp
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    stop_after_attempt,
    wait_random_exponential,
)

from pwcmoe.progress import log
from pwcmoe.replies.calls import posted, session_for
from pwcmoe.replies.faults import ModelServerError
from pwcmoe.replies.station.chat_request import ChatRequest
from pwcmoe.replies.station.chat_stream import pieces_of
from pwcmoe.replies.station.prompt import Message
from pwcmoe.replies.station.writer_options import WriterOptions
from pwcmoe.wire.v1.station_pb2 import ReplyPiece

_CALLS = 3
_BACKOFF_S = 0.5


class ModelServer:
    def __init__(self, name: str, options: WriterOptions) -> None:
        endpoint = options.endpoint
        assert endpoint is not None
        self._endpoint, self._request = endpoint, ChatRequest(name, options)

    def session(self) -> aiohttp.ClientSession:
        return session_for(self._endpoint)

    def write(self, messages: Sequence[Message]) -> Iterator[ReplyPiece]:
        """For a station in the edge's process, whose thread may have a loop of its own."""

        async def connected() -> AsyncGenerator[ReplyPiece, None]:
            async with self.session() as session, aclosing(self.stream(messages, session)) as some:
                async for piece in some:
                    yield piece

        async def take() -> ReplyPiece | None:
            return await anext(pieces, None)

        async def close() -> None:
            await pieces.aclose()

        pieces, runner = connected(), asyncio.Runner()
        with ThreadPoolExecutor(1, "pwcmoe-model-server") as thread:
            try:
                while piece := thread.submit(runner.run, take()).result():
                    yield piece
            finally:
                thread.submit(runner.run, close())
                thread.submit(runner.close)

    async def stream(
        self, messages: Sequence[Message], session: aiohttp.ClientSession
    ) -> AsyncGenerator[ReplyPiece, None]:
        """Closing it closes the connection, which is how a server is told to stop. A failure gives
        a piece that names it, and is then raised."""
        request, begun = self._request, False

        async def adapting() -> AsyncGenerator[ReplyPiece, None]:
            """A refusal that another form of the request may cure is not counted as a failure."""
            nonlocal request, begun
            while True:
                try:
                    async with aclosing(self._attempt(request, messages, session)) as pieces:
                        async for piece in pieces:
                            if piece.text and not begun:
                                begun = True
                                self._keep(request)
                            yield piece
                    return
                except ModelServerError as error:
                    other = None if begun else request.after(error)
                    request = other or request
                    if other is None or error.wait_s is not None:
                        raise

        def may_pass(error: BaseException) -> bool:
            wait_s = error.wait_s if isinstance(error, ModelServerError) else None
            return not begun and wait_s is not None and wait_s <= self._endpoint.timeout_s

        attempts = AsyncRetrying(
            retry=retry_if_exception(may_pass),
            stop=stop_after_attempt(_CALLS),
            wait=_wait_s,
            reraise=True,
        )
        try:
            async for attempt in attempts:
                with attempt:
                    async with aclosing(adapting()) as pieces:
                        async for piece in pieces:
                            yield piece
        except ModelServerError as error:
            log.error("%s", error)
            yield ReplyPiece(fault=error.fault, http_status=error.http_status)
            raise

    def _keep(self, request: ChatRequest) -> None:
        """Only a change that got a reply is kept for later ones."""
        for change in sorted(request.changes - self._request.changes):
            log.warning("the model server %s", change)
            self._request = request

    async def _attempt(
        self, request: ChatRequest, messages: Sequence[Message], session: aiohttp.ClientSession
    ) -> AsyncGenerator[ReplyPiece, None]:
        body = json.dumps(request.body(messages)).encode()
        async with posted(session, self._endpoint, body, streamed=True) as response:
            async for piece in pieces_of(response.content.iter_any(), self._endpoint.timeout_s):
                yield piece


def _wait_s(state: RetryCallState) -> float:
    """A back-off, or longer if the server asked for that."""
    error = state.outcome and state.outcome.exception()
    asked_s = error.wait_s if isinstance(error, ModelServerError) else None
    return max(asked_s or 0, wait_random_exponential(_BACKOFF_S, min=_BACKOFF_S / 2)(state))
