"""The words of a marked text, as every study counts them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pwcmoe.data.spans import MarkedText
from pwcmoe.mask.tokens import Query


@dataclass(frozen=True, slots=True)
class Word:
    """A `\\w+` run, the tokens that it overlaps, and its type if it is in a marked span."""

    tokens: range
    secret: str | None


def words_of(row: MarkedText, query: Query) -> Iterator[Word]:
    inside = []
    for span in row.spans:
        for match in re.finditer(r"\w+", row.text[span.start : span.end]):
            start, end = (span.start + offset for offset in match.span())
            inside.append(range(start, end))
            yield Word(query.tokens_in_text(start, end), span.type)
    covered = {position for stretch in inside for position in stretch}
    for match in re.finditer(r"\w+", row.text):
        if covered.isdisjoint(range(*match.span())):
            yield Word(query.tokens_in_text(*match.span()), None)
