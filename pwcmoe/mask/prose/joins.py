"""Hide what stands beside a secret and could be part of it."""

from pwcmoe.mask.prose.capitals import opens
from pwcmoe.mask.prose.numbers import YEAR
from pwcmoe.mask.prose.page import NAME, NAMES, NUMBER, WORD, Page
from pwcmoe.mask.prose.vocabulary import Kind

_JOINERS = frozenset("-_.@+&'!#$%^*?~\u00b7")
_SYMBOLS = frozenset("!#$%^&*?~@+=_")
_CREDENTIALS = ("PASSWORD", "NEAR_PASSWORD", "USERNAME")


def join_neighbours(page: Page) -> None:
    """One pass to the right and one to the left, each of which goes on from what it has hidden."""
    for step in (1, -1):
        reached = None
        for i in page.private()[::step]:
            if reached is not None and (reached - i) * step > 0:
                continue
            while not page.type(i + step) and (more := _reach(page, i, step)):
                kind = page.types[i] or NAME
                page.hide(min(i, i + more * step), max(i, i + more * step) + 1, kind)
                i += more * step
            reached = i


def _reach(page: Page, i: int, step: int) -> int:
    """How many tokens on one side belong to the secret that ends at a token."""
    if not page.follows(max(i, i + step)):
        return 0
    more = _glued(page, i, step)
    if not more and page.types[i] in NAMES:
        more = _of_a_name(page, i, step) or (_after(page, i) if step > 0 else _before(page, i))
    ends = sorted((i, i + more * step))
    return more if all(map(page.follows, range(ends[0] + 1, ends[1] + 1))) else 0


def _glued(page: Page, i: int, step: int) -> int:
    near, far, kind = i + step, i + 2 * step, page.types[i]
    if not page.glued(max(i, near)):
        return 0
    if page.kinds[near] != Kind.MARK:
        return kind in NAMES or kind == NUMBER or kind in _CREDENTIALS
    mark, is_inside = page.words[near], page.glued(max(near, far)) and page.kinds[far] != Kind.MARK
    if kind in _CREDENTIALS:
        return mark in _SYMBOLS or (is_inside and mark not in "\"',=:")
    if not (is_inside and mark in _JOINERS and (kind in NAMES or kind == NUMBER)):
        return 0
    if mark in ".!?" and (page.is_capital(max(i, far)) or page.words[far] in page.sets["grammar"]):
        # The space after a sentence was left out.
        return 2 * (len(page.words[min(i, far)]) == 1)
    is_ending = page.words[far] in page.sets["suffixes"] or page.words[far] in page.sets["terms"]
    return 0 if step > 0 and is_ending else 2


def _of_a_name(page: Page, i: int, step: int) -> int:
    """What may stand on either side."""
    near, far, sets = i + step, i + 2 * step, page.sets
    word, kind = page.words[near], page.kinds[near]
    if page.tokens[min(i, near)].word.endswith("'s"):
        return step > 0 and page.is_capital(near) and word in sets["organizations"]
    if kind == Kind.NAMESAKE:
        return word not in sets["months"] and word != "will"
    if kind == Kind.NUMBER:
        is_time = YEAR.fullmatch(word) and (step > 0 or page.words[far] in sets["before_times"])
        is_count = page.types[i] == WORD and step > 0
        is_part = page.kinds[far] == Kind.MARK and page.glued(max(near, far))
        is_part = is_part and (page.words[far] in "%$" or page.kinds[far + step] == Kind.NUMBER)
        return not (is_time or is_count or is_part) and word.isdigit()
    if page.is_capital(near) and word != "i" and not opens(page, near):
        return len(word) == 1 or (word in sets["grammar"] and len(word) < 4 and word.isalpha())
    if (word == "&" or word in sets["particles"]) and page.type(far) in NAMES:
        return 1
    if word in sets["particles"] and page.words[far] in sets["particles"]:
        return 2 * (page.type(far + step) in NAMES)
    return 0


def _after(page: Page, i: int) -> int:
    sets, (last, word, then) = page.sets, page.words[i : i + 3]
    if word in sets["firms"] or word in sets["streets"] or word in sets["places"]:
        return 1
    if word in (",", ".") and then in sets["legal_forms"]:
        return 2
    if then in sets["legal_forms"] and page.kinds[i + 1] != Kind.MARK:
        return 2
    if word == "." and (len(last) == 1 or last in sets["streets"] or last in sets["before_places"]):
        return page.type(i + 2) is not None or page.kinds[i + 2] == Kind.NUMBER
    if word == "," and page.types[i] == "ADDRESS":
        return 2 * (page.kinds[i + 2] == Kind.NUMBER or page.type(i + 2) is not None)
    if word in sets["of"] or word in sets["for"]:
        first = i + 2 + (then in sets["the"])
        if _is_head(page, i) and page.is_capital(first) and page.words[first] != "i":
            return first - i
    return 0


def _before(page: Page, i: int) -> int:
    sets, word, earlier = page.sets, page.words[i - 1], page.words[i - 2]
    if word in sets["titles"] - {"miss"} or word in sets["before_places"] - {"new"}:
        return 1
    if word == "new":
        return page.types[i] == WORD
    if word == "." and page.glued(i - 1):
        is_initial = len(earlier) == 1 and page.is_capital(i - 2)
        return 2 * (is_initial or earlier in sets["titles"] or earlier == "st")
    if word == "&":
        return 2 * page.is_capital(i - 2)
    link = i - 1 - (word in sets["the"])
    if page.words[link] in sets["of"] and link > 0 and _is_head(page, link - 1):
        return i - link + 1
    return 0


def _is_head(page: Page, i: int) -> bool:
    """As "University" is in "University of Leeds"."""
    sets, word = page.sets, page.words[i]
    is_body = word in sets["organizations"] or word in sets["places"]
    return (is_body and page.is_capital(i)) or word in sets["firms"] - {"group", "company"}
