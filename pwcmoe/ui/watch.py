"""The station's state, for the page. Nothing that asks for it holds any part of a query."""

from typing import Literal

from pwcmoe.edge.remote import RemoteStation
from pwcmoe.errors import StationRefusedError
from pwcmoe.wire.station import RequestError, Status
from pwcmoe.wire.v1.station_pb2 import ReplyRequest

_WAIT_S = 1.0
_REFUSALS = (Status.FAILED_PRECONDITION, Status.UNAUTHENTICATED, Status.PERMISSION_DENIED)
State = tuple[Literal["up", "down", "refuses"], bool]
"""And whether it writes replies."""


class StationWatch:
    def __init__(self, station: RemoteStation, fingerprint: int) -> None:
        self._station, self._fingerprint = station, fingerprint
        self._known: State | None = None

    def look(self) -> State:
        try:
            if not self._station.is_serving(_WAIT_S):
                self._known = None
                return "down", False
            self._known = known = self._known or self._ask()
        except StationRefusedError:
            return "refuses", False
        return known or ("up", False)

    def _ask(self) -> State | None:
        """An empty request is always refused, and the reason says what the station has. It counts
        against a rate limit, so it is made once each time that the station comes up."""
        try:
            list(self._station.reply(ReplyRequest(fingerprint=self._fingerprint), _WAIT_S))
        except RequestError as error:
            if error.status in _REFUSALS:
                return "refuses", False
            if error.status in (Status.INVALID_ARGUMENT, Status.UNIMPLEMENTED):
                return "up", error.status == Status.INVALID_ARGUMENT
        return None
