"""Private rows where they are kept: all of them with one trainer, or one user's on a device."""

import copy
import hashlib
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import torch
from torch import Tensor

from pwcmoe.data.datasets import Example
from pwcmoe.dp import held_out
from pwcmoe.dp.clipping import Bounds, Layers, Outer, clip
from pwcmoe.dp.learner import EXPERTS, MERGE, Learner
from pwcmoe.dp.schemes import NORMS, relative_norms
from pwcmoe.dp.settings import PrivateTraining
from pwcmoe.errors import PwcmoeError
from pwcmoe.training.calibration import Cases, cases_of
from pwcmoe.training.public.model import Features

Kind = Literal["gradient", "owners", "merge", "count"]


@dataclass(frozen=True)
class Ask:
    """One question for the private rows. Its answer is the layers that `bounds` names."""

    kind: Kind
    weights: Layers
    bounds: Bounds

    @property
    def layers(self) -> list[str]:
        return [layer for group in self.bounds for layer in group]

    def zeros(self) -> Layers:
        like = self.weights[MERGE]
        shapes = {name: weight.shape for name, weight in self.weights.items()}
        extra = {held_out.COUNT: (3, 1), NORMS: (len(self.layers) - 1,)}
        return {layer: like.new_zeros(extra.get(layer) or shapes[layer]) for layer in self.layers}


def is_held_out(example: Example, share: float, seed: int) -> bool:
    """It depends on nothing but the unit, so adding one never moves another across."""
    key = repr((seed, example.text if example.user is None else example.user)).encode()
    return int.from_bytes(hashlib.sha256(key).digest()[:8]) < share * 2**64


class Holding:
    """A unit is a user's rows, or one row where the rows have no users."""

    def __init__(
        self, learner: Learner, examples: Sequence[Example], settings: PrivateTraining
    ) -> None:
        self.learner, self.settings, public = learner, settings, learner.public
        numbers = {label: number for number, label in enumerate(public.context.corpus.labels)}
        if unknown := sorted({example.label for example in examples}.difference(numbers)):
            raise PwcmoeError(f"the label '{unknown[0]}' is not one of the model's")
        self._context = public.read(
            [e.text for e in examples], [numbers[e.label] for e in examples]
        )
        self.features: Features = public.features(self._context, self._context.corpus.training)
        ids: dict[object, int] = {}
        keys = [row if e.user is None else e.user for row, e in enumerate(examples)]
        self.units = self.features.labels.new_tensor([ids.setdefault(k, len(ids)) for k in keys])
        self.size = len(ids)
        held = [is_held_out(e, settings.held_out_share, public.context.seed) for e in examples]
        self._held = self.units.new_tensor(held).bool()
        self._cases: tuple[Tensor, Cases] | None = None

    def holding_out(self, rows: Tensor) -> Self:
        """The same rows, with these held out in place of the usual ones. For experiments."""
        other = copy.copy(self)
        other._held, other._cases = rows, None
        return other

    def outers(self, ask: Ask, sampled: Tensor) -> tuple[dict[str, Outer], Tensor]:
        """Each row's part of the answer, and its unit. `sampled` has a flag for each unit."""
        if ask.kind in ("gradient", "owners"):
            rows = sampled[self.units] & ~self._held
            return self._gradients(ask, ask.weights, self.features.of(rows)), self.units[rows]
        cases = self._cases_for(ask.weights)
        cases = Cases(*(values[sampled[self.units[cases.rows]]] for values in cases))
        merge, units = self.learner.public.model.merge, self.units[cases.rows]
        # A unit's answer is the mean over its rows.
        share = 1 / self.units.bincount()[units, None]
        if ask.kind == "merge":
            left, right = held_out.merge_gradients(merge, ask.weights[MERGE], cases)
        else:
            left, right = held_out.hits(merge, ask.weights[MERGE], cases)
        return {ask.layers[0]: Outer(left * share, right)}, units

    def update(self, ask: Ask, unit: int) -> Layers:
        """What one device computes and sends, already clipped."""
        sampled = torch.arange(self.size, device=self.units.device) == unit
        rows, total = (self.units == unit).nonzero()[:, 0], ask.zeros()
        if bool(self._held[rows[0]]) != (ask.kind != "gradient"):
            return total
        if ask.kind != "gradient":
            outers, _ = self.outers(ask, sampled)
            return clip({k: left.T @ right for k, (left, right) in outers.items()}, ask.bounds)
        settings, features, weights = self.settings, self.features.of(rows), dict(ask.weights)
        total.pop(NORMS, None)
        for _ in range(settings.local_steps):
            for layer, (left, right) in self._gradients(ask, weights, features).items():
                total[layer] += left.T @ right
                weights[layer] = ask.weights[layer] - settings.local_learning_rate * total[layer]
        return clip(total | {NORMS: relative_norms(total)}, ask.bounds)

    def _gradients(self, ask: Ask, weights: Layers, rows: Features) -> dict[str, Outer]:
        if ask.kind == "owners":
            return self.learner.owners_gradients(weights, rows)
        return self.learner.gradients(weights, rows, experts=EXPERTS in ask.layers)

    def _cases_for(self, weights: Layers) -> Cases:
        """Made once for a trained model, since only the merge changes after that."""
        if self._cases is None or not torch.equal(self._cases[0], weights["station"]):
            self.learner.install(weights)
            numbers = self._held.nonzero()[:, 0]
            rows = [self._context.corpus.training[row] for row in numbers.tolist() or [0]]
            # With a seeded generator, adding a row would change the budgets of all the later ones.
            cases = cases_of(self._context, rows, random.SystemRandom())
            if len(numbers):
                cases = cases._replace(rows=numbers[cases.rows])
            else:
                cases = Cases(*(values[:0] for values in cases))
            self._cases = weights["station"].clone(), cases
        return self._cases[1]
