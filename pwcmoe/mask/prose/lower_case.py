"""Names that are made of ordinary words and typed in lower case, where the wording shows them."""

from collections.abc import Iterator

from pwcmoe.mask.prose.page import NAME, ORGANIZATION, Page
from pwcmoe.mask.prose.vocabulary import Kind

_LONGEST = 3
"""In words, without a last one such as "clinic"."""


def hide_lower_case(page: Page) -> None:
    sets, words, kinds = page.sets, page.words, page.kinds
    cues = sets["organizations"] | sets["at"] | sets["called"]
    for i in [i for i, word in enumerate(words) if word in cues]:
        for name in _firms(page, i):
            page.hide(name.start, name.stop, ORGANIZATION)
    # One such word is mostly just a word. Two in a row, as in "silver oak", are seldom chance.
    for i in [i for i, kind in enumerate(kinds) if Kind.BRAND <= kind <= Kind.NAMESAKE]:
        if Kind.BRAND <= kinds[i + 1] <= Kind.NAMESAKE and _is_free(page, i, i + 1):
            page.hide(i, i + 2, NAME)


def _is_free(page: Page, *row: int) -> bool:
    """Public words in lower case, with only spaces between them."""
    is_plain = all(not page.type(i) and not page.is_capital(i) for i in row)
    return is_plain and all(map(page.follows, row[1:]))


def _firms(page: Page, i: int) -> Iterator[range]:
    sets, words = page.sets, page.words
    word, before = words[i], words[max(i - _LONGEST, 0) : i]
    if word in sets["at"]:
        if words[i - 1] in sets["roles"] or words[i - 1] in sets["jobs"]:
            yield _content(page, i + 1, 1)
    elif word in sets["called"]:
        if not (sets["ventures"].isdisjoint(before) and sets["firms"].isdisjoint(before)):
            yield _content(page, i + 1, 1)
    elif not page.is_capital(i) and words[i + 1] != "-":
        name = _content(page, i - 1, -1)
        # "To sunrise dental clinic" names one, and "to a dental clinic" does not.
        is_bare = words[name.start - 1] in sets["before_firms"] and word in sets["firms"]
        if name and (is_bare or word in sets["legal_forms"]):
            yield range(name.start, i + 1)
        if word in sets["named_after"] and words[i + 1] in sets["of"]:
            yield range(i, name.stop) if (name := _content(page, i + 2, 1)) else name


def _content(page: Page, first: int, step: int) -> range:
    """The words from one on that are more than grammar. None, if they say only what kind it is."""
    sets, words, i = page.sets, page.words, first
    while abs(i - first) < _LONGEST and page.follows(max(i, i - step)) and words[i].isalpha():
        if words[i] in sets["grammar"] or words[i] in sets["leads"] or words[i] in sets["roles"]:
            break
        i += step
    found = range(first, i) if step > 0 else range(i + 1, first + 1)
    return found if found and words[found.start] not in sets["no_names"] else range(0)
