"""Hide what stands beside a secret and could be part of it."""

from pwcmoe.mask.prose.capitals import opens
from pwcmoe.mask.prose.page import MODALS, NAME, NAMES, NUMBER, WORD, Page
from pwcmoe.mask.prose.postal import house_number, is_counted, is_street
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
    if not more and page.types[i] == NUMBER and step > 0:
        # A check letter.
        letter = page.words[i + 1]
        more = len(letter) == 1 and page.is_capital(i + 1) and letter not in page.sets["grammar"]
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
    # Letters and digits in one word, as in a password that comes with no cue.
    is_mixed = kind == NUMBER and not page.words[i].isdigit() and mark in _SYMBOLS and is_inside
    if kind in _CREDENTIALS or (is_mixed and mark != "="):
        is_symbol = mark in _SYMBOLS and (step > 0 or mark != "=")
        return is_symbol or (is_inside and mark not in "\"',=:/\\")
    if not (is_inside and mark in _JOINERS and (kind in NAMES or kind == NUMBER)):
        return 0
    if mark == "." and step > 0 and len(page.words[far]) == 2 and not page.is_capital(far):
        # A country's domain.
        return 2 * (page.words[far] not in ("py", "js", "ts", "md", "sh"))
    if mark in ".!?" and (page.is_capital(max(i, far)) or page.words[far] in page.sets["objects"]):
        # The space after a sentence was left out.
        return 2 * (len(page.words[min(i, far)]) == 1)
    is_ending = page.words[far] in page.sets["suffixes"] or page.words[far] in page.sets["terms"]
    return 0 if step > 0 and is_ending else 2


def _of_a_name(page: Page, i: int, step: int) -> int:
    """What may stand on either side."""
    near, far, sets = i + step, i + 2 * step, page.sets
    word, kind = page.words[near], page.kinds[near]
    if page.tokens[min(i, near)].word.endswith("'s"):
        return (
            step > 0
            and page.is_capital(near)
            and (word in sets["organizations"] or word in sets["places"])
        )
    if kind == Kind.NAMESAKE:
        return word not in sets["months"] and word not in MODALS
    if kind == Kind.RARE and not word.endswith(("ed", "ing", "ly", "s")):
        return 1
    if kind in (Kind.SURNAME, Kind.BRAND) and not page.is_capital(i):
        return kind == Kind.BRAND or step > 0
    if kind == Kind.NUMBER:
        return 0 if step < 0 and is_counted(page, i) else house_number(page, near, step)
    if word == "," and page.kinds[far] == Kind.NUMBER and (more := house_number(page, far, step)):
        beyond = far + more * step
        ends = page.kinds[beyond] == Kind.MARK or page.type(beyond) or not page.follows(beyond)
        ends = ends or page.words[beyond] in sets["grammar"] | sets["before_times"]
        is_address = page.types[i] == "ADDRESS" or is_street(page, i)
        is_address = is_address or (step < 0 and page.words[beyond] in sets["before_houses"])
        return 1 + more if is_address or (ends and step > 0) else 0
    if word in sets["particles"] or word in sets["before_streets"]:
        return 1
    if word in sets["foreign"] and page.is_capital(near):
        return 1
    if page.is_capital(near) and word == "i":
        return page.type(far) in NAMES and page.is_capital(far)
    if page.is_capital(near) and not opens(page, near):
        return len(word) == 1 or (word in sets["grammar"] and len(word) < 4 and word.isalpha())
    is_link = word == "&" or (page.words[far] in sets["particles"] and word not in sets["grammar"])
    is_short = len(word) < 4 and kind != Kind.MARK and word not in sets["grammar"]
    return (
        (is_link or is_short) and page.type(far) in (*NAMES, NUMBER) and word not in sets["roles"]
    )


def _after(page: Page, i: int) -> int:
    sets, (last, word, then) = page.sets, page.words[i : i + 3]
    if page.is_capital(i + 1) and word in sets["roles"] and word.endswith("s"):
        return 1
    if word in ("an", "am") and then in sets["particles"] and page.type(i + 3):
        return 2
    if word == "am" and page.is_capital(i + 2) and page.type(i + 2):
        return 1
    if word == "co" and then == "-":
        return 0
    if word in sets["firms"] or word in sets["streets"] or word in sets["places"]:
        return 1
    if word in (",", ".") and then in sets["legal_forms"] and page.words[i + 3] != "-":
        return 2
    if word == "." and then == "," and page.words[i + 3] in sets["legal_forms"]:
        return 3
    ends_a_firm = then in sets["legal_forms"] or (then in sets["firms"] and not page.is_capital(i))
    if ends_a_firm and page.kinds[i + 1] != Kind.MARK and word not in sets["grammar"]:
        return 2
    is_short = len(last) == 1 or (is_street(page, i) and (len(last) < 5 or last.endswith("str")))
    if word == "." and is_short:
        return page.type(i + 2) is not None or page.kinds[i + 2] == Kind.NUMBER
    if word in (",", "(", "/") and len(then) == 2 and then.isalpha() and page.is_capital(i + 2):
        # The code of a state.
        ends = page.kinds[i + 3] == Kind.MARK or not page.follows(i + 3)
        is_code = ends and page.tokens[i + 2].cased.isupper()
        return 2 + (word + page.words[i + 3] == "()") if is_code else 0
    if word in sets["and"]:
        second = i + 2 + (then in sets["the"])
        # "Ministry of Health and Welfare" is one name, and "Leeds and Bath" are two.
        if last in sets["islands"] or page.words[second + 2] in sets["islands"]:
            return (second - i) * (page.type(second) is not None)
        is_body = not sets["organizations"].isdisjoint(page.words[max(i - 4, 0) : i])
        is_body = is_body and page.is_capital(second) and page.kinds[second] == Kind.ORDINARY
        return (second - i) * (
            (is_body and then != "i") or page.words[second] in sets["second_places"]
        )
    if word == "," and page.types[i] == "ADDRESS":
        return 2 * (page.kinds[i + 2] == Kind.NUMBER or page.type(i + 2) is not None)
    if word in sets["of"] or word in sets["for"]:
        first = i + 2 + (then in sets["the"])
        is_head = _is_head(page, i) if word in sets["of"] else last in sets["bodies_for"]
        if is_head and page.is_capital(first) and page.words[first] != "i":
            return first - i
    return 0


def _before(page: Page, i: int) -> int:
    sets, word, earlier = page.sets, page.words[i - 1], page.words[i - 2]
    if word in sets["titles"] - {"miss"} or word in sets["before_places"] - {"new"}:
        return 1
    if word in sets["floors"] and page.kinds[i] == Kind.NUMBER:
        return 1
    is_content = word.isalpha() and word not in sets["grammar"] and word not in sets["no_names"]
    # As in "at tech mahindra", where no capital shows the start of the name.
    if is_content and not page.is_capital(i) and not word.endswith("ing"):
        if earlier in sets["before_lower_names"]:
            return 1
        if earlier in sets["before_places"] - {"new"}:
            return 2
    if word == "new":
        return page.types[i] == WORD
    if word == "." and page.glued(i - 1):
        is_initial = len(earlier) == 1 and (page.is_capital(i - 2) or not page.is_capital(i))
        is_initial = is_initial and earlier.isalpha()
        is_short = earlier in sets["titles"] or (earlier in sets["streets"] and len(earlier) < 3)
        return 2 * (is_initial or is_short)
    if word == "&":
        return 2 * page.is_capital(i - 2)
    link = i - 1 - (word in sets["the"])
    if page.words[link] in sets["of"] and link > 0 and _is_head(page, link - 1):
        return i - link + 1
    return 0


def _is_head(page: Page, i: int) -> bool:
    """As "University" is in "University of Leeds"."""
    sets, word = page.sets, page.words[i]
    if not page.is_capital(i):
        return word in sets["named_after"]
    if word in sets["organizations"] or word in sets["places"]:
        return True
    return page.type(i) == NAME and page.kinds[i] < Kind.NAMESAKE and word not in sets["terms"]
