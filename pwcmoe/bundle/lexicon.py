"""Which rows of the small edge's table stand for a token."""

import re
import zlib

KINDS = (
    *(None, "UNLISTED", "PERSON", "PLACE", "ADDRESS", "NUMBER", "DATE", "EMAIL", "URL"),
    *("ATTACHED", "BETWEEN", "OTHER"),
)
"""What the privacy experts are told of a token. The first is a public one."""
_NUMBERS = {kind: number for number, kind in enumerate(KINDS)}
_LENGTHS = (3, 4, 5)
_MAX_LETTERS = 30


def kind_number(kind: str | None) -> int:
    return _NUMBERS.get(kind, len(KINDS) - 1)


def word_key(word: str) -> int:
    return zlib.crc32(word.encode())


def spelling_rows(word: str, count: int) -> list[int]:
    """A row for each run of three to five letters. All digits are alike."""
    marked = f"<{re.sub('[0-9]', '0', word[:_MAX_LETTERS])}>"
    return [
        word_key(marked[i : i + n]) % count for n in _LENGTHS for i in range(len(marked) - n + 1)
    ]
