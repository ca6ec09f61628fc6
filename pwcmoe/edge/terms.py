"""Find a team's synonyms, lookup entries and patterns in a query."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import chain

import regex

from pwcmoe.mask.rules import PATTERN_TIMEOUT_S, seal, sealed_stretches
from pwcmoe.mask.slot_terms import SlotTerms, ValueType
from pwcmoe.mask.tokens import Query
from pwcmoe.progress import log

_WORD_BREAK = re.compile(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])")
_NAMED_FOR: dict[ValueType, str] = {
    "duration": "duration dauer duración duracion",
    "date": "date datum fecha birthday",
    "time": "time uhrzeit hora",
    "amount": "amount money price cost fee betrag summe preis importe cantidad monto precio",
    "name": "person payee recipient beneficiary empfänger empfaenger persona destinatario"
    " beneficiario",
}
_WHOLE_NAMES: dict[ValueType, str] = {
    "name": "name nombre",
    "number": "number count quantity anzahl zahl número numero",
}


@cache
def type_by_name(slot: str) -> ValueType | None:
    """What a slot such as `transferAmount` or `due_date` is likely to hold."""
    words = _WORD_BREAK.sub(" ", slot).casefold().split()
    named = (kind for kind, names in _NAMED_FOR.items() if not set(words).isdisjoint(names.split()))
    whole = (kind for kind, names in _WHOLE_NAMES.items() if slot.casefold() in names.split())
    return next(chain(named, whole), None)


class TermFinder:
    """Safe to share between threads."""

    def __init__(self, terms: SlotTerms) -> None:
        self.slots = terms.sealed().slots
        self.phrases: dict[str, list[str]] = defaultdict(list)
        """Each sealed phrase, and the slots that have it."""
        self.patterns: list[tuple[str, regex.Pattern[str]]] = []
        self._values: dict[tuple[str | None, str], str] = {
            (None, seal(way)): value for value, way in _ways(terms.synonyms)
        }
        for name, own in self.slots.items():
            values = {seal(way): value for value, way in _ways(own.synonyms)}
            self._values |= {(name, sealed): value for sealed, value in values.items()}
            for sealed in {*values, *own.lookup_digests}:
                self.phrases[sealed].append(name)
            self.patterns += [(name, regex.compile(p, regex.IGNORECASE)) for p in own.patterns]
        self._lengths = {int(sealed.partition(":")[0]) for sealed in self.phrases}

    def type_of(self, slot: str) -> ValueType | None:
        own = self.slots.get(slot)
        return own.type if own and own.type else type_by_name(slot)

    def synonym(self, slot: str, text: str) -> str | None:
        if not self._values:
            return None
        sealed = seal(text)
        return self._values.get((slot, sealed)) or self._values.get((None, sealed))

    def find(self, query: Query, lines: list[range]) -> list[tuple[range, list[str]]]:
        """The leftmost and longest matches that lie in one line, each with its slots."""
        found: dict[range, list[str]] = defaultdict(list)
        for tokens, sealed in sealed_stretches(query, self._lengths):
            if sealed in self.phrases:
                found[tokens] += self.phrases[sealed]
        for name, pattern in self.patterns:
            for tokens in _matches(name, pattern, query):
                found[tokens] += [name] * (name not in found[tokens])
        line_end = [line.stop for line in lines for _ in line]
        kept, end = [], 0
        for tokens in sorted(found, key=lambda tokens: (tokens.start, -tokens.stop)):
            if tokens.start >= end and tokens.stop <= line_end[tokens.start]:
                kept.append((tokens, found[tokens]))
                end = tokens.stop
        return kept


def _ways(synonyms: dict[str, tuple[str, ...]]) -> Iterator[tuple[str, str]]:
    """A value's own name comes last, so it holds where another value lists it as a synonym."""
    yield from ((value, way) for value, ways in synonyms.items() for way in ways)
    yield from ((value, value) for value in synonyms)


def _matches(name: str, pattern: regex.Pattern[str], query: Query) -> list[range]:
    """Those that are made of whole tokens."""
    group = pattern.groupindex.get("value", 0)
    try:
        spans = [m.span(group) for m in pattern.finditer(query.normal, timeout=PATTERN_TIMEOUT_S)]
    except TimeoutError:
        log.warning("a pattern of the slot '%s' ran out of time, and found nothing", name)
        return []
    return [tokens for span in spans if (tokens := query.whole_tokens_in_normal(*span))]
