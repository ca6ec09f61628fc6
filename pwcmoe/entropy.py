"""Randomness that a guarantee rests on. It comes straight from the operating system.

There is no seed, so none can be stored or guessed.
"""

import math
import os

import numpy as np
from numpy.typing import NDArray


def uniform(*shape: int) -> NDArray[np.float64]:
    """Strictly between 0 and 1."""
    bits = np.frombuffer(os.urandom(8 * math.prod(shape)), np.uint64) >> np.uint64(12)
    return ((bits + 0.5) / 2**52).reshape(shape)


def normal(*shape: int) -> NDArray[np.float64]:
    """By the Box-Muller transform."""
    radius: NDArray[np.float64] = np.sqrt(-2 * np.log(uniform(*shape)))
    return radius * np.cos(2 * np.pi * uniform(*shape))
