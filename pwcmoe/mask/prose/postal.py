"""The harmless-looking parts of a postal address: a flat's number, a state's code, a "rue"."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from pwcmoe.mask.prose.numbers import CURRENCIES
from pwcmoe.mask.prose.page import NAMES, NUMBER, Page
from pwcmoe.mask.prose.vocabulary import Kind
from pwcmoe.mask.sentences import Break

_ADDRESS = "ADDRESS"
_PARTS = frozenset((*NAMES, NUMBER, "POSTCODE"))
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
        for end, step in ((cluster[0], -1), (cluster[-1], 1)):
            for i in range(end + step, end + step * (_MARGIN + 1), step):
                if not 0 <= i < len(page.tokens) or _ends(page, max(i, i - step)):
                    break
                if page.kinds[i] != Kind.MARK:
                    if not _is_part(page, i):
                        break
                    page.hide(i, i + 1, _ADDRESS)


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


def _is_address(page: Page, cluster: Sequence[int]) -> bool:
    """It has a street, or a number that stands with a name and a comma or a new line."""
    streets, numbered, parted = page.sets["streets"], False, False
    for i in cluster:
        if page.types[i] == _ADDRESS or (page.words[i] in streets and page.type(i - 1)):
            return True
        if page.kinds[i] == Kind.NUMBER and len(page.words[i]) < 8:
            beside = (n for n in (i - 1, i + 1) if page.kinds[n] == Kind.UNLISTED)
            numbered = numbered or any(page.type(n) in NAMES for n in beside)
        parted = parted or (
            i != cluster[-1] and (page.words[i + 1] == "," or not page.follows(i + 1))
        )
    return numbered and parted


def _is_part(page: Page, i: int) -> bool:
    sets, word, cased = page.sets, page.words[i], page.tokens[i].cased
    if page.kinds[i] == Kind.NUMBER:
        is_item = i in page.line_starts and len(word) == 1 and page.words[i + 1] in (".", ")")
        is_measure = page.words[i + 1] in ("%", ":") or page.words[i - 1] in CURRENCIES
        return not (is_item or is_measure)
    if word in sets["streets"] or word in sets["before_streets"] or word in sets["floors"]:
        return True
    return len(cased) < 4 and page.is_capital(i) and cased.isupper() and word not in ("i", "a")


def _is_link(page: Page, i: int) -> bool:
    """A word that is part of an address only between two other parts."""
    sets, word = page.sets, page.words[i]
    if word in sets["and"]:
        before = page.words[i - 1 - (page.words[i - 1] == ".")]
        return before in sets["streets"] or page.type(i - 1) == _ADDRESS
    if page.kinds[i] > Kind.ORDINARY or word in sets["particles"]:
        return True
    is_plain = word in sets["grammar"] or word in sets["plain"] or word in sets["leads"]
    return not is_plain and (page.is_capital(i) or len(word) < 4)
