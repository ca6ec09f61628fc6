"""Put a simulated radio between an edge and its station, in real time."""

import asyncio
import time
from dataclasses import dataclass

from pwcmoe.channel.live import LiveLink
from pwcmoe.wire.frame import answer_bytes
from pwcmoe.wire.station import Status, Transport, failure
from pwcmoe.wire.v1.station_pb2 import ClassifyRequest, ClassifyResponse


@dataclass(frozen=True)
class OverLink:
    station: Transport
    link: LiveLink

    def call(self, request: ClassifyRequest, timeout_s: float) -> ClassifyResponse:
        deadline_s = time.monotonic() + timeout_s
        if self._carry(len(request.indices or request.embeddings), deadline_s, downlink=False):
            response = self.station.call(request, max(deadline_s - time.monotonic(), 1e-3))
            is_compact = self.link.profile.region and request.indices
            size = answer_bytes(response) if is_compact else response.ByteSize()
            if response.error or self._carry(size, deadline_s, downlink=True):
                return response
        return failure(Status.DEADLINE_EXCEEDED)

    async def acall(self, request: ClassifyRequest, timeout_s: float) -> ClassifyResponse:
        return await asyncio.to_thread(self.call, request, timeout_s)

    def _carry(self, payload_bytes: int, deadline_s: float, *, downlink: bool) -> bool:
        delay_s = self.link.delay_s(payload_bytes, deadline_s - time.monotonic(), downlink=downlink)
        # An edge learns that a message is lost only when its deadline passes.
        time.sleep(max(deadline_s - time.monotonic(), 0) if delay_s is None else delay_s)
        return delay_s is not None
