"""Read a misspelt word as the codebook's nearest, for the edge's own experts alone.

A correction is made from a private token, so it is never sent: "Marc" sent as "mark" is a leak.
"""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple

from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.gaps import ATTACHED, BETWEEN
from pwcmoe.mask.masked import UNLISTED, Masked
from pwcmoe.mask.view import BLANK

# A shorter word is one slip away from too many others.
_MIN_LETTERS = 3
# A letter can be dropped, doubled or swapped in one way, but a stray one could have been any.
_STRAY_BITS = 5


class Meant(NamedTuple):
    """A query's tokens as the edge's experts read them."""

    words: list[str]
    private: list[bool]

    def kinds(self, masked: Masked) -> list[str | None]:
        """Why each token is still private."""
        return [
            kind if hidden else None
            for kind, hidden in zip(masked.types, self.private, strict=True)
        ]


def as_typed(masked: Masked) -> Meant:
    return Meant([token.word for token in masked.query.tokens], masked.private)


class Corrector:
    def __init__(self, codebook: Codebook, is_word: Callable[[str], bool]) -> None:
        """`is_word` knows real words outside the codebook: "loan" is not a slip for "load"."""
        self._codebook, self._is_word = codebook, is_word
        self._letters = {c for c in set("".join(codebook.words)) if c.isalpha() or c == "'"}
        self._bits = dict(zip(codebook.words[1:], codebook.code_bits[1:], strict=True))
        self._longest = max(map(len, codebook.words))

    def __call__(self, masked: Masked) -> Meant:
        """Only a word that is private for no reason but its spelling is corrected."""
        words, private = meant = as_typed(masked)
        if UNLISTED not in masked.types:
            return meant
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
        """Of the listed words that are one slip away, the likeliest: its code is short."""
        if not _MIN_LETTERS <= len(word) <= self._longest + 1 or any(map(str.isnumeric, word)):
            return None
        if self._is_word(word):
            return None
        bits = self._bits
        found = [
            (bits[meant] + surprise, meant)
            for surprise, slips in self._slips(word)
            for meant in bits.keys() & slips
        ]
        return min(found)[1] if found else None

    def _slips(self, word: str) -> Iterator[tuple[int, list[str]]]:
        """What may have been meant, by the bits of surprise in typing this for it."""
        cuts = [(word[:cut], word[cut:]) for cut in range(len(word) + 1)]
        yield 0, [head + tail[1:2] + tail[:1] + tail[2:] for head, tail in cuts]
        yield 0, [head + tail[1:] for head, tail in cuts if head[-1:] == tail[:1]]
        yield 0, [head + letter + tail for head, tail in cuts for letter in self._letters]
        yield _STRAY_BITS, [head + tail[1:] for head, tail in cuts]
        yield _STRAY_BITS, [head + c + tail[1:] for head, tail in cuts for c in self._letters]

    def _is_scrap(self, masked: Masked, i: int) -> bool:
        listed = self._codebook.index(masked.query.tokens[i].word) != BLANK
        return listed and masked.types[i] in (ATTACHED, BETWEEN)
