"""An HTTP port whose clients cannot use up the server's files."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from pwcmoe.progress import log
from pwcmoe.wire.addresses import Address
from pwcmoe.wire.connections import BACKLOG, REQUEST_S, Connections
from pwcmoe.wire.security import Security

_SWEEP_S = 0.5
_FILE_S = 900
"""A file is sent after its handler has returned, and a slow link takes minutes over one."""
_CONNECTIONS = web.AppKey("connections", Connections)
# aiohttp would log each malformed request, with its bytes and its sender's address.
_SILENT = logging.Logger("pwcmoe.http", logging.CRITICAL)


class Listener:
    """It accepts connections itself. asyncio would take any number, and aiohttp sees none of them
    until its TLS handshake is over."""

    def __init__(
        self,
        routes: Iterable[web.RouteDef],
        *,
        most: int,
        max_body_bytes: int,
        idle_s: float,
        grace_s: float,
        middlewares: Iterable[Middleware] = (),
    ) -> None:
        self._connections, self._tasks = Connections(most), set[asyncio.Task[None]]()

        @web.middleware
        async def timed(request: web.Request, handler: Handler) -> web.StreamResponse:
            if client := request.get_extra_info("socket"):
                self._connections.wait_for(client, REQUEST_S)
            response = None
            try:
                return (response := await handler(request))
            finally:
                if client:
                    sending_s = _FILE_S if isinstance(response, web.FileResponse) else 0
                    self._connections.wait_for(client, sending_s + idle_s)

        app = web.Application(client_max_size=max_body_bytes, middlewares=[timed, *middlewares])
        app[_CONNECTIONS] = self._connections
        app.add_routes(routes)
        self._runner = web.AppRunner(
            app,
            access_log=None,
            logger=_SILENT,
            auto_decompress=False,
            handler_cancellation=True,
            shutdown_timeout=grace_s,
        )

    async def start(self, address: Address, security: Security) -> str:
        """Gives its URL."""
        tls = _tls(security)
        await self._runner.setup()
        self._socket = address.listen(BACKLOG)
        self._socket.setblocking(False)
        self._spawn(self._accept(tls))
        self._spawn(self._sweep())
        bound = Address(address.host, self._socket.getsockname()[1])
        return f"{'https' if tls else 'http'}://{bound}"

    async def stop(self) -> None:
        """Take no more requests, and finish those in hand within the grace period."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._socket.close()
        await self._runner.cleanup()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _accept(self, tls: ssl.SSLContext | None) -> None:
        while True:
            try:
                client, _ = await asyncio.get_running_loop().sock_accept(self._socket)
            except ConnectionError:
                continue
            except OSError as error:
                log.warning("an HTTP port cannot take a connection: %s", error.strerror)
                await asyncio.sleep(_SWEEP_S)
                continue
            if self._connections.admit(client):
                self._spawn(self._open(client, tls))
            else:
                client.close()
            # While clients queue, `sock_accept` never waits, and nothing else would run.
            await asyncio.sleep(0)

    async def _open(self, client: socket.socket, tls: ssl.SSLContext | None) -> None:
        loop, protocol = asyncio.get_running_loop(), self._runner.server
        assert protocol is not None
        with suppress(OSError):  # The handshake failed.
            await loop.connect_accepted_socket(protocol, client, ssl=tls)

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_S)
            self._connections.cut_overdue()


async def read_whole(request: web.Request, timeout_s: float) -> bytes:
    """The body. From then until its answer, the connection does not make way for another."""
    body = await asyncio.wait_for(request.read(), timeout_s)
    if client := request.get_extra_info("socket"):
        request.app[_CONNECTIONS].work_for(client)
    return body


def _tls(security: Security) -> ssl.SSLContext | None:
    if security.tls_cert is None:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(security.tls_cert, security.tls_key)
    if security.tls_ca is not None:
        context.load_verify_locations(security.tls_ca)
        context.verify_mode = ssl.CERT_REQUIRED
    return context
