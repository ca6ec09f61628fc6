"""All that the C runtime knows of characters.

It is made at export, from the libraries that the Python edge asks, so that the two agree whatever
their version of Unicode.
"""

import string
import sys
import unicodedata
from collections.abc import Callable
from functools import cache

import numpy as np
import regex

from pwcmoe.mask.tokens import LOOK_ALIKES
from pwcmoe.native import tables

# The flags of `c/src/unicode.h`, in its order.
_SETS = (
    r"\p{L}\p{N}",
    r"\p{M}",
    r"\p{Cf}",
    r"\s\p{Cc}",
    r"\p{Cf}\p{Default_Ignorable_Code_Point}\s",
    r"\w",
    r"\p{Nd}",
    r"\p{Sc}",
)
_TESTS: tuple[Callable[[str], bool], ...] = (
    *(str.isalpha, str.isnumeric, str.isdigit, str.isupper, str.islower),
    lambda character: character.istitle() and not character.isupper(),
)
_CLASS_BITS = 11
_HANGUL = range(0xAC00, 0xD7A4)
"""The runtime composes these by arithmetic, and has no need to take them apart."""


@cache
def every_character() -> str:
    return "".join(map(chr, range(sys.maxunicode + 1)))


@cache
def unicode_tables() -> bytes:
    everything = every_character()
    assigned = [c for c in everything if unicodedata.category(c) not in ("Cn", "Co", "Cs")]
    apart = {c: unicodedata.normalize("NFKD", c.translate(LOOK_ALIKES)) for c in assigned}
    return b"".join(
        (
            _classes(everything, assigned),
            _mapping({c: parts for c, parts in apart.items() if ord(c) not in _HANGUL}),
            _mapping({c: c.casefold() for c in assigned}),
            _compositions([c for c in assigned if apart[c] != c]),
        )
    )


def _classes(everything: str, assigned: list[str]) -> bytes:
    """Runs of characters that are alike, and what each kind is."""
    classes, places = np.zeros(len(everything), np.uint32), list(map(ord, assigned))
    for bit, members in enumerate(_SETS):
        for run in regex.finditer(f"[{members}]+", everything):
            classes[run.start() : run.end()] |= 1 << bit
    for bit, test in enumerate(_TESTS, len(_SETS)):
        classes[places] |= np.fromiter(map(test, assigned), np.uint32) << bit
    classes[places] |= np.fromiter(map(unicodedata.combining, assigned), np.uint32) << 16
    stand_ins = np.where(classes >> _SETS.index(r"\w") & 1, ord("_"), ord("?")).astype(np.uint32)
    for character, plain in _stand_ins(everything).items():
        stand_ins[ord(character)] = ord(plain)
    kinds, numbers = np.unique(classes | stand_ins << 24, return_inverse=True)
    starts = np.union1d(np.arange(128), 1 + np.flatnonzero(np.diff(numbers)))
    return tables.array(starts << _CLASS_BITS | numbers[starts], "u4") + tables.array(kinds, "u4")


def _stand_ins(everything: str) -> dict[str, str]:
    """The ASCII that the number forms cannot tell from each of these characters."""
    found = {c: str(unicodedata.digit(c, 0)) for c in regex.findall(r"\d", everything)}
    for c in regex.findall("(?i)[a-z]", everything):
        found[c] = next(a for a in string.ascii_lowercase if regex.match(f"(?i)[{a}]", c))
    return found | {c: c for c in string.punctuation}


def _mapping(becomes: dict[str, str]) -> bytes:
    changed = {ord(c): other.encode() for c, other in becomes.items() if other != c}
    runs = {code: n for n, code in enumerate(changed) if code - 1 not in changed}
    return b"".join(
        (
            tables.array(list(runs), "u4"),
            tables.lists(changed.values(), "u1"),
            tables.array([*runs.values(), len(changed)], "u2"),
        )
    )


def _compositions(characters: list[str]) -> bytes:
    pairs = sorted(
        (int(parts[0], 16), int(parts[1], 16), ord(c))
        for c in characters
        if len(parts := unicodedata.decomposition(c).split()) == 2
        and not parts[0].startswith("<")
        and unicodedata.is_normalized("NFC", c)
    )
    return b"".join(tables.array(column, "u4") for column in zip(*pairs, strict=True))
