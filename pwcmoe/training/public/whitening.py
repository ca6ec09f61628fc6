"""A fixed linear map under which a head learns well from few or noisy steps."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pwcmoe.model.aggregation import Head


class Whitening(nn.Module):
    """x = (LayerNorm(v) - centre) @ matrix, of about unit length. It folds into a `Head`."""

    centre: Tensor
    matrix: Tensor
    names: Tensor
    """[labels, width]: the direction of each label's name, which is a head with no training."""

    def __init__(self, width: int, labels: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("matrix", torch.eye(width))
        self.register_buffer("names", torch.zeros(labels, width))

    def forward(self, vectors: Tensor) -> Tensor:
        return (F.layer_norm(vectors, vectors.shape[-1:]) - self.centre) @ self.matrix

    def fit(self, sentences: Tensor, names: Tensor, floor: float, pull: float) -> None:
        """From the pooled vectors of public sentences and of the labels' names.

        A direction of variance λ is scaled by √(λ / (λ + floor)) / √(λ + 2), with λ in units of
        the mean. Strong directions would use up the clipping bound, and the weakest hold more
        noise than signal. `pull` is how far the centre may move from the sentences to the names.
        """
        sentences, names = (F.layer_norm(x, x.shape[-1:]) for x in (sentences, names))
        # Names say where the private rows lie, unless they are few, or all like "class 1".
        distinct = len(torch.unique(names.round(decimals=2), dim=0))
        weight = (distinct - 1) / (distinct + 20)
        self.centre = torch.lerp(sentences.mean(0), names.mean(0), pull * weight)
        covariance = sentences.T.cov() + weight * names.T.cov(correction=0)
        variances, directions = torch.linalg.eigh(covariance)
        variances = variances.clamp(min=0) / variances.mean()
        matrix = directions * (variances / (variances + floor) / (variances + 2)).sqrt()
        self.matrix = matrix / ((sentences - self.centre) @ matrix).norm(dim=1).mean()
        self.names = F.normalize((names - names.mean(0)) @ self.matrix, eps=1e-2)

    def fold(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        """The weight and bias that give `weight @ x` straight from LayerNorm(v)."""
        folded = weight @ self.matrix.T
        return folded, -folded @ self.centre

    @torch.no_grad()
    def install(self, head: Head | None, weight: Tensor) -> None:
        assert head is not None
        for parameter, value in zip(head[-1].parameters(), self.fold(weight), strict=True):
            parameter.copy_(value)
