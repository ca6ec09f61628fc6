"""The ε of a private bundle that gives its exact number of units, as those of format 1 do.

With the count public, neighbouring data sets differ by replacing one unit. This composes the
privacy loss distributions with NumPy alone, since `inspect` runs where no accountant is installed.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pwcmoe.bundle.guarantee import Mechanism

_POINTS = 100_001
_BINS = 1 << 18
_Doubles = NDArray[np.float64]


def replace_one_epsilon(
    training: Sequence[Mechanism], held_out: Sequence[Mechanism], delta: float
) -> float:
    """The two units can be in one group and pull opposite ways, or one in each group."""
    pulls = [((1, -1), (0, 0)), ((0, 0), (1, -1)), ((1, 0), (0, 1)), ((0, 1), (1, 0))]
    return max(
        _epsilon([*(_step(m, *a) for m in training), *(_step(m, *b) for m in held_out)], delta)
        for a, b in pulls
    )


def _step(mechanism: Mechanism, one: int, other: int) -> tuple[_Doubles, _Doubles, int]:
    """Each output's privacy loss and chance, if a sampled unit adds `one` in place of `other`."""
    sigma, rate = mechanism.noise_multiplier, mechanism.sample_rate
    if mechanism.name == "count" and one and other:
        # A third of this sum's squared bound counts the unit, which is the same for any two.
        sigma /= (2 / 3) ** 0.5
    outputs = np.linspace(-1 - 8 * sigma, 1 + 8 * sigma, _POINTS)

    def log_density(shift: int) -> _Doubles:
        absent, present = (-(((outputs - mean) / sigma) ** 2) / 2 for mean in (0, shift))
        with np.errstate(divide="ignore"):
            return np.asarray(np.logaddexp(np.log1p(-rate) + absent, np.log(rate) + present))

    chances = np.exp(log_density(one))
    return log_density(one) - log_density(other), chances / chances.sum(), mechanism.steps


def _epsilon(steps: Sequence[tuple[_Doubles, _Doubles, int]], delta: float) -> float:
    mean = sum(count * float(loss @ chance) for loss, chance, count in steps)
    square = sum(count * float(loss**2 @ chance) for loss, chance, count in steps)
    reach = mean + 10 * square**0.5 + 2 * max(float(abs(loss).max()) for loss, *_ in steps)
    width, spectrum = 2 * reach / _BINS, np.ones(_BINS // 2 + 1, complex)
    for loss, chance, count in steps:
        bins = np.round(loss / width).astype(int) % _BINS
        spectrum *= np.fft.rfft(np.bincount(bins, chance, _BINS)) ** count
    chances, losses = np.fft.irfft(spectrum)[: _BINS // 2], np.arange(_BINS // 2) * width
    low, high = 0.0, reach
    while high - low > 1e-3:
        middle = (low + high) / 2
        above = losses > middle
        fails = chances[above] @ -np.expm1(middle - losses[above]) > delta
        low, high = (middle, high) if fails else (low, middle)
    return float(high)
