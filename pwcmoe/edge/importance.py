"""Predict how much each word of a public view matters."""

from functools import lru_cache

import numpy as np

from pwcmoe.bundle.graph import Graph
from pwcmoe.bundle.layout import PREDICTOR
from pwcmoe.bundle.store import Bundle
from pwcmoe.privacy.view import PublicView
from pwcmoe.wire.uplink import MAX_TOKENS, Floats

RECENT_VIEWS = 16


class Importance:
    def __init__(self, bundle: Bundle, codebook_vectors: Floats) -> None:
        self._vectors = codebook_vectors
        self._predictor = Graph(bundle, PREDICTOR)
        self._recent = lru_cache(RECENT_VIEWS)(self.uncached)

    def __call__(self, view: PublicView) -> tuple[float, ...]:
        """Each position's predicted share, zero for a blank."""
        return self._recent(view)

    def uncached(self, view: PublicView) -> tuple[float, ...]:
        """For a view with corrections, which must not change how soon a later query is sent."""
        shares, public = np.zeros(len(view.indices)), view.positions
        if public:
            vectors = self._vectors[list(view.indices)]
            # Attention is quadratic, so a long view is read in windows.
            windows = np.split(vectors, range(MAX_TOKENS, len(vectors), MAX_TOKENS))
            logits = np.concatenate([self._predictor(vectors=w[None])[0][0] for w in windows])
            shares[public] = np.exp(logits[public] - logits[public].max())
            shares /= shares.sum()
        return tuple(shares.tolist())
