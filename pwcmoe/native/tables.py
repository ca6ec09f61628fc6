"""The kinds of table in a model file. `c/src/model.c` reads each of them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pwcmoe.errors import PwcmoeError

MAX_WORDS = 65_534
_INPUT_STEP = 16


def number(value: int) -> bytes:
    return (value % 2**32).to_bytes(4, "little")


def array(values: ArrayLike, kind: str) -> bytes:
    """The number of rows, and then the rows."""
    rows = np.array(values, f"<{kind}")
    return number(len(rows)) + rows.tobytes()


def lists(groups: Iterable[Sequence[Any]], kind: str) -> bytes:
    """The size of an offset, where each starts and the last one ends, and all of their items."""
    groups = list(groups)
    offsets = list(accumulate(map(len, groups), initial=0))
    size = 2 if offsets[-1] < 2**16 else 4
    items = [item for group in groups for item in group]
    return number(size) + array(offsets, f"u{size}") + array(items, kind)


def names(texts: Iterable[str]) -> bytes:
    texts = list(texts)
    for text in texts:
        if "\0" in text:
            raise PwcmoeError(f"the name {text!r} holds a NUL, which a C string cannot")
    return lists((f"{text}\0".encode() for text in texts), "u1")


def keyed(rows: Mapping[int, int]) -> bytes:
    keys = sorted(rows)
    return array(keys, "u4") + array([rows[key] for key in keys], "u2")


def layer(weight: NDArray[np.int8], bias: ArrayLike, scale: ArrayLike) -> bytes:
    """weight: [inputs, outputs]"""
    rows = np.pad(weight.T, ((0, 0), (0, -len(weight) % _INPUT_STEP)))
    return array(bias, "i4") + array(scale, "i4") + array(rows.ravel(), "i1")


def named_layer(arrays: Mapping[str, NDArray[Any]], *names: str) -> bytes:
    """Several become one, with the outputs of each in turn."""
    parts = ("weight", "bias", "scale")
    return layer(*(np.hstack([arrays[f"{name}.{part}"] for name in names]) for part in parts))


class Words:
    """Numbered by their length in bytes and then by their bytes, so that none needs an offset."""

    def __init__(self, words: Iterable[str], owner: str) -> None:
        self.words = sorted({"", *words}, key=lambda word: (len(word.encode()), word))
        if len(self.words) > MAX_WORDS:
            raise PwcmoeError(
                f"{owner} has {len(self.words):,} words; the C runtime takes {MAX_WORDS:,}"
            )
        self.numbers = {word: n for n, word in enumerate(self.words)}

    def __bytes__(self) -> bytes:
        groups: list[list[bytes]] = [[] for _ in range(len(self.words[-1].encode()) + 1)]
        for word in map(str.encode, self.words):
            groups[len(word)].append(word)
        firsts = list(accumulate(map(len, groups[:-1]), initial=0))
        return lists(map(b"".join, groups), "u1") + array(firsts, "u2")

    def phrases(self, phrases: Iterable[tuple[int, Sequence[str]]]) -> bytes:
        """For each word, those that start with it: a set's number, a length, and the rest."""
        starting: list[list[int]] = [[] for _ in self.words]
        for member_of, phrase in phrases:
            first, *rest = (self.numbers[word] for word in phrase)
            starting[first] += [member_of, len(rest), *rest]
        return lists(starting, "u2")
