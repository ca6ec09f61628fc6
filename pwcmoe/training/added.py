"""What a log and corrections add to the labelled rows, for each part that learns from them."""

import random

import torch

from pwcmoe.training.corpus import Encoded
from pwcmoe.training.job import Setup
from pwcmoe.training.small.edge import scarcity
from pwcmoe.training.small.examples import EdgeExample, EdgeExamples, Part
from pwcmoe.training.small.spreading import spread
from pwcmoe.training.small.stress import Stressed
from pwcmoe.training.small.variants import Labelled

_ROWS_PER_STEP = 15
"""The most rows of a log that the station learns, for each of `min_steps`."""
_PLAIN_SHARE = 0.75
_ENDS = frozenset(".?!")


class Added:
    def __init__(self, examples: EdgeExamples, part: Part, labels: int, setup: Setup) -> None:
        self._examples, self._part = examples, part
        self._rng = random.Random(f"{setup.seed} {len(part.own)}")
        own, log = (examples.vectors[[r.vector for r in rows]] for rows in (part.own, examples.log))
        self.spread = spread(own, torch.tensor([row.label for row in part.own]), log, labels)
        chosen = self.spread.sample(_ROWS_PER_STEP * max(setup.config.min_steps, 1), self._rng)
        self._log = [examples.log[row]._replace(label=label) for row, label in chosen]
        self._corrections = Stressed(examples.corrected, len(part.own), len(part.own)).usual(
            self._rng
        )
        self.scarcity = scarcity(len(part.own) + self.spread.worth, labels)

    def for_the_station(self) -> list[Encoded]:
        """Among many rows of a log, the labelled ones count twice."""
        again = self._part.own if len(self._log) > 2 * len(self._part.own) else []
        rows = [*self._log, *again, *self._corrections]
        return [Encoded(row.words, [kind > 0 for kind in row.kinds], row.label) for row in rows]

    def for_the_gate(self, other: int | None) -> list[EdgeExample]:
        """Further wordings of a request. Of a log it gets only single, short sentences: the others
        may hold asides, which it would learn to keep. The label `other` asks for nothing."""
        lengths, words = sorted(len(row.words) for row in self._part.own), self._examples.words
        longest = lengths[int(_PLAIN_SHARE * len(lengths))]
        return self._part.near + [
            row
            for row in self._log
            if row.label != other
            and len(row.words) <= longest
            and _ENDS.isdisjoint(words[word] for word in row.words[:-1])
        ]

    def corrected(self, other: int | None) -> list[Labelled]:
        """As further requests for the gate."""
        rows = self._examples.public(self._corrections)
        return [row for row in rows if row[1] != other]
