"""Join an edge to a station, in this process or over a link."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from google.protobuf.message import DecodeError

from pwcmoe import extras
from pwcmoe.basestation.station import Station
from pwcmoe.bundle.config import load_config
from pwcmoe.bundle.folders import check_replaceable
from pwcmoe.bundle.manifest import MANIFEST, Manifest
from pwcmoe.bundle.store import Bundle
from pwcmoe.channel.live import LiveLink
from pwcmoe.cores import cores
from pwcmoe.data import named
from pwcmoe.data.records import FileFormat
from pwcmoe.edge.answer import Answer
from pwcmoe.edge.conversation import Conversation, Reply
from pwcmoe.edge.device import Edge
from pwcmoe.edge.options import Options
from pwcmoe.edge.over_link import OverLink
from pwcmoe.edge.remote import RemoteStation
from pwcmoe.edge.reply_sender import ReplySender
from pwcmoe.errors import PwcmoeError
from pwcmoe.privacy.detector import Detector
from pwcmoe.privacy.mask import Mask, Masked
from pwcmoe.privacy.policy import Policy
from pwcmoe.wire.station import ReplyTransport, Status, Transport, failure
from pwcmoe.wire.v1.station_pb2 import ClassifyResponse

if TYPE_CHECKING:
    from pwcmoe.dp.settings import PrivateTraining, RemoteDevices
    from pwcmoe.evaluation.report import Report


class Classifier:
    """An edge, and the way to its station. Safe to share between threads.

    `model` is a bundle's folder, or None for the built-in one. `station` is `HOST:PORT`, a
    `RemoteStation` or a `Station`; with none, and unless `offline`, one runs in this process.
    A `live` link sets each query's budget, and delays or loses its messages.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        station: str | Transport | None = None,
        offline: bool = False,
        policy: str | Path | Policy | None = None,
        detectors: Sequence[Detector] = (),
        live: LiveLink | None = None,
    ) -> None:
        if offline and station is not None:
            raise PwcmoeError("give a station or offline, not both")
        bundle = Bundle(model)
        self._edge = Edge(bundle, _policy(policy), detectors)
        self._opened = RemoteStation(station) if isinstance(station, str) else None
        self._station = self._opened if isinstance(station, str) else station
        if self._station is None and not offline:
            self._station = Station(bundle.path)
        self._live = live
        if live is not None and self._station is not None:
            self._station = OverLink(self._station, live)

    @property
    def labels(self) -> tuple[str, ...]:
        return self._edge.bundle.labels

    def classify(self, text: str, options: Options | None = None) -> Answer:
        return self._edge.classify(text, self._now(options), self._station)

    async def aclassify(self, text: str, options: Options | None = None) -> Answer:
        return await self._edge.aclassify(text, self._now(options), self._station)

    def prepare(self, text: str, options: Options | None = None) -> "Prepared":
        """Make the request as plain bytes, for a link of your own."""
        return Prepared(self._edge, text, self._now(options))

    def mask(self, text: str) -> Masked:
        """The private `spans` of a text, and the text `redacted`."""
        return self._edge.mask.explain(text)

    def close(self) -> None:
        if self._opened is not None:
            self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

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

    def __init__(self, edge: Edge, text: str, options: Options) -> None:
        self._reading, self._options = edge.read(text), options
        self._plan = plan = edge.sender.plan(self._reading.view, options)
        self.request = edge.sender.request(plan).SerializeToString() if plan.uplink else None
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
        return self._reading.answer(self._plan, heard, self._options)


class Replier:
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
        if offline and station is not None:
            raise PwcmoeError("give a station or offline, not both")
        if language_model is not None and (offline or station is not None):
            raise PwcmoeError("the station chooses the language model; give it to `serve`")
        self._bundle = bundle = Bundle(model)
        self._mask, self._sender = (
            Mask(bundle.codebook, _policy(policy), detectors),
            ReplySender(bundle),
        )
        self._opened = RemoteStation(station) if isinstance(station, str) else None
        self._station = self._opened if isinstance(station, str) else station
        if self._station is None and not offline:
            if bundle.config.task != "reply":
                language_model = language_model or bundle.config.language_model
            self._station = Station(bundle.path, language_model=language_model, threads=cores())

    def conversation(self) -> Conversation:
        return Conversation(self._bundle, self._mask, self._sender, self._station)

    def reply(self, text: str, options: Options | None = None) -> Reply:
        """A conversation of one turn."""
        return self.conversation().say(text, options)

    def close(self) -> None:
        if self._opened is not None:
            self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def train(
    data: str | Path,
    out: str | Path,
    *,
    task: str | None = None,
    preset: str = "default",
    config: str | Path | Mapping[str, Any] | None = None,
    quick: bool = False,
    policy: str | Path | Policy | None = None,
    form: FileFormat | None = None,
    seed: int = 0,
    device: str = "auto",
    language_model: str | None = None,
    worlds: int | None = None,
    private: "PrivateTraining | None" = None,
    devices: "RemoteDevices | None" = None,
    public: str | Path | None = None,
) -> Manifest:
    """Train on `banking77`, `clinc150` or a file, and write a bundle to `out`.

    A run that was interrupted resumes when it is called again with the same arguments.
    """
    extras.require("train", "training")
    if not 0 <= seed < 2**63:
        raise PwcmoeError("the seed must be 0 or more")
    given: dict[str, Any] = {"task": task, "language_model": language_model, "worlds": worlds}
    guarded = private is not None or load_config(preset, config, **given).worlds > 0
    settings = load_config(preset, config, quick=quick, public=guarded, **given)
    if not guarded and (public is not None or (form and form.user_column is not None)):
        raise PwcmoeError("--public and --user-column need --epsilon or --worlds")
    if private is not None and (settings.worlds or settings.task == "reply"):
        raise PwcmoeError("--epsilon is for --task classify, and does not go with --worlds")
    if devices is not None and not (private and private.federated):
        raise PwcmoeError("--listen needs --epsilon and --federated")
    public = public or named.PUBLIC
    if guarded and Path(public).resolve() == Path(data).resolve():
        raise PwcmoeError(f"{data} cannot be both private and public; name another --public text")
    check_replaceable(out := Path(out).resolve(), MANIFEST)
    from pwcmoe.model.devices import torch_device
    from pwcmoe.training.job import Job

    job = Job(
        out=out,
        data=data,
        form=form or FileFormat(),
        public=public,
        preset=preset,
        config=settings,
        policy=_policy(policy) or Policy(),
        seed=seed,
        device=torch_device(device),
    )
    if private is not None:
        extras.require("private", "private training")
        from pwcmoe.dp.run import train_privately

        return train_privately(job, private, devices)
    if settings.task == "reply":
        extras.require("reply", "training to reply")
        from pwcmoe.training.reply.run import train_replies

        return train_replies(job)
    from pwcmoe.training.run import run_training
    from pwcmoe.training.worlds import train_worlds

    return train_worlds(job) if settings.worlds else run_training(job)


def audit_membership(
    data: str | Path | None = None,
    *,
    model: str | Path | None = None,
    policy: Policy | None = None,
    form: FileFormat | None = None,
    public: str | Path | None = None,
    seed: int = 0,
) -> "Report":
    """Attack a bundle's training rows, which `data` names, beside an overfitted control."""
    extras.require("private", "the membership audit")
    from pwcmoe.dp import audit

    return audit.audit_membership(data, model, policy, form, public, seed)


def _policy(policy: str | Path | Policy | None) -> Policy | None:
    return Policy.load(policy) if isinstance(policy, str | Path) else policy
