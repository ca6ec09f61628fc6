"""A number is private unless it is too short or too round to identify anyone."""

import re
from collections.abc import Iterator

from pwcmoe.mask.prose.page import NUMBER, Page
from pwcmoe.mask.prose.vocabulary import Kind

_SMALL = r"(?:0|[1-9]\d{0,2})"
_YEAR = r"(?:1\d|20)\d\d"
_TIME = r"[012]?\d[:.][0-5]\d"
_ROUND = r"(?:[1-9],?\d00|[1-9]\d0?(?:,?000){1,3}|[1-9](?:,?000){1,4})"
_ONE = rf"(?:{_SMALL}(?:\.\d{{1,3}}|,\d\d?)?|0\.\d{{1,6}}|{_YEAR}|{_TIME}(?::[0-5]\d)?|{_ROUND})"
_HARMLESS = re.compile(
    rf"(?:{_ONE}|(?:\d\d?(?:\.\d)?|[1-9]\d0|{_ROUND}|{_TIME}(?:[ap]m)?|\d\d?[ap]m) ?- ?"
    rf"(?:\d\d?(?:\.\d)?|[1-9]\d0|{_ROUND}|{_TIME})|{_YEAR} ?[-/] ?(?:{_YEAR}|\d\d)"
    # A fraction, a ratio, a version, and a name such as Q3.
    r"|\d(?:\.\d\d?)?/\d\d?(?:\.0)?|24/7|\d\d?:\d\d?|\d(?:\.(?:0|[1-9]\d?)){2}|[a-z]\d\d?"
    r")(?P<unit>[a-z]*)"
)
RECENT_YEAR = re.compile(r"19[5-9]\d|20[0-3]\d")
_OPERATORS = frozenset("%+*/=<>()[]^\u00d7\u00f7\u00b0")
_LONGEST = 24
YEAR = re.compile(rf"{_YEAR}s?")
CURRENCIES = frozenset("$\u00a3\u20ac\u00a5\u20b9")


def hide_numbers(page: Page) -> None:
    for group in _groups(page):
        if not _is_harmless(page, group):
            start = group.start
            start -= 2 * (
                page.words[start - 1] == "-" and page.glued(start - 1) and page.glued(start)
            )
            if page.words[start - 1] == "(" and ")" in page.words[start : group.stop]:
                start -= 1
            start -= page.words[start - 1] == "+" and page.glued(start)
            page.hide(start, group.stop, NUMBER)


def _groups(page: Page) -> Iterator[range]:
    """Digits that read as one number, however they are spaced."""
    start = stop = -9
    for i in (i for i, kind in enumerate(page.kinds) if kind == Kind.NUMBER):
        if not _continues(page, stop, i):
            if start >= 0:
                yield range(start, stop)
            start = i
        stop = i + 1
    if start >= 0:
        yield range(start, stop)


def _continues(page: Page, stop: int, i: int) -> bool:
    if i - stop > 2 or not all(map(page.follows, range(stop, i + 1))):
        return False
    between = "".join(page.words[stop:i])
    if between in (".", ",", ":"):
        return page.glued(i)
    if between == ")":
        return page.words[stop - 2] == "("
    return between in ("", "-", "/", ")-") or (between == "(" and page.words[i + 1] == ")")


def is_age(page: Page, number: range) -> bool:
    """It is said of someone, and counts nothing else."""
    sets, words, sentence = page.sets, page.words, page.sentence(number.start)
    if not sets["ages"].isdisjoint(words[number.stop : number.stop + 4]):
        return True
    after = words[number.stop] if page.follows(number.stop) else ""
    if after in sets["grammar"] - sets["of"] or after in sets["before_times"] - sets["of"]:
        counts = False
    else:
        counts = (after.isalnum() and after not in sets["leads"]) or after in ("%", ":", "/")
    before = words[max(number.start - 5, sentence.start - 2, 0) : number.start]
    is_said = words[number.start - 1] in sets["before_ages"] or words[number.start - 1] in "(,"
    is_said = is_said or page.tokens[number.start - 1].word.endswith("'s")
    return not counts and is_said and not sets["persons"].isdisjoint(before)


def _stands_bare(page: Page, i: int) -> bool:
    """Nothing says that it is a count, a sum or a year, so it may be a postcode or a PIN."""
    sets, (before, word, after) = page.sets, (page.words[i + n] for n in (-1, 0, 1))
    is_year = RECENT_YEAR.fullmatch(word) and before not in sets["linking"] - sets["before_times"]
    if word == "100" or is_year or {before, after} & _OPERATORS:
        return False
    if any(before in sets[name] for name in ("before_times", "calendar", "months")):
        return False
    is_noun = after.isalpha() and page.follows(i + 1) and not page.is_capital(i + 1)
    return not is_noun or (after in sets["grammar"] and after not in sets["before_times"])


def _is_harmless(page: Page, group: range) -> bool:
    sets, words = page.sets, page.words
    if len(group) > _LONGEST:
        return False
    shown = words[group.start] + "".join(
        words[i] if page.glued(i) else f" {words[i]}" for i in group[1:]
    )
    found = _HARMLESS.fullmatch(shown)
    if found is None or (found["unit"] and found["unit"] not in sets["units"]):
        return False
    before, after = words[group.start - 1], words[group.stop]
    if before in CURRENCIES or after in CURRENCIES:
        # A price, and not a salary or a balance.
        return sum(map(str.isdigit, shown.partition(".")[0])) < 4 and found["unit"] != "k"
    if before == "+" and page.glued(group.start) and page.kinds[group.start - 2] == Kind.MARK:
        return False
    if before == "-" and page.glued(group.start - 1) and page.is_capital(group.start - 2):
        # A code, as H-4758 is and GPT-4 is not.
        return len(shown) < 3
    if len(shown) < 3 and is_age(page, group):
        return False
    if shown.isdigit() and len(shown) > 2 and after != "-" and _stands_bare(page, group.start):
        return False
    label = group.start - 1
    while label > group.start - 4 and (
        words[label] in ":#.=\"'" or words[label] in sets["linking"]
    ):
        label -= 1
    is_labelled = words[label] in sets["identifiers"] and group.start not in page.line_starts
    if words[label] in ("age", "aged", "apt", "apartment", "suite", "flat"):
        return not is_labelled
    return not ((is_labelled and len(shown) > 1) or (before == "#" and len(shown) > 2))
