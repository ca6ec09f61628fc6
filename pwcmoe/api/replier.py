"""An edge that replies, joined to a station in this process or over a link."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from pwcmoe.api.client import Client
from pwcmoe.bundle.config import LANGUAGE_MODEL, UNTUNED_MODEL
from pwcmoe.edge.masking import device_mask
from pwcmoe.edge.options import Options
from pwcmoe.edge.pipeline import Edge
from pwcmoe.errors import PwcmoeError
from pwcmoe.hardware import cores
from pwcmoe.mask.detector import Detector
from pwcmoe.mask.policy import Policy, load_policy
from pwcmoe.replies.edge.approved import Responses
from pwcmoe.replies.edge.conversation import Conversation, Reply
from pwcmoe.replies.edge.reply_sender import ReplySender
from pwcmoe.wire.station import ReplyTransport, Transport
from pwcmoe.wire.v1.station_pb2 import ReplyPiece, ReplyRequest

if TYPE_CHECKING:
    from pwcmoe.basestation.station import Station
    from pwcmoe.replies.station.writer_options import WriterOptions


class Replier(Client[ReplyTransport]):
    """An edge for replies, and the way to its station. Safe to share between threads.

    The arguments are those of `Classifier`. With a station in this process, `language_model`
    writes the replies for a bundle that was not trained to reply, as `writer` says. `responses` is
    a file of approved answers, which are used wherever they cover a query.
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
        writer: "WriterOptions | None" = None,
        responses: str | Path | None = None,
        allow_plaintext: bool = False,
    ) -> None:
        if (language_model is not None or writer) and (offline or station is not None):
            raise PwcmoeError("the station chooses the language model and its settings, in `serve`")
        super().__init__(model, station, offline, allow_plaintext)
        bundle, self._responses = self._bundle, None
        if responses is None:
            self._mask = device_mask(bundle, load_policy(policy), detectors)
        else:
            from pwcmoe.data.responses import load_responses

            edge = Edge(bundle, load_policy(policy), detectors)
            self._mask = edge.mask
            given = load_responses(responses)
            self._responses = Responses(edge, given, str(responses), *self._labelling())
        self._sender = ReplySender(bundle)
        if self._in_process:
            if bundle.classifies and not (language_model or (writer and writer.llm_url)):
                own = bundle.station.language_model
                language_model = UNTUNED_MODEL if own == LANGUAGE_MODEL else own
            start = partial(self._own_station, language_model, cores(), writer)
            self._station = start() if responses is None or writer else _OnFirstCall(start)

    def _labelling(self) -> tuple[Transport | None, Sequence[str] | None]:
        """Who is asked for the labels that the edge lacks, and those labels if they are known."""
        if self._in_process:
            new = self._bundle.manifest.new_labels
            return self._own_station() if new else None, new
        if hasattr(self._station, "call"):
            return cast(Transport, self._station), None
        return None, ()

    def conversation(self) -> Conversation:
        return Conversation(self._bundle, self._mask, self._sender, self._station, self._responses)

    def reply(self, text: str, options: Options | None = None) -> Reply:
        """A conversation of one turn."""
        return self.conversation().say(text, options)

    async def areply(self, text: str, options: Options | None = None) -> Reply:
        return await self.conversation().asay(text, options)


class _OnFirstCall:
    """Approved answers may cover every query, and then no language model need be loaded."""

    def __init__(self, start: Callable[[], "Station"]) -> None:
        self._start, self._lock = cache(start), threading.Lock()

    def reply(self, request: ReplyRequest, wait_s: float) -> Iterator[ReplyPiece]:
        with self._lock:
            return self._start().reply(request)
