"""One bundle's station part: check a request, run a batch, encode the results."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pwcmoe.basestation.backends import load_backend
from pwcmoe.basestation.new_labels import new_shares, old_scores
from pwcmoe.basestation.votes import WorldHeads
from pwcmoe.bundle.graph import Graph
from pwcmoe.bundle.layout import StationLayout
from pwcmoe.bundle.schema import Experts
from pwcmoe.bundle.store import Bundle
from pwcmoe.errors import BundleError
from pwcmoe.mask.view import BLANK
from pwcmoe.pac.ledger import Account
from pwcmoe.wire.downlink import Partial, encode_new_labels, encode_pooled, encode_scores
from pwcmoe.wire.station import RequestError, Status, failure
from pwcmoe.wire.uplink import Floats, IndexCodec, WireError, decode_embeddings
from pwcmoe.wire.v1.station_pb2 import ClassifyRequest, ClassifyResponse

Inputs = NDArray[Any]
"""One request as the graph reads it: word pieces, codebook indices or embeddings."""

# A pass has a fixed cost of about this many positions, so this much padding is worth saving one.
_PADDING_PER_PASS = 16
_POSITIONS_PER_PASS = 1024
_BRIEF_POSITIONS = 32


@dataclass(frozen=True, slots=True)
class Result:
    response: ClassifyResponse
    weights: Floats
    choices: NDArray[np.int64]
    """The expert that each position went to."""


class HostedModel:
    def __init__(
        self,
        bundle: Bundle,
        processor: str = "cpu",
        threads: int = 1,
        account: Account | None = None,
    ) -> None:
        bundle.check_classifies()
        if account is None:
            bundle.check_needs_no_ledger()
        if not isinstance(part := bundle.station, Experts):
            raise BundleError(f"the station part of {bundle.path} gives no labels")
        self._pac = None if account is None else (WorldHeads(bundle), account)
        self.bundle, self._part = bundle, part
        self._layout = StationLayout.load(bundle)
        self._run = load_backend(bundle, processor, threads)
        self._codec = IndexCodec(bundle.codebook.code_bits)

    def decode(self, request: ClassifyRequest) -> Inputs:
        form = self.bundle.contract.uplink
        try:
            if request.WhichOneof("uplink") != form:
                raise WireError(f"this model takes an uplink of {form}")
            if form == "embeddings":
                return decode_embeddings(request.embeddings, self._layout.embedding_width)
            indices = self._codec.decode(request.indices)
            if BLANK in indices:
                raise WireError("a classification takes no blanks")
        except WireError as error:
            raise RequestError(Status.INVALID_ARGUMENT, str(error)) from None
        pieces = self._layout.pieces
        return np.array(pieces(indices) if pieces else indices, np.int64)

    def is_brief(self, inputs: Inputs) -> bool:
        """Its work takes a millisecond or two at most, and waits for no disk or GPU."""
        shallow = self._layout.shallow is not None and isinstance(self._run, Graph)
        return shallow and self._pac is None and len(inputs) <= _BRIEF_POSITIONS

    def run(self, batch: Sequence[Inputs]) -> list[Result]:
        results: dict[int, Result] = {}
        for group in _passes([len(inputs) for inputs in batch]):
            longest = batch[group[-1]]
            inputs = np.zeros((len(group), *longest.shape), longest.dtype)
            present = np.zeros(inputs.shape[:2], np.bool_)
            for row, i in enumerate(group):
                inputs[row, : len(batch[i])], present[row, : len(batch[i])] = batch[i], True
            values, log_mass, weights, choices = self._run(inputs=inputs, present=present)
            # Finite embeddings can still overflow, and that must fail only their own request.
            finite, masses = np.isfinite(values).min(1).tolist(), log_mass.tolist()
            for row, i in enumerate(group):
                length, partial = len(batch[i]), Partial(values[row], masses[row])
                response = (
                    self._encode(partial, length)
                    if finite[row]
                    else failure(Status.INVALID_ARGUMENT)
                )
                results[i] = Result(response, weights[row, :length], choices[row, :length])
        return [results[i] for i in range(len(batch))]

    def _encode(self, partial: Partial, length: int) -> ClassifyResponse:
        if self._pac is not None:
            heads, account = self._pac
            return heads.respond(partial.values, account)
        if self.bundle.contract.downlink == "scores":
            return self._scores(partial.values, length)
        try:
            return encode_pooled(partial)
        except WireError:
            return failure(Status.INVALID_ARGUMENT)

    def _scores(self, log_p: Floats, length: int) -> ClassifyResponse:
        # A last output, for a query that fits no label, travels as what the scores leave.
        log_p = log_p[: len(self._part.labels)]
        if (weights := self._part.weights) is None:
            return encode_scores(log_p)
        known, inside = len(self.bundle.labels), min(np.logaddexp.reduce(log_p), 0)
        response = encode_scores(old_scores(log_p[:known], weights.old_scale) + inside)
        shares = new_shares(log_p, known, length, weights)[1:] * np.exp(inside)
        chances = dict(zip(self._part.labels[known:], shares.tolist(), strict=True))
        response.new_labels.extend(encode_new_labels(chances))
        return response


def _passes(lengths: Sequence[int]) -> list[list[int]]:
    """Group a batch by length, shortest first, so that little work goes into padding."""
    groups: list[list[int]] = []
    used = 0
    for i in sorted(range(len(lengths)), key=lengths.__getitem__):
        padded = lengths[i] * len(groups[-1]) if groups else 0
        if not groups or padded - used > _PADDING_PER_PASS or padded > _POSITIONS_PER_PASS:
            groups.append([])
            used = 0
        groups[-1].append(i)
        used += lengths[i]
    return groups
