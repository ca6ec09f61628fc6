"""How an edge reads its gate's scores, which are softened log-odds in 32nds of a nat.

An edge stores its own, so the values here are only those that training gives to a new one.
"""

from typing import NamedTuple, Self

import numpy as np

from pwcmoe.bundle.integers import STEPS_PER_NAT, Arrays

_WHOLE, _WEIGHTS = "relevance.thresholds", "relevance.cuts"


class Thresholds(NamedTuple):
    request: int = 30
    """A view holds a request if its best score reaches this."""
    kept: int = -10
    """In such a view, a position with a lower score is an aside."""
    full: int = 2 * STEPS_PER_NAT
    """A position with this score, or within a nat of the view's best, has no penalty."""
    even: int = 45
    """With this as its best score, a view is as likely to hold a request as not. It is well above
    `request`, so that the answer to a view with none is seldom sure."""
    steepness: int = 5
    begins: int = -6 * STEPS_PER_NAT
    """Where the score for a beginning is lower, no cut is tried."""
    call: int = 45
    """A call needs so much of the best score and the best label's lead over none, together."""
    clear: int = 9 * STEPS_PER_NAT // 4
    """The largest penalty of a word in a request's span."""
    faint: int = 4 * STEPS_PER_NAT
    """The largest penalty of a word that the edge reads at all."""
    no_weight: int = 5 * STEPS_PER_NAT
    """The penalty at which a state would count for nothing in the pool's maximum."""
    min_tokens: int = 2
    """Of each of several requests. The rest weigh a cut, in `pwcmoe.edge.requests`."""
    min_confidence: float = 0.2
    apart: float = 0.01
    gate_weight: float = 0.3
    whole_weight: float = 0.5
    apart_weight: float = 0.3

    @classmethod
    def stored(cls, arrays: Arrays) -> Self:
        return cls(*arrays[_WHOLE].tolist(), *arrays[_WEIGHTS].tolist())

    def arrays(self) -> Arrays:
        count = self._fields.index("min_confidence")
        return {
            _WHOLE: np.array(self[:count], np.int16),
            _WEIGHTS: np.array(self[count:], np.float32),
        }
