"""A station with no network: it hosts bundles and answers requests."""

import asyncio
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from google.protobuf.message import DecodeError

from pwcmoe import extras
from pwcmoe.basestation.backends import check_processor
from pwcmoe.basestation.frames import FrameExchange
from pwcmoe.basestation.hosted import HostedModel
from pwcmoe.bundle.schema import Worlds
from pwcmoe.bundle.store import Bundle
from pwcmoe.errors import BundleError, PwcmoeError
from pwcmoe.pac.ledger import Account, Ledger
from pwcmoe.progress import log
from pwcmoe.replies.station.hosted_replies import HostedReplies, Writer
from pwcmoe.replies.station.writer_options import WriterOptions
from pwcmoe.wire.station import RequestError, Status, failure
from pwcmoe.wire.v1.station_pb2 import ClassifyRequest, ClassifyResponse, ReplyPiece, ReplyRequest

if TYPE_CHECKING:
    from pwcmoe.replies.station.chat_relay import ChatRelay


class _Hosted(NamedTuple):
    bundle: Bundle
    labels: HostedModel | None
    replies: HostedReplies | None


class Station:
    """Hosts bundles, chosen by fingerprint; with none named, the built-in one.

    `language_model` writes the replies for bundles that were not trained to reply, in this
    process or at `writer.llm_url`. A PAC bundle needs a `ledger`, which is the only state that a
    station keeps.
    """

    def __init__(
        self,
        *models: str | Path,
        device: str = "cpu",
        threads: int = 1,
        language_model: str | None = None,
        ledger: Ledger | None = None,
        writer: WriterOptions | None = None,
    ) -> None:
        if not 1 <= threads <= 1024:
            raise PwcmoeError("threads must be from 1 to 1,024")
        check_processor(device)
        self._processor, self._threads, self._reloading = device, threads, threading.Lock()
        bundles = _one_for_each_contract([Bundle(model) for model in models] or [Bundle()])
        self._language_model, self._writing = language_model, writer or WriterOptions()
        _check_writing(bundles, language_model, self._writing)
        self.account = _open_account(bundles, ledger)
        try:
            self._shared = None if language_model is None else self._writer(language_model)
            self._hosted = {bundle.fingerprint: self._host(bundle) for bundle in bundles}
        except BaseException:
            self.close()
            raise

    def handle(self, request: bytes) -> bytes:
        """Answer a serialised request. Bad bytes get an error response and never raise."""
        try:
            return self.call(ClassifyRequest.FromString(request)).SerializeToString()
        except DecodeError:
            return failure(Status.INVALID_ARGUMENT).SerializeToString()

    def handle_frame(self, frame: bytes) -> bytes:
        """As `handle`, for a compact frame."""
        exchange = FrameExchange(self.bundles)
        try:
            return exchange.answer(self.call(exchange.read(bytes(frame))))
        except RequestError as error:
            return exchange.answer(failure(error.status))

    def call(self, request: ClassifyRequest, timeout_s: float | None = None) -> ClassifyResponse:
        """The in-process transport. It runs in the caller's thread, so it has no timeout."""
        try:
            model = self.model_for(request)
            return model.run([model.decode(request)])[0].response
        except RequestError as error:
            return failure(error.status)

    async def acall(self, request: ClassifyRequest, timeout_s: float) -> ClassifyResponse:
        return await asyncio.to_thread(self.call, request)

    def reply(self, request: ReplyRequest, wait_s: float | None = None) -> Iterator[ReplyPiece]:
        """A bad request raises at once, and the model runs only as pieces are taken."""
        replies = self.replies_for(request)
        return replies.writer.write(replies.decode(request))

    def reload(self) -> None:
        """Read each bundle's folder again, and take its station if that is a new revision.

        Requests are answered throughout. If any folder cannot be taken, this raises a
        `PwcmoeError`, and every bundle stays as it was.
        """
        with self._reloading:
            self._hosted = {key: self._revised(old) for key, old in self._hosted.items()}

    def close(self) -> None:
        """Let go of the ledger."""
        if self.account is not None:
            self.account.close()

    @property
    def bundles(self) -> list[Bundle]:
        return [hosted.bundle for hosted in self._hosted.values()]

    @property
    def models(self) -> Sequence[HostedModel]:
        return [hosted.labels for hosted in self._hosted.values() if hosted.labels]

    def model_for(self, request: ClassifyRequest) -> HostedModel:
        if (model := self._find(request.fingerprint).labels) is None:
            raise RequestError(Status.FAILED_PRECONDITION, "this bundle has no labels")
        return model

    def replies_for(self, request: ReplyRequest) -> HostedReplies:
        if (replies := self._find(request.fingerprint).replies) is None:
            raise RequestError(Status.UNIMPLEMENTED, "this station has no language model")
        return replies

    @cached_property
    def chat_relay(self) -> "ChatRelay":
        if self._language_model is None or (endpoint := self._writing.endpoint) is None:
            message = "the station has no model server; start it with --llm-url"
            raise RequestError(Status.UNIMPLEMENTED, message)
        from pwcmoe.replies.station.chat_relay import ChatRelay

        return ChatRelay(self._language_model, endpoint, self._writing.max_reply_tokens)

    def _find(self, fingerprint: int) -> _Hosted:
        if (hosted := self._hosted.get(fingerprint)) is None:
            message = f"no bundle with fingerprint {fingerprint:08x} is hosted here"
            raise RequestError(Status.FAILED_PRECONDITION, message)
        return hosted

    def _host(self, bundle: Bundle) -> _Hosted:
        account = self.account if isinstance(bundle.station, Worlds) else None
        if not bundle.classifies:
            return _Hosted(bundle, None, HostedReplies(bundle, self._writer(bundle, account)))
        model = HostedModel(bundle, self._processor, self._threads, account)
        replies = None if self._shared is None else HostedReplies(bundle, self._shared)
        return _Hosted(bundle, model, replies)

    def _writer(self, source: str | Bundle, account: Account | None = None) -> Writer:
        if isinstance(source, str) and self._writing.llm_url is not None:
            from pwcmoe.replies.station.model_server import ModelServer

            return ModelServer(source, self._writing)
        extras.require("reply", "writing replies with no --llm-url")
        from pwcmoe.replies.station.local_writer import LocalWriter

        return LocalWriter(source, self._processor, self._threads, self._writing, account)

    def _revised(self, old: _Hosted) -> _Hosted:
        bundle, before = Bundle(old.bundle.path), old.bundle
        if bundle.fingerprint != before.fingerprint:
            raise PwcmoeError(
                f"{bundle.path} now has the contract {bundle.contract.fingerprint}, which devices "
                f"of {before.contract.fingerprint} cannot use; train with --for-devices, or "
                "restart with a --model for each"
            )
        if bundle.station.revision == before.station.revision:
            # A restart would find this damage, so it is reported now.
            for name in bundle.station.checksums:
                bundle.read(name)
            return old
        if isinstance(bundle.station, Worlds) or isinstance(before.station, Worlds):
            raise PwcmoeError(f"a new revision of {bundle.path} needs a new ledger, and a restart")
        try:
            return self._host(bundle)
        except PwcmoeError:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
            raise BundleError(f"{bundle.path} cannot be loaded: {cause}") from error


def _one_for_each_contract(bundles: Sequence[Bundle]) -> list[Bundle]:
    """A request names only its contract, so of two stations for one the later answers."""
    found = {bundle.fingerprint: bundle for bundle in bundles}
    for bundle in bundles:
        if (chosen := found[bundle.fingerprint]).station.revision != bundle.station.revision:
            log.warning("%s has the contract of %s, and answers for both", chosen.path, bundle.path)
    return list(found.values())


def _check_writing(bundles: Sequence[Bundle], name: str | None, options: WriterOptions) -> None:
    if (name or options.llm_url) and not any(bundle.classifies for bundle in bundles):
        raise PwcmoeError("a bundle that was trained to reply has its own language model")
    if name is None and options.llm_url is not None:
        raise PwcmoeError("--llm-url needs --language-model, the name that the server knows it by")
    if name is None and options.system_prompt:
        raise PwcmoeError("--system-prompt is for a --language-model; a tuned bundle takes none")
    if name is None and options != WriterOptions() and all(b.classifies for b in bundles):
        raise PwcmoeError("the settings for replies need --language-model")


def _open_account(bundles: Sequence[Bundle], ledger: Ledger | None) -> Account | None:
    if ledger is None:
        for bundle in bundles:
            bundle.check_needs_no_ledger()
        return None
    private = [bundle.station for bundle in bundles if isinstance(bundle.station, Worlds)]
    if len(private) != 1:
        raise PwcmoeError(f"a ledger is for one bundle trained with --worlds; found {len(private)}")
    return Account(ledger, private[0].revision, private[0].worlds)
