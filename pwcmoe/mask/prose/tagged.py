"""The tagger, over prose. It is the slowest part, so it reads only where it has something to add:
around an ordinary word that people are called by, and around what may be an address."""

from collections.abc import Iterator

from pwcmoe.mask.prose.cued import OVERLAP, WINDOW
from pwcmoe.mask.prose.page import NAMES, Page
from pwcmoe.mask.prose.vocabulary import Kind
from pwcmoe.mask.tagger import Tagger

_PEOPLE = (Kind.SURNAME, Kind.NAMESAKE)
_REACH = 8
"""How many tokens on either side the tagger sees."""


def hide_tagged(page: Page, tagger: Tagger) -> None:
    read = set[int]()
    for i in _doubtful(page):
        sentence = page.sentence(i)
        read.update(range(max(i - _REACH, sentence.start), min(i + _REACH + 1, sentence.stop)))
    places = sorted(read)
    for first in range(0, len(places), WINDOW):
        chosen = places[max(first - OVERLAP, 0) : first + WINDOW]
        tokens = [page.tokens[i] for i in chosen]
        # It has never seen a digit.
        hidden = [bool(page.types[i]) or page.kinds[i] == Kind.NUMBER for i in chosen]
        opening = (n for n in range(1, len(chosen)) if chosen[n] > chosen[n - 1] + 1)
        breaks = sorted({*opening, *(n for n, i in enumerate(chosen) if n and i in page.breaks)})
        for finding in tagger.find(tokens, hidden, breaks):
            start, stop = chosen[finding.tokens.start], chosen[finding.tokens[-1]] + 1
            if finding.type == "PERSON":
                holds = any(kind in _PEOPLE for kind in page.kinds[start:stop])
            else:
                holds = page.type(start - 1) in NAMES or page.type(stop) in NAMES
            if holds and page.words[start] not in page.sets["indefinite"]:
                page.hide(start, stop, finding.type)


def _doubtful(page: Page) -> Iterator[int]:
    for i in [i for i, kind in enumerate(page.kinds) if kind > Kind.ORDINARY]:
        if page.kinds[i] in _PEOPLE:
            if page.types[i] is None and not page.is_capital(i):
                yield i
        elif page.kinds[i] == Kind.NUMBER:
            if any(page.type(i + n) in NAMES for n in (-2, -1, 1, 2)):
                yield i
        elif page.words[i + 1] in page.sets["and"] and page.type(i) and page.type(i + 2):
            yield i
