"""Scores for the labels from a query's letters, for words that the backbone knows badly.

It is a linear model over hashed pieces of words, whole words and pairs of words.
"""

import math
import zlib
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from pwcmoe.bundle.layout import SPELLING
from pwcmoe.bundle.store import Bundle
from pwcmoe.wire.uplink import Floats

_LENGTHS = (3, 4, 5)


def rows_of(words: Sequence[str], count: int) -> list[int]:
    """Which of a table's `count` rows a query has."""
    pieces = {f"<{w}>"[i : i + n] for w in words for n in _LENGTHS for i in range(len(w) + 3 - n)}
    pieces |= {f" {word}" for word in words} | set(map(" ".join, pairwise(words)))
    return sorted({zlib.crc32(piece.encode()) % count for piece in pieces})


class Spelling:
    def __init__(self, table: NDArray[np.int8], scales: Floats, bias: Floats) -> None:
        """table: [rows, labels], with a scale and a bias for each label."""
        self._table, self._scales, self._bias = table, scales, bias

    @classmethod
    def quantise(cls, weights: Floats, bias: Floats) -> Self:
        scales = np.maximum(np.abs(weights).max(axis=0), 1e-8) / 127
        return cls(np.ascontiguousarray(np.round(weights / scales), np.int8), scales, bias)

    @classmethod
    def load(cls, bundle: Bundle) -> Self | None:
        if SPELLING not in bundle.edge.checksums:
            return None
        return cls(**safetensors.numpy.load(bundle.read(SPELLING)))

    def files(self) -> dict[str, bytes]:
        stored: dict[str, NDArray[Any]] = {
            "table": self._table,
            "scales": self._scales,
            "bias": self._bias,
        }
        return {SPELLING: safetensors.numpy.save(stored)}

    def added_to(self, log_probabilities: Floats, words: Sequence[str]) -> Floats:
        rows = rows_of(words, len(self._table))
        sums = self._table[rows].sum(0, np.float32) / math.sqrt(len(rows) or 1)
        scores = log_probabilities + self._scales * sums + self._bias
        normalised: Floats = scores - np.logaddexp.reduce(scores)
        return normalised
