"""The station's frozen router, and the layer of the encoder that it reads."""

from collections.abc import Sequence

import torch
from scipy.stats import entropy
from sklearn.cluster import KMeans
from torch import Tensor

from pwcmoe.model.experts import ExpertGroup
from pwcmoe.progress import log


@torch.no_grad()
def fit_router(experts: ExpertGroup, layers: Sequence[Tensor], seed: int) -> int:
    """Cluster each layer's public tokens, and keep the layer whose routing has most entropy.

    `layers` are [tokens, width], from the first. Each expert's first matrix is set to the main
    directions of its own cluster. Gives the layer's number, from 1.
    """
    fits = [KMeans(experts.count, n_init=1, random_state=seed % 2**32).fit(x.cpu()) for x in layers]
    routes = [torch.from_numpy(fit.labels_).long() for fit in fits]
    entropies = [entropy(route.bincount().numpy(), base=2) for route in routes]
    best = max(range(len(layers)), key=entropies.__getitem__)
    shown = ", ".join(f"{bits:.2f}" for bits in entropies)
    log.info("Routing entropy by layer: %s bits; the experts read layer %d", shown, best + 1)

    tokens = layers[best]
    centres = torch.from_numpy(fits[best].cluster_centers_).to(tokens)
    experts.route_to_nearest(centres)
    weights = experts.up.weight.view(experts.count, experts.hidden, -1).zero_()
    for expert, centre in enumerate(centres):
        own = tokens[routes[best] == expert] - centre
        _, sizes, directions = torch.linalg.svd(own, full_matrices=False)
        spread = (sizes / max(len(own), 1) ** 0.5).clamp(min=0.1)
        main = (directions / spread[:, None])[: experts.hidden]
        weights[expert, : len(main)] = main
    experts.up.bias.copy_(-(weights @ centres[..., None]).flatten())
    return best + 1
