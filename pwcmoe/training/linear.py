"""Logistic regression on fixed vectors, which is convex and so needs no luck."""

import torch
from torch import Tensor
from torch.nn import functional as F

# scikit-learn's C, for vectors of unit length.
_INVERSE_PENALTY = 100


def fit_linear(
    vectors: Tensor,
    labels: Tensor,
    count: int,
    offsets: Tensor | float = 0.0,
    weights: Tensor | float = 1.0,
) -> tuple[Tensor, Tensor]:
    """The weight and bias. `labels` may be shares. `offsets` are added only while fitting."""
    centre = vectors.mean(0)
    vectors = vectors - centre
    weight = vectors.new_zeros(count, vectors.shape[1], requires_grad=True)
    bias = vectors.new_zeros(count, requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [weight, bias], max_iter=80, history_size=10, line_search_fn="strong_wolfe"
    )

    def closure() -> Tensor:
        optimizer.zero_grad()
        losses = F.cross_entropy(
            F.linear(vectors, weight, bias) + offsets, labels, reduction="none"
        )
        penalty = (weight.square().sum() + bias.square().sum()) / (2 * _INVERSE_PENALTY)
        loss = (weights * losses).sum() + penalty
        loss.backward()  # type: ignore[no-untyped-call]
        return loss

    optimizer.step(closure)  # type: ignore[no-untyped-call]
    return weight.detach(), (bias - weight @ centre).detach()
