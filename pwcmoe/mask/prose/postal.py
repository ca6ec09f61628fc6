"""The harmless-looking parts of a postal address: a flat's number, a state's code, a "rue"."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from pwcmoe.mask.prose.numbers import CURRENCIES, RECENT_YEAR, YEAR
from pwcmoe.mask.prose.page import NAMES, NUMBER, Page
from pwcmoe.mask.prose.vocabulary import Kind
from pwcmoe.mask.sentences import Break

_ADDRESS = "ADDRESS"
_PARTS = frozenset((*NAMES, NUMBER, "POSTCODE"))
_HOUSE = re.compile(r"\d+[a-j]?")
_BEFORE_YEARS = ("before_years", "calendar", "months")
_WIDEST_GAP, _MARGIN = 5, 4
"""In tokens."""


def hide_postal(page: Page) -> None:
    for cluster in _clusters(page):
        if not _is_address(page, cluster):
            continue
        for left, right in pairwise(cluster):
            gap = [i for i in range(left + 1, right) if page.kinds[i] != Kind.MARK]
            if all(_is_part(page, i) or _is_link(page, i) for i in gap):
                for i in gap:
                    page.types[i] = _ADDRESS
        for i in cluster:
            _hide_margin(page, i, -1)
            _hide_margin(page, i, 1)


def _hide_margin(page: Page, end: int, step: int) -> None:
    for i in range(end + step, end + step * (_MARGIN + 1), step):
        if not 0 <= i < len(page.tokens) or page.types[i] or _ends(page, max(i, i - step)):
            return
        if page.kinds[i] != Kind.MARK:
            # In lower case nothing else shows where "12 ahmed walk" ends.
            is_loose = page.words[i] in page.sets["loose_streets"] or page.words[i + 1] in ",."
            is_loose = is_loose or page.kinds[end - 1] == Kind.NUMBER
            is_loose = (
                is_loose and not page.is_capital(end) and page.words[i] not in page.sets["grammar"]
            )
            if not (_is_part(page, i) or (is_loose and i == end + 1 and page.follows(i))):
                return
            page.types[i] = _ADDRESS
            if page.glued(max(i, i - step)) and page.words[i - step] == ".":
                page.hide(i - step, i - step + 1, _ADDRESS)


def _clusters(page: Page) -> Iterator[list[int]]:
    """Private names and numbers that stand close together."""
    cluster: list[int] = []
    for i in (i for i in page.private() if page.types[i] in _PARTS):
        if cluster and i > cluster[-1] + 1:
            gap = range(cluster[-1] + 1, i + 1)
            if len(gap) > _WIDEST_GAP + 1 or any(_ends(page, n) for n in gap):
                yield cluster
                cluster = []
        cluster.append(i)
    yield cluster


def _ends(page: Page, i: int) -> bool:
    """Whether a sentence ends before a token. A point after "St" or a number ends none."""
    if page.breaks.get(i, Break.LINE) == Break.LINE:
        return False
    return len(page.words[i - 2]) > 4 or page.words[i - 2] in page.sets["grammar"]


def is_street(page: Page, i: int) -> bool:
    """Whether a private word says that its name is a street's."""
    sets, word = page.sets, page.words[i]
    if word in sets["streets"] or word in sets["before_streets"]:
        return True
    if page.kinds[i] == Kind.UNLISTED:
        return any(word[-n:] in sets["street_endings"] for n in range(3, 9))
    return word in sets["loose_streets"] and page.type(i - 1) is not None


def _is_address(page: Page, cluster: Sequence[int]) -> bool:
    """It has a street, or a number that stands with a name, and a comma or a new line."""
    numbered = parted = False
    for i in cluster:
        is_beside_a_name = page.type(i - 1) in NAMES or page.type(i + 1) in NAMES
        if page.types[i] == _ADDRESS or (
            is_street(page, i) and (is_beside_a_name or page.kinds[i] == Kind.UNLISTED)
        ):
            return True
        numbered = numbered or (page.kinds[i] == Kind.NUMBER and is_beside_a_name)
        is_house = page.words[i].isdigit() and len(page.words[i]) > 2 and page.type(i + 1) in NAMES
        if is_house and not YEAR.fullmatch(page.words[i]):
            return True
        is_parted = page.words[i + 1] == "," or not page.follows(i + 1)
        parted = parted or (is_parted and i != cluster[-1])
    return numbered and parted


def _is_part(page: Page, i: int) -> bool:
    sets, word, cased = page.sets, page.words[i], page.tokens[i].cased
    if page.kinds[i] == Kind.NUMBER:
        is_item = i in page.line_starts and len(word) == 1 and page.words[i + 1] in (".", ")")
        is_measure = page.words[i + 1] in ("%", ":") or page.words[i - 1] in CURRENCIES
        is_measure = is_measure or (page.glued(i + 2) and page.words[i + 1] in ".,")
        return not (is_item or is_measure or (page.glued(i) and page.words[i - 1] in ".,"))
    if word in sets["counts"]:
        return (
            page.words[i + 1] in sets["counts"]
            or not page.words[i + 1].islower()
            or bool(page.type(i + 1))
        )
    if any(word in sets[name] for name in ("streets", "before_streets", "floors")):
        return page.words[i - 1] not in sets["objects"] and page.words[i + 1] != ":"
    is_code = page.is_capital(i) or (page.words[i - 1] == "," and page.kinds[i + 1] == Kind.NUMBER)
    return is_code and len(cased) < 4 and cased.isupper() and word not in ("i", "a")


def _is_link(page: Page, i: int) -> bool:
    """A word that is part of an address only between two other parts."""
    sets, word = page.sets, page.words[i]
    if word in sets["and"]:
        return page.words[i - 1] != ","
    if word in sets["identifiers"]:
        return True
    is_plain = word in sets["grammar"] or word in sets["leads"] or word in sets["roles"]
    is_verb = word.endswith(("ed", "ing", "s")) and page.kinds[i] == Kind.ORDINARY
    return word in sets["particles"] or not (is_plain or is_verb or page.words[i + 1] == ":")


def house_number(page: Page, first: int, step: int) -> int:
    """How many tokens the number beside a name has, as 8b and 44-2 do, unless it is a quantity."""
    last, words = first, page.words
    if words[first + step] in ("-", "/") and page.kinds[first + 2 * step] == Kind.NUMBER:
        last += 2 * step
    low, high = sorted((first, last))
    if YEAR.fullmatch(words[low]):
        if step > 0:
            # One that ends its clause may be a postcode.
            goes_on = page.follows(high + 1) and words[high + 1] not in ".,?!"
            is_time = goes_on or (
                words[low - 1] == "," and RECENT_YEAR.fullmatch(words[low]) is not None
            )
        else:
            is_time = any(words[low - 1] in page.sets[name] for name in _BEFORE_YEARS)
        if is_time:
            return 0
    is_part = page.glued(high + 2) and page.kinds[high + 2] == Kind.NUMBER
    is_part = is_part or (page.glued(low) and page.kinds[low - 2] == Kind.NUMBER)
    if is_part or words[high + 1] == "%" or words[low - 1] in CURRENCIES:
        return 0
    return high - low + 1 if _HOUSE.fullmatch(words[high]) else 0


def is_counted(page: Page, i: int) -> bool:
    """As in "10 Instagram posts", where the number is no house's."""
    i = next((n for n in range(i, i + _WIDEST_GAP) if not page.type(n)), i)
    word = page.words[i]
    is_plural = word.endswith("s") and word not in page.sets["grammar"]
    return is_plural and page.follows(i) and not page.is_capital(i)
