"""Share one clipping bound among the layers of an update. The joint bound never changes."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional as F

from pwcmoe.dp.clipping import Bounds
from pwcmoe.dp.settings import PrivateTraining

Pools = tuple[tuple[str, ...], tuple[str, ...]]
NORMS = "norms"
"""An extra layer of an adaptive update: the relative norms of the others."""
_NORMS_SHARE = 0.02
_MEMORY = 0.9
_LEAST = 0.05


def share_bound(settings: PrivateTraining, pools: Pools, norms: Tensor) -> Bounds:
    """`norms` is the moving average of the layers' relative norms."""
    layers = pools[0] + pools[1]
    shares = {layers: 1.0}
    if settings.clipping == "per-layer":
        shares = {(layer,): 1 / len(layers) for layer in layers}
    elif settings.clipping == "two-pool":
        shares = {pools[0]: settings.alpha, pools[1]: 1 - settings.alpha}
    elif settings.clipping == "adaptive":
        squares = (F.normalize(norms.double(), dim=0).square() * (1 - _NORMS_SHARE)).tolist()
        shares = {(layer,): share for layer, share in zip(layers, squares, strict=True)}
        # The norms are private too, so they take a part of the bound and get the same noise.
        shares[NORMS,] = _NORMS_SHARE
    return {group: settings.clip * math.sqrt(share) for group, share in shares.items()}


def relative_norms(update: Mapping[str, Tensor]) -> Tensor:
    return F.normalize(torch.stack([layer.norm() for layer in update.values()]), dim=0)


def follow(norms: Tensor, noisy_sum: Tensor) -> Tensor:
    latest = F.normalize(noisy_sum.clamp(min=0), dim=0)
    return torch.lerp(latest, norms, _MEMORY).clamp(min=_LEAST)
