"""The relevance gate: which positions of a public view belong to a request, in integers."""

from collections.abc import Sequence

import numpy as np

from pwcmoe.bundle.integers import STEPS_PER_NAT, Arrays, Dense, Whole, windows
from pwcmoe.edge.thresholds import Thresholds
from pwcmoe.mask.view import BLANK


class Relevance:
    """What the gate makes of a view."""

    def __init__(self, scores: Sequence[float], begins: Sequence[float], by: Thresholds) -> None:
        """That each position belongs to a request, and that a further request begins there."""
        self.scores, self.begins, self.thresholds = scores, begins, by
        self.best = best = max(scores, default=0)
        self.kept = [i for i, score in enumerate(scores) if score >= by.kept and best >= by.request]
        """The positions that may be sent, blanks among them."""
        full = min(best - STEPS_PER_NAT, by.full)
        self.penalties = [full - score if score < full else 0.0 for score in scores]
        """How much less each position counts in the edge's own answer."""
        self.log_odds = by.steepness * (best - by.even) / STEPS_PER_NAT
        """That there is a request at all, in nats."""


class IntegerGate:
    """It is `pwcmoe.model.relevance.RelevanceGate` in integers."""

    def __init__(self, arrays: Arrays) -> None:
        self._blank, self.thresholds = arrays["relevance.blank"], Thresholds.stored(arrays)
        self._read, self._score = Dense(arrays, "relevance.read"), Dense(arrays, "relevance.score")
        depth = sum(n.startswith("relevance.layers.") and n.endswith(".bias") for n in arrays)
        self._layers = [Dense(arrays, f"relevance.layers.{n}") for n in range(depth)]

    def __call__(self, view: Sequence[int], vectors: Whole) -> Relevance:
        """It writes over the `vectors` of the blanks."""
        if BLANK in view:
            vectors[np.equal(view, BLANK)] = self._blank
        states = self._read.rectified(vectors)
        for n, layer in enumerate(self._layers):
            states = layer.rectified(windows(states, 1 << n), states)
        scores, begins = self._score(states).T.tolist()
        return Relevance(scores, begins, self.thresholds)
