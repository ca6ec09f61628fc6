"""The station's result on the wire: a pooled vector, class scores or a bare label."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from pwcmoe.wire.uplink import Floats, WireError, decode_float16
from pwcmoe.wire.v1.station_pb2 import ClassifyResponse, NewLabel, PooledVector

_SCORE_BYTES = 12
_STEPS_PER_NAT = 16
MAX_LABEL_CHARACTERS = 200
UNNAMED = "\0"
"""Stands for the new labels whose names a compact frame had no room for."""
_MAX_NEW_LABELS = 3
# A name costs more bytes than all of the scores, so an unlikely one stays behind.
_MIN_PERCENT = 5


@dataclass(frozen=True, slots=True)
class Partial:
    """One side's share of the answer: its pooled vector or class scores, and the pool's weight."""

    values: Floats
    log_mass: float = 0.0


@cache
def _entry(labels: int) -> np.dtype[np.void]:
    return np.dtype([("label", "u1" if labels <= 256 else "<u2"), ("cost", "u1")])


def entry_bytes(labels: int) -> int:
    return _entry(labels).itemsize


def entry_count(labels: int) -> int:
    return min(labels, _SCORE_BYTES // entry_bytes(labels))


def encode_pooled(partial: Partial) -> ClassifyResponse:
    if not (np.abs(partial.values).max() <= 65504 and math.isfinite(partial.log_mass)):
        raise WireError("the embeddings are out of range")
    vector = partial.values.astype("<f2").tobytes()
    return ClassifyResponse(pooled=PooledVector(vector=vector, log_mass=partial.log_mass))


def encode_scores(log_probabilities: Floats) -> ClassifyResponse:
    labels = len(log_probabilities)
    best = (-log_probabilities).argsort(kind="stable")[: entry_count(labels)]
    costs = [round(min(-_STEPS_PER_NAT * log_p, 255)) for log_p in log_probabilities[best].tolist()]
    entries = np.array(list(zip(best.tolist(), costs, strict=True)), _entry(labels))
    return ClassifyResponse(scores=entries.tobytes())


def decode_scores(data: bytes, labels: int) -> Floats:
    """A log-probability for every label. Those left out get that of the last one listed."""
    if len(data) != entry_count(labels) * entry_bytes(labels):
        raise WireError("the scores have the wrong length")
    entries = np.frombuffer(data, _entry(labels))
    listed, costs = entries["label"].tolist(), entries["cost"].tolist()
    if max(listed) >= labels or len(set(listed)) < len(listed) or costs != sorted(costs):
        raise WireError("the scores are not a ranking of labels")
    scores = np.full(labels, costs[-1] / -_STEPS_PER_NAT, np.float32)
    for label, cost in zip(listed, costs, strict=True):
        scores[label] = cost / -_STEPS_PER_NAT
    return scores


def encode_new_labels(chances: Mapping[str, float]) -> list[NewLabel]:
    best = sorted(chances, key=lambda name: -chances[name])[:_MAX_NEW_LABELS]
    labels = [NewLabel(name=name, percent=int(100 * chances[name])) for name in best]
    return [label for label in labels if label.percent >= _MIN_PERCENT]


def decode_new_labels(response: ClassifyResponse, known: Collection[str]) -> dict[str, float]:
    percents = {label.name: label.percent for label in response.new_labels}
    if not all(0 < len(name) <= MAX_LABEL_CHARACTERS and name not in known for name in percents):
        raise WireError("a new label is not a new name")
    if len(percents) < len(response.new_labels) or sum(percents.values()) > 100:
        raise WireError("the new labels are not a share of the belief")
    return {name: percent / 100 for name, percent in percents.items()}


def decode_result(response: ClassifyResponse, form: str, size: int, labels: int) -> Partial | int:
    """Check a response against the model's downlink form. An int is a bare label."""
    kind = response.WhichOneof("result")
    if kind == "label" and response.label < labels:
        return response.label
    if kind == form == "scores":
        return Partial(decode_scores(response.scores, labels))
    if kind == "pooled" and form == "vector":
        pooled = response.pooled
        if len(pooled.vector) == 2 * size and math.isfinite(pooled.log_mass):
            return Partial(decode_float16(pooled.vector), pooled.log_mass)
    raise WireError("the station's result does not fit this model")
