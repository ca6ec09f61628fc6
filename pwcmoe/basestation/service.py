"""Admit a request, queue it and count its status, and the gRPC methods that do so."""

import asyncio
import hashlib
import hmac
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, TypeVar
from urllib.parse import unquote

import grpc
from google.protobuf.message import DecodeError

from pwcmoe.basestation.batcher import Batcher
from pwcmoe.basestation.limits import RateLimit
from pwcmoe.basestation.metrics import Metrics
from pwcmoe.basestation.station import Station
from pwcmoe.replies.station.reply_queue import ReplyQueue
from pwcmoe.wire.station import SERVICE, RequestError, Status, failure
from pwcmoe.wire.v1.station_pb2 import (
    ChatPiece,
    ChatRequest,
    ClassifyRequest,
    ClassifyResponse,
    ReplyPiece,
    ReplyRequest,
)

_Context = grpc.aio.ServicerContext[Any, Any]
_Request = TypeVar("_Request", ClassifyRequest, ReplyRequest, ChatRequest)
_CODES = {code.value[0]: code for code in grpc.StatusCode}
MAX_REQUEST_BYTES = 4 << 20
MAX_WAIT_S = 10.0
"""How long a request with no deadline of its own may wait in the queue."""
_STREAM_WINDOW = 64


class Service:
    def __init__(
        self,
        station: Station,
        batcher: Batcher,
        replies: ReplyQueue,
        metrics: Metrics,
        authorization: str | None,
        rate_limit: RateLimit | None,
        relays_chat: bool,
    ) -> None:
        self._station, self._batcher, self._rate_limit = station, batcher, rate_limit
        self._replies, self._relays_chat = replies, relays_chat
        self._authorization = None if authorization is None else authorization.encode()
        self._counts = {n: metrics.requests.labels(_CODES[n].name) for n in (0, *Status)}
        self._calls: set[asyncio.Task[Any]] = set()
        self._readers: set[asyncio.Task[Any]] = set()
        self._finishing = False

    async def finish(self) -> None:
        """Read no more requests from streams, and return once every call in hand is answered."""
        self._finishing = True
        for reader in self._readers:
            reader.cancel()
        while self._calls:
            await asyncio.wait(self._calls)

    def authenticate(self, authorization: str) -> None:
        given = authorization.encode(errors="replace")
        if self._authorization is not None and not hmac.compare_digest(given, self._authorization):
            raise RequestError(Status.UNAUTHENTICATED, "a valid bearer token is needed")

    def submit(
        self, data: bytes, client: Callable[[], str], timeout_s: float
    ) -> asyncio.Future[ClassifyResponse]:
        request = self._admit(ClassifyRequest, data, client)
        model = self._station.model_for(request)
        return self._batcher.submit(model, model.decode(request), timeout_s)

    def count(self, status: int) -> None:
        self._counts[status].inc()

    def handler(self) -> grpc.GenericRpcHandler:
        # Requests arrive as bytes, so that ones that do not parse get a status of our choosing.
        serialise = ClassifyResponse.SerializeToString
        methods: dict[str, Any] = {
            "Classify": grpc.unary_unary_rpc_method_handler(self._classify, None, serialise),
            "ClassifyStream": grpc.stream_stream_rpc_method_handler(self._stream, None, serialise),
            "Reply": grpc.unary_stream_rpc_method_handler(
                self._reply, None, ReplyPiece.SerializeToString
            ),
            "Chat": grpc.unary_stream_rpc_method_handler(
                self._chat, None, ChatPiece.SerializeToString
            ),
        }
        return grpc.method_handlers_generic_handler(SERVICE, methods)

    async def _classify(self, request: bytes, context: _Context) -> ClassifyResponse:
        await self._begin(context)
        remaining_s, detail = context.time_remaining(), "the request could not be served"
        try:
            timeout_s = MAX_WAIT_S if remaining_s is None else remaining_s
            response = await self.submit(request, partial(_client, context), timeout_s)
        except RequestError as error:
            response, detail = failure(error.status), str(error)
        except asyncio.CancelledError:
            self.count(Status.DEADLINE_EXCEEDED)
            raise
        self.count(response.error)
        if response.error:
            await context.abort(_CODES[response.error], detail)
        return response

    async def _stream(
        self, requests: AsyncIterator[bytes], context: _Context
    ) -> AsyncIterator[ClassifyResponse]:
        await self._begin(context)
        # Reading runs ahead of writing, so that the requests of one stream can share a batch.
        pending: asyncio.Queue[asyncio.Future[ClassifyResponse] | ClassifyResponse | None]
        pending, window = asyncio.Queue(), asyncio.Semaphore(_STREAM_WINDOW)

        async def read() -> None:
            async for request in requests:
                try:
                    pending.put_nowait(self.submit(request, partial(_client, context), MAX_WAIT_S))
                except RequestError as error:
                    pending.put_nowait(failure(error.status))
                await window.acquire()

        reader = asyncio.create_task(read())
        reader.add_done_callback(lambda _: pending.put_nowait(None))
        _keep_until_done(reader, self._readers)
        if self._finishing:
            reader.cancel()
        try:
            while (item := await pending.get()) is not None:
                response = item if isinstance(item, ClassifyResponse) else await item
                self.count(response.error)
                yield response
                window.release()
        finally:
            reader.cancel()
        if reader.cancelled():
            await context.abort(grpc.StatusCode.UNAVAILABLE, "the station is stopping")

    async def _reply(self, data: bytes, context: _Context) -> None:
        async with self._counted(context):
            request = self._admit(ReplyRequest, data, partial(_client, context))
            replies = self._station.replies_for(request)
            await self._replies.stream(replies.writer, replies.decode(request), context.write)

    async def _chat(self, data: bytes, context: _Context) -> None:
        async with self._counted(context):
            request = self._admit(ChatRequest, data, partial(_client, context))
            if not self._relays_chat:
                advice = "it passes on no chat completions; start the station with --chat"
                raise RequestError(Status.UNIMPLEMENTED, advice)
            await self._replies.relay(self._station.chat_relay, request.body, context.write)

    @asynccontextmanager
    async def _counted(self, context: _Context) -> AsyncIterator[None]:
        await self._begin(context)
        try:
            yield
        except RequestError as error:
            self.count(error.status)
            await context.abort(_CODES[error.status], str(error))
        except asyncio.CancelledError:
            self.count(Status.DEADLINE_EXCEEDED)
            raise
        self.count(0)

    async def _begin(self, context: _Context) -> None:
        if call := asyncio.current_task():
            _keep_until_done(call, self._calls)
        if self._authorization is None:
            return
        metadata = context.invocation_metadata() or ()
        try:
            self.authenticate(str(next((v for k, v in metadata if k == "authorization"), "")))
        except RequestError as error:
            self.count(error.status)
            await context.abort(_CODES[error.status], str(error))

    def _admit(self, kind: type[_Request], data: bytes, client: Callable[[], str]) -> _Request:
        if self._rate_limit and not self._rate_limit.allows(client()):
            raise RequestError(Status.RESOURCE_EXHAUSTED, "this client is over its rate limit")
        try:
            return kind.FromString(data)
        except DecodeError:
            raise RequestError(Status.INVALID_ARGUMENT, f"not a {kind.__name__}") from None


def _keep_until_done(task: asyncio.Task[Any], tasks: set[asyncio.Task[Any]]) -> None:
    tasks.add(task)
    task.add_done_callback(tasks.discard)


def client_of(certificate_pem: bytes | None, host: str) -> str:
    """A client is its certificate under mutual TLS, and otherwise its IP address."""
    return hashlib.sha256(certificate_pem).hexdigest() if certificate_pem else host


def _client(context: _Context) -> str:
    certificate = next(iter(context.auth_context().get("x509_pem_cert", ())), None)
    # A peer reads as ipv4:127.0.0.1:5000, or as ipv6:%5B::1%5D:5000.
    host = unquote(context.peer()).partition(":")[2].rpartition(":")[0]
    return client_of(certificate, host.strip("[]"))
