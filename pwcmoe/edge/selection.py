"""Weigh and rank the public tokens. The edge sends the longest prefix that fits."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

from pwcmoe.edge.local import Ranker
from pwcmoe.edge.relevance import Relevance
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.view import BLANK, PublicView
from pwcmoe.plugins import load_plugin

RECENT_VIEWS = 16


def kept_words(view: PublicView, relevance: Relevance | None) -> list[int]:
    """The positions of the public tokens that the gate keeps, which is all if there is none."""
    if relevance is None:
        return view.positions
    return [position for position in relevance.kept if view.indices[position] != BLANK]


class Importance:
    def __init__(self, local: Ranker) -> None:
        self._local = local
        self.relevance = lru_cache(RECENT_VIEWS)(self._relevance)
        """What the gate makes of a view, or None if there is no gate."""
        self._recent = lru_cache(RECENT_VIEWS)(lambda v: self.shares(v, self.relevance(v)))

    def __call__(self, view: PublicView) -> tuple[float, ...]:
        """Each position's predicted share. It is zero for a blank, and for a word that the gate
        drops, unless it drops them all."""
        return self._recent(view)

    def uncached(self, view: PublicView) -> tuple[float, ...]:
        return self.shares(view, self._relevance(view))

    def _relevance(self, view: PublicView) -> Relevance | None:
        return self._local.relevance(view.indices)

    def shares(self, view: PublicView, relevance: Relevance | None) -> tuple[float, ...]:
        """It remembers nothing: a corrected view must not change how soon a later query is sent."""
        shares = [0.0] * len(view.indices)
        if public := kept_words(view, relevance) or view.positions:
            total = sum(odds := self._local.odds(view.indices, public))
            for position, own in zip(public, odds, strict=True):
                shares[position] = own / total
        return tuple(shares)


class Selector(Protocol):
    def rank(self, view: PublicView, importance: Sequence[float]) -> Sequence[int]:
        """Positions in the view, best first. Those left out are never sent.

        `importance` has the predicted share of each position, and zero for a blank or an aside.
        """


class ByImportance:
    def rank(self, view: PublicView, importance: Sequence[float]) -> list[int]:
        firsts: dict[int, int] = {}
        repeats = []
        for position in sorted(view.positions, key=lambda position: -importance[position]):
            # A second copy of a word tells the station little, however important the word.
            if firsts.setdefault(view.indices[position], position) != position:
                repeats.append(position)
        return [*firsts.values(), *repeats]


@dataclass(frozen=True)
class AtRandom:
    seed: int = 0

    def rank(self, view: PublicView, importance: Sequence[float]) -> list[int]:
        # A generator with state would tie this query's choice to the ones before it.
        positions = view.positions
        random.Random(f"{self.seed} {view.indices}").shuffle(positions)
        return positions


def load_selector(name: str, seed: int) -> Selector:
    """`importance`, `random`, or a user's class or object."""
    found = load_plugin(name, "selector", {"importance": ByImportance, "random": AtRandom(seed)})
    selector: Selector = found() if isinstance(found, type) else found
    if not hasattr(selector, "rank"):
        raise PwcmoeError(f"the selector '{name}' has no rank method")
    return selector
