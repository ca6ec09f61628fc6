"""Put a station on the network."""

import asyncio
import concurrent.futures
import gc
import threading
import traceback
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from pwcmoe.basestation.batcher import Batcher
from pwcmoe.basestation.forks import no_forks
from pwcmoe.basestation.limits import RateLimit, file_limit
from pwcmoe.basestation.metrics import Metrics
from pwcmoe.basestation.service import MAX_REQUEST_BYTES, Service
from pwcmoe.basestation.station import Station
from pwcmoe.errors import PwcmoeError
from pwcmoe.log_limit import limited_log
from pwcmoe.replies.station.reply_queue import ReplyQueue
from pwcmoe.wire.addresses import Address, parse_origin
from pwcmoe.wire.connections import REQUEST_S
from pwcmoe.wire.security import Security
from pwcmoe.wire.station import SERVICE

if TYPE_CHECKING:
    from pwcmoe.wire.listener import Listener

_OPTIONS = (
    # Otherwise a second station silently shares the port.
    ("grpc.so_reuseport", 0),
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    # Window probes would cost a narrow link 34 bytes each way.
    ("grpc.http2.bdp_probe", 0),
)
_HTTP_CONNECTIONS, _METRICS_CONNECTIONS = 512, 32
_LINGER_S = 0.2
"""Time for the last responses to leave, before connections that carry no work are cut."""


@dataclass(frozen=True, kw_only=True)
class ServerOptions:
    """The options of `pwcmoe serve`. docs/deployment.md describes each."""

    listen: str = "127.0.0.1:50051"
    security: Security = field(default_factory=Security)
    allow_plaintext: bool = False
    rate_limit_per_s: float | None = None
    max_batch: int = 32
    max_queue: int = 256
    max_replies: int = 8
    chat: bool | None = None
    metrics: str | None = None
    grace_s: float = 5.0
    max_connection_age_s: float = 30.0
    http: str | None = None
    allow_origins: Sequence[str] = ()
    published: str | Path | None = None

    @property
    def relays_chat(self) -> bool:
        """A caller can then send the model server any prompt, so by default only on loopback."""
        return Address.parse(self.listen).is_loopback if self.chat is None else self.chat

    def __post_init__(self) -> None:
        for name in ("rate_limit_per_s", "max_batch", "max_queue", "max_replies", "grace_s"):
            if (value := getattr(self, name)) is not None and not 0 < value < 1e9:
                raise PwcmoeError(f"{name} must be above 0")
        if not 0.1 <= self.max_connection_age_s <= 1e6:
            raise PwcmoeError("max_connection_age_s must be from 0.1 to 1,000,000")
        if self.security.tls_ca and not self.security.tls_cert:
            raise PwcmoeError("mutual TLS needs the station's own --tls-cert and --tls-key")
        protected = bool(self.security.tls_cert) or self.allow_plaintext
        for address in (self.listen, self.http, self.metrics):
            if address is not None:
                Address.parse(address).check_protected(protected, "--tls-cert and --tls-key")
        if isinstance(self.allow_origins, str):
            raise PwcmoeError("allow_origins must be a list of origins")
        if set(map(parse_origin, self.allow_origins)) and self.http is None:
            raise PwcmoeError("--allow-origin needs --http")
        if self.published is not None and self.http is None:
            raise PwcmoeError("--published needs --http")
        if self.published is not None and not Path(self.published).is_dir():
            raise PwcmoeError(f"{self.published} is not a folder; `pwcmoe publish` makes one")


class Server:
    """Serves a station on a thread of its own, from construction until `stop`.

    While it does, a fork of the process raises an error.
    """

    def __init__(self, station: Station, options: ServerOptions | None = None) -> None:
        self._station, self._options = station, options or ServerOptions()
        self._stopping: concurrent.futures.Future[None] = concurrent.futures.Future()
        self.metrics_address: str | None = None
        self.metrics_url: str | None = None
        self.http_url: str | None = None
        self._http: Listener | None = None
        started: concurrent.futures.Future[str] = concurrent.futures.Future()
        self._thread = threading.Thread(
            target=self._serve, args=[started], name="pwcmoe-server", daemon=True
        )
        self._thread.start()
        if started.exception() is not None:
            self._thread.join()
        self.address = started.result()
        """Where it listens, with the real port if port 0 was asked for."""

    def stop(self) -> None:
        """Report NOT_SERVING, finish the calls in hand within the grace period, and return."""
        if not self._stopping.done():
            self._stopping.set_result(None)
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _serve(self, started: concurrent.futures.Future[str]) -> None:
        with no_forks(), limited_log():
            asyncio.run(self._run(started))
            # gRPC's thread runs on until the last of the server's objects is freed.
            if (error := started.exception()) is not None:
                traceback.clear_frames(error.__traceback__)
            gc.collect()

    async def _run(self, started: concurrent.futures.Future[str]) -> None:
        async with AsyncExitStack() as stack:
            try:
                started.set_result(await self._start(stack))
            except Exception as error:
                started.set_exception(error)
                return
            await asyncio.wrap_future(self._stopping)

    async def _start(self, stack: AsyncExitStack) -> str:
        options, metrics = self._options, Metrics(lambda: self._station.bundles)
        if options.metrics is not None:
            await self._serve_metrics(Address.parse(options.metrics), metrics, stack)
        batcher = Batcher(options.max_batch, options.max_queue, metrics)
        stack.callback(batcher.stop)
        limit = None if options.rate_limit_per_s is None else RateLimit(options.rate_limit_per_s)
        replies = ReplyQueue(options.max_replies)
        stack.push_async_callback(replies.stop)
        if (account := self._station.account) is not None:
            (model,) = (b for b in self._station.bundles if b.station.revision == account.revision)
            left = metrics.pac_answers_left.labels(model.contract.fingerprint)
            left.set_function(lambda: account.left)
        token = options.security.authorization
        service = Service(
            self._station, batcher, replies, metrics, token, limit, options.relays_chat
        )
        if options.http is not None:
            await self._serve_http(Address.parse(options.http), service, stack)
        # An edge looks its station's name up again only when a connection ends. Calls in hand
        # keep an aged connection for as long as they need it.
        age = ("grpc.max_connection_age_ms", round(options.max_connection_age_s * 1000))
        # Each port has a share of the open files, so that a full one leaves the others working.
        most = ("grpc.max_allowed_incoming_connections", file_limit() // 2)
        # Otherwise a client that says nothing is kept for two minutes.
        silent = ("grpc.server_handshake_timeout_ms", round(REQUEST_S * 1000))
        server = grpc.aio.server(
            handlers=[service.handler()], options=[*_OPTIONS, age, most, silent]
        )
        checks = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        names = [SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, server)
        address = Address.parse(options.listen)
        port = self._bind(server, address)
        await checks.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
        await server.start()
        stack.push_async_callback(self._drain, server, service)
        stack.push_async_callback(checks.enter_graceful_shutdown)
        return str(Address(address.host, port))

    async def _drain(self, server: grpc.aio.Server, service: Service) -> None:
        """gRPC alone would also wait for streams that carry no work, such as a health watch."""
        graceful = asyncio.create_task(server.stop(self._options.grace_s))
        http = [asyncio.create_task(self._http.stop())] if self._http else []
        with suppress(TimeoutError):
            await asyncio.wait_for(service.finish(), self._options.grace_s)
        await server.stop(_LINGER_S)
        await asyncio.gather(graceful, *http)
        # gRPC prints a traceback for each call that is still unwinding when the loop closes.
        if unwinding := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(unwinding, timeout=1)

    def _bind(self, server: grpc.aio.Server, address: Address) -> int:
        authority, key, certificate = self._options.security.pems()
        address.check_free()
        try:
            if key is None or certificate is None:
                return server.add_insecure_port(str(address))
            credentials = grpc.ssl_server_credentials(
                [(key, certificate)], authority, require_client_auth=authority is not None
            )
            return server.add_secure_port(str(address), credentials)
        except RuntimeError as error:
            raise PwcmoeError(f"cannot listen on {address}: {error}") from None

    async def _serve_http(self, address: Address, service: Service, stack: AsyncExitStack) -> None:
        from pwcmoe.basestation.http import HttpService
        from pwcmoe.basestation.published import Published
        from pwcmoe.wire.listener import Listener

        options, origins = self._options, set(map(parse_origin, self._options.allow_origins))
        routes = (calls := HttpService(self._station, service, origins)).routes
        if options.published is not None:
            folder = Path(options.published)
            routes += Published(folder, self._station, service, calls.allowing).routes
        self._http = Listener(
            routes,
            most=min(_HTTP_CONNECTIONS, file_limit() // 4),
            max_body_bytes=MAX_REQUEST_BYTES,
            idle_s=options.max_connection_age_s,
            grace_s=options.grace_s,
        )
        self.http_url = await self._http.start(address, options.security)
        stack.push_async_callback(self._http.stop)

    async def _serve_metrics(
        self, address: Address, metrics: Metrics, stack: AsyncExitStack
    ) -> None:
        from aiohttp import web
        from prometheus_client.aiohttp import make_aiohttp_handler

        from pwcmoe.wire.listener import Listener

        listener = Listener(
            [web.get("/{path:.*}", make_aiohttp_handler(metrics.registry))],
            most=min(_METRICS_CONNECTIONS, file_limit() // 16),
            max_body_bytes=MAX_REQUEST_BYTES,
            idle_s=REQUEST_S,
            grace_s=_LINGER_S,
        )
        plain = address.is_loopback or self._options.allow_plaintext
        url = await listener.start(address, Security() if plain else self._options.security)
        stack.push_async_callback(listener.stop)
        self.metrics_address, self.metrics_url = url.partition("://")[2], f"{url}/metrics"
