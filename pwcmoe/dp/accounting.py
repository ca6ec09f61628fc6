"""Choose the noise that spends a budget, with Opacus's accountants."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import opacus
from opacus.accountants import PRVAccountant, RDPAccountant
from scipy.optimize import brentq

from pwcmoe.bundle.guarantee import Mechanism
from pwcmoe.dp.settings import PrivateTraining
from pwcmoe.errors import PwcmoeError

ACCOUNTANT = f"Opacus {opacus.__version__} (PRV, or RDP where that is lower or PRV fails)"
_MERGE_STEPS = 20
# Past this, PRV needs gigabytes, or fails.
_MAX_PRV_EPSILON = 40
_ORDERS = (1.5, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 64, 128, 256, 512)
_TOLERANCE = 0.001


@dataclass(frozen=True)
class Plan:
    """Every noisy release of a run. Training and held-out units are disjoint."""

    main: Mechanism
    owners: Mechanism | None
    """The experts' own stream, in role-aware training."""
    merge: Mechanism
    count: Mechanism

    @property
    def training(self) -> tuple[Mechanism, ...]:
        return (self.main,) if self.owners is None else (self.main, self.owners)

    @property
    def held_out(self) -> tuple[Mechanism, ...]:
        return self.merge, self.count

    def epsilon(self, delta: float) -> float:
        return max(epsilon(self.training, delta), epsilon(self.held_out, delta))


@lru_cache(1024)
def epsilon(mechanisms: tuple[Mechanism, ...], delta: float) -> float:
    """An upper bound for running all of them on the same units."""
    loose = _rdp_epsilon(mechanisms, delta)
    if loose > _MAX_PRV_EPSILON:
        return loose
    try:
        tight = _ask(PRVAccountant(), mechanisms, delta=delta, eps_error=loose / 250)
    except (RuntimeError, ValueError):
        return loose
    return min(tight, loose) if math.isfinite(tight) else loose


def _rdp_epsilon(mechanisms: tuple[Mechanism, ...], delta: float) -> float:
    return _ask(RDPAccountant(), mechanisms, delta=delta, alphas=_ORDERS)


def _ask(accountant: Any, mechanisms: Sequence[Mechanism], **arguments: Any) -> float:
    accountant.history = [(m.noise_multiplier, m.sample_rate, m.steps) for m in mechanisms]
    with warnings.catch_warnings():
        # They warn about a sample rate of 1 and about their largest order, and stay valid.
        warnings.simplefilter("ignore")
        return float(accountant.get_epsilon(**arguments))


def make_plan(settings: PrivateTraining) -> Plan:
    """It depends on the settings alone."""
    budget, delta = settings.epsilon, settings.delta

    def stream(name: str, noise: float) -> Mechanism:
        return Mechanism(
            name=name,
            noise_multiplier=noise,
            sample_rate=settings.sample_rate,
            steps=settings.steps,
        )

    def held_out(noise: float) -> list[Mechanism]:
        # Half of the budget each: n steps with noise σ√n cost as much as one with σ.
        return [
            Mechanism(name=name, noise_multiplier=noise * steps**0.5, sample_rate=1, steps=steps)
            for name, steps in (("merge", _MERGE_STEPS), ("count", 1))
        ]

    merge, count = _least_noise(held_out, budget, delta)
    if settings.method != "role-aware":
        name = "heads" if settings.method == "heads" else "heads and experts"
        (main,) = _least_noise(lambda noise: [stream(name, noise)], budget, delta)
        return Plan(main, None, merge, count)
    (main,) = _least_noise(lambda n: [stream("heads", n)], settings.shared_share * budget, delta)
    _, owners = _least_noise(lambda noise: [main, stream("experts", noise)], budget, delta)
    return Plan(main, owners, merge, count)


def _least_noise(
    make: Callable[[float], Sequence[Mechanism]], budget: float, delta: float
) -> Sequence[Mechanism]:
    """PRV is slow, so the search starts from what RDP, the looser bound, asks for."""

    def excess(log_noise: float, account: Callable[..., float] = epsilon) -> float:
        return math.log(account(tuple(make(math.exp(log_noise))), delta) / budget)

    low, high, step = math.log(0.05), math.log(10_000), 0.2
    if excess(low, _rdp_epsilon) <= 0:
        return make(math.exp(low))
    if excess(high, _rdp_epsilon) <= 0:
        high = brentq(excess, low, high, (_rdp_epsilon,), _TOLERANCE) + _TOLERANCE
    elif excess(high) > 0:
        raise PwcmoeError("no amount of noise meets this budget; raise --epsilon or --delta")
    while excess(low := high - step) <= 0:
        high, step = low, min(2 * step, 1)
    log_noise = brentq(excess, low, high, xtol=_TOLERANCE)
    # Only noise that was seen to fit is chosen.
    while excess(log_noise) > 0:
        log_noise += _TOLERANCE
    return make(math.exp(log_noise))
