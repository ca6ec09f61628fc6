"""How often training draws the corrections, so that they come out right and move little else."""

import random
from collections.abc import Sequence

import torch

from pwcmoe.model.small_edge import SmallEdge
from pwcmoe.training.batches import pad
from pwcmoe.training.small.examples import EdgeExample

_TIMES, _MOST_TIMES = 3, 30
"""Beside another row: as a rule, and while it is still wrong."""
_SHARE = 0.25
_SURE = 0.9


class Stressed:
    def __init__(self, corrected: Sequence[Sequence[EdgeExample]], rows: int, drawn: int) -> None:
        """Each of the `corrected` is a correction and its paraphrases. An epoch draws `drawn` of
        the labelled `rows`."""
        self._corrected, room = corrected, int(_SHARE * drawn)
        self._times = max(min(_TIMES * drawn // rows, room // max(len(corrected), 1)), 1)
        self._most = _MOST_TIMES * drawn // rows
        self.spare = min(room, self._most * len(corrected))
        self.count = 2 * self._times * len(corrected) + self.spare

    def usual(self, rng: random.Random) -> list[EdgeExample]:
        """Each correction some times, and as many of its paraphrases."""
        times = self._times
        return [
            r for rows in self._corrected for r in [rows[0]] * times + rng.choices(rows, k=times)
        ]

    @torch.no_grad()
    def still_wrong(
        self, edge: SmallEdge, others: Sequence[EdgeExample], rng: random.Random
    ) -> list[EdgeExample]:
        """Those of which the edge is not yet sure, the more often the less so. Some of the `others`
        fill the room that they leave."""
        if not (rows := [rows[0] for rows in self._corrected if rows[0].words]):
            return rng.choices(others, k=self.spare)
        words, present = pad([row.words for row in rows], edge.head.weight.device)
        kinds = pad([row.kinds for row in rows], words.device)[0]
        chances = edge(edge.table(words), kinds, present).logits.softmax(1).tolist()
        wanted = [
            row
            for row, own in zip(rows, chances, strict=True)
            for _ in range(round(self._most * (1 - own[row.label] / _SURE)))
        ]
        wanted = rng.sample(wanted, min(len(wanted), self.spare))
        return wanted + rng.choices(others, k=self.spare - len(wanted))
