"""Cut tokens into the pieces that a grammar of values reads, as "5pm" into 5 and pm."""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

FLAGS = ("glued", "word", "capital", "padded", "person", "place", "vague", "start", "end", "known")
GLUED, WORD, CAPITAL, PADDED, PERSON, PLACE, VAGUE, START, END, KNOWN = (1 << n for n in range(10))
MARKERS = {PERSON: "@person", PLACE: "@place", VAGUE: "@vague"}
"""The flags that are rare, each as a word that a line has if any of its pieces has the flag."""
DIGITS = "0"
_RUN = re.compile(r"[0-9]+|[^0-9]+")
_LONGEST_PART = 16


class Piece(NamedTuple):
    word: str
    """A word of the grammar, `DIGITS`, or empty for any other."""
    flags: int
    digits: str
    token: int


def cut(word: str, words: Container[str], parts: Container[str]) -> Iterator[str]:
    """A run of letters that is no word, and is made wholly of `parts`, is those parts."""
    for run in _RUN.findall(word):
        yield from (run,) if run in words or not parts else _parts_of(run, parts) or (run,)


def _parts_of(run: str, parts: Container[str]) -> list[str]:
    found = []
    while run:
        starts = (run[:n] for n in range(min(len(run), _LONGEST_PART), 0, -1))
        if not (part := next((start for start in starts if start in parts), "")):
            return []
        found.append(part)
        run = run[len(part) :]
    return found
