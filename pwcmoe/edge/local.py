"""What the edge needs of its own model, whichever kind its bundle holds."""

from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pwcmoe.edge.relevance import Relevance
from pwcmoe.wire.downlink import Partial
from pwcmoe.wire.uplink import Floats


@dataclass(frozen=True, slots=True)
class LocalResult:
    partial: Partial
    choices: NDArray[np.int64]
    """The privacy expert that each private token went to."""
    tags: Sequence[int] = ()
    """Each token's, if the model finds slots. See `pwcmoe.bundle.tags`."""


class Guess(NamedTuple):
    label: int
    confidence: float
    share: float
    """Its confidence if one of the labels is right."""
    lead: float = 0.0
    """Of its score over that of no label, in 32nds of a nat."""


class Ranker(ABC):
    """All that replies need of an edge. Safe to share between threads."""

    gated = False

    def relevance(self, view: Sequence[int]) -> Relevance | None:
        """None if it has no gate."""
        return None

    @abstractmethod
    def odds(self, view: Sequence[int], positions: Sequence[int]) -> list[float]:
        """How much the public `positions` of a view matter, in proportion to each other."""


class LocalModel(Ranker):
    """An edge that classifies."""

    task_words: Container[int] = ()
    """With a gate, the codebook words that the task needs."""
    capitalised: Container[str] = ()
    """Those that its users write with a capital, such as the names of products."""
    sure_above = 1.0
    """With a gate, the `Guess.share` from which a call would add too little."""

    @abstractmethod
    def vectors(self, words: Sequence[str]) -> Floats: ...

    @abstractmethod
    def is_word(self, word: str) -> bool:
        """Whether it knows this as a real word, and so as no misspelling."""

    @abstractmethod
    def guess(self, indices: Sequence[int], penalties: Sequence[float] = ()) -> Guess:
        """Its label from these codebook words alone, and how sure it is."""

    @abstractmethod
    def read(
        self, words: Sequence[str], kinds: Sequence[str | None], penalties: Sequence[float] = ()
    ) -> LocalResult:
        """`kinds` says why each word is private, if it is. The `penalties` are its gate's."""

    @abstractmethod
    def merge(self, own: Partial, heard: Partial | None, known: Floats) -> Floats:
        """The calibrated probability of each label, given what is `known` of the exchange. What
        they leave is that of none."""
