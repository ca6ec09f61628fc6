"""A capital makes a word private, unless the way in which it stands explains the capital."""

import re
from collections.abc import Iterator, Sequence

from pwcmoe.mask.policy import TYPES
from pwcmoe.mask.prose.page import MODALS, NAME, NAMES, Page, runs
from pwcmoe.mask.prose.vocabulary import Kind

_BEFORE_OPENERS = frozenset(".?!:;|>*#\u2022\u00b7\u2026\u00bf\u00a1")
_ABSTRACT = re.compile(
    r"(?=.{8}).*(?:ion|ment|ing|ity|itie|ance|ence|ic|ive|al|ed|ness|ship|ogy)s?"
)
"""Few names are made of such words alone."""


def hide_capitals(page: Page, capital_nouns: bool) -> None:
    capitals = [i for i, t in enumerate(page.tokens) if t.cased != t.word and t.cased[0].isupper()]
    for run in _runs(page, _telling(page, capitals)):
        if capital_nouns:
            is_name = max(page.kinds[run.start : run.stop]) > Kind.ORDINARY or _is_firm(page, run)
        else:
            is_name = _is_name(page, run)
        if is_name:
            page.hide(run.start, run.stop, NAME)


def opens(page: Page, i: int) -> bool:
    """Whether any word would have a capital in this place."""
    if i == 0 or i in page.breaks:
        return True
    if page.kinds[i - 1] != Kind.MARK:
        return False
    before = page.words[i - 1]
    if before == ".":
        is_initial = len(page.words[i - 2]) == 1 and page.is_capital(i - 2) and page.follows(i)
        return not is_initial and page.words[i - 2] not in page.sets["titles"]
    if before == "*" and page.glued(i):
        # Bold text opens a sentence only if its stars do.
        stars = i - 1 - (page.words[i - 2] == "*")
        return stars in page.line_starts or page.kinds[stars - 1] == Kind.MARK
    if before in ("-", ")", "]"):
        # A bullet, an item's number, or a dash between spaces.
        return not page.glued(i) or i - 1 in page.line_starts
    return before in _BEFORE_OPENERS or i - 1 in page.line_starts or not before.isascii()


def _telling(page: Page, capitals: Sequence[int]) -> Iterator[int]:
    """The capitals that could be a name's."""
    sets, words, sentence = page.sets, page.words, range(0)
    for i in capitals:
        word, kind = words[i], page.kinds[i]
        if i not in sentence and _is_shouted(page, sentence := page.sentence(i)):
            page.shouted.update(sentence)
        if _is_language(page, i):
            page.kinds[i] = Kind.ORDINARY
        elif kind == Kind.UNLISTED:
            yield i
        elif i in page.shouted:
            if Kind.BRAND <= kind <= Kind.NAMESAKE and word not in MODALS:
                yield i
        elif page.tokens[i].cased == "US":
            yield i
        elif word in sets["grammar"] or word in sets["roles"] or word in sets["calendar"]:
            continue
        elif kind != Kind.NUMBER and len(word) > 1 and not _is_explained(page, i):
            yield i


def _is_language(page: Page, i: int) -> bool:
    """As in "translate into French", and not "in French Guiana"."""
    sets, words = page.sets, page.words
    if words[i] not in sets["languages"] or words[i - 1] not in sets["before_languages"]:
        return False
    return not (page.is_capital(i + 1) and page.follows(i + 1) and words[i + 1] != "i")


def _is_shouted(page: Page, sentence: range) -> bool:
    """Whether each word has a capital, even those of grammar, so that none tells anything."""
    sets, small, is_upper = page.sets, set[str](), True
    for i in sentence:
        cased = page.tokens[i].cased
        if cased[0].islower():
            return False
        is_upper = is_upper and cased == cased.upper()
        if page.words[i] in sets["grammar"] and len(cased) > 1:
            small.add(page.words[i])
    # A list of names has these too.
    return len(small - sets["of"] - sets["the"] - sets["and"]) > (0 if is_upper else 1)


def _is_explained(page: Page, i: int) -> bool:
    sets, word, after = page.sets, page.words[i], page.words[i + 1]
    if word in sets["months"]:
        if page.words[i - 1] in sets["before_months"]:
            return not page.is_capital(i + 1) or not page.follows(i + 1)
        if Kind.NUMBER in (page.kinds[i - 1], page.kinds[i + 1]):
            return True
    if not opens(page, i):
        return False
    may_be_a_verb = page.kinds[i] != Kind.NAMESAKE or word in MODALS or word in sets["verbs"]
    if word in sets["leads"] or (
        may_be_a_verb and after in sets["objects"] and page.follows(i + 1)
    ):
        return True
    is_verb = page.kinds[i] == Kind.ORDINARY and word.endswith(("ly", "ed"))
    return is_verb or (word == "may" and after == "i")


def _runs(page: Page, capitals: Iterator[int]) -> Iterator[range]:
    """Capitals that stand together, or with a hyphen or an ampersand between them."""

    def continues(stop: int, i: int) -> bool:
        joined = i == stop + 1 and page.follows(stop)
        joined = joined and (page.words[stop] == "&" or (page.words[stop] == "-" and page.glued(i)))
        return page.follows(i) and (i == stop or joined)

    return runs(capitals, continues)


def _is_firm(page: Page, run: range) -> bool:
    return len(run) > 1 and page.words[run[-1]] in page.sets["organizations"]


def _is_name(page: Page, run: range) -> bool:
    sets, words = page.sets, page.words
    telling = [
        page.kinds[i] for i in run if page.kinds[i] != Kind.MARK and words[i] not in sets["plain"]
    ]
    after = words[run.stop] if run.stop not in page.line_starts else ""
    if page.tokens[run.start].cased == "US" or Kind.UNLISTED in telling:
        return True
    if _is_firm(page, run):
        return bool(telling) or words[run[-1]] in sets["firms"]
    is_body = after in sets["of"] and words[run[-1]] in sets["organizations"]
    if is_body and page.is_capital(run.stop + 1 + (words[run.stop + 1] in sets["the"])):
        return True
    if not telling or _is_blank(page, run):
        return False
    if Kind.NAMESAKE in telling or (Kind.SURNAME in telling and len(run) > 1):
        return True
    if _is_code(page, run):
        return False
    is_opener = opens(page, run.start)
    if is_opener and after == ":":
        return Kind.BRAND in telling
    if max(telling) > Kind.SURNAME:
        return True
    if words[run[-1]] in sets["headings"] or (after in sets["roles"] and page.is_capital(run.stop)):
        return False
    if all(_ABSTRACT.fullmatch(words[i]) or words[i] in sets["plain"] for i in run):
        return False
    if not is_opener:
        return not (len(run) == 1 and _opens_a_quote(page, run))
    return len(run) > 1 or _opener_is_a_name(page, run.start, after)


def _opener_is_a_name(page: Page, i: int, after: str) -> bool:
    """An ordinary word, where any word would have a capital. `after` follows it on its line."""
    word = page.words[i]
    if page.tokens[i].word != word or (after in page.sets["predicates"] and word[-3:] != "ing"):
        return True
    if page.kinds[i] == Kind.SURNAME and (after.endswith("ed") or after in ",:"):
        return True
    if i and i not in page.breaks:
        # A value, a cell or an item that is this word alone.
        return not after.isalnum() and not (after == "," and page.words[i + 2].islower())
    # As in a signature, or in the head of a job in a CV.
    is_listed = after in ",|(-" and page.is_capital(i + 2) and page.words[i + 2] != "i"
    return i in page.line_starts and (after == "" or is_listed)


def _is_blank(page: Page, run: range) -> bool:
    """As the gateway writes one."""
    before, word, number, after = (page.words[run.start + n] for n in range(-1, 3))
    return before + after == "[]" and number.isdigit() and word.upper() in (*TYPES, *NAMES)


def _opens_a_quote(page: Page, run: range) -> bool:
    """As in: she said, "Bring it back"."""
    goes_on = page.kinds[run.stop] != Kind.MARK and not page.is_capital(run.stop)
    return goes_on and page.words[run.start - 1] in "\"'(" and page.glued(run.start)


def _is_code(page: Page, run: range) -> bool:
    """A call, an attribute or a part of an identifier."""
    start, stop, words = run.start, run.stop, page.words
    if len(run) > 1:
        return False
    if page.glued(stop) and page.glued(stop + 1) and words[stop] in ("(", "<"):
        return True
    if words[start - 1] in page.sets["declarations"] or (words[stop] == "[" and page.glued(stop)):
        return True
    is_constant = page.tokens[start].cased.isupper()
    return is_constant and "_" in (words[start - 1], words[stop])
