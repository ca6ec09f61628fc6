"""Spread a few labels over a log, on a frozen encoder's unit vectors.

A linear head labels the log, each row then takes much of its neighbours' belief (as in Huang et al.
2021, "Correct and Smooth"), and the head learns again from the surer rows. Nothing assumes that
the log has every label, or has them evenly.
"""

import random
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from pwcmoe.training.linear import fit_linear
from pwcmoe.training.small.outliers import are_strangers

_NEIGHBOURS, _ONE_SIDED = 10, 0.2
"""A row counts so much less with a neighbour that has nearer ones of its own."""
_FROM_NEIGHBOURS, _STEPS, _ROUNDS = 0.8, 10, 3
_SHARPNESS = 3
_DOUBTED_SHARE = 0.3
_LOG_WEIGHT = 2
"""A label's rows in the log weigh at most so many times its labelled ones, as the head learns."""
_ALONE = 0.6
_MAX_DRAWS, _STRANGER_SHARE = 2, 0.05
_CHUNK = 2048


class Spread(NamedTuple):
    chances: Tensor
    """[log, labels]. They are all zero for a row that is like none of the labelled ones."""

    @property
    def trusted(self) -> Tensor:
        """[log]: whether its best label is sure enough to stand alone."""
        return self.chances.amax(1) > _ALONE

    @property
    def worth(self) -> int:
        """In labelled rows, roughly, to the labels that get least of it."""
        labels = self.chances.shape[1]
        sizes = self.chances.argmax(1)[self.trusted].bincount(minlength=labels)
        return labels * int(sizes.float().quantile(0.25)) // 2

    def times_drawn(self, most: int) -> Tensor:
        """For each row, in an epoch. The labels share the `most`, and the rows that fit none get a
        few more, to teach how the encoder reads."""
        labels = self.chances.shape[1]
        best = self.chances.argmax(1).masked_fill(~self.chances.any(1), labels)
        shares = torch.where(best == labels, _STRANGER_SHARE, 1 / labels)
        return (most * shares / best.bincount()[best]).clamp(max=_MAX_DRAWS)

    def sample(self, count: int, rng: random.Random) -> list[tuple[int, int]]:
        """Up to so many trusted rows with their labels, and of no label more than its share."""
        most, best = max(count // self.chances.shape[1], 1), self.chances.argmax(1)
        found, trusted = [], self.trusted
        for label in range(self.chances.shape[1]):
            rows = (trusted & (best == label)).nonzero()[:, 0].tolist()
            found += [(row, label) for row in rng.sample(rows, min(len(rows), most))]
        return found


def spread(labelled: Tensor, labels: Tensor, log: Tensor, count: int) -> Spread:
    """`count` is the number of labels."""
    chances = torch.zeros(len(log), count)
    if not len(log) or not (inside := ~torch.tensor(are_strangers(log, labelled))).any():
        return Spread(chances)
    vectors, known = torch.cat([labelled, log[inside]]), F.one_hot(labels, count).float()
    vectors = F.normalize(vectors - vectors.mean(0))
    graph, targets, weights = _graph(vectors), known, torch.ones(len(known))
    for _ in range(_ROUNDS):
        taught, prior = weights.nonzero()[:, 0], (weights @ targets + 1e-3).log()
        head = fit_linear(vectors[taught], targets[taught], count, prior, weights[taught])
        own = torch.cat([known, F.linear(vectors[len(known) :], *head).softmax(1)])
        beliefs = F.normalize(_smoothed(own, graph)[len(known) :], 1)
        best, sharp = beliefs.amax(1), F.normalize(beliefs**_SHARPNESS, 1, eps=1e-30)
        sure = best >= best.quantile(_DOUBTED_SHARE)
        room = _LOG_WEIGHT * len(known) / count / ((best * sure) @ sharp + 1e-9)
        weights = F.pad(best * sure * room.clamp(max=1)[sharp.argmax(1)], (len(known), 0), value=1)
        targets = torch.cat([known, sharp])
    chances[inside] = sharp
    return Spread(chances)


def _graph(vectors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each link's two rows, and its share of the first one's links."""
    count = min(_NEIGHBOURS, len(vectors) - 1)
    nearest = torch.cat(
        [(c @ vectors.T).topk(count + 1).indices[:, 1:] for c in torch.split(vectors, _CHUNK)]
    )
    rows, others = torch.arange(len(vectors)).repeat_interleave(count), nearest.flatten()
    weights = torch.where((nearest[others] == rows[:, None]).any(1), 1, _ONE_SIDED).repeat(2)
    rows, others = torch.cat([rows, others]), torch.cat([others, rows])
    order = rows.argsort(stable=True)
    return rows[order], others[order], (weights / rows.bincount(weights)[rows])[order]


def _smoothed(own: Tensor, graph: tuple[Tensor, Tensor, Tensor]) -> Tensor:
    rows, others, shares = graph
    starts, beliefs = torch.searchsorted(rows, torch.arange(len(own))), own
    for _ in range(_STEPS):
        heard = F.embedding_bag(others, beliefs, starts, mode="sum", per_sample_weights=shares)
        beliefs = own.lerp(heard, _FROM_NEIGHBOURS)
    return beliefs
