"""Text that was heard, not typed. A misheard name reads as ordinary words, so doubt is private."""

from collections.abc import Iterable, Iterator
from typing import Self

from pwcmoe.errors import QueryError
from pwcmoe.mask.tokens import Query


class Transcript(str):
    """A text, and the start and end of each stretch that its recogniser doubts.

    Whatever takes a query keeps those stretches private. A string made from this one, as by
    `strip` or `+`, is plain text again.
    """

    doubted: tuple[tuple[int, int], ...]

    def __new__(cls, text: str, doubted: Iterable[tuple[int, int]] = ()) -> Self:
        transcript = super().__new__(cls, text)
        transcript.doubted = tuple((start, end) for start, end in doubted)
        if not all(0 <= start < end <= len(text) for start, end in transcript.doubted):
            raise QueryError("a doubted stretch is empty or outside the transcript")
        return transcript


def doubted_tokens(query: Query) -> Iterator[int]:
    for start, end in query.text.doubted if isinstance(query.text, Transcript) else ():
        yield from query.tokens_in_text(start, end)
