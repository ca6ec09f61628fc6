"""How a reply refers to a blank: `[2]`, `[name 2]` or `[number 2]`, and `[?]` for no blank.

A model also respells them, as in `[Name_2]`, `\\[#2\\]` or `{first name 2}`, and invents kinds that
no blank has, as in `[balance 2]`. Those are references too; `[see page 2]` is not.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

UNKNOWN = "[?]"

_INSIDE = r"[\w \t\u00a0\\#:=*`'.,?-]{0,48}"
_BRACKETED = re.compile(
    rf"\\?[\[\uff3b\u3010]({_INSIDE})[\]\uff3d\u3011]"
    rf"|\{{\{{({_INSIDE})\}}\}}|\{{({_INSIDE})\}}|<({_INSIDE})>"
)
# The end of a text that more text could still turn into a reference.
_OPEN = re.compile(
    rf"(?:\\?[\[\uff3b\u3010]{_INSIDE}|\{{\{{{_INSIDE}\}}|(?:\{{\{{?|<(?! )){_INSIDE}|\\)\Z"
)
_PLAIN = re.compile(r"(?:[a-z]{1,12} )?[0-9]{1,6}")
_WORD_OR_NUMBER = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|\?|[^\W_]+")
_WORD_THEN_NUMBER = re.compile(r"[\W_]*[A-Za-z]+[ _#:\\]+[\d?]+\W*")
_PARTS = ("name", "number")
_VALUES = re.compile(
    "name|number|amount|balance|account|card|address|mail|phone|code|^date|payee|recipient|person"
)
_WHOLE = ("blank", "placeholder")
_CITING = frozenset(
    "see step page note footnote figure fig table section chapter part appendix option item line"
    " version".split()
)
_SPELLED = frozenset("one two three four five six seven eight nine n x".split())


@dataclass(frozen=True, slots=True)
class Reference:
    start: int
    end: int
    kind: str
    number: int
    """0 if it names no blank, as `[?]` does."""


def reference(number: int, kind: str = "") -> str:
    return f"[{kind} {number}]" if kind else f"[{number}]"


def find_references(text: str) -> Iterator[Reference]:
    for match in _BRACKETED.finditer(text):
        square, *others = match.groups()
        read = _read(square if square is not None else "".join(filter(None, others)))
        # Other brackets have too many uses to be taken on less than "name" or "number".
        if read and (square is not None or (read[0] in _PARTS and match[0][:2] != "< ")):
            yield Reference(*match.span(), *read)


def references(text: str) -> list[tuple[str, int]]:
    """The kind and the number of each."""
    return [(found.kind, found.number) for found in find_references(text)]


def _read(inside: str) -> tuple[str, int] | None:
    """The kind and the number in a pair of brackets, or None for ordinary text."""
    words = [word.lower() for word in _WORD_OR_NUMBER.findall(inside)]
    if len(words) == 2 and words[0].isdecimal() and words[1] in _PARTS:
        words.reverse()
    if not words or words[0] in _CITING:
        return None
    *kinds, last = words
    if words[0] in _PARTS and _no_one_number(words[1:]):
        return words[0], 0
    numbered = last.isdecimal() or (last == "?" and len(kinds) <= 1)
    if not (numbered and len(kinds) <= 3 and all(map(str.isalpha, kinds))):
        return None
    # Four digits are more often a year, and "[.5]" or "[-5]" is a quantity.
    if not _PLAIN.fullmatch(inside) and (len(last) > 3 or re.match(r"\s*[.-]", inside)):
        return None
    number = 0 if last == "?" else int(last)
    if not kinds or (len(kinds) == 1 and kinds[0] in _WHOLE):
        return "", number
    for word in reversed(kinds):
        if word in _PARTS:
            return word, number
    # An unknown word counts only alone and apart from its number, unlike "[mp3]" or "[COVID-19]".
    if any(map(_VALUES.search, kinds)) or _WORD_THEN_NUMBER.fullmatch(inside):
        # The history spells it as one word, which must read as a reference again.
        plain = len(kinds) == 1 and _PLAIN.fullmatch(f"{kinds[0]} 1")
        return kinds[0] if plain else "value", number
    return None


def _no_one_number(words: list[str]) -> bool:
    """What follows the kind in `[name]`, `[name one]` or `[name 1 and 2]`."""
    return not words or (words[0].isdecimal() if len(words) > 1 else words[0] in _SPELLED)


def renumber(text: str, number_of: Callable[[int], int | None]) -> str:
    """`number_of` gives a blank's new number, or None if it is gone. The spelling is made plain."""
    pieces, position = [], 0
    for found in find_references(text):
        new = number_of(found.number) if found.number else None
        pieces += [
            text[position : found.start],
            UNKNOWN if new is None else reference(new, found.kind),
        ]
        position = found.end
    return "".join([*pieces, text[position:]])


def without_first(count: int, text: str) -> str:
    """The text for a request that lacks the first `count` blanks."""
    return renumber(text, lambda number: number - count if number > count else None)


def settled(text: str) -> int:
    """The length of the start of a streamed text that no later piece can change the meaning of."""
    found = _OPEN.search(text)
    return found.start() if found else len(text)
