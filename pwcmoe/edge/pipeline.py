"""The way of a query through the edge: mask, plan, send, merge."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from pwcmoe.bundle import evidence
from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.answer import Answer, explain_failure, token_fates
from pwcmoe.edge.corrections import Corrector, as_typed
from pwcmoe.edge.follow_ups import with_follow_up
from pwcmoe.edge.local import LocalResult
from pwcmoe.edge.masking import device_mask
from pwcmoe.edge.models import load_model
from pwcmoe.edge.options import Options
from pwcmoe.edge.reading import Reading
from pwcmoe.edge.requests import RANKED, Ranked, Request, ranked, with_requests
from pwcmoe.edge.sender import Plan, Sender
from pwcmoe.edge.slots import Slot, SlotFinder
from pwcmoe.mask.detector import Detector
from pwcmoe.mask.masked import DOUBTED, Masked
from pwcmoe.mask.policy import Policy
from pwcmoe.progress import track
from pwcmoe.wire.downlink import UNNAMED, Partial, decode_new_labels, decode_result
from pwcmoe.wire.frame import REQUEST_HEADER_BYTES, answer_bytes
from pwcmoe.wire.station import Transport
from pwcmoe.wire.uplink import Floats, WireError
from pwcmoe.wire.v1.station_pb2 import ClassifyResponse

_NONSENSE = "the station's answer is not valid"


class Edge:
    """Safe to share between threads."""

    def __init__(
        self, bundle: Bundle, policy: Policy | None = None, detectors: Sequence[Detector] = ()
    ) -> None:
        bundle.check_classifies()
        self.bundle = bundle
        self.local = load_model(bundle)
        self.sender = Sender(bundle, self.local)
        self.mask = device_mask(bundle, policy, detectors)
        self.slots = SlotFinder(bundle, self.mask)
        # Where the two ends share one pool, the edge's experts know only private tokens.
        pooled = bundle.contract.downlink == "vector"
        self.correct = as_typed if pooled else Corrector(bundle.codebook, self.local.is_word)

    def classify(self, text: str, options: Options, station: Transport | None) -> Answer:
        planned, response = self.prepare(text, options, online=station is not None), None
        if station is not None and planned.request is not None:
            # The deadline starts here and the private tokens are not touched until the call is
            # over, so neither their number nor their cost can show in it.
            response = station.call(planned.request, options.timeout_s)
        return planned.answer(response)

    async def aclassify(self, text: str, options: Options, station: Transport | None) -> Answer:
        import asyncio

        planned = await asyncio.to_thread(self.prepare, text, options, online=station is not None)
        response = None
        if station is not None and planned.request is not None:
            response = await station.acall(planned.request, options.timeout_s)
        return await asyncio.to_thread(planned.answer, response)

    def prepare(self, text: str, options: Options, *, online: bool = True) -> "PlannedQuery":
        return PlannedQuery(LocalQuery(self, self.mask(text)), options, online=online)

    def unsure_below(self, options: Options) -> float:
        given = options.unsure_below
        return self.bundle.edge.unsure_below if given is None else given

    def read_all(self, texts: Sequence[str]) -> list["LocalQuery"]:
        """For training and studies, which plan each query many times."""
        return [LocalQuery(self, m) for m in track(self.mask.many(texts), "Masking", len(texts))]


class LocalQuery:
    """A masked query on the device, and what the edge's own experts make of it."""

    def __init__(self, edge: Edge, masked: Masked) -> None:
        self.edge, self.masked = edge, masked
        self.view = masked.view(edge.bundle.codebook)
        self._slots: dict[datetime | None, tuple[Slot, ...]] = {}

    @cached_property
    def reading(self) -> Reading:
        edge, masked = self.edge, self.masked
        if edge.local.gated and DOUBTED in masked.types:
            # A recogniser's doubt keeps a word from being sent, and not from being read here.
            masked = edge.mask(str(masked.query.text))
        weighed = self.view, edge.sender.importance.relevance(self.view)
        return Reading(edge.local, edge.mask, edge.bundle.codebook, edge.correct, masked, weighed)

    @property
    def own(self) -> LocalResult:
        return self.reading.own

    @cached_property
    def several(self) -> list[Request]:
        """The edge's own answer to each request, where it finds more than one."""
        bundle = self.edge.bundle
        found = (
            self.request(Ranked(bundle.labels[int(chances.argmax())], float(chances.max())), tokens)
            for tokens, chances in self.reading.pieces
        )
        return [request for request in found if request.label != bundle.edge.out_of_scope]

    def request(self, best: Ranked, tokens: Sequence[int]) -> Request:
        typed = self.masked.query.tokens
        return Request(best.label, best.confidence, typed[tokens[0]].start, typed[tokens[-1]].end)

    def slots(self, now: datetime | None) -> tuple[Slot, ...]:
        if now not in self._slots:
            tags = self.reading.tags if self.edge.slots.kinds else ()
            self._slots[now] = self.edge.slots.find(self.masked, tags, now)
        return self._slots[now]

    @cached_property
    def spelt_share(self) -> float:
        """Of the importance of the words that the edge reads, that of the public ones."""
        if (reading := self.reading).view == self.view:
            return 1.0
        shares = self.edge.sender.importance.shares(reading.view, reading.relevance)
        return sum(
            s for i, s in zip(reading.starts, shares, strict=True) if not self.masked.types[i]
        )


class PlannedQuery:
    """One query under one set of options. Every transport carries its `request`, if it has one,
    and brings the response to `answer`."""

    def __init__(self, query: LocalQuery, options: Options, *, online: bool = True) -> None:
        self.query, self._options, sender = query, options, query.edge.sender
        self.plan = sender.plan(query.view, options) if online else Plan(reason="offline")
        self.request = sender.request(self.plan) if self.plan.uplink else None

    def answer(self, response: ClassifyResponse | None) -> Answer:
        bundle, reason, detail, decided = self.query.edge.bundle, self.plan.reason, None, None
        if response is not None and response.error:
            reason, detail = explain_failure(response.error, bundle)
        elif response is not None:
            try:
                decided = self._decide(response)
            except WireError:
                reason, detail = "unavailable", _NONSENSE
        heard = response if decided and response else ClassifyResponse()
        ranking = decided or self._ranking(self.merge(None), {})
        query, threshold = self.query, self.query.edge.unsure_below(self._options)
        ranking, requests = with_requests(ranking, query.several)
        best = ranking[0]
        unsure = best.confidence < threshold or best.label == bundle.edge.out_of_scope
        if not requests and query.reading.clear:
            requests = [query.request(best, query.reading.clear)]
        wanted = None if reason == "offline" else self.plan.wanted
        request_bytes, downlink_bytes = self._sizes(heard)
        answer = Answer(
            label=best.label,
            confidence=best.confidence,
            unsure=unsure,
            ranking=tuple(ranking),
            requests=() if unsure else tuple(requests),
            skipped_because=self.plan.skipped_because,
            slots=query.slots(self._options.now),
            public_model=heard.public_model,
            edge_reason=reason,
            edge_detail=detail,
            tokens=token_fates(self.query.masked, self.plan.positions, wanted),
            uplink=self.plan.uplink,
            request_bytes=request_bytes,
            downlink_bytes=downlink_bytes,
        )
        return with_follow_up(answer, self.query.edge.slots, self.query.masked, self._options)

    def merge(self, heard: Partial | None) -> Floats:
        """The probability of each of the contract's labels."""
        known = evidence.ALONE if heard is None else self.exchange
        return self.query.edge.local.merge(self.query.own.partial, heard, known)

    @property
    def exchange(self) -> Floats:
        """How much of the query the station hears."""
        coverage, sent = self.plan.coverage * self.query.spelt_share, len(self.plan.positions)
        return evidence.exchange(sent, max(len(self.query.reading.whole.words), sent), coverage)

    def _sizes(self, heard: ClassifyResponse) -> tuple[int, int]:
        """Of the two messages as the link carries them, which on LoRaWAN is in compact frames."""
        if self.request is None:
            return 0, 0
        if not (self._options.is_lorawan and self.request.indices):
            return self.request.ByteSize(), heard.ByteSize()
        back = heard.ByteSize() and answer_bytes(heard, len(self.query.edge.bundle.labels))
        return REQUEST_HEADER_BYTES + len(self.request.indices), back

    def _decide(self, response: ClassifyResponse) -> list[Ranked]:
        contract, size = self.query.edge.bundle.contract, len(self.query.own.partial.values)
        result = decode_result(response, contract.downlink, size, len(contract.labels))
        if isinstance(result, int):
            # A bare label is the station's last word; the edge can only say how far it agrees.
            return [Ranked(contract.labels[result], float(self.merge(None)[result]))]
        return self._ranking(self.merge(result), decode_new_labels(response, contract.labels))

    def _ranking(self, probabilities: Floats, new: dict[str, float]) -> list[Ranked]:
        """The edge cannot judge a label that it lacks, so its own share what those leave."""
        labels, left = self.query.edge.bundle.labels, 1 - sum(new.values())
        best = (-probabilities).argsort(kind="stable")[:RANKED]
        pairs = zip(best.tolist(), probabilities[best].tolist(), strict=True)
        named = {name: chance for name, chance in new.items() if name != UNNAMED}
        return ranked({labels[n]: left * chance for n, chance in pairs} | named)
