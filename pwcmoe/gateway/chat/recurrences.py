"""Find a secret again wherever it recurs in a request, also with no cue beside it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import regex

from pwcmoe.mask.masked import NEAR_PASSWORD, Span

_LONGEST_KEY = 64
"""A longer secret is known by its start, which keeps the search linear."""
_DISTINCT = 8
"""A secret of this length is not found inside another word by chance."""
_SPACED = r"[\p{L}--[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_INSIDE = rf"(?<=\d)(?=\d)|(?<={_SPACED})(?<!\\[nrt])(?={_SPACED})(?!(?<=\p{{Ll}})\p{{Lu}})"
_INSIDE_A_WORD = regex.compile(_INSIDE, regex.V1)
_SHORT_WORD = regex.compile(r"(?<![\w']|\d[.,])\w{1,3}(?!\w|[.,]\d)")
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]{2,}")


@dataclass(slots=True)
class _Secret:
    type: str
    any_case: bool
    spellings: set[str] = field(default_factory=set)


class Recurrences:
    def __init__(self, is_common: Callable[[str], bool]) -> None:
        self._is_common, self._secrets = is_common, dict[str, _Secret]()
        self._lengths = defaultdict[str, list[int]](list)
        """Those of the keys, longest first, by their first two characters."""
        self._long = defaultdict[str, set[int]](set)
        self._short: dict[str, str] = {}
        """The types of secrets that are looked for only in what was filled."""
        self.count = 0

    def add(self, value: str, kind: str) -> None:
        """Each word of a person's name is a secret too."""
        self._add(value, kind)
        for word in _WORD.findall(value) if kind == "PERSON" else ():
            if not (word.islower() and self._is_common(word)):
                self._add(word, kind)

    def find(self, text: str, *, filled: bool = False) -> Iterator[Span]:
        """Sorted. Into a text that was `filled`, a model may have put any secret, and anywhere."""
        folded, lengths, end = _folded(text), self._lengths, 0
        pairs = map(str.__add__, folded, folded[1:]) if lengths else ()
        starts = [i for i, pair in enumerate(pairs) if pair in lengths]
        short = {
            word.start(): Span(*word.span(), self._short[word[0]])
            for word in (_SHORT_WORD.finditer(text) if filled and self._short else ())
            if word[0] in self._short
        }
        for start in sorted([*starts, *short]):
            if start >= end and (span := self._at(text, folded, start, filled) or short.get(start)):
                yield Span(max(span.start, end), span.end, span.type)
                end = span.end

    def _add(self, value: str, kind: str) -> None:
        common = self._is_common(value.lower())
        # Hiding each "7" or "is" of a user's would show, by the gaps, what the secret was.
        if len(value) < (4 if common and value.islower() else 2):
            if kind != NEAR_PASSWORD and value not in self._short:
                self._short[value] = kind
            return
        key = _folded(value[:_LONGEST_KEY])
        if key not in self._secrets:
            self._secrets[key] = _Secret(kind, not common and len(key) > 2)
            self._lengths[key[:2]] = sorted({len(key), *self._lengths[key[:2]]}, reverse=True)
        if len(value) >= _LONGEST_KEY and len(self._long[key]) < _LONGEST_KEY:
            self._long[key].add(len(value))
        self.count += value not in self._secrets[key].spellings
        self._secrets[key].spellings.add(value)

    def _at(self, text: str, folded: str, start: int, filled: bool) -> Span | None:
        for length in self._lengths.get(folded[start : start + 2], ()):
            if (secret := self._secrets.get(key := folded[start : start + length])) is None:
                continue
            longer = sorted(self._long.get(key, ()), reverse=True)
            whole = (n for n in longer if text[start : start + n] in secret.spellings)
            end = min(start + next(whole, length), len(text))
            exact = text[start:end] in secret.spellings
            if not (exact or secret.any_case):
                continue
            if _INSIDE_A_WORD.match(text, start) or _INSIDE_A_WORD.match(text, end):
                distinct = secret.any_case and len(key) >= _DISTINCT
                if not (distinct or (filled and exact and len(key) > 2)):
                    continue
                # What is left of a word would tell what was taken from it.
                first = max(start - _LONGEST_KEY, 0)
                while start > first and _INSIDE_A_WORD.match(text, start):
                    start -= 1
                while _INSIDE_A_WORD.match(text, end):
                    end += 1
            return Span(start, end, secret.type)
        return None


def _folded(text: str) -> str:
    """Lower case, of the same length."""
    return text.replace("\u0130", "i").lower().replace("\u03c2", "\u03c3")
