"""The small edge's arithmetic and the rows of its table, as docs/edge-format.md gives them.

Every value is an integer. They are held in float64, which is exact for them and multiplies faster.
"""

import re
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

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


VERSION = 2
"""An edge of version 1 has no relevance gate."""
LIMIT = 127
"""The largest activation or weight."""
SHIFT = 16
STEPS_PER_NAT = 32
"""The unit of every score."""
TRANSITION_STEP = 2
"""The unit of the moves between tags, in steps."""
EXPONENTIALS = np.round(65_535 * np.exp(-np.arange(379) / STEPS_PER_NAT))
"""For a score that is so many steps below the best. The last is zero."""
# NumPy takes these faster than Python's own numbers.
_ZERO, _LIMIT = np.array(0.0), np.array(float(LIMIT))

Arrays = Mapping[str, NDArray[Any]]
Whole = NDArray[np.float64]


class Dense:
    """⌊(x · weight + bias) · scale / 2^16⌋, with a scale for each output."""

    def __init__(self, arrays: Arrays, name: str) -> None:
        scale = arrays[f"{name}.scale"] / 2**SHIFT
        self._weight, self._bias = arrays[f"{name}.weight"] * scale, arrays[f"{name}.bias"] * scale

    def __call__(self, x: Whole) -> Whole:
        sums: Whole = x.dot(self._weight)
        sums += self._bias
        np.floor(sums, out=sums)
        return sums

    def rectified(self, x: Whole, added_to: Whole | None = None) -> Whole:
        outputs = self(x)
        if added_to is not None:
            outputs += added_to
        np.minimum(np.maximum(outputs, _ZERO, out=outputs), _LIMIT, out=outputs)
        return outputs


def windows(x: Whole, reach: int = 1) -> Whole:
    """Each row between the two that are `reach` away."""
    width = x.shape[1]
    spread = np.zeros((len(x), 3 * width))
    spread[:, width:-width] = x
    if reach < len(x):
        spread[reach:, :width], spread[:-reach, -width:] = x[:-reach], x[reach:]
    return spread


def exponentials(scores: Whole) -> Whole:
    """In proportion to a softmax."""
    below = (scores.max() - scores).astype(np.intp)
    odds: Whole = EXPONENTIALS.take(below, mode="clip")
    return odds


def unpack(nibbles: NDArray[np.uint8], steps: NDArray[np.uint8], width: int) -> NDArray[np.int8]:
    """A table from four bits for each entry, the low ones first, and a step for each row."""
    levels = np.stack([nibbles & 15, nibbles >> 4], -1).reshape(len(nibbles), -1)[:, :width]
    return np.asarray(((2 * levels.astype(np.int16) - 15) * steps[:, None] + 8) >> 4, np.int8)
