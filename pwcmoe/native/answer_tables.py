"""Approved answers as tables. Whether a slot stands in an address is worked out here, once."""

from functools import cache
from itertools import chain, product
from pathlib import Path

from pwcmoe.data.responses import load_responses
from pwcmoe.edge.pipeline import Edge
from pwcmoe.errors import PwcmoeError
from pwcmoe.native import tables
from pwcmoe.replies.edge.approved import DEFAULT, SLOT, Responses
from pwcmoe.replies.edge.filling import Fill, FilledText

# As in `c/src/pwcmoe.h` and `c/src/approved.c`.
_MAX_SLOTS, _MAX_BYTES, _MAX_PARTS = 16, 40_000, 65_535
_SHAPES = (None, "x", "0", "x@x.x")
"""What stands in for no value, one that starts with a letter, any other, and an address."""
_OWN_SHAPES = (*_SHAPES, "USD 0")
"""A currency's code goes before the marks that an answer has written."""


def answer_tables(edge: Edge, path: Path | None) -> bytes:
    """The answers of each label, the default ones, and those of each label of a station's."""
    if path is None:
        return tables.number(0)
    # A station may learn a label after this export, so an answer for an unknown one is kept.
    responses = Responses(edge, load_responses(path), str(path), new_labels=None)
    named = [(label, responses.texts.get(label, [])) for label in (*edge.bundle.labels, DEFAULT)]
    named += responses.unknown.items()
    numbers: dict[str, int] = {}
    groups = [[numbers.setdefault(_checked(n, t), len(numbers)) for t in ts] for n, ts in named]
    answers = list(map(_parts, numbers))
    parts = {part: n for n, part in enumerate(dict.fromkeys(chain.from_iterable(answers)))}
    if max(len(parts), len(answers)) > _MAX_PARTS:
        raise PwcmoeError(f"the approved answers have over the C runtime's {_MAX_PARTS:,} parts")
    texts, written, admitted = zip(*parts, strict=True)
    return b"".join(
        (
            tables.number(1),
            tables.names(texts),
            tables.names(written),
            tables.array(admitted, "u1"),
            tables.lists(([parts[part] for part in answer] for answer in answers), "u2"),
            tables.names(responses.unknown),
            tables.lists(groups, "u2"),
        )
    )


def _checked(label: str, text: str) -> str:
    if len(SLOT.findall(text)) > _MAX_SLOTS or len(text.encode()) > _MAX_BYTES:
        raise PwcmoeError(
            f"an answer for '{label}' is over the C runtime's {_MAX_SLOTS} slots "
            f"or {_MAX_BYTES:,} bytes"
        )
    return text


def _parts(answer: str) -> list[tuple[str, str, tuple[int, ...]]]:
    """Each text, the slot after it, and the shapes that it admits between those of two others."""
    texts, slots = SLOT.split(answer)[::2], [found[0] for found in SLOT.finditer(answer)]

    @cache
    def unfilled(shapes: tuple[str | None, ...]) -> list[str]:
        fills = (Fill(str(n), shape) for n, shape in enumerate(shapes))
        filled = FilledText()
        filled.add([*chain.from_iterable(zip(texts, fills, strict=False)), texts[-1]], last=True)
        return filled.unfilled

    def admitted(n: int, before: str | None, after: str | None) -> int:
        rows = ((*[before] * n, own, *[after] * (len(slots) - n - 1)) for own in _OWN_SHAPES)
        return sum((str(n) not in unfilled(row)) << bit for bit, row in enumerate(rows))

    neighbours = list(product(_SHAPES, repeat=2))
    return [
        (text, slot, tuple(admitted(n, *pair) if slot else 0 for pair in neighbours))
        for n, (text, slot) in enumerate(zip(texts, [*slots, ""], strict=True))
    ]
