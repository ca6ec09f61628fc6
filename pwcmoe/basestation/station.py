"""A station with no network: it hosts bundles and answers requests."""

import asyncio
from collections.abc import Iterator, Sequence
from pathlib import Path

from google.protobuf.message import DecodeError

from pwcmoe import extras
from pwcmoe.basestation.backends import check_device
from pwcmoe.basestation.hosted import HostedModel
from pwcmoe.basestation.replies import HostedReplies
from pwcmoe.bundle.store import Bundle
from pwcmoe.errors import PwcmoeError
from pwcmoe.pac.ledger import Account, Ledger
from pwcmoe.wire.station import RequestError, Status, failure
from pwcmoe.wire.v1.station_pb2 import ClassifyRequest, ClassifyResponse, ReplyPiece, ReplyRequest


class Station:
    """Hosts bundles, chosen by fingerprint; with none named, the built-in one.

    `language_model` writes the replies for bundles that were not trained to reply. A PAC bundle
    needs a `ledger`, which is the only state that a station keeps.
    """

    def __init__(
        self,
        *models: str | Path,
        device: str = "cpu",
        threads: int = 1,
        language_model: str | None = None,
        ledger: Ledger | None = None,
    ) -> None:
        if not 1 <= threads <= 1024:
            raise PwcmoeError("threads must be from 1 to 1,024")
        check_device(device)
        found = {b.fingerprint: b for b in [Bundle(model) for model in models] or [Bundle()]}
        self.bundles = list(found.values())
        self._models: dict[int, HostedModel] = {}
        self._replies: dict[int, HostedReplies] = {}
        self.account = _open_account(self.bundles, ledger)
        try:
            for bundle in self.bundles:
                if bundle.config.task == "classify":
                    account = self.account if bundle.config.worlds else None
                    self._models[bundle.fingerprint] = HostedModel(bundle, device, threads, account)
            self._load_writers(language_model, device, threads)
        except BaseException:
            self.close()
            raise

    def handle(self, request: bytes) -> bytes:
        """Answer a serialised request. Bad bytes get an error response and never raise."""
        try:
            return self.call(ClassifyRequest.FromString(request)).SerializeToString()
        except DecodeError:
            return failure(Status.INVALID_ARGUMENT).SerializeToString()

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
        return self.replies_for(request).reply(request)

    def close(self) -> None:
        """Let go of the ledger."""
        if self.account is not None:
            self.account.close()

    @property
    def models(self) -> Sequence[HostedModel]:
        return list(self._models.values())

    def model_for(self, request: ClassifyRequest) -> HostedModel:
        if request.fingerprint not in self._models:
            raise _not_hosted(request.fingerprint)
        return self._models[request.fingerprint]

    def replies_for(self, request: ReplyRequest) -> HostedReplies:
        if request.fingerprint in self._replies:
            return self._replies[request.fingerprint]
        if request.fingerprint in self._models:
            raise RequestError(Status.UNIMPLEMENTED, "this station has no language model")
        raise _not_hosted(request.fingerprint)

    def _load_writers(self, language_model: str | None, device: str, threads: int) -> None:
        if language_model is None and len(self._models) == len(self.bundles):
            return
        if language_model is not None and not self._models:
            raise PwcmoeError("a bundle that was trained to reply has its own language model")
        extras.require("reply", "writing replies")
        from pwcmoe.basestation.writer import Writer

        shared = None if language_model is None else Writer(language_model, device, threads)
        for bundle in self.bundles:
            writer = shared
            if bundle.config.task == "reply":
                account = self.account if bundle.config.worlds else None
                writer = Writer(bundle, device, threads, account)
            if writer is not None:
                self._replies[bundle.fingerprint] = HostedReplies(bundle, writer)


def _open_account(bundles: Sequence[Bundle], ledger: Ledger | None) -> Account | None:
    private = [bundle for bundle in bundles if bundle.config.worlds]
    if ledger is None:
        if private:
            raise private[0].needs_ledger()
        return None
    if len(private) != 1:
        raise PwcmoeError(f"a ledger is for one bundle trained with --worlds; found {len(private)}")
    return Account(ledger, private[0].manifest.fingerprint, private[0].config.worlds)


def _not_hosted(fingerprint: int) -> RequestError:
    message = f"no bundle with fingerprint {fingerprint:08x} is hosted here"
    return RequestError(Status.FAILED_PRECONDITION, message)
