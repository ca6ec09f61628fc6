"""The steps of a private run. It sees only noisy sums, so all that it makes is private too."""

import math
from typing import Any

import torch
from torch import Tensor

from pwcmoe.bundle.guarantee import NoisyAccuracy
from pwcmoe.dp import schemes
from pwcmoe.dp.accounting import Plan
from pwcmoe.dp.held_out import COUNT, COUNT_BOUND
from pwcmoe.dp.holding import Ask
from pwcmoe.dp.journal import Journal
from pwcmoe.dp.learner import EXPERTS, HEADS, MERGE, Learner
from pwcmoe.dp.population import Population
from pwcmoe.dp.settings import PrivateTraining
from pwcmoe.progress import log, track

_MOMENTUM = 0.3
_MERGE_BOUND = 2.5
_MERGE_RATE = 0.3
_MAX_MARGIN = 30


class Trainer:
    def __init__(
        self, population: Population, learner: Learner, settings: PrivateTraining, plan: Plan
    ) -> None:
        self._population, self._experts = population, learner.public.model.station.experts.count
        self._settings, self._plan = settings, plan
        self.weights = weights = learner.first_weights()
        self._layers = (*HEADS, EXPERTS) if settings.method == "adam" else HEADS
        self.norms = weights[MERGE].new_ones(len(self._layers)) / len(self._layers) ** 0.5
        self._counts: Tensor | None = None
        groups = [
            {"params": [weights[head] for head in HEADS], "lr": settings.learning_rate},
            {"params": [weights[EXPERTS]], "lr": settings.expert_learning_rate},
        ]
        self._optimizer: torch.optim.Optimizer = torch.optim.Adam(groups, betas=(_MOMENTUM, 0.99))
        if settings.method == "heads":
            self._optimizer = torch.optim.SGD(groups, momentum=_MOMENTUM, dampening=_MOMENTUM)

    def run(self, journal: Journal) -> None:
        plan = self._plan
        steps = (
            [self._learn] * plan.main.steps + [self._calibrate] * plan.merge.steps + [self._count]
        )
        if journal.state is not None:
            log.info("Resuming with %d of %d steps spent", journal.charged, len(steps))
            self._restore(journal.state)
        for number in track(range(journal.charged, len(steps)), "Training privately"):
            journal.charge(number + 1, self._state())
            steps[number]()
        journal.charge(len(steps), self._state())

    @property
    def measured(self) -> NoisyAccuracy | None:
        """None where the noise, or the lack of held-out units, leaves nothing to say."""
        if self._counts is None:
            return None
        edge, both, half = self._counts.flatten().tolist()
        units, noise = max(2 * half, 1), self._plan.count.noise_multiplier * COUNT_BOUND
        # A unit's variance is at most ¼, and the noise is in both the sum and the count.
        margin = 196 * math.sqrt(1 / (4 * units) + 2 * (noise / units) ** 2)
        if margin > _MAX_MARGIN:
            return None
        edge, both = (round(100 * min(max(0.5 + hits / units, 0), 1), 1) for hits in (edge, both))
        return NoisyAccuracy(edge_accuracy=edge, accuracy=both, margin=round(margin, 1))

    def _learn(self) -> None:
        settings, plan, population = self._settings, self._plan, self._population
        # The real size of a batch is private, so sums are divided by the expected one.
        batch = settings.sample_rate * population.size * (1 - settings.held_out_share)
        bounds = schemes.share_bound(settings, self._layers, self.norms)
        sums = population.release(Ask("gradient", self.weights, bounds), plan.main)
        if schemes.NORMS in sums:
            self.norms = schemes.follow(self.norms, sums.pop(schemes.NORMS))
        if settings.method == "heads":
            # One scale for all weights. Adam's scale for each would damp the few with most signal.
            batch = float(torch.cat([s.flatten() for s in sums.values()]).square().mean().sqrt())
        for layer, total in sums.items():
            self.weights[layer].grad = total / batch
        if plan.owners is not None:
            # A record touches one expert, so this bound and this noise hold for each on its own.
            ask = Ask("owners", self.weights, {(EXPERTS,): settings.clip})
            total = population.release(ask, plan.owners)[EXPERTS]
            self.weights[EXPERTS].grad = total / (batch / self._experts)
        self._optimizer.step()

    def _calibrate(self) -> None:
        mechanism, ask = self._plan.merge, Ask("merge", self.weights, {(MERGE,): _MERGE_BOUND})
        expected = self._population.size * self._settings.held_out_share
        # With few units or much noise the steps shrink, and the first weights stand.
        damped = expected + 50 + 20 * mechanism.noise_multiplier
        self.weights[MERGE] -= (
            _MERGE_RATE * self._population.release(ask, mechanism)[MERGE] / damped
        )

    def _count(self) -> None:
        ask = Ask("count", self.weights, {(COUNT,): COUNT_BOUND})
        self._counts = self._population.release(ask, self._plan.count)[COUNT]

    def _state(self) -> dict[str, Any]:
        return {
            "weights": self.weights,
            "optimizer": self._optimizer.state_dict(),
            "norms": self.norms,
            "counts": self._counts,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        for layer, weight in self.weights.items():
            weight.copy_(state["weights"][layer])
        self._optimizer.load_state_dict(state["optimizer"])
        self.norms, self._counts = state["norms"].to(self.norms), state["counts"]
