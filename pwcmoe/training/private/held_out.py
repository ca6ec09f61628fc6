"""What held-out rows say about the merge and about the accuracy."""

import torch
from torch import Tensor, nn
from torch.func import functional_call, grad, vmap
from torch.nn import functional as F

from pwcmoe.dp.clipping import Outer
from pwcmoe.training.calibration import Cases

COUNT = "count"
COUNT_SHAPE = (3, 1)
COUNT_BOUND = 0.75**0.5


def merge_gradients(merge: nn.Module, trust: Tensor, cases: Cases) -> Outer:
    """Of each case's Brier score. Clipping the log loss would cut just the mistakes, and so
    make the model too sure."""

    def brier(weights: Tensor, values: Tensor, mass: Tensor, known: Tensor, true: Tensor) -> Tensor:
        log_p = _merge(merge, weights, values[None], mass[None], known[None])
        return (log_p[0].exp() - true).square().sum()

    left = trust.new_zeros(0, len(trust))
    if len(cases.labels):
        truths = F.one_hot(cases.labels, cases.values.shape[-1]).float()
        left = vmap(grad(brier), (None, 0, 0, 0, 0))(trust, *cases[:3], truths)[..., 0]
    return Outer(left, torch.ones_like(left[:, :1]))


def hits(merge: nn.Module, trust: Tensor, cases: Cases) -> Outer:
    """Summed over a row's cases: whether it is right on the edge and with every public word
    sent, each ±½, and then ½ to count the row."""
    right = (_merge(merge, trust, *cases[:3]).argmax(1) == cases.labels).float() - 0.5
    alone, coverage = cases.evidence[:, 0], cases.evidence[:, 3]
    fullest = torch.zeros_like(alone)
    for row in torch.unique(cases.rows):
        own = (cases.rows == row).nonzero()[:, 0]
        # A row's first case has no link, and stands in if the row has no public word.
        fullest[own[coverage[own].argmax()]] = 1
    left = torch.stack([right * alone, right * fullest, alone / 2], 1)
    return Outer(left, torch.ones_like(left[:, :1]))


def _merge(merge: nn.Module, trust: Tensor, *inputs: Tensor) -> Tensor:
    names = [name for name, _ in merge.named_parameters()]
    log_p: Tensor = functional_call(merge, dict(zip(names, trust.chunk(2), strict=True)), inputs)
    return log_p
