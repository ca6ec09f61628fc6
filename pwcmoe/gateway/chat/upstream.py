"""The two ways to a model server. Each is given only a masked request."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

import aiohttp

from pwcmoe.edge.remote import RemoteStation
from pwcmoe.replies.calls import session_for
from pwcmoe.replies.completions import Json, complete, decoded, encoded
from pwcmoe.replies.endpoint import Endpoint
from pwcmoe.replies.faults import ModelServerError
from pwcmoe.wire.v1.station_pb2 import ChatRequest

_STATION_WAIT_S = 60.0
"""For each piece. A station that is waiting for its model says so every few seconds."""


class Direct:
    owner = "the gateway"
    """Whose flags name the server and its key."""

    def __init__(self, name: str, endpoint: Endpoint) -> None:
        self._name, self._endpoint = name, endpoint
        self._session: aiohttp.ClientSession | None = None

    async def model(self) -> str:
        return self._name

    def complete(self, request: Json) -> AsyncGenerator[Json, None]:
        self._session = self._session or session_for(self._endpoint)
        return complete(self._session, self._endpoint, {"model": self._name} | request)

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()


class ThroughStation:
    owner = "the station"

    def __init__(self, name: str | None, station: RemoteStation) -> None:
        self._name, self._station = name, station

    async def model(self) -> str:
        return self._name or "".join([str(each.get("id")) async for each in self._call(b"")])

    def complete(self, request: Json) -> AsyncGenerator[Json, None]:
        return self._call(encoded(({"model": self._name} if self._name else {}) | request))

    async def close(self) -> None:
        """The station's channel is its owner's to close."""

    async def _call(self, body: bytes) -> AsyncGenerator[Json, None]:
        data = bytearray()
        async with aclosing(self._station.achat(ChatRequest(body=body), _STATION_WAIT_S)) as pieces:
            async for piece in pieces:
                if piece.fault:
                    raise ModelServerError(
                        piece.fault,
                        http_status=piece.http_status,
                        wait_s=piece.wait_s,
                        said=piece.data,
                    )
                data += piece.data
                if data and not piece.more:
                    yield decoded(data)
                    data.clear()
