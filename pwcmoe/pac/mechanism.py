"""One answer: the secret world's vote, with just enough noise for its share of the budget."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pwcmoe import entropy
from pwcmoe.errors import PwcmoeError

Doubles = NDArray[np.float64]
# Rounding can lose a variance this small. Adding it can only add noise, and keeps Σ invertible.
_VARIANCE_FLOOR = 1e-14


def memberships(records: int, worlds: int, seed: int) -> NDArray[np.bool_]:
    """[worlds, records]: overlapping halves of the data, with each record in exactly half of them.

    None of this is secret, only which of them answers.
    """
    column = np.arange(worlds) < worlds // 2
    inside = np.random.default_rng(seed).permuted(np.tile(column[:, None], records), axis=0)
    if not inside.any(1).all():
        raise PwcmoeError(f"{records:,} records are too few for {worlds} worlds; add more")
    return inside


def prior(worlds: int) -> Doubles:
    return np.full(worlds, -math.log(worlds))


def release(
    votes: NDArray[np.integer],
    log_belief: Doubles,
    secret: int,
    nats: float,
    normal: Callable[[int], Doubles] = entropy.normal,
) -> tuple[int, Doubles]:
    """The answer, and the belief of someone who saw all of the noisy vote R.

    With U diag(λ) Uᵀ the covariance of the one-hot votes under the belief, the noise along
    direction j has variance √λ_j Σ_k √λ_k / (2 nats). Then R tells at most `nats` of the secret.
    """
    choices, voted = np.unique(votes, return_inverse=True)
    if len(choices) == 1:
        return int(choices[0]), log_belief
    # Votes sum to 1, so their covariance is singular. All of it lies in this basis.
    basis = _plane(len(choices))
    mass = np.bincount(voted, np.exp(log_belief))
    centred = basis - mass @ basis
    variances, rotation = np.linalg.eigh(centred.T @ (mass[:, None] * centred))
    spreads = np.sqrt(variances.clip(min=0) + _VARIANCE_FLOOR)
    scales = np.sqrt(spreads * spreads.sum() / (2 * nats))
    points = basis @ rotation
    noise = normal(len(scales))
    noisy = points[voted[secret]] + scales * noise
    distances = (((points[voted[secret]] - points) / scales + noise) ** 2).sum(1)
    log_belief = log_belief - distances[voted] / 2
    return int(choices[(points @ noisy).argmax()]), _normalised(log_belief)


@lru_cache(256)
def _plane(choices: int) -> Doubles:
    """[choices, choices - 1], orthonormal and at right angles to (1, ..., 1)."""
    return np.asarray(np.linalg.qr(np.ones((choices, 1)), "complete").Q[:, 1:], np.float64)


def _normalised(logs: Doubles) -> Doubles:
    shifted: Doubles = logs - logs.max()
    return shifted - math.log(np.exp(shifted).sum())


def learned_nats(log_belief: Doubles) -> float:
    """How far the belief has moved from uniform. Over many runs, its mean is the leakage."""
    return max(float(np.exp(log_belief) @ (log_belief + math.log(len(log_belief)))), 0.0)


def membership_bound(nats: float) -> float | None:
    """The best chance of telling whether a record is in the secret half, if it is bounded."""
    if nats >= math.log(2):
        return None
    low, high = 0.5, 1.0
    while high - low > 1e-12:
        q = (low + high) / 2
        reached = q * math.log(2 * q) + (1 - q) * math.log(2 - 2 * q) >= nats
        low, high = (low, q) if reached else (q, high)
    return high


def describe_bound(nats: float) -> str:
    bound = membership_bound(nats)
    return "no guarantee" if bound is None else f"{bound:.2%}"
