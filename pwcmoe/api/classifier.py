"""An edge that labels, joined to a station in this process or over a link."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from google.protobuf.message import DecodeError

from pwcmoe.api.client import Client
from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.answer import Answer
from pwcmoe.edge.options import Options
from pwcmoe.edge.pipeline import Edge, PlannedQuery
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.detector import Detector
from pwcmoe.mask.masked import Masked
from pwcmoe.mask.policy import Policy, load_policy
from pwcmoe.wire.frame import REQUEST_HEADER_BYTES, decode_answer, encode_request
from pwcmoe.wire.station import Status, Transport, failure
from pwcmoe.wire.v1.station_pb2 import ClassifyResponse

if TYPE_CHECKING:
    from pwcmoe.channel.live import LiveLink
    from pwcmoe.updates.settings import Updates
    from pwcmoe.updates.updater import Updater

NO_STATION_IN_UPDATES = "an update holds no station, so updates need a station or offline"
_MESSAGE_HEADER_BYTES = 7


class Classifier(Client[Transport]):
    """An edge, and the way to its station. Safe to share between threads.

    `model` is a bundle's folder, or None for the built-in one. `station` is `HOST:PORT`, a
    `RemoteStation` or a `Station`; with none, and unless `offline`, one runs in this process.
    `policy` adds to the bundle's own. A `live` link sets each query's budget, and delays or loses
    its messages. A `HOST:PORT` has no TLS, so beyond loopback it needs `allow_plaintext`.
    With `updates`, the newest signed edge that this device has taken stands in for `model`'s.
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
        allow_plaintext: bool = False,
        updates: "str | Path | Updates | None" = None,
    ) -> None:
        if updates is not None and station is None and not offline:
            raise PwcmoeError(NO_STATION_IN_UPDATES)
        super().__init__(model, station, offline, allow_plaintext)
        rules, self._live = load_policy(policy), live
        self._updater: Updater[Edge] | None = None
        if updates is None:
            self._shipped = Edge(self._bundle, rules, detectors)
        else:
            self._follow(updates, allow_plaintext, partial(_tried, rules, detectors))
        if self._in_process:
            self._station = self._own_station()
        if live is not None and self._station is not None:
            from pwcmoe.edge.over_link import OverLink

            self._station = OverLink(self._station, live)

    @property
    def labels(self) -> tuple[str, ...]:
        """Those that the edge knows. A station that was trained later may answer with others."""
        return self._edge.bundle.labels

    @property
    def serial(self) -> int:
        """That of the update which is running, or before any the `shipped_serial` or 0."""
        return 0 if self._updater is None else self._updater.serial

    def update(self, update: bytes | None = None) -> bool:
        """Fetch the channel's update, or take the one given. Tells whether there is a new edge.

        Queries in hand finish on the old one. After an `UpdateError`, the old one goes on.
        """
        if self._updater is None:
            raise PwcmoeError("this classifier was made without `updates`")
        return self._updater.update(update)

    def close(self) -> None:
        if self._updater is not None:
            self._updater.close()
        super().close()

    def classify(self, text: str, options: Options | None = None) -> Answer:
        return self._edge.classify(text, self._now(options), self._station)

    async def aclassify(self, text: str, options: Options | None = None) -> Answer:
        return await self._edge.aclassify(text, self._now(options), self._station)

    def prepare(self, text: str, options: Options | None = None) -> "Prepared":
        """Make the request as plain bytes, for a link of your own."""
        options = self._now(options)
        if options.is_lorawan:
            # LoRaWAN's budget counts on a compact frame, and this message has a longer header.
            whole = (replace(options, max_bytes=None).budget_bytes or 0) + REQUEST_HEADER_BYTES
            room = max(whole - _MESSAGE_HEADER_BYTES - (whole >= 128), 0)
            options = _within(replace(options, link=None, snr_db=None), room)
        return Prepared(self._edge.prepare(text, options))

    def prepare_frame(
        self, text: str, options: Options | None = None, *, frame_bytes: int = 11
    ) -> "PreparedFrame":
        """Make the request as a compact frame of at most `frame_bytes`, with its header."""
        if not (hasattr(frame_bytes, "__index__") and frame_bytes >= 0):
            raise PwcmoeError("frame_bytes must be a whole number, 0 or more")
        edge, room = self._edge, max(frame_bytes - REQUEST_HEADER_BYTES, 0)
        if edge.bundle.contract.uplink != "indices":
            raise PwcmoeError("this bundle sends embeddings, which no compact frame can hold")
        return PreparedFrame(edge.prepare(text, _within(self._now(options), room)))

    def mask(self, text: str) -> Masked:
        """The private `spans` of a text, and the text `redacted`."""
        return self._edge.mask.explain(text)

    @property
    def _edge(self) -> Edge:
        return self._shipped if self._updater is None else self._updater.current

    def _follow(
        self,
        updates: "str | Path | Updates",
        allow_plaintext: bool,
        open_edge: Callable[[Bundle], Edge],
    ) -> None:
        from pwcmoe.updates.settings import load_updates
        from pwcmoe.updates.updater import Updater

        settings = load_updates(updates, allow_plaintext)
        self._updater = Updater(settings, self._bundle, open_edge)
        if settings.every_s is not None:
            # Not at once: a program may have started because there is a query.
            self._updater.start(settings.every_s, settings.every_s)

    def _now(self, options: Options | None) -> Options:
        options = options or Options()
        if self._live is None:
            return options
        # Measured before masking: how long a secret takes to mask must not choose the budget.
        options = replace(options, deadline_ms=options.deadline_on(self._live.profile))
        if self._live.profile.region and options.link is None and options.snr_db is None:
            options = replace(options, link=self._live.profile, snr_db=self._live.measured_snr_db())
        return _within(options, self._live.budget_bytes(options.deadline_ms))


def _within(options: Options, budget: int) -> Options:
    limit = options.max_bytes
    return replace(options, max_bytes=budget if limit is None else min(limit, budget))


def _tried(policy: Policy | None, detectors: Sequence[Detector], bundle: Bundle) -> Edge:
    """An edge that has answered once, so that none is swapped in which cannot. Nothing is sent."""
    (edge := Edge(bundle, policy, detectors)).prepare("hello 5", Options(send="all")).answer(None)
    return edge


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


class PreparedFrame:
    """As `Prepared`, with compact frames in both directions."""

    def __init__(self, planned: PlannedQuery) -> None:
        self._planned = planned
        self.request = None if planned.request is None else encode_request(planned.request)
        """The bytes for `Station.handle_frame`, or None if there is nothing to send."""

    def is_answer(self, frame: bytes) -> bool:
        """Whether the frame answers this request, and not an earlier one or another contract's."""
        return self._heard(frame) is not None

    def finish(self, frame: bytes | None) -> Answer:
        """Merge the station's answer. With None or any other frame, the edge answers alone."""
        if self.request is None:
            return self._planned.answer(None)
        frame = frame or b""
        heard = self._heard(frame)
        answer = self._planned.answer(failure(Status.DEADLINE_EXCEEDED) if heard is None else heard)
        received = 0 if answer.edge_reason else len(frame)
        return replace(answer, request_bytes=len(self.request), downlink_bytes=received)

    def _heard(self, frame: bytes) -> ClassifyResponse | None:
        if self.request is None:
            return None
        bundle = self._planned.query.edge.bundle
        return decode_answer(bytes(frame), self.request, bundle.fingerprint, len(bundle.labels))
