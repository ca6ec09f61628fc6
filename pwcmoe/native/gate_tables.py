"""The relevance gate as tables, with the thresholds by which the edge reads its scores."""

from itertools import count, takewhile

import numpy as np

from pwcmoe.bundle.integers import Arrays
from pwcmoe.edge import reading
from pwcmoe.native import tables

_OF_NAMES = dict.fromkeys(reading.PARTS, 2) | dict.fromkeys(reading.NAMES, 1)


def gate_tables(arrays: Arrays, order: list[int], types: list[str]) -> bytes:
    """`order` has the codebook's index of each word of the model file."""
    names = (f"relevance.layers.{n}" for n in count())
    if not (layers := list(takewhile(lambda name: f"{name}.bias" in arrays, names))):
        return tables.number(0)
    task_words = np.unpackbits(arrays["task_words"], bitorder="little")[order]
    return b"".join(
        (
            tables.number(len(layers)),
            tables.number(int(arrays["sure_above"])),
            tables.array(arrays["relevance.thresholds"], "i2"),
            tables.array(arrays["relevance.cuts"], "f4"),
            tables.array(arrays["relevance.blank"], "i1"),
            tables.array(np.packbits(task_words, bitorder="little"), "u1"),
            tables.array(np.isin(order, arrays["capitalised"]).nonzero()[0], "u2"),
            tables.array([_OF_NAMES.get(kind, 0) for kind in types], "u1"),
            *(
                tables.named_layer(arrays, n)
                for n in ("relevance.read", *layers, "relevance.score")
            ),
        )
    )
