"""The one way from private rows to the trainer: sample, clip, sum, add noise."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

from pwcmoe import entropy
from pwcmoe.bundle.guarantee import Mechanism
from pwcmoe.dp.clipping import Layers, clip, sensitivity
from pwcmoe.dp.settings import PrivateTraining
from pwcmoe.dp.task import SumRequest, Units


class Population(ABC):
    size: int
    """How many units there are. It tells neighbours apart, so it must not leave the trainer."""

    def count(self, mechanism: Mechanism) -> int:
        """The size, with noise. One unit moves it by 1."""
        return max(round(self.size + mechanism.noise_multiplier * float(entropy.normal(1)[0])), 1)

    def release(self, request: SumRequest, mechanism: Mechanism) -> Layers:
        """An empty sample and an idle expert get the same noise as any other."""
        sampled = torch.from_numpy(entropy.uniform(self.size) < mechanism.sample_rate)
        scale = mechanism.noise_multiplier * sensitivity(request.bounds)
        return {
            layer: (total.cpu() + scale * torch.from_numpy(entropy.normal(*total.shape))).to(total)
            for layer, total in self.total(request, sampled).items()
        }

    @abstractmethod
    def total(self, request: SumRequest, sampled: Tensor) -> Layers:
        """The sum of the sampled units' clipped answers. It must not leave the trainer."""


class Central(Population):
    """The trainer holds every unit."""

    def __init__(self, units: Units) -> None:
        self._units, self.size = units, units.size

    def total(self, request: SumRequest, sampled: Tensor) -> Layers:
        return self._units.clipped_total(request, sampled)


class Federation(Population):
    """Each unit is a device, which sends an update and never a row."""

    def total(self, request: SumRequest, sampled: Tensor) -> Layers:
        total = request.zeros()
        for update in self.updates(request, sampled.nonzero()[:, 0].tolist()):
            if all(k in update and update[k].shape == v.shape for k, v in total.items()):
                # A device clips its own update, but the guarantee must not rest on that.
                for layer, part in clip(update, request.bounds).items():
                    total[layer] += part.to(total[layer])
        return total

    @abstractmethod
    def updates(self, request: SumRequest, devices: list[int]) -> Iterable[Mapping[str, Tensor]]:
        """A device that does not answer is left out."""


class Simulated(Federation):
    """The devices take turns in this process."""

    def __init__(self, units: Units) -> None:
        self._units, self.size = units, units.size

    def updates(self, request: SumRequest, devices: list[int]) -> Iterable[Layers]:
        return (self._units.clipped(request, device) for device in devices)


def populate(units: Units, settings: PrivateTraining) -> Population:
    return Simulated(units) if settings.federated else Central(units)
