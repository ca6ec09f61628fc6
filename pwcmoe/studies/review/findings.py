"""Labels that are confused, labelled rows that look wrong, and groups that fit no label."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.cluster import hierarchy

from pwcmoe.studies.review.neighbours import Neighbours
from pwcmoe.studies.review.survey import Survey
from pwcmoe.training.linear import fit_linear
from pwcmoe.wire.uplink import Floats

Numbers = NDArray[np.int64]

_FOLDS = 5
# With fewer rows in its label, a row that is left out takes most of the label's meaning with it.
_FEWEST_ROWS = 4
_SUSPECT_ODDS, _SUSPECT_CHANCE = 50, 0.15
_LEAST_CHANCE = 1e-6
_TORN_ODDS = 3
FITS_ABOVE = 0.5
_STRANGE_QUANTILE = 0.05
# Rows from a template all have a twin, and then the quantile alone would spare no paraphrase.
_NEAR_ENOUGH = 0.5
_GROUP_LIKENESS, _GROUP_QUERIES, _GROUP_REPEATS, _MOST_GROUPED = 0.25, 3, 10, 4000


class Suspect(NamedTuple):
    row: int
    label: int
    """The one that seems right."""
    chance: float


class Confusion(NamedTuple):
    labels: tuple[int, int]
    torn: list[int]
    """The unlabelled queries that could have either."""
    mistaken: list[int]
    """The rows that have one, and read as the other."""


def second_opinions(rows: Survey, labels: Numbers, known: NDArray[np.bool_]) -> Floats:
    """Each row's chances, by a model that has not learned it. The bundle may have.

    Where a label has too few rows for that, they are the bundle's, if it is one that is `known`.
    """
    count, sizes = rows.chances.shape[1], np.bincount(labels, minlength=rows.chances.shape[1])
    opinions, can_judge = rows.chances.copy(), sizes[labels] >= _FEWEST_ROWS
    opinions[~known[labels]] = 0
    if len(set(labels[can_judge])) < 2:
        return opinions
    folds = np.empty(len(labels), np.int64)
    folds[labels.argsort(kind="stable")] = np.arange(len(labels)) % _FOLDS
    vectors, targets = torch.from_numpy(rows.vectors), torch.from_numpy(labels)
    for fold in range(_FOLDS):
        held = torch.from_numpy(folds == fold)
        weight, bias = fit_linear(vectors[~held], targets[~held], count)
        judged = (folds == fold) & can_judge
        opinions[judged] = (vectors[torch.from_numpy(judged)] @ weight.T + bias).softmax(1).numpy()
    # A bundle that disagrees with a row has not learned it, and may know labels that these lack.
    disagrees = can_judge & (rows.chances.argmax(1) != labels) & known[labels]
    opinions[disagrees] = (opinions[disagrees] + rows.chances[disagrees]) / 2
    return opinions


def suspects(opinions: Floats, labels: Numbers) -> list[Suspect]:
    """The surest first."""
    best, own = opinions.max(1), opinions[np.arange(len(labels)), labels]
    odds = np.where(best > _SUSPECT_CHANCE, best / np.maximum(own, _LEAST_CHANCE), 0)
    rows = (-odds).argsort(kind="stable")[: (odds > _SUSPECT_ODDS).sum()]
    return [Suspect(int(row), int(opinions[row].argmax()), float(best[row])) for row in rows]


def is_torn(best: float, second: float) -> bool:
    return best + second > FITS_ABOVE and best < _TORN_ODDS * second


def confusions(chances: Floats, opinions: Floats, labels: Numbers) -> list[Confusion]:
    """From the `chances` of unlabelled queries and the `opinions` of rows. The worst first."""
    pairs = defaultdict[tuple[int, ...], tuple[list[int], list[int]]](lambda: ([], []))
    for query, own in enumerate(chances):
        second, best = own.argsort()[-2:].tolist()
        if is_torn(own[best], own[second]):
            pairs[tuple(sorted((best, second)))][0].append(query)
    for row, (own, label) in enumerate(zip(opinions, labels.tolist(), strict=True)):
        if (best := int(own.argmax())) != label and own[best] + own[label] > FITS_ABOVE:
            pairs[tuple(sorted((best, label)))][1].append(row)
    found = (Confusion((a, b), *rows) for (a, b), rows in pairs.items())
    return sorted(found, key=lambda pair: -len(pair.torn) - len(pair.mistaken))


def groups(queries: Survey, counts: Floats, fit: Floats, labelled: Floats) -> list[Numbers]:
    """Queries that are alike and fit no label, the largest group and its most typical query first.

    `fit` is the chance of the two best labels around each, and `labelled` the known rows' vectors.
    """
    misfits = ((fit < FITS_ABOVE) | _are_far(queries.vectors, labelled)).nonzero()[0]
    misfits = misfits[(-counts[misfits]).argsort(kind="stable")[:_MOST_GROUPED]]
    clusters = np.ones(len(misfits), np.int64)
    if len(misfits) > 1:
        tree = hierarchy.linkage(queries.vectors[misfits], "average", "cosine")
        clusters = hierarchy.fcluster(tree, 1 - _GROUP_LIKENESS, "distance")
    found = []
    for cluster in np.unique(clusters):
        members = misfits[clusters == cluster]
        if len(members) >= _GROUP_QUERIES or counts[members].sum() >= _GROUP_REPEATS:
            vectors = queries.vectors[members]
            found.append(members[(-vectors @ vectors.sum(0)).argsort(kind="stable")])
    return sorted(found, key=lambda members: -(1 + np.log(counts[members])).sum())


def _are_far(vectors: Floats, labelled: Floats) -> NDArray[np.bool_]:
    """A bundle may be sure of a subject that it never saw, if that is close to its own."""
    if len(labelled) * _STRANGE_QUANTILE < 1:
        return np.zeros(len(vectors), np.bool_)
    usual = np.quantile(Neighbours.among(labelled, labelled, 2).likeness[:, 1], _STRANGE_QUANTILE)
    return Neighbours.among(vectors, labelled, 1).likeness[:, 0] < min(float(usual), _NEAR_ENOUGH)
