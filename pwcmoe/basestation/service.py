"""The gRPC methods: admit a request, queue it, report its status."""

import asyncio
import hashlib
import hmac
from collections.abc import AsyncIterator
from typing import Any, TypeVar

import grpc
from google.protobuf.message import DecodeError

from pwcmoe.basestation.batcher import Batcher
from pwcmoe.basestation.limits import RateLimit
from pwcmoe.basestation.metrics import Metrics
from pwcmoe.basestation.reply_queue import ReplyQueue
from pwcmoe.basestation.station import Station
from pwcmoe.wire.station import SERVICE, RequestError, Status, failure
from pwcmoe.wire.v1.station_pb2 import ClassifyRequest, ClassifyResponse, ReplyPiece, ReplyRequest

_Context = grpc.aio.ServicerContext[Any, Any]
_Request = TypeVar("_Request", ClassifyRequest, ReplyRequest)
_CODES = {code.value[0]: code for code in grpc.StatusCode}
_MAX_WAIT_S = 10.0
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
    ) -> None:
        self._station, self._batcher, self._rate_limit = station, batcher, rate_limit
        self._replies = replies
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

    def handler(self) -> grpc.GenericRpcHandler:
        # Requests arrive as bytes, so that ones that do not parse get a status of our choosing.
        serialise = ClassifyResponse.SerializeToString
        methods: dict[str, Any] = {
            "Classify": grpc.unary_unary_rpc_method_handler(self._classify, None, serialise),
            "ClassifyStream": grpc.stream_stream_rpc_method_handler(self._stream, None, serialise),
            "Reply": grpc.unary_stream_rpc_method_handler(
                self._reply, None, ReplyPiece.SerializeToString
            ),
        }
        return grpc.method_handlers_generic_handler(SERVICE, methods)

    async def _classify(self, request: bytes, context: _Context) -> ClassifyResponse:
        await self._begin(context)
        remaining_s, detail = context.time_remaining(), "the request could not be served"
        try:
            timeout_s = _MAX_WAIT_S if remaining_s is None else remaining_s
            response = await self._submit(request, context, timeout_s)
        except RequestError as error:
            response, detail = failure(error.status), str(error)
        except asyncio.CancelledError:
            self._counts[Status.DEADLINE_EXCEEDED].inc()
            raise
        self._counts[response.error].inc()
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
                    pending.put_nowait(self._submit(request, context, _MAX_WAIT_S))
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
                self._counts[response.error].inc()
                yield response
                window.release()
        finally:
            reader.cancel()
        if reader.cancelled():
            await context.abort(grpc.StatusCode.UNAVAILABLE, "the station is stopping")

    async def _reply(self, data: bytes, context: _Context) -> None:
        await self._begin(context)
        try:
            pieces = self._station.reply(self._admit(ReplyRequest, data, context))
            await self._replies.stream(pieces, context.write)
        except RequestError as error:
            self._counts[error.status].inc()
            await context.abort(_CODES[error.status], str(error))
        except asyncio.CancelledError:
            self._counts[Status.DEADLINE_EXCEEDED].inc()
            raise
        self._counts[0].inc()

    async def _begin(self, context: _Context) -> None:
        if call := asyncio.current_task():
            _keep_until_done(call, self._calls)
        await self._authenticate(context)

    async def _authenticate(self, context: _Context) -> None:
        if self._authorization is None:
            return
        given = next(
            (v for k, v in context.invocation_metadata() or () if k == "authorization"), ""
        )
        if not hmac.compare_digest(str(given).encode(errors="replace"), self._authorization):
            self._counts[Status.UNAUTHENTICATED].inc()
            await context.abort(grpc.StatusCode.UNAUTHENTICATED, "a valid bearer token is needed")

    def _submit(
        self, data: bytes, context: _Context, timeout_s: float
    ) -> asyncio.Future[ClassifyResponse]:
        request = self._admit(ClassifyRequest, data, context)
        model = self._station.model_for(request)
        return self._batcher.submit(model, model.decode(request), timeout_s)

    def _admit(self, kind: type[_Request], data: bytes, context: _Context) -> _Request:
        if self._rate_limit and not self._rate_limit.allows(_client(context)):
            raise RequestError(Status.RESOURCE_EXHAUSTED, "this client is over its rate limit")
        try:
            return kind.FromString(data)
        except DecodeError:
            raise RequestError(Status.INVALID_ARGUMENT, f"not a {kind.__name__}") from None


def _keep_until_done(task: asyncio.Task[Any], tasks: set[asyncio.Task[Any]]) -> None:
    tasks.add(task)
    task.add_done_callback(tasks.discard)


def _client(context: _Context) -> str:
    """A client is its certificate under mutual TLS, and otherwise its IP address."""
    for certificate in context.auth_context().get("x509_pem_cert", ()):
        return hashlib.sha256(certificate).hexdigest()
    return context.peer().rpartition(":")[0]
