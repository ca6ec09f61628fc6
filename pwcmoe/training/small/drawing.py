"""An epoch of the edge: the user's rows as people type them, a log's, and made-up ones."""

import random
from collections.abc import Sequence

import torch
from torch.nn import functional as F

from pwcmoe.bundle.config import Config
from pwcmoe.model.small_edge import SmallEdge
from pwcmoe.training.small.examples import NO_LABEL, EdgeExample, EdgeExamples, Part
from pwcmoe.training.small.spreading import Spread
from pwcmoe.training.small.stress import Stressed

_ROWS_PER_STEP = 8
"""Few rows are repeated until an epoch has this many for each of `min_steps`."""
_NEAR, _OUTLIERS, GENERAL = 2.0, 0.2, 0.2
"""How many of each an epoch has for one of the user's rows."""
_MAX_NEAR = 9000
_LOG_ROWS_PER_STEP = 25
"""An epoch's rows of a log for each of `min_steps`."""
_MISSPELT_SHARE, _HURRIED_SHARE = 0.6, 0.3
_SHORT, _SHORT_SHARE, _TERSE_SHARE = 6, 0.08, 0.03
"""People write shorter queries than data sets hold, so those of a few words are drawn again, and
some lose their grammar."""
_SPELT_SHARE = 0.7
"""Of the rows with slots and names, those that show the names and so teach the slots."""
_PRIOR_SHARE = 0.2
"""How far rare labels are favoured. More helps where traffic is even, and costs where it is not."""


class Epoch:
    def __init__(
        self,
        edge: SmallEdge,
        examples: EdgeExamples,
        part: Part,
        config: Config,
        spread: Spread,
        leaning: float,
    ) -> None:
        self._edge, self._examples, self._part, self._config = edge, examples, part, config
        self._own = own = max(len(part.own), _ROWS_PER_STEP * config.min_steps)
        near = min(int(own * _NEAR * leaning), _MAX_NEAR)
        pools = [
            (part.near, near),
            (part.outliers, int(own * _OUTLIERS)),
            (examples.general, int(own * max(GENERAL, leaning))),
        ]
        self._pools = [(pool, count) for pool, count in pools if pool]
        self._short = [row for row in part.own if len(row.words) <= _SHORT]
        self._again = min(len(self._short), int(own * _SHORT_SHARE))
        self.stressed = Stressed(examples.corrected, len(part.own), own)
        times = spread.times_drawn(_LOG_ROWS_PER_STEP * max(config.min_steps, 1))
        self._logged, self._often = int(times.sum()), times.cumsum(0).tolist()
        made_up = sum(count for _, count in self._pools)
        self.rows = own + self._again + self._logged + self.stressed.count + made_up

        labels = torch.tensor([row.label for row in part.own])
        counts = labels.bincount(minlength=edge.head.out_features - 1) + 1.0
        # How often the log has a label must not make it likelier than the others.
        usual = (own + near * bool(part.near)) * counts / counts.sum()
        surplus = torch.cat([times @ spread.chances / usual, self._logged / usual.sum(0, True)])
        self.favour = F.pad(_PRIOR_SHARE * (counts / counts.mean()).log(), (0, 1)) + surplus.log1p()
        """Added to the logits in the loss, and so taken out of the model."""

    def draw(self, rng: random.Random) -> list[EdgeExample]:
        examples, own = self._examples, self._part.own
        rows = own * (self._own // len(own)) + rng.sample(own, self._own % len(own))
        rows += rng.choices(self._short, k=self._again) + self.stressed.usual(rng)
        if self._logged:
            rows += rng.choices(examples.log, cum_weights=self._often, k=self._logged)
        rows = [row.spelt if row.spelt and rng.random() < _SPELT_SHARE else row for row in rows]
        rows = [_hurried(_misspelt(row, examples, rng), examples, rng) for row in rows]
        rows += [row for pool, count in self._pools for row in rng.choices(pool, k=count)]
        rows = [with_aside(row, examples.asides, self._config.insert_share, rng) for row in rows]
        return rows + self.stressed.still_wrong(self._edge, own, rng)


def _misspelt(row: EdgeExample, examples: EdgeExamples, rng: random.Random) -> EdgeExample:
    i = rng.randrange(len(row.words))
    if rng.random() >= _MISSPELT_SHARE or row.words[i] not in examples.slips:
        return row
    words, kinds = list(row.words), list(row.kinds)
    words[i], kinds[i] = rng.choice(examples.slips[words[i]])
    return row._replace(words=words, kinds=kinds)


def _hurried(row: EdgeExample, examples: EdgeExamples, rng: random.Random) -> EdgeExample:
    """Without its last mark, which people leave out far more often than data sets do."""
    if len(row.words) <= 2 * _SHORT and rng.random() < _TERSE_SHARE:
        kept = [i for i, word in enumerate(row.words) if word in examples.subjects or row.kinds[i]]
        if len(kept) > 1:
            words, kinds = [row.words[i] for i in kept], [row.kinds[i] for i in kept]
            return row._replace(words=words, kinds=kinds, tags=None)
    if (
        len(row.words) < 2
        or examples.words[row.words[-1]] not in ".?!"
        or rng.random() >= _HURRIED_SHARE
    ):
        return row
    return row._replace(words=row.words[:-1], kinds=row.kinds[:-1], tags=row.tags and row.tags[:-1])


def with_aside(
    row: EdgeExample, asides: Sequence[EdgeExample], share: float, rng: random.Random
) -> EdgeExample:
    if row.label == NO_LABEL or rng.random() >= share:
        return row
    aside = rng.choice(asides)
    # An aside's name may well be a slot of this data, so the row teaches none.
    first, second = rng.sample([row, aside], 2)
    return row._replace(
        words=first.words + second.words, kinds=first.kinds + second.kinds, tags=None
    )
