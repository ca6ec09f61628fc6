"""The built-in detector of names, places and addresses: a few convolutions over int8 tables.

All of its arithmetic is on integers, so every machine gives the same tags. docs/languages.md
describes the file.
"""

import io
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pwcmoe.errors import DetectorError
from pwcmoe.mask.detector import Finding
from pwcmoe.mask.languages import GROUPS, KINDS
from pwcmoe.mask.sentences import STOPS
from pwcmoe.mask.tokens import PLACEHOLDER, Token, collapse

VERSION = 1
TAGS = (None, "PERSON", "PLACE", "ADDRESS")
DILATIONS = (1, 1, 2, 3)
WEIGHT_SCALE = 128
LIMIT = 127
# NumPy takes these faster than Python's own numbers.
_ZERO, _LIMIT = np.array(0, np.float32), np.array(LIMIT, np.float32)
_SUFFIXES, _SHAPES = 96, 16

Arrays = Mapping[str, NDArray[Any]]
Features = tuple[int, int, int, int]


def key(text: str) -> int:
    """A word's 24 bits in the lexicon."""
    return zlib.crc32(text.encode()) >> 8


class Lexicon:
    """Gives each token four rows of the table: its kind, its group, itself and its shape.

    Only the commonest words have a row of their own. The others share one by their last letters.
    """

    def __init__(self, arrays: Arrays) -> None:
        own = arrays["own"].tolist()
        self._groups = len(KINDS) + 1
        self._suffixes = self._groups + GROUPS + 1
        self._shapes = self._suffixes + _SUFFIXES
        self.own = {k: row for row, k in enumerate(own, self._shapes + _SHAPES)}
        self.rows = self._shapes + _SHAPES + len(own)
        self._known = {
            entry >> 8: (number, self._groups + (entry & 255))
            for number, kind in enumerate(KINDS)
            for entry in arrays[f"kind.{kind}"].tolist()
        }
        self.unknown = len(KINDS), self._groups + GROUPS

    def __call__(self, cased: str, opens: bool) -> Features:
        hashed = key(word := cased.casefold())
        found = self._known.get(hashed)
        if found is None and word.endswith("'s"):
            found = self._known.get(key(word[:-2]))
        kind, group = found or self.unknown
        itself = self.own.get(hashed) or self.suffix(word)
        return kind, group, itself, self._shapes + 2 * _shape(cased) + opens

    def suffix(self, word: str) -> int:
        return self._suffixes + key(word[-2:]) % _SUFFIXES

    def sentence(self, words: Sequence[str]) -> list[Features]:
        return [self(word, not i or words[i - 1] in STOPS) for i, word in enumerate(words)]


def _shape(cased: str) -> int:
    if cased == PLACEHOLDER:
        return 0
    if not cased[0].isalnum():
        return 1
    if not (cased.isascii() and cased.isalpha()) and any(map(str.isnumeric, cased)):
        return 2
    if len(cased) == 1:
        return 3 + cased.isupper()
    return 7 if cased.isupper() else 5 + cased[0].isupper()


def windows(values: NDArray[np.float32], dilation: int) -> NDArray[np.float32]:
    """Each row between the rows that stand `dilation` before and after it."""
    width = values.shape[1]
    spread = np.zeros((len(values), 3 * width), np.float32)
    spread[dilation:, :width] = values[:-dilation]
    spread[:, width : 2 * width] = values
    spread[:-dilation, 2 * width :] = values[dilation:]
    return spread


class Tagger:
    def __init__(self, source: bytes) -> None:
        self.arrays: Arrays = dict(np.load(io.BytesIO(source)))
        if (version := int(self.arrays["version"])) != VERSION:
            raise DetectorError(f"the tagger has format {version}; upgrade pwcmoe")
        self.lexicon = Lexicon(self.arrays)
        # No sum reaches 2^24, so float32 holds each exactly, and multiplies much faster.
        self._table = self.arrays["table"].astype(np.float32)
        weights, biases = (
            [self.arrays[f"{k}.{n}"].astype(np.float32) for n in range(len(DILATIONS) + 1)]
            for k in ("weight", "bias")
        )
        # The scale is a power of two, so dividing by it beforehand loses nothing.
        self._layers = [
            (weights[n] / WEIGHT_SCALE, biases[n] / WEIGHT_SCALE, dilation)
            for n, dilation in enumerate(DILATIONS)
        ]
        self._last = weights[-1], biases[-1]

    def scores(self, *sentences: Sequence[str]) -> NDArray[np.float32]:
        """[words, tags]. No sentence sees another."""
        features = chain.from_iterable(map(self.lexicon.sentence, sentences))
        rows = np.fromiter(chain.from_iterable(features), np.intp)
        several = len(sentences) > 1
        owners = np.repeat(range(len(sentences)), list(map(len, sentences))) if several else None
        summed = self._table.take(rows.reshape(-1, 4).T, 0).sum(0)
        values: NDArray[np.float32] = np.minimum(np.maximum(summed, -_LIMIT), _LIMIT)
        for n, (weight, bias, dilation) in enumerate(self._layers):
            spread = windows(values, dilation)
            if owners is not None:
                apart, width = owners[dilation:] != owners[:-dilation], values.shape[1]
                spread[dilation:, :width][apart] = spread[:-dilation, 2 * width :][apart] = 0
            found = np.maximum(np.floor(spread.dot(weight) + bias), _ZERO)
            values = np.minimum(values + found if n else found, _LIMIT)
        scores: NDArray[np.float32] = values.dot(self._last[0]) + self._last[1]
        return scores

    def find(
        self, tokens: Sequence[Token], hidden: Sequence[bool], breaks: Iterable[int] = ()
    ) -> Iterator[Finding]:
        """`breaks` are the tokens that open a later sentence."""
        spans = list(pairwise([0, *breaks, len(tokens)]))
        sentences = [collapse(tokens[start:end], hidden[start:end]) for start, end in spans]
        scores = self.scores(*(words for words, _ in sentences))
        if not any(scores.argmax(1).tolist()):
            return
        for (first, _), (words, starts) in zip(spans, sentences, strict=True):
            own, scores = scores[: len(words)], scores[len(words) :]
            for run in _runs(words, own.argmax(1).tolist()):
                # The words of one name get one type.
                kind = TAGS[1 + int(own[run, 1:].astype(np.int64).sum(0).argmax())]
                yield Finding(range(first + starts[run[0]], first + starts[run[-1]] + 1), str(kind))


def _runs(words: Sequence[str], tags: Sequence[int]) -> list[list[int]]:
    """The tagged words that stand together. A tagged mark joins two words of one tag."""
    runs: list[list[int]] = []
    for i, word in enumerate(words):
        if tags[i] and word[0].isalnum():
            last = runs[-1][-1] if runs else -3
            beside = last == i - 1 and (tags[last] == tags[i] or word[0].isalpha())
            joined = last == i - 2 and tags[last] == tags[i - 1] == tags[i]
            if beside or (joined and words[i - 1] != PLACEHOLDER):
                runs[-1].append(i)
            else:
                runs.append([i])
    return runs
