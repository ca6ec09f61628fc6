"""The part of the small edge that weighs words: its table, its gate and its predictor, in integers.

A reply bundle's edge has nothing else.
"""

from collections.abc import Sequence

import numpy as np
import safetensors.numpy

from pwcmoe.bundle import integers
from pwcmoe.bundle.integers import Arrays, Dense, Whole, exponentials, windows
from pwcmoe.bundle.layout import SMALL_EDGE
from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.local import Ranker
from pwcmoe.edge.relevance import IntegerGate, Relevance
from pwcmoe.errors import BundleError


def read_arrays(bundle: Bundle) -> Arrays:
    arrays = safetensors.numpy.load(bundle.read(SMALL_EDGE))
    if (version := int(arrays["version"])) not in range(1, integers.VERSION + 1):
        raise BundleError(f"the edge of {bundle.path} has format {version}; upgrade pwcmoe")
    return arrays


class IntegerRanker(Ranker):
    def __init__(self, arrays: Arrays) -> None:
        width = len(arrays["predictor.near.weight"]) // 3
        self._table = integers.unpack(arrays["table"], arrays["steps"], width)
        self._listed = arrays["listed_rows"].tolist()
        self._near, self._score = Dense(arrays, "predictor.near"), Dense(arrays, "predictor.score")
        self._gate = IntegerGate(arrays) if "relevance.blank" in arrays else None
        self.gated = self._gate is not None

    def relevance(self, view: Sequence[int]) -> Relevance | None:
        return None if self._gate is None else self._gate(view, self._public(view))

    def odds(self, view: Sequence[int], positions: Sequence[int]) -> list[float]:
        scores = self._score(self._near.rectified(windows(self._public(view))))
        odds: list[float] = exponentials(scores.take(positions)).tolist()
        return odds

    def _public(self, indices: Sequence[int]) -> Whole:
        return self._table.take([self._listed[index] for index in indices], 0).astype(np.float64)
