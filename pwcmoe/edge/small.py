"""The default edge, in NumPy. It is `pwcmoe.model.small_edge` in integers."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pwcmoe.bundle import integers
from pwcmoe.bundle.integers import (
    LIMIT,
    STEPS_PER_NAT,
    TRANSITION_STEP,
    Dense,
    Whole,
    exponentials,
    kind_number,
    spelling_rows,
    windows,
    word_key,
)
from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.local import Guess, LocalModel, LocalResult
from pwcmoe.edge.merge import Merge
from pwcmoe.edge.ranker import IntegerRanker, read_arrays
from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.view import BLANK
from pwcmoe.wire.downlink import Partial
from pwcmoe.wire.uplink import Floats

_BEST_ODDS = integers.EXPONENTIALS[0]


class IntegerEdge(IntegerRanker, LocalModel):
    def __init__(self, arrays: integers.Arrays, codebook: Codebook) -> None:
        super().__init__(arrays)
        self._index, self._kinds = codebook.index, arrays["kinds"]
        self._unit, self._spellings = arrays["unit"], int(arrays["spelling_rows"])
        self._others = dict(
            zip(arrays["other_keys"].tolist(), arrays["other_rows"].tolist(), strict=True)
        )
        self._layers = {n[:-7]: Dense(arrays, n[:-7]) for n in arrays if n.endswith(".weight")}
        self._transitions = (
            TRANSITION_STEP * arrays["transitions"].astype(float)
            if "transitions" in arrays
            else None
        )
        if self.gated:
            needed = np.unpackbits(arrays["task_words"], bitorder="little")
            self.task_words = frozenset(needed.nonzero()[0].tolist())
            self.capitalised = {codebook.words[i] for i in arrays["capitalised"].tolist()}
            self.sure_above = int(arrays["sure_above"]) / 256
        self._labels = len(arrays["head.bias"]) - 1
        self._sharpness, self._merge = (
            int(arrays["sharpness"]),
            Merge(arrays["trust"], arrays["scope"]),
        )

    def vectors(self, words: Sequence[str]) -> Floats:
        vectors: Floats = (self._embed(words) * self._unit).astype(np.float32)
        return vectors

    def is_word(self, word: str) -> bool:
        return word_key(word) in self._others

    def guess(self, indices: Sequence[int], penalties: Sequence[float] = ()) -> Guess:
        scores = self._layers["head"](self._pool(self._local(self._public(indices)), penalties))
        lead = float(scores[:-1].max() - scores[-1])
        odds = exponentials(scores := scores * self._sharpness // 256)
        label = int(scores[:-1].argmax())
        share = _BEST_ODDS / exponentials(scores[:-1]).sum()
        return Guess(label, float(odds[label] / odds.sum()), float(share), lead)

    def read(
        self, words: Sequence[str], kinds: Sequence[str | None], penalties: Sequence[float] = ()
    ) -> LocalResult:
        if not words:
            nothing = Partial(np.zeros(self._labels, np.float32), -np.inf)
            return LocalResult(nothing, np.zeros(0, np.int64))
        hidden, choices = self._states(words, kinds)
        vector = self._pool(hidden, penalties)
        scores = self._layers["head"](vector) / STEPS_PER_NAT
        labels = scores[:-1] - (best := scores[:-1].max())
        total = math.log(np.exp(labels).sum())
        own = Partial((labels - total).astype(np.float32), float(best + total - scores[-1]))
        return LocalResult(own, choices, self._tags(hidden, vector))

    def pooled(
        self, words: Sequence[str], kinds: Sequence[str | None], penalties: Sequence[float] = ()
    ) -> Whole:
        """What the head reads. It needs a word."""
        return self._pool(self._states(words, kinds)[0], penalties)

    def merge(self, own: Partial, heard: Partial | None, known: Floats) -> Floats:
        return self._merge(own, heard, known)

    def _states(
        self, words: Sequence[str], kinds: Sequence[str | None]
    ) -> tuple[Whole, NDArray[np.int64]]:
        """The local expert's, and the privacy expert that each private token went to."""
        x, choices = self._embed(words), np.zeros(len(words), np.int64)
        if private := [i for i, kind in enumerate(kinds) if kind]:
            told = self._kinds[[kind_number(kinds[i]) for i in private]]
            x[private], choices[private] = self._privacy_experts(_clipped(x[private] + told))
        return self._local(x), choices

    def _embed(self, words: Sequence[str]) -> Whole:
        indices = list(map(self._index, words))
        x = self._public(indices)
        for i, index in enumerate(indices):
            if index == BLANK and words[i]:
                x[i] = self._unlisted(words[i])
        return x

    def _unlisted(self, word: str) -> Whole:
        if (row := self._others.get(word_key(word))) is not None:
            return self._table[row].astype(np.float64)
        rows = spelling_rows(word, self._spellings)
        mean: Whole = (self._table[rows].sum(0, np.float64) + len(rows) // 2) // len(rows)
        return mean

    def _privacy_experts(self, x: Whole) -> tuple[Whole, list[int]]:
        choices: list[int] = self._layers["gate"](x).argmax(1).tolist()
        for expert in set(choices):
            own = [i for i, choice in enumerate(choices) if choice == expert]
            hidden = self._layers[f"experts.{expert}.up"].rectified(x[own])
            x[own] += self._layers[f"experts.{expert}.down"](hidden)
        return _clipped(x), choices

    def _local(self, x: Whole) -> Whole:
        return self._layers["local"].rectified(windows(x))

    def _pool(self, hidden: Whole, penalties: Sequence[float]) -> Whole:
        scores, weighed = self._layers["attention"](hidden)[:, 0], hidden
        if self._gate is not None and any(penalties):
            scores -= (less := np.array(penalties))
            most = self._gate.thresholds.no_weight
            weighed = hidden * (most - less[:, None]) // most
        total = (odds := exponentials(scores)).sum()
        return np.concatenate([np.floor((odds @ hidden + total // 2) / total), weighed.max(0)])

    def _tags(self, hidden: Whole, vector: Whole) -> list[int]:
        """The likeliest path, by Viterbi's algorithm."""
        if self._transitions is None:
            return []
        inputs = np.hstack([windows(hidden), np.broadcast_to(vector, (len(hidden), len(vector)))])
        scores = self._layers["slots.score"](self._layers["slots.near"].rectified(inputs))
        # Row j holds the moves into tag j.
        moves, scores[0] = self._transitions, scores[0] + self._transitions[:, 0]
        for i in range(1, len(scores)):
            scores[i] += (moves + scores[i - 1]).max(1)
        tags = [int(scores[-1].argmax())]
        for before in scores[-2::-1]:
            tags.append(int((moves[tags[-1]] + before).argmax()))
        return tags[::-1]


class SmallModel(IntegerEdge):
    def __init__(self, bundle: Bundle) -> None:
        super().__init__(read_arrays(bundle), bundle.codebook)


def _clipped(x: Whole) -> Whole:
    return np.minimum(np.maximum(x, -LIMIT), LIMIT)
