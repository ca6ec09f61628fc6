"""The small edge's last step: weigh the two sides' scores, and judge whether any label fits.

It comes after the call, so it decides nothing that is sent, and may use floats.
"""

import math

import numpy as np

from pwcmoe.bundle.evidence import COVERAGE
from pwcmoe.wire.downlink import Partial
from pwcmoe.wire.uplink import Floats

CLUES = 5
# Further out, one side's certainty would overrule all that the other says.
_MAX_NATS = 8.0


class Merge:
    def __init__(self, trust: Floats, scope: Floats) -> None:
        """trust: [evidence, 2], the edge first. scope: [2, CLUES], alone and with a station."""
        self._trust, self._scope = trust, scope.tolist()

    def __call__(self, own: Partial, heard: Partial | None, known: Floats) -> Floats:
        probabilities, clues = self.among_labels(own, heard, known)
        score = sum(w * x for w, x in zip(self._scope[heard is not None], clues, strict=True))
        return probabilities * (0.5 + 0.5 * math.tanh(score / 2))

    def among_labels(
        self, own: Partial, heard: Partial | None, known: Floats
    ) -> tuple[Floats, list[float]]:
        """Each label's probability if one of them is right, and the clues to whether one is.

        `own.log_mass` is the edge's log-odds of that. The station's scores add up to its chance.
        """
        here, there = np.exp(known @ self._trust).tolist()
        scores, belief = here * own.values, 0.0
        if heard is not None:
            scores += there * heard.values
            belief = max(float(heard.values.max()), -_MAX_NATS)
        odds = np.exp(scores - scores.max())
        total = float(odds.sum())
        inside = min(max(own.log_mass, -_MAX_NATS), _MAX_NATS)
        return odds / total, [1, inside, -math.log(total), belief, belief * float(known[COVERAGE])]
