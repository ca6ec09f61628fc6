"""`Classify` by POST, for browsers, which cannot speak gRPC."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Collection

from aiohttp import web

from pwcmoe.basestation.service import MAX_REQUEST_BYTES, MAX_WAIT_S, Service, client_of
from pwcmoe.wire.addresses import Address
from pwcmoe.wire.security import Security
from pwcmoe.wire.station import RequestError, Status, failure
from pwcmoe.wire.v1.station_pb2 import ClassifyResponse

PATH = "/v1/classify"
_CODES = {
    0: 200,
    Status.INVALID_ARGUMENT: 400,
    Status.UNAUTHENTICATED: 401,
    Status.PERMISSION_DENIED: 403,
    Status.FAILED_PRECONDITION: 412,
    Status.OUT_OF_RANGE: 413,
    Status.RESOURCE_EXHAUSTED: 429,
    Status.UNIMPLEMENTED: 501,
    Status.UNAVAILABLE: 503,
    Status.DEADLINE_EXCEEDED: 504,
}
_PREFLIGHT = {
    "Access-Control-Allow-Methods": "POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Max-Age": "7200",
}
# aiohttp would log each malformed request, with its bytes and its sender's address.
_SILENT = logging.Logger("pwcmoe.http", logging.CRITICAL)


class HttpListener:
    def __init__(
        self, service: Service, origins: Collection[str], *, idle_s: float, grace_s: float
    ) -> None:
        self._service, self._origins = service, origins
        app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        app.add_routes([web.post(PATH, self._classify), web.options(PATH, self._preflight)])
        self._runner = web.AppRunner(
            app,
            access_log=None,
            logger=_SILENT,
            auto_decompress=False,
            handler_cancellation=True,
            keepalive_timeout=idle_s,
            shutdown_timeout=grace_s,
        )

    async def start(self, address: Address, security: Security) -> str:
        """Gives its URL."""
        address.check_free()
        tls = _tls(security)
        listening = socket.create_server((address.host, address.port), family=address.family)
        await self._runner.setup()
        await web.SockSite(self._runner, listening, ssl_context=tls).start()
        return f"{'https' if tls else 'http'}://{Address(address.host, listening.getsockname()[1])}"

    async def stop(self) -> None:
        """Take no more requests, and finish those in hand within the grace period."""
        await self._runner.cleanup()

    async def _preflight(self, request: web.Request) -> web.Response:
        if allowed := self._allowing(request):
            return web.Response(status=204, headers=allowed | _PREFLIGHT)
        return self._respond(request, failure(Status.PERMISSION_DENIED))

    async def _classify(self, request: web.Request) -> web.Response:
        try:
            if "Origin" in request.headers and not self._allowing(request):
                raise RequestError(Status.PERMISSION_DENIED, "this origin is not listed")
            self._service.authenticate(request.headers.get("Authorization", ""))
            data = await asyncio.wait_for(request.read(), MAX_WAIT_S)
            response = await self._service.submit(data, lambda: _client(request), MAX_WAIT_S)
        except RequestError as error:
            response = failure(error.status)
        except web.HTTPRequestEntityTooLarge:
            response = failure(Status.OUT_OF_RANGE)
        except TimeoutError:
            response = failure(Status.DEADLINE_EXCEEDED)
        except asyncio.CancelledError:
            self._service.count(Status.DEADLINE_EXCEEDED)
            raise
        return self._respond(request, response)

    def _respond(self, request: web.Request, response: ClassifyResponse) -> web.Response:
        self._service.count(response.error)
        headers = self._allowing(request)
        if response.error == Status.UNAUTHENTICATED:
            headers["WWW-Authenticate"] = "Bearer"
        return web.Response(
            status=_CODES.get(response.error, 500),
            body=response.SerializeToString(),
            content_type="application/x-protobuf",
            headers=headers,
        )

    def _allowing(self, request: web.Request) -> dict[str, str]:
        origin = request.headers.get("Origin", "")
        listed = origin in self._origins
        return {"Access-Control-Allow-Origin": origin, "Vary": "Origin"} if listed else {}


def _client(request: web.Request) -> str:
    secured = request.get_extra_info("ssl_object")
    certificate = secured and secured.getpeercert(binary_form=True)
    pem = ssl.DER_cert_to_PEM_cert(certificate).encode() if certificate else None
    return client_of(pem, request.remote or "")


def _tls(security: Security) -> ssl.SSLContext | None:
    if security.tls_cert is None:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(security.tls_cert, security.tls_key)
    if security.tls_ca is not None:
        context.load_verify_locations(security.tls_ca)
        context.verify_mode = ssl.CERT_REQUIRED
    return context
