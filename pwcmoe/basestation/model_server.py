"""Have an OpenAI-compatible server write the replies, by streamed chat completions."""

import asyncio
import random
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from email.utils import parsedate_to_datetime
from itertools import count
from typing import Any

import aiohttp
from aiohttp.http import HttpProcessingError
from pydantic import BaseModel, ValidationError

from pwcmoe.language.options import CHAT_TOKENS, WriterOptions, completions_url
from pwcmoe.language.prompt import Message, instructions
from pwcmoe.progress import log
from pwcmoe.wire.dialogue import MAX_REPLY_CHARACTERS, MAX_REPLY_S
from pwcmoe.wire.station import RequestError, Status
from pwcmoe.wire.v1.station_pb2 import COMPLETE, CUT_SHORT, ReplyPiece

_RETRIES = 2
_BACKOFF_S = 0.5
_DRAIN_S = 0.2
_MAX_ERROR_BYTES = 1 << 14
_HINTS = {
    401: "check the key in --llm-key-file or PWCMOE_LLM_KEY",
    403: "check that the key may use this model",
    404: "check --llm-url and --language-model",
}
_BROKEN = (aiohttp.ClientError, HttpProcessingError, OSError, ValueError)


class _Delta(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    delta: _Delta | None = None
    finish_reason: str | None = None


class _Chunk(BaseModel):
    choices: list[_Choice] | None = None
    error: Any = None


class _Cause(BaseModel):
    code: Any = None
    param: Any = None


class _Refusal(BaseModel):
    error: _Cause


class _ServerError(RequestError):
    """Its text is ours alone, since a server's may quote the request or the key."""

    def __init__(self, status: int, text: str, wait_s: float | None) -> None:
        super().__init__(status, f"the model server {text}")
        self.wait_s = wait_s
        """How long to wait before another try, or None if that would not help."""


class ModelServer:
    def __init__(self, name: str, options: WriterOptions) -> None:
        assert options.llm_url is not None
        self._url, self._timeout_s = completions_url(options.llm_url), options.llm_timeout_s
        self._opening = instructions(options.system_prompt, chat=True)
        key = (options.llm_key or "").strip()
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._settings: dict[str, Any] = {
            "model": name,
            "stream": True,
            "max_tokens": options.max_reply_tokens or CHAT_TOKENS,
            "temperature": options.temperature,
        }

    def session(self) -> aiohttp.ClientSession:
        """For the running loop. The station limits the replies in hand, so this has no limit."""
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers=self._headers,
            timeout=aiohttp.ClientTimeout(MAX_REPLY_S, self._timeout_s, self._timeout_s),
            # A proxy would read a plain call, key and all.
            trust_env=self._url.startswith("https:"),
        )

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
        """Closing it closes the connection, which is how a server is told to stop."""
        for attempt in count():
            begun = False
            try:
                async with aclosing(self._attempt(messages, session)) as pieces:
                    async for piece in pieces:
                        begun = True
                        yield piece
                return
            except _ServerError as error:
                wait_s = error.wait_s
                if begun or attempt >= _RETRIES or wait_s is None or wait_s > self._timeout_s:
                    log.error("%s", error)
                    raise
            await asyncio.sleep(max(wait_s, _BACKOFF_S * 2**attempt * random.uniform(0.5, 1)))

    async def _attempt(
        self, messages: Sequence[Message], session: aiohttp.ClientSession
    ) -> AsyncGenerator[ReplyPiece, None]:
        body = self._settings | {"messages": [self._opening, *messages]}
        try:
            async with session.post(self._url, json=body, allow_redirects=False) as response:
                if response.status != 200:
                    raise await self._refusal(response)
                if response.content_type in ("application/json", "text/html"):
                    raise _ServerError(Status.INTERNAL, f"did not stream; {_HINTS[404]}", None)
                async for piece in _pieces(_events(response.content)):
                    yield piece
                # A connection that is read to its end can carry the next reply.
                with suppress(*_BROKEN):
                    await asyncio.wait_for(response.read(), _DRAIN_S)
        except TimeoutError:
            raise _ServerError(Status.DEADLINE_EXCEEDED, "did not answer in time", None) from None
        except _BROKEN as error:
            how = "broke off" if isinstance(error, ValueError) else "cannot be reached or broke off"
            raise _ServerError(Status.UNAVAILABLE, f"{how} ({type(error).__name__})", 0) from None

    async def _refusal(self, response: aiohttp.ClientResponse) -> _ServerError:
        status, cause = response.status, _Cause()
        with suppress(ValidationError):
            cause = _Refusal.model_validate_json(
                await response.content.read(_MAX_ERROR_BYTES)
            ).error
        text = f"answered {status}" + (f"; {_HINTS[status]}" if status in _HINTS else "")
        if cause.code == "insufficient_quota":
            return _ServerError(Status.RESOURCE_EXHAUSTED, "says that the quota is spent", None)
        if status in (408, 409, 429) or status >= 500:
            wait_s = _retry_after_s(response.headers)
            busy = status == 429 or wait_s > 0
            return _ServerError(
                Status.RESOURCE_EXHAUSTED if busy else Status.UNAVAILABLE, text, wait_s
            )
        # OpenAI's reasoning models take the length under a name that other servers ignore, and
        # take no temperature.
        unsupported = cause.code in ("unsupported_parameter", "unsupported_value")
        if unsupported and cause.param in ("max_tokens", "temperature"):
            value = self._settings.pop(cause.param, None)
            if cause.param == "max_tokens":
                self._settings.setdefault("max_completion_tokens", value)
            log.warning("the model server takes no '%s'", cause.param)
            return _ServerError(Status.INTERNAL, text, 0)
        # Passing 401 on would have the edge blame its own token.
        return _ServerError(Status.INTERNAL, text, None)


async def _events(lines: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    """The data of each server-sent event."""
    data: list[bytes] = []
    async for line in lines:
        name, _, value = line.strip().partition(b":")
        if name == b"data":
            data.append(value.strip())
        elif not line.strip():
            if event := b"\n".join(data).strip():
                yield event
            data = []
    if data:
        yield b"\n".join(data)


async def _pieces(events: AsyncIterator[bytes]) -> AsyncIterator[ReplyPiece]:
    room = MAX_REPLY_CHARACTERS
    async for event in events:
        if event == b"[DONE]":
            yield ReplyPiece(ending=COMPLETE)
            return
        chunk = _Chunk.model_validate_json(event)
        choice = (chunk.choices or [_Choice()])[0]
        if chunk.error or choice.finish_reason in ("error", "abort"):
            break
        text = (choice.delta and (choice.delta.content or choice.delta.refusal)) or ""
        text = text.lstrip() if room == MAX_REPLY_CHARACTERS else text
        cut = len(text) > room or choice.finish_reason in ("length", "content_filter")
        if cut or choice.finish_reason:
            yield ReplyPiece(text=text[:room], ending=CUT_SHORT if cut else COMPLETE)
            return
        if text:
            room -= len(text)
            yield ReplyPiece(text=text)
    raise _ServerError(Status.UNAVAILABLE, "broke off its stream", 0)


def _retry_after_s(headers: Mapping[str, str]) -> float:
    """Retry-After is a number of seconds or a date (RFC 9110, section 10.2.3)."""
    given = headers.get("Retry-After", "0")
    with suppress(ValueError):
        return max(0.0, float(given))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(given).timestamp() - time.time())
    return 0.0
