"""Detectors that match characters or phrases, as a policy's do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

from pwcmoe.privacy.detector import Finding
from pwcmoe.privacy.tokens import Query

_TIMEOUT_S = 1.0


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
        timeout_s = _TIMEOUT_S if self.from_policy else None
        return [match.span(group) for match in self.pattern.finditer(text, timeout=timeout_s)]


class PhraseList:
    """Flags whole words and phrases in any letter case, with or without a possessive."""

    def __init__(self, kind: str, phrases: Sequence[str]) -> None:
        self._type = kind
        self.phrases = {self._stems(Query(phrase)) for phrase in phrases}
        self._lengths = {len(phrase) for phrase in self.phrases}

    def find(self, query: Query, hidden: Sequence[bool]) -> Iterator[Finding]:
        stems = self._stems(query)
        for length in self._lengths:
            for start in range(len(stems) - length + 1):
                if stems[start : start + length] in self.phrases:
                    yield Finding(range(start, start + length), self._type)

    @staticmethod
    def _stems(query: Query) -> tuple[str, ...]:
        return tuple(token.word.removesuffix("'s") for token in query.tokens)
