"""Where a query's sentences and lines end.

The ends are found before anything is hidden, since a placeholder takes in the point after it.
The built-in tagger reads across none, and a cue rule only if it says so. A policy's patterns and
phrases, and another library's NER, still read the whole query.
"""

import re
from collections.abc import Container
from enum import IntEnum
from itertools import pairwise

from pwcmoe.mask.tokens import Query

STOPS = ".?!¿¡"
_LINE_BREAK = re.compile("[\n\v\f\r\x85\u2028\u2029]")


class Break(IntEnum):
    SENTENCE = 1
    PAUSE = 2
    """A ! or ? before a word in lower case. It may be the last character of a password."""
    LINE = 3


Breaks = dict[int, Break]
"""Each by the token that follows it."""


def find_breaks(query: Query, runs_on: Container[str], shortened: Container[str]) -> Breaks:
    """A line goes on after a token of `runs_on`, and a sentence after the point of a `shortened`
    word or of an initial."""
    breaks: Breaks = {}
    tokens, stop = query.tokens, ""
    has_lines = _LINE_BREAK.search(query.text) is not None
    for i in range(1, len(tokens)):
        last, token = tokens[i - 1], tokens[i]
        if last.word not in STOPS:
            stop = "" if last.is_word else stop
        elif i > 1 and last.word == "." and last.glued:
            word = tokens[i - 2].word
            stop = "" if word in shortened or (len(word) == 1 and word.isalpha()) else "."
        else:
            stop = last.word
        if token.glued:
            continue
        if has_lines and _LINE_BREAK.search(query.text, last.end, token.start):
            if last.word not in runs_on:
                breaks[i] = Break.LINE
        elif stop:
            is_pause = stop != "." and token.cased[0].islower()
            breaks[i] = Break.PAUSE if is_pause else Break.SENTENCE
        stop = ""
    return breaks


def lines_of(query: Query) -> list[range]:
    """The tokens of each line that has any, whether or not its sentence runs on."""
    tokens, starts = query.tokens, [0]
    if _LINE_BREAK.search(query.text):
        gaps = enumerate(pairwise(tokens), 1)
        starts += (i for i, (a, b) in gaps if _LINE_BREAK.search(query.text, a.end, b.start))
    return [range(*ends) for ends in pairwise([*starts, len(tokens)])] if tokens else []
