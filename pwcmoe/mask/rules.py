"""Detectors that match characters or phrases, as a policy's do."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import regex
from pydantic import Field

from pwcmoe.mask.detector import Finding
from pwcmoe.mask.tokens import Query

PATTERN_TIMEOUT_S = 1.0
_POSSESSIVE = "'s"
Sealed = Annotated[str, Field(pattern=r"^([1-9][0-9]{0,3}|10000):[0-9a-f]{16}$")]


@dataclass(frozen=True, slots=True)
class Rule:
    """Flags what a pattern matches, or only its group `value` if it has one."""

    type: str
    pattern: regex.Pattern[str]
    from_policy: bool = False
    """A user's pattern also reads the text as typed, and is stopped if it runs away."""

    def find(self, query: Query, hidden: Sequence[bool]) -> Iterator[Finding]:
        for span in self._matches(query.normal):
            yield Finding(query.tokens_in_normal(*span), self.type)
        if self.from_policy and query.text != query.normal:
            for span in self._matches(query.text):
                yield Finding(query.tokens_in_text(*span), self.type)

    def _matches(self, text: str) -> list[tuple[int, int]]:
        group = self.pattern.groupindex.get("value", 0)
        timeout_s = PATTERN_TIMEOUT_S if self.from_policy else None
        return [match.span(group) for match in self.pattern.finditer(text, timeout=timeout_s)]


class PhraseList:
    """Flags whole words and phrases in any letter case, with or without a possessive."""

    def __init__(self, kind: str, sealed: Iterable[str]) -> None:
        """Each phrase is as `seal` gives it."""
        self._type = kind
        self._sealed = set(sealed)
        parts = [entry.split(":") for entry in self._sealed]
        self.lengths = {int(length) for length, _ in parts}
        self.digests = {bytes.fromhex(digest) for _, digest in parts}

    def find(self, query: Query, hidden: Sequence[bool]) -> Iterator[Finding]:
        for tokens, sealed in sealed_stretches(query, self.lengths):
            if sealed in self._sealed:
                yield Finding(tokens, self._type)


def seal(phrase: str) -> str:
    """Its number of tokens and a digest, from which it can be recognised but not read."""
    stems = _stems(Query(phrase))
    return f"{len(stems)}:{_digest(stems).hex()}"


def sealed_stretches(query: Query, lengths: Iterable[int]) -> Iterator[tuple[range, str]]:
    """Each row of so many tokens, as `seal` would give it."""
    stems = _stems(query)
    for length in lengths:
        for start in range(len(stems) - length + 1):
            digest = _digest(stems[start : start + length])
            yield range(start, start + length), f"{length}:{digest.hex()}"


def _stems(query: Query) -> list[bytes]:
    return [f"{token.word.removesuffix(_POSSESSIVE)} ".encode() for token in query.tokens]


def _digest(stems: Sequence[bytes]) -> bytes:
    return hashlib.blake2s(b"".join(stems), digest_size=8).digest()
