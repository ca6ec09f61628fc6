"""`POST /v1/chat/completions` and `GET /v1/models`, as OpenAI's server answers them."""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler

from pwcmoe.gateway.chat.answers import AnswerFiller
from pwcmoe.gateway.chat.failures import EXPECTED, failure_of
from pwcmoe.gateway.chat.upstream import Direct, ThroughStation
from pwcmoe.gateway.chat.view import ChatMask, ChatView
from pwcmoe.gateway.openai_errors import Failure
from pwcmoe.gateway.server import MAX_CONNECTIONS, RefusalError
from pwcmoe.progress import log
from pwcmoe.replies.completions import Json, encoded
from pwcmoe.replies.faults import ModelServerError
from pwcmoe.wire.chat_fields import MAX_BODY_BYTES, MAX_CHAT_CHARACTERS, FieldError
from pwcmoe.wire.connections import REQUEST_S
from pwcmoe.wire.listener import read_whole
from pwcmoe.wire.v1.station_pb2 import Fault

_STREAM = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"}
_LONG_CHUNK = 2000
"""One of fewer characters is filled sooner than a thread could be woken."""
_PATHS = ("/v1/chat/completions", "/v1/models", "/v1/models/{name:.+}")


class ChatRoute:
    """`mask` is asked once for each request, since an update may replace it."""

    def __init__(self, mask: Callable[[], ChatMask], upstream: Direct | ThroughStation) -> None:
        self._mask, self._upstream = mask, upstream
        # One for each connection, so that no request waits for a long one to be masked.
        self._threads = ThreadPoolExecutor(MAX_CONNECTIONS, "pwcmoe-chat")
        completions, *models = _PATHS
        self.routes = [
            web.post(completions, self._explained(self._complete)),
            *(web.get(path, self._explained(self._models)) for path in models),
        ]

    async def close(self) -> None:
        """On the loop that served it."""
        await self._upstream.close()
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _explained(self, handler: Handler) -> Handler:
        async def handle(request: web.Request) -> web.StreamResponse:
            try:
                return await handler(request)
            except EXPECTED as error:
                return failure_of(error, self._upstream.owner).response()

        return handle

    async def _models(self, request: web.Request) -> web.Response:
        name = await self._upstream.model()
        model = {"id": name, "object": "model", "created": 0, "owned_by": "pwcmoe"}
        if "name" not in request.match_info:
            return web.json_response({"object": "list", "data": [model]})
        if request.match_info["name"] != name:
            return Failure(404, f"the gateway's one model is {name}", "model_not_found").response()
        return web.json_response(model)

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        body, loop = await _body(request), asyncio.get_running_loop()
        view = await loop.run_in_executor(self._threads, self._view, body)
        filler = AnswerFiller(view)
        # A client that leaves cancels this handler, which then closes the call.
        async with aclosing(self._upstream.complete(view.request)) as documents:
            if view.request.get("stream"):
                return await self._stream(request, documents, filler)
            completions = [completion async for completion in documents]
        whole = await loop.run_in_executor(self._threads, filler.whole, (completions or [{}])[0])
        return web.Response(body=encoded(whole), content_type="application/json")

    def _view(self, body: bytes) -> ChatView:
        try:
            request = json.loads(body)
        except (ValueError, RecursionError):
            raise FieldError("", "the body is not JSON", "invalid_json") from None
        view = self._mask().view(request)
        # Otherwise the loop would work this out, at the first blank of a stream.
        _ = view.secrets.typed_words
        return view

    async def _filled(self, chunk: Json, filler: AnswerFiller) -> bytes:
        if len(repr(chunk)) < _LONG_CHUNK:
            return _event(filler.chunk(chunk))
        loop = asyncio.get_running_loop()
        return _event(await loop.run_in_executor(self._threads, filler.chunk, chunk))

    async def _stream(
        self, request: web.Request, chunks: AsyncGenerator[Json, None], filler: AnswerFiller
    ) -> web.StreamResponse:
        """The status waits for the first chunk, so that an early failure has its own."""
        if (chunk := await anext(chunks, None)) is None:
            raise ModelServerError(Fault.EMPTY)
        first, response = await self._filled(chunk, filler), web.StreamResponse(headers=_STREAM)
        with suppress(ConnectionError):
            await response.prepare(request)
            await response.write(first)
            async with aclosing(self._later_events(chunks, filler)) as events:
                async for event in events:
                    await response.write(event)
        return response

    async def _later_events(
        self, chunks: AsyncGenerator[Json, None], filler: AnswerFiller
    ) -> AsyncGenerator[bytes, None]:
        try:
            async for chunk in chunks:
                yield await self._filled(chunk, filler)
            end = b"data: [DONE]\n\n"
        except EXPECTED as error:
            end = _event(failure_of(error, self._upstream.owner).to_json())
        except Exception as error:
            # Its message could quote the answer, and it is too late for a status.
            log.error("a request to the gateway failed with %s", type(error).__name__)
            end = _event(Failure(500, "the gateway failed on this request").to_json())
        yield b"".join([*map(_event, filler.rest()), end])


def no_chat_routes() -> list[web.RouteDef]:
    async def explain(_: web.Request) -> web.Response:
        advice = "start the gateway with --llm-url and --language-model, or with --station"
        raise RefusalError(HTTPStatus.NOT_FOUND, f"there is no chat model; {advice}")

    return [web.route("*", path, explain) for path in _PATHS]


async def _body(request: web.Request) -> bytes:
    if "Content-Encoding" in request.headers:
        raise RefusalError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "the body must not be compressed")
    if (request.content_length or 0) <= MAX_BODY_BYTES:
        with suppress(web.HTTPRequestEntityTooLarge):
            return await read_whole(request.clone(client_max_size=MAX_BODY_BYTES), REQUEST_S)
    limit = f"{MAX_CHAT_CHARACTERS:,} characters of text, in {MAX_BODY_BYTES:,} bytes of JSON"
    raise FieldError("", f"the request is over the limit of {limit}", "request_too_large")


def _event(document: Json) -> bytes:
    """In ASCII, since some clients end a line at U+2028."""
    return f"data: {json.dumps(document, separators=(',', ':'))}\n\n".encode()
