"""Private training of a whole torch network, with a user as the unit."""

import random
from collections.abc import Callable, Mapping, Sequence
from typing import Generic, TypeVar

import torch
from torch import Tensor

from pwcmoe.dp.clipping import Layers
from pwcmoe.dp.settings import PrivateTraining
from pwcmoe.dp.task import SumRequest, Task, Units

T = TypeVar("T")
_WARM_UP_SHARE = 0.05


@torch.no_grad()
def install(tensors: Mapping[str, Tensor], weights: Layers) -> None:
    for name, tensor in tensors.items():
        tensor.copy_(weights[name])


class NetworkTask(Task[None]):
    """DP-Adam on two pools of parameters. `export` leaves the result in them."""

    def __init__(self, first: Mapping[str, Tensor], second: Mapping[str, Tensor]) -> None:
        self.tensors: dict[str, Tensor] = {**first, **second}
        self.pools = tuple(first), tuple(second)

    def first_weights(self) -> Layers:
        return {name: tensor.detach().clone() for name, tensor in self.tensors.items()}

    def export(self, weights: Layers) -> None:
        install(self.tensors, weights)

    def optimizer(self, weights: Layers, learning_rate: float) -> torch.optim.Optimizer:
        # A run has few steps, so a long memory would outlast much of it.
        return torch.optim.Adam(weights.values(), learning_rate, betas=(0.7, 0.98))

    def rate(self, done: float) -> float:
        return min(0.5 + done / _WARM_UP_SHARE, 1, 2 * (1 - done))


class Users(Units, Generic[T]):
    """Users are sampled, and never rows. A sampled user draws a few of their own for each step."""

    def __init__(
        self,
        rows: Sequence[Sequence[T]],
        tensors: Mapping[str, Tensor],
        loss: Callable[[list[T]], Tensor],
        settings: PrivateTraining,
    ) -> None:
        self.rows, self.tensors, self.size = rows, tensors, len(rows)
        self._loss, self._settings = loss, settings

    def draw(self, unit: int) -> list[T]:
        """With a seeded generator, one user's rows would change what the next one draws."""
        own = self.rows[unit]
        return random.SystemRandom().sample(own, min(len(own), self._settings.rows_per_step or 1))

    def update(self, request: SumRequest, unit: int) -> Layers:
        trained = {name: t for name, t in self.tensors.items() if t.requires_grad}
        total = {name: torch.zeros_like(tensor) for name, tensor in trained.items()}
        weights, rate = request.weights, self._settings.local_learning_rate
        for step in range(self._settings.local_steps):
            moved = {name: weights[name] - rate * total[name] for name in total if step}
            install(self.tensors, weights | moved)
            found = torch.autograd.grad(self._loss(self.draw(unit)), list(trained.values()))
            for name, gradient in zip(trained, found, strict=True):
                total[name] += gradient
        return total
