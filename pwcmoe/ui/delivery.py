"""One call over the simulated link. An edge cannot tell where a call failed, but the page can."""

from dataclasses import replace
from typing import Literal

from pwcmoe.channel.live import LiveLink
from pwcmoe.edge.answer import Answer
from pwcmoe.edge.over_link import OverLink
from pwcmoe.edge.pipeline import PlannedQuery
from pwcmoe.errors import StationRefusedError
from pwcmoe.wire.station import Status, Transport, failure
from pwcmoe.wire.v1.station_pb2 import ClassifyRequest, ClassifyResponse

Delivery = Literal["no_call", "received", "lost", "refused", "unknown"]


class _Witness:
    def __init__(self, station: Transport) -> None:
        self._station = station
        self.response: ClassifyResponse | None = None

    def call(self, request: ClassifyRequest, timeout_s: float) -> ClassifyResponse:
        self.response = self._station.call(request, timeout_s)
        return self.response

    async def acall(self, request: ClassifyRequest, timeout_s: float) -> ClassifyResponse:
        self.response = await self._station.acall(request, timeout_s)
        return self.response


def deliver(
    planned: PlannedQuery, station: Transport, link: LiveLink, timeout_s: float
) -> tuple[Answer, Delivery]:
    """Whatever fails, the device's own answer stands."""
    if planned.request is None:
        return planned.answer(None), "no_call"
    witness = _Witness(station)
    try:
        response = OverLink(witness, link).call(planned.request, timeout_s)
        answer = planned.answer(response)
    except StationRefusedError as error:
        alone = planned.answer(failure(Status.UNAVAILABLE))
        return replace(alone, edge_detail=str(error)), "refused"
    if witness.response is None:
        return replace(answer, edge_detail="the radio link lost the request"), "lost"
    if witness.response is not response:
        return replace(answer, edge_detail="the radio link lost the station's answer"), "received"
    return answer, "unknown" if answer.edge_reason else "received"
