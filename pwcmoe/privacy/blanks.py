"""What each blank of a public view stands for. It holds the secrets, so it stays on the device."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from pwcmoe.privacy.gaps import ATTACHED, BETWEEN
from pwcmoe.privacy.mask import UNLISTED, Masked
from pwcmoe.privacy.tokens import Query, Token

NAME, NUMBER, WHOLE = "name", "number", ""
# The NER often takes a name that it has not met for a place or a street, or for nothing.
_MAY_BE_NAMES = ("PERSON", "PLACE", "ADDRESS", UNLISTED)
_WITH_STRAY_DIGITS = ("EMAIL", "URL", "ADDRESS", "USERNAME", "PASSWORD")


@dataclass(frozen=True, slots=True)
class Part:
    """One value in a text: a name, a number, or something else that a detector flagged."""

    start: int
    end: int
    kind: str
    sure: bool = True
    """False for a name that may be only a word that the codebook lacks."""


@dataclass(frozen=True, slots=True)
class Blank:
    """A run of private tokens, which can hold several values: "1,200 to Raghav"."""

    text: str = field(repr=False)
    """The whole query."""
    whole: Part
    parts: tuple[Part, ...]

    def value(self, kind: str) -> str | None:
        """The whole run, or its one name or number. None if it has none, or several."""
        parts = [self.whole] if kind == WHOLE else [p for p in self.parts if p.kind == kind]
        found = {self.text[p.start : p.end] for p in [p for p in parts if p.sure] or parts}
        return found.pop() if len(found) == 1 else None


def blanks_of(masked: Masked) -> list[Blank]:
    """One for each blank of the view, in order. `masked` comes from `Mask.explain`."""
    parts, blanks = list(parts_of(masked)), []
    pairs = zip(masked.private, masked.query.tokens, strict=True)
    for private, group in groupby(pairs, lambda pair: pair[0]):
        if private:
            tokens = [token for _, token in group]
            whole = Part(tokens[0].start, tokens[-1].end, WHOLE)
            inside = tuple(part for part in parts if whole.start <= part.start < whole.end)
            blanks.append(Blank(masked.query.text, whole, inside))
    return blanks


def parts_of(masked: Masked) -> Iterator[Part]:
    proper = set(capitalised(masked.query))
    for kind, tokens in _values(masked):
        words = [token for token in tokens if token.is_word]
        if not words or kind in (BETWEEN, ATTACHED):
            continue
        has_digit = any(character.isdigit() for token in words for character in token.word)
        if kind in ("NUMBER", "SPELLED") or (has_digit and kind not in _WITH_STRAY_DIGITS):
            yield Part(words[0].start, words[-1].end, NUMBER)
        elif kind in _MAY_BE_NAMES and not has_digit:
            words = [token for token in words if token.cased[0].isupper()] or words
            sure = kind == "PERSON" or not proper.isdisjoint(words)
            yield Part(words[0].start, stem_end(words[-1]), NAME, sure)
        else:
            yield Part(words[0].start, words[-1].end, WHOLE)


def capitalised(query: Query) -> list[Token]:
    """The words that have a capital although they do not start a sentence."""
    pairs = zip(query.tokens, query.tokens[1:], strict=False)
    return [token for last, token in pairs if last.word not in ".?!:" and token.cased[0].isupper()]


def stem_end(token: Token) -> int:
    """Where the word ends, without a possessive."""
    return token.end - 2 * token.word.endswith("'s")


def _values(masked: Masked) -> list[tuple[str, list[Token]]]:
    """Runs of one type. A mark inside a value, as in 1,200.50 or Jean-Luc, does not end it."""
    tokens, types = masked.query.tokens, list(masked.types)
    for i in range(1, len(tokens) - 1):
        joins = tokens[i].glued and tokens[i + 1].glued and not tokens[i].is_word
        alike = tokens[i - 1].word[-1].isdigit() == tokens[i + 1].word[0].isdigit()
        if joins and alike and all(types[i - 1 : i + 2]):
            types[i] = types[i + 1] = types[i - 1]
    runs = groupby(zip(types, tokens, strict=True), lambda pair: pair[0])
    return [(kind, [token for _, token in run]) for kind, run in runs if kind is not None]
