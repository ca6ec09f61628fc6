"""Read a misspelt word as the codebook's nearest, for the edge's own experts alone.

A correction is made from a private token, so it is never sent: "Marc" sent as "mark" is a leak.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from pwcmoe.bundle.embeddings import StaticEmbeddings
from pwcmoe.privacy.codebook import Codebook
from pwcmoe.privacy.gaps import ATTACHED, BETWEEN
from pwcmoe.privacy.masked import UNLISTED, Masked
from pwcmoe.privacy.view import BLANK

# A shorter word is one slip away from too many others.
_MIN_LETTERS = 3


class Meant(NamedTuple):
    """A query's tokens as the edge's experts read them."""

    words: list[str]
    private: list[bool]


def as_typed(masked: Masked) -> Meant:
    return Meant([token.word for token in masked.query.tokens], masked.private)


class Corrector:
    def __init__(self, codebook: Codebook, embeddings: StaticEmbeddings) -> None:
        self._codebook, self._embeddings = codebook, embeddings
        self._letters = {c for c in "".join(codebook.words) if c.isalpha() or c == "'"}
        self._longest = max(map(len, codebook.words))

    def __call__(self, masked: Masked) -> Meant:
        """Only a word that is private for no reason but its spelling is corrected."""
        words, private = meant = as_typed(masked)
        for hidden, group in groupby(range(len(words)), masked.private.__getitem__):
            run = list(group) if hidden else []
            for i in run:
                if masked.types[i] == UNLISTED and (nearest := self.nearest(words[i])):
                    words[i], private[i] = nearest, False
            left = [i for i in run if private[i]]
            # What was hidden only for standing beside misspelt words is ordinary too.
            if len(left) < len(run) and all(self._is_scrap(masked, i) for i in left):
                for i in left:
                    private[i] = False
        return meant

    def nearest(self, word: str) -> str | None:
        """Of the listed words that are one slip away, the commonest: it has the shortest code."""
        if not _MIN_LETTERS <= len(word) <= self._longest + 1 or any(map(str.isnumeric, word)):
            return None
        # A word with an embedding of its own is a real one: "loan" is not a slip for "load".
        if len(self._embeddings.pieces(word)) == 1:
            return None
        codebook = self._codebook
        found = set(map(codebook.index, self._slips(word))) - {BLANK}
        best = min(found, key=lambda index: (codebook.code_bits[index], index), default=None)
        return None if best is None else codebook.words[best]

    def _slips(self, word: str) -> Iterator[str]:
        for cut in range(len(word) + 1):
            head, tail = word[:cut], word[cut:]
            yield head + tail[1:]
            yield head + tail[1:2] + tail[:1] + tail[2:]
            for letter in self._letters:
                yield head + letter + tail
                yield head + letter + tail[1:]

    def _is_scrap(self, masked: Masked, i: int) -> bool:
        listed = self._codebook.index(masked.query.tokens[i].word) != BLANK
        return listed and masked.types[i] in (ATTACHED, BETWEEN)
