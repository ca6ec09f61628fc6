"""The edge's own experts, and the merge."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pwcmoe.bundle.evidence import NO_MASS
from pwcmoe.bundle.graph import Graph
from pwcmoe.bundle.layout import EDGE_EXPERTS, MERGE
from pwcmoe.bundle.spelling import Spelling
from pwcmoe.bundle.store import Bundle
from pwcmoe.wire.downlink import Partial
from pwcmoe.wire.uplink import Floats


@dataclass(frozen=True, slots=True)
class LocalResult:
    partial: Partial
    weights: Floats
    choices: NDArray[np.int64]


class LocalModel:
    def __init__(self, bundle: Bundle) -> None:
        self._experts = Graph(bundle, EDGE_EXPERTS)
        self._merge = Graph(bundle, MERGE)
        self._spelling, self._words = Spelling.load(bundle), bundle.codebook.words

    def run_public(self, vectors: Floats, indices: Sequence[int]) -> LocalResult:
        """On codebook words alone. `vectors` are those of the whole codebook."""
        words = [self._words[index] for index in indices]
        return self.run(vectors[list(indices)], words, [False] * len(words))

    def run(self, vectors: Floats, words: Sequence[str], private: Sequence[bool]) -> LocalResult:
        count = len(vectors)
        # One absent token at the end gives an empty query a shape that the graph can take.
        values, log_mass, weights, choices = self._experts(
            vectors=np.concatenate([vectors, np.zeros((1, vectors.shape[1]), np.float32)])[None],
            private=np.array([[*private, False]]),
            present=np.arange(count + 1)[None] < count,
        )
        own = self._spelling.added_to(values[0], words) if self._spelling else values[0]
        return LocalResult(Partial(own, float(log_mass[0])), weights[0, :count], choices[0, :count])

    def merge(self, own: Partial, heard: Partial | None, evidence: Floats) -> Floats:
        """The calibrated probability of each label."""
        heard = heard or Partial(np.zeros_like(own.values), NO_MASS)
        (log_probabilities,) = self._merge(
            values=np.array([[own.values, heard.values]]),
            log_mass=np.array([[own.log_mass, heard.log_mass]], np.float32),
            evidence=evidence[None],
        )
        probabilities: Floats = np.exp(log_probabilities[0])
        return probabilities
