"""Which words of a transcript its recogniser doubts."""

import math
from collections.abc import Sequence
from itertools import groupby

from pwcmoe.mask.tokens import Query
from pwcmoe.mask.transcript import Transcript

# Both were chosen on spoken training queries, with `python -m benchmarks.spoken validation`.
_DOUBTED_BELOW, _SURE_FROM = 0.7, 0.96
Piece = tuple[int, int, float]
"""The start and end in the text of one of the model's tokens, and its log-probability."""


def with_doubts(text: str, pieces: Sequence[Piece]) -> Transcript:
    """A word's probability is the product of its pieces'.

    Once a name is misheard, the words that go with the mistake come easily: "Matias" as "make
    sure it's". So doubt spreads both ways, up to the first word that the model is sure of.
    """
    query = Query(text)
    sums = [0.0] * len(query.tokens)
    for start, end, log_probability in pieces:
        for i in query.tokens_in_text(start, end):
            sums[i] += log_probability
    words = [(t, math.exp(own)) for t, own in zip(query.tokens, sums, strict=True) if t.is_word]
    runs = (list(run) for _, run in groupby(words, lambda word: word[1] >= _SURE_FROM))
    doubted = (run for run in runs if any(chance < _DOUBTED_BELOW for _, chance in run))
    return Transcript(text, [(token.start, token.end) for run in doubted for token, _ in run])
