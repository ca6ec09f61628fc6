"""`Classify` by POST, for browsers, which cannot speak gRPC."""

import asyncio
import ssl
from collections.abc import Collection

from aiohttp import web

from pwcmoe.basestation.service import MAX_WAIT_S, Service, client_of
from pwcmoe.wire.listener import read_whole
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


class HttpService:
    def __init__(self, service: Service, origins: Collection[str]) -> None:
        self._service, self._origins = service, origins
        self.routes = [web.post(PATH, self._classify), web.options(PATH, self._preflight)]

    async def _preflight(self, request: web.Request) -> web.Response:
        if allowed := self.allowing(request):
            return web.Response(status=204, headers=allowed | _PREFLIGHT)
        return self._respond(request, failure(Status.PERMISSION_DENIED))

    async def _classify(self, request: web.Request) -> web.Response:
        try:
            if "Origin" in request.headers and not self.allowing(request):
                raise RequestError(Status.PERMISSION_DENIED, "this origin is not listed")
            self._service.authenticate(request.headers.get("Authorization", ""))
            data = await read_whole(request, MAX_WAIT_S)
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
        headers = self.allowing(request)
        if response.error == Status.UNAUTHENTICATED:
            headers["WWW-Authenticate"] = "Bearer"
        return web.Response(
            status=_CODES.get(response.error, 500),
            body=response.SerializeToString(),
            content_type="application/x-protobuf",
            headers=headers,
        )

    def allowing(self, request: web.Request) -> dict[str, str]:
        origin = request.headers.get("Origin", "")
        listed = origin in self._origins
        return {"Access-Control-Allow-Origin": origin, "Vary": "Origin"} if listed else {}


def _client(request: web.Request) -> str:
    secured = request.get_extra_info("ssl_object")
    certificate = secured and secured.getpeercert(binary_form=True)
    pem = ssl.DER_cert_to_PEM_cert(certificate).encode() if certificate else None
    return client_of(pem, request.remote or "")
