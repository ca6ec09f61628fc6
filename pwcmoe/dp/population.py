"""The one way from private rows to the trainer: sample, clip, sum, add noise."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

from pwcmoe import entropy
from pwcmoe.bundle.guarantee import Mechanism
from pwcmoe.dp.clipping import Layers, clip, clipped_sum, sensitivity
from pwcmoe.dp.holding import Ask, Holding


class Population(ABC):
    size: int
    """How many units there are. This is taken as public."""

    def release(self, ask: Ask, mechanism: Mechanism) -> Layers:
        """An empty sample and an idle expert get the same noise as any other."""
        sampled = torch.from_numpy(entropy.uniform(self.size) < mechanism.sample_rate)
        scale = mechanism.noise_multiplier * sensitivity(ask.bounds)
        return {
            layer: (total.cpu() + scale * torch.from_numpy(entropy.normal(*total.shape))).to(total)
            for layer, total in self.total(ask, sampled).items()
        }

    @abstractmethod
    def total(self, ask: Ask, sampled: Tensor) -> Layers:
        """The sum of the sampled units' clipped answers. It must not leave the trainer."""


class Central(Population):
    """The trainer holds every row."""

    def __init__(self, holding: Holding) -> None:
        self._holding, self.size = holding, holding.size

    def total(self, ask: Ask, sampled: Tensor) -> Layers:
        outers, units = self._holding.outers(ask, sampled.to(self._holding.units.device))
        return clipped_sum(outers, units, ask.bounds)


class Federation(Population):
    """Each unit is a device, which sends an update and never a row."""

    def total(self, ask: Ask, sampled: Tensor) -> Layers:
        total = ask.zeros()
        for update in self.updates(ask, sampled.nonzero()[:, 0].tolist()):
            if all(k in update and update[k].shape == v.shape for k, v in total.items()):
                # A device clips its own update, but the guarantee must not rest on that.
                for layer, part in clip(update, ask.bounds).items():
                    total[layer] += part.to(total[layer])
        return total

    @abstractmethod
    def updates(self, ask: Ask, devices: list[int]) -> Iterable[Mapping[str, Tensor]]:
        """A device that does not answer is left out."""


class Simulated(Federation):
    """The devices take turns in this process."""

    def __init__(self, holding: Holding) -> None:
        self._holding, self.size = holding, holding.size

    def updates(self, ask: Ask, devices: list[int]) -> Iterable[Layers]:
        return (self._holding.update(ask, device) for device in devices)


def populate(holding: Holding) -> Population:
    return Simulated(holding) if holding.settings.federated else Central(holding)
