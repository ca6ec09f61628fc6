"""What an edge with a gate sends by default: which words, and in how much doubt."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pwcmoe.bundle.config import Config
from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.masked import Masked
from pwcmoe.mask.view import BLANK
from pwcmoe.training.small.packing import Arrays
from pwcmoe.training.small.variants import Words

_SURE_WITH_MANY_ROWS, _SURE_WITH_FEW_ROWS = 0.8, 0.9
_UNSENT_SHARE = 0.012
"""Of the public words of a new query."""
_BITS_PER_COSINE = 25
_CAPITAL_SHARE, _CAPITAL_LETTERS = 0.25, 5
"""A shorter word is one slip away from many names."""


def sure_above(scarcity: float) -> float:
    """With few rows the station knows much that the edge does not, so a call pays sooner."""
    return _SURE_WITH_MANY_ROWS + scarcity * (_SURE_WITH_FEW_ROWS - _SURE_WITH_MANY_ROWS)


def sending(
    queries: Sequence[Words],
    named: Sequence[Words],
    codebook: Codebook,
    meanings: Tensor,
    config: Config,
    sure: float,
    typed: Sequence[Masked] = (),
) -> Arrays:
    return {
        "task_words": task_words(queries, named, codebook, meanings, config.codebook_min_queries),
        "capitalised": np.array(
            capitalised(typed, codebook, config.codebook_min_queries), np.uint16
        ),
        "sure_above": np.array(round(256 * sure), np.int32),
    }


def capitalised(typed: Sequence[Masked], codebook: Codebook, least: int) -> list[int]:
    """The public words that often have a capital inside a sentence."""
    uses, capitals = Counter[str](), Counter[str]()
    for row in typed:
        for (before, token), kind in zip(pairwise(row.query.tokens), row.types[1:], strict=True):
            if kind is None and before.is_word and len(token.word) >= _CAPITAL_LETTERS:
                uses[token.word] += 1
                capitals[token.word] += token.cased.istitle()
    often = (word for word, n in uses.items() if capitals[word] >= max(_CAPITAL_SHARE * n, least))
    return sorted(map(codebook.index, often))


def task_words(
    queries: Sequence[Words],
    named: Sequence[Words],
    codebook: Codebook,
    meanings: Tensor,
    least: int,
) -> NDArray[np.uint8]:
    """A bit for each codebook word. Set are those of `least` queries, and all of the `named`.

    With few queries that leaves too many out. Then come the words that are nearest to these and
    commonest, as far as the queries' own rarer words show that a new query would use them.
    """
    distinct = sorted(set(map(tuple, queries)))
    counts = Counter(index for words in distinct for index in set(map(codebook.index, words)))
    sure = {index for index, count in counts.items() if count >= least}
    sure = {*sure, *(codebook.index(word) for words in named for word in words)} - {BLANK}
    chosen = torch.zeros(len(codebook), dtype=torch.bool)
    chosen[list(sure)] = True
    rare = [i for i, count in counts.items() if i != BLANK and i not in sure for _ in range(count)]
    spared = int(_UNSENT_SHARE * (counts.total() - counts[BLANK]))
    if len(rare) > spared:
        listed = meanings[: len(codebook)].cpu()
        nearness = (listed @ listed[[BLANK, *sure]].T).amax(1)
        worth = nearness - torch.tensor(codebook.code_bits) / _BITS_PER_COSINE
        chosen |= worth >= worth[rare].sort().values[spared]
    chosen[BLANK] = False
    return np.packbits(chosen.numpy(), bitorder="little")
