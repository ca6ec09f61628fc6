"""Randomness that a guarantee rests on. It comes straight from the operating system.

There is no seed, so none can be stored or guessed.
"""

import math
import os

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri


def uniform(*shape: int) -> NDArray[np.float64]:
    """Strictly between 0 and 1."""
    bits = np.frombuffer(os.urandom(8 * math.prod(shape)), np.uint64) >> np.uint64(12)
    return ((bits + 0.5) / 2**52).reshape(shape)


def normal(*shape: int) -> NDArray[np.float64]:
    return np.asarray(ndtri(uniform(*shape)), np.float64)
