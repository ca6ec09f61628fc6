"""Each query's nearest others."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

from pwcmoe.wire.uplink import Floats

_CHUNK = 1000
_NEAREST = 11


@dataclass(frozen=True)
class Neighbours:
    numbers: NDArray[np.int64]
    """[queries, count], the nearest first."""
    likeness: Floats
    """Their cosines, from 0 to 1."""

    @classmethod
    def among(cls, queries: Floats, others: Floats, count: int) -> Self:
        """A query that is among the `others` is its own nearest."""
        table, count = torch.from_numpy(others).T, min(count, len(others))
        chunks = torch.split(torch.from_numpy(queries), _CHUNK)
        best = [(chunk @ table).topk(count) for chunk in chunks]
        numbers, cosines = torch.cat([b.indices for b in best]), torch.cat([b.values for b in best])
        return cls(numbers.numpy(), cosines.clamp(min=0).numpy())

    def around(self, values: Floats) -> Floats:
        """Of `values` [queries, width], half each query's own and half the mean of its nearest."""
        weights = self.likeness[:, :_NEAREST] / self.likeness[:, :_NEAREST].sum(1, keepdims=True)
        mean = values.copy()
        for place in range(weights.shape[1]):
            mean += weights[:, place, None] * values[self.numbers[:, place]]
        mean /= 2
        return mean
