"""The relevance gate: which positions of a public view belong to a request, in integers."""

from collections.abc import Sequence

import numpy as np

from pwcmoe.bundle.integers import STEPS_PER_NAT, Arrays, Dense, Whole, windows
from pwcmoe.mask.view import BLANK

REQUEST = 30
"""A view holds a request if its best score reaches this."""
KEPT = -10
"""In such a view, a position with a lower score is an aside."""
FULL = 2 * STEPS_PER_NAT
"""A position with this score, or within a nat of the view's best, has no penalty."""
EVEN, STEEPNESS = 30, 5
"""With this as its best score, a view is as likely to hold a request as not."""
CLEAR, FAINT = 9 * STEPS_PER_NAT // 4, 4 * STEPS_PER_NAT
"""The largest penalty of a word in a request's span, and of one that the edge reads at all."""


class Relevance:
    """What the gate makes of a view. Scores are softened log-odds, in 32nds of a nat."""

    def __init__(self, scores: Sequence[float], begins: Sequence[float]) -> None:
        """That each position belongs to a request, and that a further request begins there."""
        self.scores, self.begins, best = scores, begins, max(scores, default=0)
        self.kept = [i for i, score in enumerate(scores) if score >= KEPT and best >= REQUEST]
        """The positions that may be sent, blanks among them."""
        full = min(best - STEPS_PER_NAT, FULL)
        self.penalties = [full - score if score < full else 0.0 for score in scores]
        """How much less each position counts in the edge's own answer."""
        self.log_odds = STEEPNESS * (best - EVEN) / STEPS_PER_NAT
        """That there is a request at all, in nats."""


class IntegerGate:
    """It is `pwcmoe.model.relevance.RelevanceGate` in integers."""

    def __init__(self, arrays: Arrays) -> None:
        self._blank = arrays["relevance.blank"]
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
        return Relevance(*self._score(states).T.tolist())
