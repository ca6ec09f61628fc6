"""Predict how much each word of a public view matters."""

from functools import lru_cache

from pwcmoe.edge.local import LocalModel
from pwcmoe.privacy.view import PublicView

RECENT_VIEWS = 16


class Importance:
    def __init__(self, local: LocalModel) -> None:
        self._local = local
        self._recent = lru_cache(RECENT_VIEWS)(self.uncached)

    def __call__(self, view: PublicView) -> tuple[float, ...]:
        """Each position's predicted share, zero for a blank."""
        return self._recent(view)

    def uncached(self, view: PublicView) -> tuple[float, ...]:
        """For a view with corrections, which must not change how soon a later query is sent."""
        shares = [0.0] * len(view.indices)
        if public := view.positions:
            total = sum(odds := self._local.odds(view.indices, public))
            for position, own in zip(public, odds, strict=True):
                shares[position] = own / total
        return tuple(shares)
