"""`Classify` by POST, for browsers, which cannot speak gRPC, and for compact frames."""

import asyncio
import ssl
from collections.abc import Callable, Collection

from aiohttp import web

from pwcmoe.basestation.frames import FrameExchange
from pwcmoe.basestation.service import MAX_WAIT_S, Service, client_of
from pwcmoe.basestation.station import Station
from pwcmoe.wire.listener import read_whole
from pwcmoe.wire.station import RequestError, Status, failure
from pwcmoe.wire.v1.station_pb2 import ClassifyResponse

PATH = "/v1/classify"
FRAME_PATH = "/v1/frame"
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
    def __init__(self, station: Station, service: Service, origins: Collection[str]) -> None:
        self._station, self._service, self._origins = station, service, origins
        self.routes = [
            web.post(PATH, self._classify),
            web.options(PATH, self._preflight),
            web.post(FRAME_PATH, self._frame),
        ]

    async def _preflight(self, request: web.Request) -> web.Response:
        if allowed := self.allowing(request):
            return web.Response(status=204, headers=allowed | _PREFLIGHT)
        return self._respond(request, failure(Status.PERMISSION_DENIED))

    async def _classify(self, request: web.Request) -> web.Response:
        return self._respond(request, await self._served(request, bytes))

    async def _frame(self, request: web.Request) -> web.Response:
        exchange = FrameExchange(self._station.bundles)
        response = await self._served(request, lambda f: exchange.read(f).SerializeToString())
        return self._respond(request, response, exchange.answer(response))

    async def _served(
        self, request: web.Request, as_message: Callable[[bytes], bytes]
    ) -> ClassifyResponse:
        try:
            if "Origin" in request.headers and not self.allowing(request):
                raise RequestError(Status.PERMISSION_DENIED, "this origin is not listed")
            self._service.authenticate(request.headers.get("Authorization", ""))
            data = as_message(await read_whole(request, MAX_WAIT_S))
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
        return response

    def _respond(
        self, request: web.Request, response: ClassifyResponse, frame: bytes | None = None
    ) -> web.Response:
        self._service.count(response.error)
        headers = self.allowing(request)
        if response.error == Status.UNAUTHENTICATED:
            headers["WWW-Authenticate"] = "Bearer"
        return web.Response(
            status=_CODES.get(response.error, 500),
            body=frame or response.SerializeToString(),
            content_type="application/octet-stream" if frame else "application/x-protobuf",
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
