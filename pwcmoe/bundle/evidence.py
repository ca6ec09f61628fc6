"""What the merge is told about an exchange, so that it can weigh the two sides."""

import math

import numpy as np

from pwcmoe.wire.uplink import Floats

EVIDENCE = 6
COVERAGE = 3
"""Where that stands in the evidence."""
NO_MASS = -1e9
"""The log-mass of a side with no tokens. With -inf, two empty sides would give NaN."""

ALONE = np.array([1, 0, 0, 0, 0, 0], np.float32)
PUBLIC_PASS = np.array([0, 1, 0, 0, 0, 0], np.float32)
"""The edge alone on the public words, for the choice to skip the uplink."""


def exchange(sent: int, tokens: int, coverage: float) -> Floats:
    """`coverage` is the predicted importance of the sent tokens, from 0 to 1."""
    return np.array([0, 0, 1, coverage, sent / tokens, math.exp(-sent / 3)], np.float32)
