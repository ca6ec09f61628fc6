"""Bound what one unit can add to a sum."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

Layers = dict[str, Tensor]
Bounds = dict[tuple[str, ...], float]
"""For each group of layers, the largest norm of one unit's part."""


class Outer(NamedTuple):
    """Row i's gradient of a matrix is the outer product of `left[i]` and `right[i]`."""

    left: Tensor
    right: Tensor


def sensitivity(bounds: Bounds) -> float:
    return math.hypot(*bounds.values())


def clip(update: Mapping[str, Tensor], bounds: Bounds) -> Layers:
    """One unit's update. A layer in no group is dropped, and so is a group that is not finite."""
    clipped = {}
    for names, bound in bounds.items():
        norm = math.hypot(*(float(update[name].double().norm()) for name in names))
        for name in names:
            scaled = update[name] * (bound / max(norm, bound))
            clipped[name] = scaled if math.isfinite(norm) else torch.zeros_like(scaled)
    return clipped


def clipped_sum(outers: Mapping[str, Outer], units: Tensor, bounds: Bounds) -> Layers:
    """The same as `clip` on each unit's summed rows, without making any unit's gradient."""
    _, units = torch.unique(units, return_inverse=True)
    total = {}
    for names, bound in bounds.items():
        norms = torch.stack([_squared_norms(outers[name], units) for name in names]).sum(0).sqrt()
        factors = (bound / norms.clamp(min=bound)).float()[units, None]
        finite = norms.isfinite()[units]
        for name in names:
            left, right = outers[name]
            total[name] = (left * factors)[finite].T @ right[finite]
    return total


def _squared_norms(outer: Outer, units: Tensor) -> Tensor:
    """‖Σ_i l_i r_iᵀ‖² = Σ_ij (l_i·l_j)(r_i·r_j), for all units of one size together."""
    sizes, order = units.bincount(), units.argsort(stable=True)
    starts = sizes.cumsum(0) - sizes
    norms = torch.zeros_like(sizes, dtype=torch.float64)
    for size in set(sizes.tolist()):
        same = (sizes == size).nonzero()[:, 0]
        rows = order[starts[same, None] + torch.arange(size, device=units.device)]
        left, right = outer.left[rows], outer.right[rows]
        if size == 1:
            norms[same] = (left.norm(dim=(1, 2)) * right.norm(dim=(1, 2))).double().square()
        elif 2 * size * (left.shape[2] + right.shape[2]) < left.shape[2] * right.shape[2]:
            left, right = left.double(), right.double()
            norms[same] = ((left @ left.mT) * (right @ right.mT)).sum((1, 2)).abs()
        else:
            norms[same] = (left.mT @ right).norm(dim=(1, 2)).double().square()
    return norms
