"""Serve the folder that `publish` writes."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from aiohttp import web

from pwcmoe.basestation.service import Service
from pwcmoe.basestation.station import Station
from pwcmoe.errors import UpdateError
from pwcmoe.progress import log
from pwcmoe.updates.header import CHANNEL, HEADER_BYTES, TARGETS, Header
from pwcmoe.wire.station import RequestError

PATH = rf"/v1/updates/{{name:{CHANNEL}\.(?:{'|'.join(TARGETS)})\.update}}"
_PREFLIGHT = {"Access-Control-Allow-Headers": "Authorization, Range"}


class Published:
    """Only updates: no other file of the folder can be named."""

    def __init__(
        self,
        folder: Path,
        station: Station,
        service: Service,
        allowing: Callable[[web.Request], dict[str, str]],
    ) -> None:
        self._folder, self._station = folder, station
        self._service, self._allowing = service, allowing
        self.routes = [web.get(PATH, self._get), web.options(PATH, self._preflight)]

    async def _preflight(self, request: web.Request) -> web.Response:
        allowed = self._allowing(request)
        return web.Response(status=204 if allowed else 403, headers=allowed | _PREFLIGHT)

    async def _get(self, request: web.Request) -> web.StreamResponse:
        headers = self._allowing(request)
        if "Origin" in request.headers and not headers:
            return web.Response(status=403)
        try:
            self._service.authenticate(request.headers.get("Authorization", ""))
        except RequestError:
            return web.Response(status=401, headers=headers | {"WWW-Authenticate": "Bearer"})
        path = self._folder / request.match_info["name"]
        try:
            header = await asyncio.to_thread(_header, path)
        except (OSError, UpdateError):
            return web.Response(status=404, headers=headers)
        # A device that took it would have each of its calls refused.
        if all(bundle.fingerprint != header.fingerprint for bundle in self._station.bundles):
            log.warning("%s is held back until a --model has %08x", path, header.fingerprint)
            return web.Response(status=409, headers=headers)
        return web.FileResponse(path, headers=headers | {"Cache-Control": "no-cache"})


def _header(path: Path) -> Header:
    with path.open("rb") as file:
        return Header.parse(file.read(HEADER_BYTES))
