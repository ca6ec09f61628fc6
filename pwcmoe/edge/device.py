"""The way of a query through the edge: mask, select, send, merge."""

import asyncio
from collections.abc import Sequence
from functools import cached_property

from pwcmoe.bundle import evidence
from pwcmoe.bundle.embeddings import StaticEmbeddings
from pwcmoe.bundle.graph import Floats
from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.answer import Answer, token_fates
from pwcmoe.edge.failures import explain_failure
from pwcmoe.edge.local import LocalModel, LocalResult
from pwcmoe.edge.options import Options
from pwcmoe.edge.sender import EdgeReason, Plan, Sender
from pwcmoe.privacy.detector import Detector
from pwcmoe.privacy.mask import Mask, Masked
from pwcmoe.privacy.policy import Policy
from pwcmoe.privacy.view import BLANK
from pwcmoe.wire.downlink import Partial, decode_result
from pwcmoe.wire.station import Transport
from pwcmoe.wire.uplink import WireError
from pwcmoe.wire.v1.station_pb2 import ClassifyResponse

_NONSENSE = "the station's answer is not valid"


class Edge:
    """Safe to share between threads."""

    def __init__(
        self, bundle: Bundle, policy: Policy | None = None, detectors: Sequence[Detector] = ()
    ) -> None:
        bundle.check_classifies()
        self.bundle = bundle
        self.embeddings = StaticEmbeddings.load(bundle)
        self.local = LocalModel(bundle)
        self._listed = self.embeddings(bundle.codebook.words)
        self.sender = Sender(bundle, self._listed, self.local)
        self.mask = Mask(bundle.codebook, policy, detectors)

    def classify(self, text: str, options: Options, station: Transport | None) -> Answer:
        reading = self.read(text)
        if station is None:
            return reading.answer(Plan(reason="offline"), None, options)
        plan = self.sender.plan(reading.view, options)
        response = None
        if plan.uplink:
            # The deadline starts here and the private tokens are not touched until the call is
            # over, so neither their number nor their cost can show in it.
            response = station.call(self.sender.request(plan), options.timeout_s)
        return reading.answer(plan, response, options)

    async def aclassify(self, text: str, options: Options, station: Transport | None) -> Answer:
        reading = await asyncio.to_thread(self.read, text)
        plan, response = Plan(reason="offline"), None
        if station is not None:
            plan = await asyncio.to_thread(self.sender.plan, reading.view, options)
            if plan.uplink:
                response = await station.acall(self.sender.request(plan), options.timeout_s)
        return await asyncio.to_thread(reading.answer, plan, response, options)

    def read(self, text: str) -> "Reading":
        return Reading(self, self.mask(text))

    def embed(self, words: Sequence[str]) -> Floats:
        """Only words outside the codebook need the tokenizer."""
        indices = [self.bundle.codebook.index(word) for word in words]
        vectors = self._listed[indices]
        if unlisted := [i for i, index in enumerate(indices) if index == BLANK]:
            vectors[unlisted] = self.embeddings([words[i] for i in unlisted])
        return vectors


class Reading:
    """A masked query on the device, which can be merged with any response of the station."""

    def __init__(self, edge: Edge, masked: Masked) -> None:
        self._edge = edge
        self.masked = masked
        self.view = masked.view(edge.bundle.codebook)

    @cached_property
    def own(self) -> LocalResult:
        words = [token.word for token in self.masked.query.tokens]
        return self._edge.local.run(self._edge.embed(words), self.masked.private)

    def answer(self, plan: Plan, response: ClassifyResponse | None, options: Options) -> Answer:
        reason, detail, result = plan.reason, None, None
        if response is not None:
            reason, detail, result = self._hear(response)
        label, confidence = self._merge(plan, result)
        threshold = options.unsure_below
        if threshold is None:
            threshold = self._edge.bundle.config.unsure_below
        return Answer(
            label=self._edge.bundle.labels[label],
            confidence=confidence,
            unsure=confidence < threshold,
            public_model=result is not None and response is not None and response.public_model,
            edge_reason=reason,
            edge_detail=detail,
            tokens=token_fates(self.masked, plan.positions),
            uplink=plan.uplink,
            request_bytes=self._edge.sender.request(plan).ByteSize() if plan.uplink else 0,
            downlink_bytes=response.ByteSize() if result is not None and response else 0,
        )

    def _hear(
        self, response: ClassifyResponse
    ) -> tuple[EdgeReason | None, str | None, Partial | int | None]:
        bundle = self._edge.bundle
        if response.error:
            return *explain_failure(response.error, bundle), None
        size, labels = len(self.own.partial.values), len(bundle.labels)
        try:
            return None, None, decode_result(response, bundle.config.downlink, size, labels)
        except WireError:
            return "unavailable", _NONSENSE, None

    def _merge(self, plan: Plan, result: Partial | int | None) -> tuple[int, float]:
        if isinstance(result, Partial):
            known = evidence.exchange(len(plan.positions), len(self.masked.types), plan.coverage)
            probabilities = self._edge.local.merge(self.own.partial, result, known)
        else:
            probabilities = self._edge.local.merge(self.own.partial, None, evidence.ALONE)
        # A bare label is the station's last word; the edge can only say how far it agrees.
        label = result if isinstance(result, int) else int(probabilities.argmax())
        return label, float(probabilities[label])
