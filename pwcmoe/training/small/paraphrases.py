"""Other wordings of a correction, which should come out as it does."""

from collections.abc import Iterator, Sequence
from itertools import compress

import torch

from pwcmoe.training.small.outliers import Encode
from pwcmoe.training.small.variants import Labelled, Synonyms, Variants, Words

_TRIES, _LIKENESS = 30, 0.8


def paraphrases(
    rows: Sequence[Labelled], count: int, variants: Variants, synonyms: Synonyms, encode: Encode
) -> Iterator[list[Words]]:
    """For each of the first `count` rows, those that the encoder puts near it, and nearer than
    any row of another label."""
    vectors, labels = encode([words for words, _ in rows]), torch.tensor([k for _, k in rows])
    for n, (words, label) in enumerate(rows[:count]):
        others = [variants.reworded(words, synonyms) if words else words for _ in range(_TRIES)]
        likeness = encode(others) @ vectors.T
        rival = likeness.masked_fill(labels == label, _LIKENESS).amax(1)
        yield list(compress(others, likeness[:, n] > rival))
