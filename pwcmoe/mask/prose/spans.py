"""Gather private tokens into secrets, and say what each is."""

from typing import NamedTuple

from pwcmoe.mask.forms import CERTAIN_FORMS, LIKELY_FORMS
from pwcmoe.mask.masked import Span
from pwcmoe.mask.prose.page import NAME, NAMES, NUMBER, ORGANIZATION, WORD, Page, runs
from pwcmoe.mask.prose.postal import is_street
from pwcmoe.mask.prose.vocabulary import Kind, Vocabulary

_VAGUE = (NAME, WORD, NUMBER)
_LONGEST_FORM = 80


class Secret(NamedTuple):
    tokens: range
    type: str


def secrets_of(page: Page, vocabulary: Vocabulary) -> list[Secret]:
    return [
        Secret(run, _type(page, run, vocabulary))
        for run in runs(page.private(), lambda stop, i: i == stop and _continues(page, i))
    ]


def span_of(page: Page, secret: Secret) -> Span:
    """A name's possessive stays public, so that the name has one blank with it and without."""
    first, last = page.tokens[secret.tokens.start], page.tokens[secret.tokens[-1]]
    is_owner = secret.type in NAMES and last.word.endswith("'s")
    is_owner = is_owner and page.text[last.end - 2] in "'\u2019"
    return Span(first.start, last.end - 2 * is_owner, secret.type)


def _continues(page: Page, i: int) -> bool:
    kinds = {page.types[i - 1], page.types[i]}
    if not page.follows(i):
        return False
    if kinds <= NAMES and page.tokens[i - 1].word.endswith("'s"):
        if page.kinds[i - 1] < Kind.NAMESAKE:
            return True
        return any(page.words[i] in page.sets[n] for n in ("organizations", "streets", "places"))
    if page.glued(i) or kinds <= {*NAMES, NUMBER}:
        return True
    # Two addresses in a row are two secrets, but one that is spelled out in words is one.
    are_two = not kinds.isdisjoint(("URL", "EMAIL")) and page.glued(i - 1) and page.glued(i + 1)
    return len(kinds) == 1 and not are_two


def _type(page: Page, run: range, vocabulary: Vocabulary) -> str:
    kinds = dict.fromkeys(str(kind) for kind in page.types[run.start : run.stop])
    cued = [kind for kind in kinds if kind not in _VAGUE]
    if certain := [kind for kind in cued if kind not in NAMES]:
        return certain[0]
    if NUMBER in kinds:
        text = page.text[page.tokens[run.start].start : page.tokens[run[-1]].end]
        for rule in (*CERTAIN_FORMS, *LIKELY_FORMS) if len(text) <= _LONGEST_FORM else ():
            if rule.pattern.fullmatch(text):
                return rule.type
        if len(kinds) == 1:
            return NUMBER
    if "ADDRESS" in cued:
        return "ADDRESS"
    return _name_type(page, run, vocabulary) or (cued or [NAME if NAME in kinds else WORD])[0]


def _name_type(page: Page, run: range, vocabulary: Vocabulary) -> str | None:
    sets, words = page.sets, [page.words[i] for i in run if page.kinds[i] != Kind.MARK]
    if not words:
        return None
    if words[0] in sets["titles"]:
        return "PERSON"
    if len(words) > 1:
        if not sets["organizations"].isdisjoint(words):
            return ORGANIZATION
        if any(is_street(page, i) and page.words[i] not in ("st", "court") for i in run):
            return "ADDRESS"
        if not sets["places"].isdisjoint(words):
            return "PLACE"
    is_person = words[0] in vocabulary.people or (len(words) == 2 and words[1] in vocabulary.people)
    before = page.words[run.start - 1]
    if before in sets["before_people"] and len(words) < 4:
        return "PERSON"
    if before in sets["before_towns"] and page.is_capital(run.start):
        return "PLACE" if words[-1] in vocabulary.places or len(words) == 1 else None
    if words[-1] in vocabulary.places and (len(words) == 1 or not is_person):
        return "PLACE"
    return "PERSON" if is_person and len(words) < 6 and before not in sets["the"] else None
