"""The relevance gate as tables, with the thresholds by which the edge reads its scores."""

from itertools import count, takewhile

import numpy as np

from pwcmoe.bundle.integers import Arrays
from pwcmoe.edge import reading, relevance, requests, small
from pwcmoe.native import tables

# In the order of `c/src/model.h`.
_SCORES = (
    *(relevance.REQUEST, relevance.KEPT, relevance.FULL),
    *(relevance.EVEN, relevance.STEEPNESS, requests.BEGINS),
)
_COUNTS = relevance.CLEAR, relevance.FAINT, small.NO_WEIGHT, requests.MIN_TOKENS
_WEIGHTS = (
    *(requests.MIN_CONFIDENCE, requests.APART),
    *(requests.GATE_WEIGHT, requests.WHOLE_WEIGHT, requests.APART_WEIGHT),
)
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
            tables.array(_SCORES, "i2"),
            tables.array(_COUNTS, "u1"),
            tables.array(_WEIGHTS, "f4"),
            tables.array(arrays["relevance.blank"], "i1"),
            tables.array(np.packbits(task_words, bitorder="little"), "u1"),
            tables.array([_OF_NAMES.get(kind, 0) for kind in types], "u1"),
            *(
                tables.named_layer(arrays, n)
                for n in ("relevance.read", *layers, "relevance.score")
            ),
        )
    )
