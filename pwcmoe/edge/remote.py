"""Reach a station over gRPC, and turn whatever goes wrong into a status."""

import asyncio
import math
import os
import re
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Any

import grpc

from pwcmoe.edge.connection import Connection, target_of
from pwcmoe.edge.read_ahead import Arrival, read_ahead, read_chat_ahead
from pwcmoe.edge.stream import StreamEndedError
from pwcmoe.edge.tls_probe import why_refused
from pwcmoe.errors import PwcmoeError, StationRefusedError
from pwcmoe.wire.addresses import Address
from pwcmoe.wire.security import Security
from pwcmoe.wire.station import MAX_CHAT_S, MAX_REPLY_S, RequestError, Status, failure
from pwcmoe.wire.v1.station_pb2 import (
    ChatPiece,
    ChatRequest,
    ClassifyRequest,
    ClassifyResponse,
    ReplyPiece,
    ReplyRequest,
)

_MIN_CONNECTION_AGE_S = 2.0
_PROBE_EVERY_S = 5.0
_SERVING = b"\x08\x01"
"""A serialised HealthCheckResponse; a device has no package for that message."""
_CLOSED = re.compile(r"closed|reset|broken pipe|end of TCP", re.I)
_TOO_LARGE = re.compile(r"larger than max|metadata size exceeds", re.I)
_FAILURES = (grpc.RpcError, TimeoutError, StreamEndedError)
_TLS_FAILURE = re.compile(r"CERTIFICATE|WRONG_VERSION_NUMBER|UNKNOWN_CA|verification", re.I)


class RemoteStation:
    """A station, or replicas of one, at `HOST:PORT` addresses. Safe to share between threads.

    TLS is on if `tls` is set or `security` names a file; without `tls_ca`, gRPC's default roots
    are trusted. Replicas must all have a certificate for the first address's host. Without TLS,
    an address beyond loopback needs `allow_plaintext`.
    """

    def __init__(
        self,
        *addresses: str,
        security: Security | None = None,
        tls: bool = False,
        stream: bool = False,
        allow_plaintext: bool = False,
    ) -> None:
        parsed = [Address.parse(part) for address in addresses for part in address.split(",")]
        if not parsed:
            raise PwcmoeError("a station needs at least one HOST:PORT")
        self._security = security or Security()
        self._tls = tls or bool(self._security.tls_ca or self._security.tls_cert)
        for address in parsed:
            address.check_protected(self._tls or allow_plaintext, "--tls or --tls-ca")
        self._target, self._first = target_of(parsed), parsed[0]
        self._refusal: tuple[float, str | None] = (-math.inf, None)
        """When the station was last asked why it closes connections, and what that showed."""
        self._stream = stream
        self._connection: Connection | None = None
        self._pid: int | None = None
        self._lock = threading.Lock()

    def call(self, request: ClassifyRequest, timeout_s: float) -> ClassifyResponse:
        deadline_s = time.monotonic() + timeout_s
        with self._connected() as connection:
            try:
                if self._stream:
                    return connection.send_on_stream(request).result(timeout_s)
                response: ClassifyResponse = connection.stub.Classify(
                    request, timeout_s, connection.metadata
                )
                return response
            except _FAILURES as error:
                self._raise_if_refused(error, deadline_s)
                return self._failed(error, connection, timeout_s)

    async def acall(self, request: ClassifyRequest, timeout_s: float) -> ClassifyResponse:
        deadline_s = time.monotonic() + timeout_s
        with self._connected() as connection:
            try:
                if self._stream:
                    pending = asyncio.wrap_future(connection.send_on_stream(request))
                    return await asyncio.wait_for(pending, timeout_s)
                unary = connection.stub.Classify.future(request, timeout_s, connection.metadata)
                return await _finished(unary)
            except _FAILURES as error:
                await asyncio.to_thread(self._raise_if_refused, error, deadline_s)
                return self._failed(error, connection, timeout_s)

    def reply(self, request: ReplyRequest, wait_s: float) -> Iterator[ReplyPiece]:
        deadline_s, arrived = time.monotonic() + wait_s, SimpleQueue[Arrival]()
        with self._replying(request, wait_s, arrived.put) as connection:
            while isinstance(item := arrived.get(), ReplyPiece):
                yield item
                if item.ending:
                    return
            if item is not None:
                self._raise_if_refused(item, deadline_s)
                raise RequestError(self._failed(item, connection, wait_s).error, "")

    async def areply(self, request: ReplyRequest, wait_s: float) -> AsyncIterator[ReplyPiece]:
        deadline_s, (arrived, deliver) = time.monotonic() + wait_s, _arrivals()
        with self._replying(request, wait_s, deliver) as connection:
            while isinstance(item := await arrived.get(), ReplyPiece):
                yield item
                if item.ending:
                    return
            if item is not None:
                await asyncio.to_thread(self._raise_if_refused, item, deadline_s)
                raise RequestError(self._failed(item, connection, wait_s).error, "")

    async def achat(self, request: ChatRequest, wait_s: float) -> AsyncGenerator[ChatPiece, None]:
        """For the gateway. Closing it cancels the call. A failure raises `RequestError`."""
        deadline_s, (arrived, deliver) = time.monotonic() + wait_s, _arrivals()
        with self._connected() as connection:
            call = connection.stub.Chat(
                request, MAX_CHAT_S, connection.metadata, compression=grpc.Compression.Gzip
            )
            read_chat_ahead(call, deliver)
            try:
                while isinstance(item := await asyncio.wait_for(arrived.get(), wait_s), ChatPiece):
                    yield item
            except TimeoutError as error:
                item = error
            finally:
                call.cancel()
            if item is not None:
                await asyncio.to_thread(self._raise_if_refused, item, deadline_s)
                said = item.details() if isinstance(item, grpc.RpcError) else ""
                raise RequestError(self._failed(item, connection, wait_s).error, said or "")

    def is_serving(self, timeout_s: float) -> bool:
        deadline_s = time.monotonic() + timeout_s
        with self._connected() as connection:
            try:
                return bool(connection.check_health(b"", timeout_s) == _SERVING)
            except grpc.RpcError as error:
                self._raise_if_refused(error, deadline_s)
                return False

    def close(self) -> None:
        """Close the channel once its calls are over. A later call opens a new one."""
        if self._pid == os.getpid() and self._connection is not None:
            with self._connected() as connection:
                self._retire(connection)

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        if self._pid not in (None, os.getpid()):
            raise PwcmoeError(
                "a gRPC channel does not survive a fork; fork before the first query, "
                "or start workers with the 'spawn' method"
            )
        with self._lock:
            self._pid = os.getpid()
            if self._connection is None:
                self._connection = Connection(
                    self._target, str(self._first), self._security, self._tls
                )
            connection = self._connection
            connection.calls += 1
        try:
            yield connection
        finally:
            with self._lock:
                connection.calls -= 1
                unused = not connection.calls and connection is not self._connection
            if unused:
                connection.close()

    @contextmanager
    def _replying(
        self, request: ReplyRequest, wait_s: float, deliver: Callable[[Arrival], object]
    ) -> Iterator[Connection]:
        with self._connected() as connection:
            call = connection.stub.Reply(request, MAX_REPLY_S, connection.metadata)
            read_ahead(call, wait_s, deliver)
            try:
                yield connection
            except asyncio.CancelledError:
                call.cancel()
                raise

    def _retire(self, connection: Connection) -> None:
        with self._lock:
            if self._connection is connection:
                self._connection = None

    def _raise_if_refused(self, error: Exception, deadline_s: float) -> None:
        if not isinstance(error, grpc.RpcError) or error.code() != grpc.StatusCode.UNAVAILABLE:
            return
        details, now_s = error.details() or "", time.monotonic()
        if _TLS_FAILURE.search(details):
            raise StationRefusedError(
                f"the TLS handshake with {self._first} failed; check that both ends use TLS, and "
                "their certificates, authorities and host names"
            ) from None
        if _CLOSED.search(details):
            if now_s - self._refusal[0] > _PROBE_EVERY_S and now_s < deadline_s:
                cause = why_refused(self._first, self._security, self._tls, deadline_s - now_s)
                self._refusal = now_s, cause
            if cause := self._refusal[1]:
                raise StationRefusedError(cause) from None

    def _failed(
        self, error: Exception, connection: Connection, timeout_s: float
    ) -> ClassifyResponse:
        status: int = Status.UNAVAILABLE
        if isinstance(error, TimeoutError):
            status = Status.DEADLINE_EXCEEDED
        elif isinstance(error, grpc.RpcError):
            status = error.code().value[0]
            # gRPC gives a message over either end's limit the status of an overloaded station.
            if status == Status.RESOURCE_EXHAUSTED and _TOO_LARGE.search(error.details() or ""):
                status = Status.OUT_OF_RANGE
        # A path that stalls without closing looks just like this. Keepalive pings would find it
        # too, but they would cost a paid link bytes all day.
        settled = time.monotonic() - connection.opened_s > max(_MIN_CONNECTION_AGE_S, timeout_s)
        if status == Status.DEADLINE_EXCEEDED and settled:
            self._retire(connection)
        return failure(status)


def _arrivals() -> tuple[asyncio.Queue[Any], Callable[[object], None]]:
    """A queue for the running loop, and the way into it from another thread."""
    loop, arrived = asyncio.get_running_loop(), asyncio.Queue[Any]()

    def deliver(item: object) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(arrived.put_nowait, item)

    return arrived, deliver


async def _finished(call: "grpc.Future[ClassifyResponse]") -> ClassifyResponse:
    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def wake(_: object) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(done.set)

    call.add_done_callback(wake)
    try:
        await done.wait()
    finally:
        call.cancel()
    return call.result()
