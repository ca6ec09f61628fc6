"""Join an edge to a station, in this process or over a link."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Self, TypeVar

from google.protobuf.message import DecodeError

from pwcmoe import extras
from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.answer import Answer
from pwcmoe.edge.conversation import Conversation, Reply
from pwcmoe.edge.device import Edge, PlannedQuery
from pwcmoe.edge.masking import device_mask
from pwcmoe.edge.options import Options
from pwcmoe.edge.reply_sender import ReplySender
from pwcmoe.errors import PwcmoeError
from pwcmoe.hardware import cores
from pwcmoe.privacy.detector import Detector
from pwcmoe.privacy.masked import Masked
from pwcmoe.privacy.policy import Policy, load_policy
from pwcmoe.wire.station import ReplyTransport, Status, Transport, failure
from pwcmoe.wire.v1.station_pb2 import ClassifyResponse

if TYPE_CHECKING:
    from pwcmoe.basestation.station import Station
    from pwcmoe.channel.live import LiveLink
    from pwcmoe.edge.remote import RemoteStation

_T = TypeVar("_T", Transport, ReplyTransport)


def _connect(address: str) -> "RemoteStation":
    # gRPC and asyncio take a fifth of the start, which an edge with no link need not pay.
    from pwcmoe.edge.remote import RemoteStation

    return RemoteStation(address)


class _Client(Generic[_T]):
    """What both kinds of edge share: a bundle, and the way to its station."""

    def __init__(self, model: str | Path | None, station: str | _T | None, offline: bool) -> None:
        if offline and station is not None:
            raise PwcmoeError("give a station or offline, not both")
        self._bundle, self._in_process = Bundle(model), station is None and not offline
        self._opened = _connect(station) if isinstance(station, str) else None
        self._station: _T | None = self._opened if isinstance(station, str) else station
        if self._in_process:
            extras.require_whole("with neither a station nor offline, the station in this process")

    def _own_station(self, language_model: str | None = None, threads: int = 1) -> "Station":
        from pwcmoe.basestation.station import Station

        return Station(self._bundle.path, language_model=language_model, threads=threads)

    def close(self) -> None:
        if self._opened is not None:
            self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Classifier(_Client[Transport]):
    """An edge, and the way to its station. Safe to share between threads.

    `model` is a bundle's folder, or None for the built-in one. `station` is `HOST:PORT`, a
    `RemoteStation` or a `Station`; with none, and unless `offline`, one runs in this process.
    `policy` adds to the bundle's own. A `live` link sets each query's budget, and delays or loses
    its messages.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        station: str | Transport | None = None,
        offline: bool = False,
        policy: str | Path | Policy | None = None,
        detectors: Sequence[Detector] = (),
        live: "LiveLink | None" = None,
    ) -> None:
        super().__init__(model, station, offline)
        self._edge, self._live = Edge(self._bundle, load_policy(policy), detectors), live
        if self._in_process:
            self._station = self._own_station()
        if live is not None and self._station is not None:
            from pwcmoe.edge.over_link import OverLink

            self._station = OverLink(self._station, live)

    @property
    def labels(self) -> tuple[str, ...]:
        """Those that the edge knows. A station that was trained later may answer with others."""
        return self._bundle.labels

    def classify(self, text: str, options: Options | None = None) -> Answer:
        return self._edge.classify(text, self._now(options), self._station)

    async def aclassify(self, text: str, options: Options | None = None) -> Answer:
        return await self._edge.aclassify(text, self._now(options), self._station)

    def prepare(self, text: str, options: Options | None = None) -> "Prepared":
        """Make the request as plain bytes, for a link of your own."""
        return Prepared(self._edge.prepare(text, self._now(options)))

    def mask(self, text: str) -> Masked:
        """The private `spans` of a text, and the text `redacted`."""
        return self._edge.mask.explain(text)

    def _now(self, options: Options | None) -> Options:
        options = options or Options()
        if self._live is None:
            return options
        # Measured before masking: how long a secret takes to mask must not choose the budget.
        budget = self._live.profile.budget_bytes(self._live.measured_snr_db(), options.deadline_ms)
        limit = options.max_bytes
        return replace(options, max_bytes=budget if limit is None else min(limit, budget))


class Prepared:
    """A query between its request and its answer. Only `request` may leave the device."""

    def __init__(self, planned: PlannedQuery) -> None:
        self._planned = planned
        self.request = None if planned.request is None else planned.request.SerializeToString()
        """The bytes for `Station.handle`, or None if there is nothing to send."""

    def finish(self, response: bytes | None) -> Answer:
        """Merge the station's response. With None, the edge answers alone."""
        if self.request is None:
            heard = None
        elif response is None:
            heard = failure(Status.DEADLINE_EXCEEDED)
        else:
            try:
                heard = ClassifyResponse.FromString(response)
            except DecodeError:
                heard = ClassifyResponse()
        return self._planned.answer(heard)


class Replier(_Client[ReplyTransport]):
    """An edge for replies, and the way to its station. Safe to share between threads.

    The arguments are those of `Classifier`. With a station in this process, `language_model`
    writes the replies for a bundle that was not trained to reply.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        station: str | ReplyTransport | None = None,
        offline: bool = False,
        policy: str | Path | Policy | None = None,
        detectors: Sequence[Detector] = (),
        language_model: str | None = None,
    ) -> None:
        if language_model is not None and (offline or station is not None):
            raise PwcmoeError("the station chooses the language model; give it to `serve`")
        super().__init__(model, station, offline)
        bundle = self._bundle
        self._mask = device_mask(bundle, load_policy(policy), detectors)
        self._sender = ReplySender(bundle)
        if self._in_process:
            if bundle.classifies:
                language_model = language_model or bundle.station.language_model
            self._station = self._own_station(language_model, cores())

    def conversation(self) -> Conversation:
        return Conversation(self._bundle, self._mask, self._sender, self._station)

    def reply(self, text: str, options: Options | None = None) -> Reply:
        """A conversation of one turn."""
        return self.conversation().say(text, options)
