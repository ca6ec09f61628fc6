"""Choose the queries whose labels would settle the most doubt.

A label teaches the model about the queries around it. So each choice is the query with the most
doubt in its neighbourhood that no earlier choice covers (uncertainty herding, arXiv 2412.20644).
There is doubt where two labels are close, and where neighbours get different ones. It counts by
the chance that any label fits, so that junk has little.
"""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pwcmoe.studies.review.neighbours import Neighbours
from pwcmoe.studies.review.survey import Survey
from pwcmoe.wire.uplink import Floats

# Of the queries that there are for each choice, the share that one choice may cover.
_COVERED_SHARE, _FEWEST_COVERED, _MOST_COVERED = 0.6, 15, 100
# A neighbour with no personal data teaches about as much.
_PERSONAL_WORTH = 0.5
# A label is of little use where none fits.
_STRANGER_BELOW, _STRANGER_SHARE = 0.5, 0.1
_LEAST_DOUBT = 1e-4


class Choice(NamedTuple):
    query: int
    covers: NDArray[np.int64]
    """The queries that it is the first to stand for, itself included."""


class Chooser:
    def __init__(self, survey: Survey, counts: Floats, labelled: Floats, count: int) -> None:
        """`counts` is how often each query came, and `count` how many are wanted. The rows whose
        vectors are `labelled` already cover the queries nearest to them."""
        covered = int(np.clip(_COVERED_SHARE * len(counts) / count, _FEWEST_COVERED, _MOST_COVERED))
        self._near = Neighbours.among(survey.vectors, survey.vectors, covered)
        around = self._near.around(survey.chances)
        second, best = np.partition(around, -2, axis=1)[:, -2:].T
        self.fit, self._in_scope = best + second, around.sum(1)
        doubt = (1 - best + second) * self._in_scope + _LEAST_DOUBT
        self._worth, self._count = doubt * (1 + np.log(counts)), count
        self._cover = np.zeros(len(counts), np.float32)
        near = Neighbours.among(labelled, survey.vectors, covered)
        np.maximum.at(self._cover, near.numbers.ravel(), near.likeness.ravel())

    def choose(self, personal: NDArray[np.bool_], first: Sequence[int]) -> list[Choice]:
        """The most useful first. Those of `first` stand for groups that fit no label, and have the
        first claim on the places for such queries."""
        places = int(np.ceil(_STRANGER_SHARE * self._count))
        groups = [self._take(query) for query in first[: min(places, self._count // 2)]]
        places, taken = places - len(groups), {choice.query for choice in groups}
        scale = np.where(personal, _PERSONAL_WORTH, 1).tolist()
        is_stranger = (self._in_scope < _STRANGER_BELOW).tolist()

        def rank(query: int) -> tuple[bool, float, int]:
            return is_stranger[query] and places <= 0, -self._gain(query) * scale[query], query

        # A gain can only fall, so a query that is still the best once it is renewed is the best.
        queue, chosen = sorted(rank(q) for q in range(len(scale)) if q not in taken), list[Choice]()
        while queue and len(chosen) + len(groups) < self._count:
            renewed = rank(query := heapq.heappop(queue)[-1])
            if queue and renewed > queue[0]:
                heapq.heappush(queue, renewed)
            else:
                chosen.append(self._take(query))
                places -= is_stranger[query]
        return chosen + groups

    def _gain(self, query: int) -> float:
        around = self._near.numbers[query]
        more = np.maximum(self._near.likeness[query] - self._cover[around], 0)
        return float(more @ self._worth[around])

    def _take(self, query: int) -> Choice:
        around, likeness = self._near.numbers[query], self._near.likeness[query]
        closer = likeness > self._cover[around]
        self._cover[around[closer]] = likeness[closer]
        return Choice(query, np.union1d(around[closer], [query]))
