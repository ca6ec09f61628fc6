"""Cut a query into tokens, keeping the way back to the text as it was typed."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import regex

from pwcmoe.errors import QueryError
from pwcmoe.mask.view import run_starts

MAX_CHARACTERS = 10_000
PLACEHOLDER = "\u2588"
"""What the built-in detectors read in place of a run of tokens that are private already."""
# Unicode normalisation is quadratic on stacked accents, and no real word is this long.
MAX_TOKEN_CHARACTERS = 100

# Invisible marks inside a word (soft hyphen, zero-width space) must not split it.
_WORD = r"[\p{L}\p{N}][\p{L}\p{N}\p{M}\p{Cf}]*+"
_TOKEN = regex.compile(
    rf"{_WORD}(?:['\u2019\u02bc`\u00b4]{_WORD})*+|[^\s\p{{Cc}}\p{{Cf}}]\p{{M}}*+"
)
_ASCII_TOKEN = re.compile(r"[A-Za-z0-9]++(?:'[A-Za-z0-9]++)*+|[!-~]")
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Default_Ignorable_Code_Point}\s]")
_GAP = regex.compile(r"[\s\p{Cc}]")
_DIGIT = regex.compile(r"\p{Nd}")
LOOK_ALIKES = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc`\u00b4", "'")
    | dict.fromkeys("\u201c\u201d", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
)


class Token(NamedTuple):
    """A word or punctuation mark. `start` and `end` are code points in the typed text."""

    start: int
    end: int
    cased: str
    word: str
    glued: bool
    """No white space stands between this token and the one before it."""

    def __repr__(self) -> str:
        """Without its word, which may be a secret."""
        return f"Token(start={self.start}, end={self.end}, glued={self.glued})"

    @property
    def is_word(self) -> bool:
        return self.word[0].isalnum()


class Query:
    """A text, its tokens, and a normal form for patterns to read.

    The normal form has NFKC characters, ASCII digits, straight quotes, single spaces and no
    invisible marks. It keeps letter case.
    """

    def __init__(self, text: str, *, limit: int = MAX_CHARACTERS) -> None:
        if len(text) > limit:
            raise QueryError(f"the query has {len(text):,} characters; the limit is {limit:,}")
        self.text = text
        self.tokens = _tokenize(text)

    @property
    def normal(self) -> str:
        return self._normal[0]

    @cached_property
    def _typed(self) -> tuple[list[int], list[int]]:
        return [t.start for t in self.tokens], [t.end for t in self.tokens]

    @cached_property
    def _normal(self) -> tuple[str, list[int], list[int]]:
        starts, ends, parts, position = [], [], [], 0
        for token in self.tokens:
            if position and not token.glued:
                parts.append(" ")
                position += 1
            parts.append(token.cased)
            starts.append(position)
            position += len(token.cased)
            ends.append(position)
        return "".join(parts), starts, ends

    def tokens_in_text(self, start: int, end: int) -> range:
        """The tokens that overlap a stretch of the typed text."""
        return _overlapping(*self._typed, start, end)

    def tokens_in_normal(self, start: int, end: int) -> range:
        """The tokens that overlap a stretch of the normal form."""
        return _overlapping(*self._normal[1:], start, end)

    def whole_tokens_in_normal(self, start: int, end: int) -> range:
        """The same, or none if the stretch starts or ends inside a token."""
        tokens, (_, starts, ends) = self.tokens_in_normal(start, end), self._normal
        is_whole = tokens and start <= starts[tokens[0]] and ends[tokens[-1]] <= end
        return tokens if is_whole else range(0)


def collapse(tokens: Sequence[Token], hidden: Sequence[bool]) -> tuple[list[str], list[int]]:
    """The words with one placeholder for each hidden run, and the token at which each starts."""
    starts = run_starts(hidden)
    return [PLACEHOLDER if hidden[i] else tokens[i].cased for i in starts], starts


def _overlapping(starts: list[int], ends: list[int], start: int, end: int) -> range:
    if start >= end:
        return range(0)
    return range(bisect_right(ends, start), bisect_left(starts, end))


def _tokenize(text: str) -> tuple[Token, ...]:
    tokens, last = [], 0
    # Nearly every query is plain, and then so are its words and its gaps.
    plain = text.isascii() and "`" not in text
    for match in (_ASCII_TOKEN if plain else _TOKEN).finditer(text):
        start, end = match.span()
        cased = match[0][:MAX_TOKEN_CHARACTERS]
        cased = cased if plain else _normalise(cased)
        glued = last > 0 and (last == start or not (plain or _GAP.search(text, last, start)))
        tokens.append(Token(start, end, cased, cased.casefold(), glued))
        last = end
    return tuple(tokens)


def _normalise(typed: str) -> str:
    plain = typed.translate(LOOK_ALIKES)
    if plain.isascii():
        return plain
    # A lone surrogate cannot be encoded, which every tokenizer and JSON writer needs.
    plain = plain.encode("utf-8", "replace").decode()
    plain = _INVISIBLE.sub("", unicodedata.normalize("NFKC", plain))
    return _DIGIT.sub(lambda digit: str(unicodedata.digit(digit[0], 0)), plain) or "\ufffd"
