"""A team's synonyms, lookup tables and regular expressions.

They find slots and resolve them on the device. Unlike a policy, they hide nothing.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator

from pwcmoe.mask.pattern_size import check_pattern
from pwcmoe.mask.rules import Sealed, seal
from pwcmoe.mask.tokens import MAX_CHARACTERS, Query
from pwcmoe.settings import Settings

TERMS_FILE = "terms.json"
"""Where a bundle's edge part keeps its `SlotTerms`, sealed."""
MAX_PHRASE_TOKENS = 32
ValueType = Literal["amount", "number", "date", "time", "duration", "name"]
_Synonyms = dict[str, tuple[str, ...]]


def is_phrase(text: str) -> bool:
    """Whether it can be a synonym or an entry of a lookup table."""
    return len(text) <= MAX_CHARACTERS and 0 < len(Query(text).tokens) <= MAX_PHRASE_TOKENS


class _WithSynonyms(Settings):
    synonyms: _Synonyms = Field(default_factory=dict)
    """Each resolved value, and the other ways to say it."""

    @field_validator("synonyms")
    @classmethod
    def _synonyms_are_phrases(cls, synonyms: _Synonyms) -> _Synonyms:
        _check_phrases([*synonyms, *(way for ways in synonyms.values() for way in ways)])
        return synonyms


class Terms(_WithSynonyms):
    """Those of one slot."""

    type: ValueType | None = None
    """Where the assistant gave it one of its platform's own types."""
    lookup: tuple[str, ...] = Field(default=(), repr=False)
    lookup_digests: tuple[Sealed, ...] = ()
    """What a bundle stores in place of `lookup`, which may list people."""
    patterns: tuple[str, ...] = ()

    def sealed(self) -> Self:
        digests = tuple(sorted({*self.lookup_digests, *map(seal, self.lookup)}))
        return self.model_copy(update={"lookup": (), "lookup_digests": digests})

    @field_validator("lookup")
    @classmethod
    def _entries_are_phrases(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        _check_phrases(list(entries))
        return entries

    @field_validator("patterns")
    @classmethod
    def _patterns_compile(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for number, pattern in enumerate(patterns, 1):
            check_pattern(f"pattern {number}", pattern)
        return patterns


class SlotTerms(_WithSynonyms):
    """Its own `synonyms` belong to no slot: they resolve any, and find none."""

    version: Annotated[int, Field(ge=1, le=1)] = 1
    slots: dict[str, Terms] = Field(default_factory=dict)

    def sealed(self) -> Self:
        """With digests in place of the lookup tables' entries."""
        return self.model_copy(update={"slots": {k: v.sealed() for k, v in self.slots.items()}})


def _check_phrases(phrases: list[str]) -> None:
    if not all(map(is_phrase, phrases)):
        raise ValueError(f"an entry is empty, or has over {MAX_PHRASE_TOKENS} words and marks")
