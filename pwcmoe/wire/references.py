"""How a reply refers to a blank: `[2]`, `[name 2]` or `[number 2]`, and `[?]` for no blank."""

import re
from collections.abc import Callable

UNKNOWN = "[?]"
# A model may invent other kinds. No blank has a value of those.
_REFERENCE = re.compile(r"\[(?:([a-z]{1,12}) )?([0-9]{1,6}|\?)\]")
# The end of a text that more text could still turn into a reference.
_OPEN = re.compile(r"\[[a-z]{0,12} ?[0-9?]{0,6}\Z")


def reference(number: int, kind: str = "") -> str:
    return f"[{kind} {number}]" if kind else f"[{number}]"


def references(text: str) -> list[tuple[str, int]]:
    """The kind and the number of each."""
    return [_parts(match) for match in _REFERENCE.finditer(text)]


def _parts(match: re.Match[str]) -> tuple[str, int]:
    return match[1] or "", 0 if match[2] == "?" else int(match[2])


def replace(text: str, value: Callable[[str, int], str]) -> str:
    """Put `value(kind, number)` for each reference. `[?]` has the number 0, which no blank has."""
    return _REFERENCE.sub(lambda match: value(*_parts(match)), text)


def renumber(text: str, number_of: Callable[[int], int | None]) -> str:
    """`number_of` gives a blank's new number, or None if it is gone."""

    def moved(kind: str, number: int) -> str:
        new = number_of(number) if number else None
        return UNKNOWN if new is None else reference(new, kind)

    return replace(text, moved)


def without_first(count: int, text: str) -> str:
    """The text for a request that lacks the first `count` blanks."""
    return renumber(text, lambda number: number - count if number > count else None)


def settled(text: str) -> int:
    """The length of the start of a streamed text that no later piece can change the meaning of."""
    found = _OPEN.search(text)
    return found.start() if found else len(text)
