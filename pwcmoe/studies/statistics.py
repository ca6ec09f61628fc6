"""Scores in percent, each with the ends of its 95% interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Z = 1.96
_TAIL = 0.025
_RESAMPLES = 200


@dataclass(frozen=True, slots=True)
class Score:
    value: float
    low: float
    high: float

    @property
    def margin(self) -> float:
        """Half the interval's width. Near a limit, the value is not at the interval's centre."""
        return (self.high - self.low) / 2

    def to_json(self) -> dict[str, float]:
        return {"value": self.value, "margin": self.margin, "low": self.low, "high": self.high}

    def digits(self, least: int = 1) -> int:
        """A narrow interval gets more digits, so that it does not read as certainty."""
        apart = (n for n in range(least, 4) if round(self.low, n) != round(self.high, n))
        return next(apart, least if math.isclose(self.low, self.high) else 4)

    def __str__(self) -> str:
        digits = self.digits()
        return f"{self.value:z.{digits}f} [{self.low:z.{digits}f}, {self.high:z.{digits}f}]"


NOTHING = Score(0.0, 0.0, 100.0)
"""The share of no values."""


def share(hits: ArrayLike) -> Score:
    """The share of true values, with Wilson's interval."""
    from scipy.stats import binomtest

    values = np.asarray(hits, bool)
    if not len(values):
        return NOTHING
    test = binomtest(int(values.sum()), len(values))
    return _percent(test.statistic, *test.proportion_ci(method="wilson"))


def mean(values: ArrayLike, *, signed: bool = False) -> Score:
    """The mean of independent values from 0 to 1, or if `signed` from -1 to 1.

    The interval is the normal one after adding a row at each limit, since a few rows that agree
    do not show that all would. For paired hits this is Bonett and Price's interval (2012).
    """
    array, least = np.asarray(values, float), -1.0 if signed else 0.0
    if not signed and np.isin(array, (0, 1)).all():
        return share(array)
    padded = np.append(array, (least, 1.0))
    centre, reach = padded.mean(), Z * padded.std() / math.sqrt(len(padded))
    value = array.sum() / max(len(array), 1)
    return _percent(value, max(centre - reach, least), min(centre + reach, 1.0))


def gain(after: ArrayLike, before: ArrayLike) -> Score:
    """How many points one system adds to another on the same queries."""
    return mean(np.asarray(after, float) - np.asarray(before, float), signed=True)


def macro_f1(truth: Sequence[str], predicted: Sequence[str]) -> Score:
    """The mean F1 over the labels in `truth`.

    The interval is Korn and Graubard's (1998): that of a share of as many rows as would vary like
    a seeded bootstrap. Rows that are all right do not vary, so their number is capped at Kish's
    effective size for a mean that weighs each label alike.
    """
    from scipy.stats import beta

    names, numbers = np.unique([*truth, *predicted], return_inverse=True)
    true, guessed = np.split(numbers, 2)

    def f1(rows: NDArray[Any]) -> float:
        t, g = true[rows], guessed[rows]
        hits, wanted, given = (np.bincount(x, minlength=len(names)) for x in (t[t == g], t, g))
        return float((2 * hits[wanted > 0] / (wanted + given)[wanted > 0]).mean())

    rng, n = np.random.default_rng(0), len(true)
    value = f1(np.arange(n))
    variance = np.var([f1(rng.integers(n, size=n)) for _ in range(_RESAMPLES)])
    counts = np.unique(true, return_counts=True)[1]
    size = len(counts) ** 2 / (1 / counts).sum()
    if variance:
        size = min(size, value * (1 - value) / variance)
    right, wrong = size * value, size * (1 - value)
    low = beta.ppf(_TAIL, right, wrong + 1) if right else 0.0
    return _percent(value, low, beta.isf(_TAIL, right + 1, wrong) if wrong else 1.0)


def over_seeds(values: Sequence[float], most: float = 100) -> Score:
    """The mean of several runs' figures, with Student's interval for it."""
    from scipy.stats import t as student

    centre, count = float(np.mean(values)), len(values)
    reach = float(student.isf(_TAIL, count - 1) * np.std(values, ddof=1)) / math.sqrt(count)
    return Score(centre, max(centre - reach, 0), min(centre + reach, most))


def entropy_bits(counts: ArrayLike) -> float:
    shares = np.asarray(counts, float)
    shares = shares[shares > 0] / shares.sum()
    return abs(float(shares @ np.log2(shares)))


def _percent(value: float, low: float, high: float) -> Score:
    return Score(100 * float(value), 100 * float(low), 100 * float(high))
