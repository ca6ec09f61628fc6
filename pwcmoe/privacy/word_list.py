"""A language's common words, from its `words.tsv`."""

from typing import NamedTuple

KINDS = ("word", "first", "last", "topic", "rare", "person", "place")
LISTED = KINDS[:3]
"""The kinds that start a codebook: ordinary words, some of them first or last names too."""
PROPER = KINDS[-2:]
GROUPS = 240


class Entry(NamedTuple):
    zipf: float
    """The logarithm of how often it is among a billion words."""
    kind: str
    group: int
    """Words of like meaning share one."""


def read_word_list(text: str) -> dict[str, Entry]:
    """Commonest first."""
    rows = (line.split("\t") for line in text.splitlines() if not line.startswith("#"))
    return {word: Entry(float(zipf), kind, int(group)) for word, zipf, kind, group in rows}
