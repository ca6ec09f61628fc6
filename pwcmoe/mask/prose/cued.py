"""The cue rules, over prose.

The rules were written for short queries, where hiding too much costs little. In prose a list of
skills looks like a recovery phrase, and "the key points" like a key, so some findings need more.
"""

from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from pwcmoe.mask.cues import Cues
from pwcmoe.mask.gaps import ATTACHED
from pwcmoe.mask.masked import NEAR_PASSWORD
from pwcmoe.mask.prose.numbers import is_age
from pwcmoe.mask.prose.page import NAME, NAMES, NUMBER, ORGANIZATION, WORD, Page
from pwcmoe.mask.prose.vocabulary import Kind
from pwcmoe.mask.sentences import Breaks
from pwcmoe.mask.tokens import Token

WINDOW, OVERLAP = 2_000, 100
_STAND_INS = {NAME: "Xxxx", WORD: "xxxx", NUMBER: "000000"}
_RENAMED = {"EMPLOYER": ORGANIZATION, ATTACHED: NAME}
_OF_NUMBERS = frozenset(
    "PIN CVV SORT_CODE ACCOUNT_NUMBER POSTCODE ONE_TIME_CODE NATIONAL_ID BIRTH_DATE DATE".split()
)
_EXPLAINED = ("terms", "roles", "headings", "grammar")
_CODE = frozenset("{}=_")
_CUE_REACH = 40
_PHRASE_WORDS, _SPELLED_LETTERS = 12, 4


class _Shown(NamedTuple):
    """What the rules read: a stand-in for each secret, so that its spelling moves no neighbour."""

    tokens: list[Token]
    breaks: Breaks
    starts: list[int]
    """The page's token at which each starts, and then the end."""


class ProseCues:
    def __init__(self, cues: Cues) -> None:
        self._cues = cues
        self._passwords, self._keys, self._wallets, self._spell, self._numbers = (
            frozenset(cues.sets.get(name, ()))
            for name in ("password", "key", "wallet", "spell", "number")
        )

    def find(self, page: Page) -> list[tuple[str, range]]:
        """In the order of the rules, window by window."""
        found = []
        for first in range(0, len(page.tokens), WINDOW):
            window = range(max(first - OVERLAP, 0), min(first + WINDOW, len(page.tokens)))
            shown = self._shown(page, window)
            for kind, places in self._cues.find(shown.tokens, shown.breaks):
                for start, stop in _stretches(places):
                    tokens = _in_its_field(page, range(shown.starts[start], shown.starts[stop]))
                    if kind == NEAR_PASSWORD:
                        tokens = _without_grammar(page, tokens)
                    if self._holds(page, kind, tokens):
                        found.append((_RENAMED.get(kind, kind), tokens))
        return found

    def _shown(self, page: Page, window: range) -> _Shown:
        shown, last = _Shown([], {}, []), None
        for i in window:
            token, kind = page.tokens[i], page.types[i]
            if i in page.breaks:
                shown.breaks[len(shown.tokens)], last = page.breaks[i], None
            if kind and not (kind == NAME and token.word in self._cues.known):
                if last is not None and (kind == last or token.glued):
                    continue
                cased = _STAND_INS.get(kind, "xxxx")
                token, last = Token(0, 0, cased, cased.lower(), token.glued), kind
            else:
                last = None
            shown.tokens.append(token)
            shown.starts.append(i)
        shown.starts.append(window.stop)
        return shown

    def _holds(self, page: Page, kind: str, tokens: range) -> bool:
        words = [page.words[i] for i in tokens if page.kinds[i] != Kind.MARK]
        if not words:
            return False
        match kind:
            case "NUMBER":
                spoken = sum((word,) in self._numbers for word in words)
                return spoken > 2 or (words[0].isalpha() and is_age(page, tokens))
            case "SPELLED":
                return self._is_spelled(page, tokens, words)
            case "DATE":
                # With its day and its year, it may be the day of someone's birth.
                return sum(word[0].isdigit() for word in words) > 1
            case "USERNAME":
                return len(words[0]) > 1 and words[0] not in page.sets["terms"]
            case "EMPLOYER":
                # One rule takes any capital that stands near a word such as "salary".
                is_at = page.words[tokens.start - 1] in page.sets["at"]
                return is_at or not page.is_capital(tokens.start)
            case "PASSWORD":
                return self._is_given(page, tokens) or self._is_phrase(page, tokens, words)
            case "NEAR_PASSWORD":
                cues = _cues(page, tokens, _CUE_REACH, self._passwords)
                marks = "".join(page.words[max(tokens.start - 3, 0) : tokens.stop + 2])
                is_code = '":' in marks or not _CODE.isdisjoint(marks)
                return not is_code and any(_may_be_given(page, i) for i in cues)
        return True

    def _is_spelled(self, page: Page, tokens: range, words: Sequence[str]) -> bool:
        """And not "a, b and c", "x for x in" or "November 5"."""
        around = page.words[max(tokens.start - 10, 0) : tokens.stop + 6]
        if any((word,) in self._spell for word in around):
            return True
        if any(word[0].isdigit() for word in words):
            return False
        letters = [word for word in words if len(word) == 1]
        if any(len(word) > 2 and word[0] in letters for word in words):
            return True
        return len(letters) >= _SPELLED_LETTERS or (len(words) > 2 and not letters)

    def _is_given(self, page: Page, value: range) -> bool:
        """A password or a key is named nearby, and "key" is no adjective."""
        words, start = page.words, value.start
        # Words joined by underscores are mostly code, unless a cue stands just before them.
        reach = 4 if words[start + 1] == "_" else _CUE_REACH // 4
        is_code = not _CODE.isdisjoint(words[start : value.stop])

        def cues(phrases: Set[tuple[str, ...]]) -> Iterator[int]:
            for i in _cues(page, value, reach, phrases):
                is_near = 0 < start - i < 4 or i in page.sentence(start)
                if is_near and not (is_code and i in value):
                    yield i

        if any(True for _ in cues(self._passwords)):
            return True
        is_joined = any(page.glued(i) and page.kinds[i] != Kind.MARK for i in value[1:])
        for i in cues(self._keys):
            between = words[i + 1 : start]
            if i < start and (is_joined or not page.sets["giving"].isdisjoint(between[:6])):
                return True
            before = words[i - 1]
            is_named = (before, words[i]) in self._keys or before in page.sets["of_keys"]
            if i < start and (is_named or (words[i] != "key" and between == ["to"])):
                return True
        return False

    def _is_phrase(self, page: Page, tokens: range, words: Sequence[str]) -> bool:
        """A wallet's words are of 3 to 8 letters. With no cue there are at least twelve."""
        words = [word for word in words if len(word) > 1 and not word.isdigit()]
        common = (i for i in tokens if Kind.MARK < page.kinds[i] < Kind.UNLISTED)
        fitting = sum(3 <= len(page.words[i]) <= 8 for i in common)
        if fitting < 0.85 * len(words) or not _CODE.isdisjoint(
            page.words[tokens.start : tokens.stop]
        ):
            return False
        before = page.words[max(tokens.start - _CUE_REACH // 2, 0) : tokens.start]
        is_cued = fitting > 4 and any((word,) in self._wallets for word in before)
        return is_cued or fitting >= _PHRASE_WORDS


def _cues(page: Page, tokens: range, reach: int, phrases: Set[tuple[str, ...]]) -> Iterator[int]:
    """The last word of each of these phrases that stands near, but not in "password manager"."""
    words = page.words
    for i in range(max(tokens.start - reach, 0), min(tokens.stop + reach, len(page.tokens))):
        endings = (words[i],), (words[i - 1], words[i]), (words[i - 2], words[i - 1], words[i])
        if not phrases.isdisjoint(endings) and words[i + 1] not in page.sets["compounds"]:
            yield i


def _may_be_given(page: Page, i: int) -> bool:
    """Whether a sentence may give the password that it names, and not just ask about passwords."""
    sets, sentence = page.sets, page.sentence(i)
    before = page.words[max(i - 3, sentence.start) : i]
    after = page.words[i + 1 : min(i + _CUE_REACH, sentence.stop)]
    if not sets["losing"].isdisjoint(before):
        return not sets["giving"].isdisjoint(after) or page.words[i + 1] in ("to", ",", "(", "-")
    is_owned = len(before) < 2 or not sets["owners"].isdisjoint(before)
    return is_owned or page.words[i + 1] in sets["giving"] or not sets["giving"].isdisjoint(before)


def hide_cued(page: Page, found: Sequence[tuple[str, range]]) -> None:
    """A rule also gives a better type to what was private by its spelling alone."""
    sets, types = page.sets, page.types
    for kind, tokens in found:
        for i in tokens:
            if types[i] is None:
                # A capital that is explained is no sign of a name.
                known = any(page.words[i] in sets[name] for name in _EXPLAINED)
                types[i] = (
                    None if known and page.is_capital(i) and kind in NAMES - {"PERSON"} else kind
                )
            elif types[i] in _STAND_INS and (kind not in _OF_NUMBERS or types[i] == NUMBER):
                types[i] = kind


def _without_grammar(page: Page, tokens: range) -> range:
    words = [i for i in tokens if page.kinds[i] and page.words[i] not in page.sets["grammar"]]
    return range(words[0], words[-1] + 1) if words else range(0)


def _in_its_field(page: Page, tokens: range) -> range:
    """A value after a quote ends at the closing one, or in JSON where the next key starts."""
    words = page.words
    for i in tokens[1:] if '"' in words[max(tokens.start - 2, 0) : tokens.start + 1] else ():
        closes = words[i] == '"' and words[i + 1] in ",}]" and words[i - 1] != "\\"
        if closes or (words[i : i + 2] == [",", '"'] and page.glued(i + 1)):
            return range(tokens.start, i)
    return tokens


def _stretches(places: Sequence[int]) -> Iterator[tuple[int, int]]:
    start = 0
    for end in range(1, len(places) + 1):
        if end == len(places) or places[end] > places[end - 1] + 1:
            yield places[start], places[end - 1] + 1
            start = end
