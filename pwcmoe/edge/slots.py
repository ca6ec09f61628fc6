"""The values in a query. They stay on the device, and decide nothing that is sent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from pwcmoe.bundle.store import Bundle
from pwcmoe.bundle.terms import stored_terms
from pwcmoe.edge.credentials import credential_tokens, names_credential
from pwcmoe.edge.stretches import (
    Stretch,
    completed,
    learned_stretches,
    mended,
    typed_stretches,
    with_terms,
)
from pwcmoe.edge.terms import TermFinder
from pwcmoe.edge.values.finding import BARE, Value, find_values
from pwcmoe.edge.values.grammar import FOLLOW_UPS, Grammar, load_grammar
from pwcmoe.edge.values.resolving import Reading, Resolved, Resolver, plain_text
from pwcmoe.mask.mask import Mask
from pwcmoe.mask.masked import Masked
from pwcmoe.mask.sentences import lines_of
from pwcmoe.mask.signs import with_marks, with_unit
from pwcmoe.mask.slot_terms import Terms

MASK_TYPES = {"NUMBER": "number", "DATE": "date", "BIRTH_DATE": "date", "PERSON": "name"}
"""The type of a slot that the mask alone gives. Any other is the mask's own, in lower case."""
TEXT = "text"
_Alone = Callable[[range, str], Reading | None]
"""What a stretch would be as the answer to a question for a type."""


@dataclass(frozen=True, slots=True)
class Slot:
    """`start` and `end` are code points in the text as typed, and `value` is what they hold."""

    name: str
    start: int
    end: int
    value: str = field(repr=False)
    role: str | None = None
    """As in Rasa, where the training data gave one: a city's `departure` or `destination`."""
    credential: bool = False
    """It may be a password, a PIN or a code, so `to_json` says only where it is."""
    type: str = TEXT
    resolved: Resolved = field(default=None, repr=False)
    """What it means, in the form that its `type` has, or None where that is in doubt."""
    unit: str | None = None
    """A currency's code, `%`, `workday`, or the period such as `week` that a date opens."""

    def to_json(self) -> dict[str, Any]:
        found: dict[str, Any] = {"name": self.name, "start": self.start, "end": self.end}
        if not self.credential:
            found |= {"value": self.value, "type": self.type}
            found |= {"resolved": self.resolved, "unit": self.unit}
        return found if self.role is None else found | {"role": self.role}


class SlotFinder:
    """Safe to share between threads."""

    def __init__(self, bundle: Bundle, mask: Mask) -> None:
        self.mask, self.kinds, self.language = mask, bundle.edge.slots, bundle.contract.language
        self.terms = TermFinder(stored_terms(bundle))
        self.gives_typed = not self.kinds or any(
            own != Terms() for own in self.terms.slots.values()
        )
        """An assistant that has more than marked rows also had extractors for amounts and dates."""
        types = [own.type for own in self.terms.slots.values()]
        self.name_of_type: dict[str, str] = {
            own.type: name
            for name, own in self.terms.slots.items()
            if own.type and types.count(own.type) == 1
        }
        # Rasa's `time` holds both days and times of day.
        if self.name_of_type.get("date") == "time":
            self.name_of_type.setdefault("time", "time")

    @property
    def grammar(self) -> Grammar:
        return load_grammar(self.language)

    @property
    def lenient_grammar(self) -> Grammar:
        """For a stretch whose type is known, where "five" may be a time and "May" is a month."""
        return load_grammar(self.language, FOLLOW_UPS)

    def find(
        self, masked: Masked, tags: Sequence[int], now: datetime | None = None
    ) -> tuple[Slot, ...]:
        if not self.gives_typed and not any(tags):
            return ()
        named, lines = self.mask.named(masked), lines_of(masked.query)
        values = find_values(self.grammar, named, lines)
        if not (values or any(named.types) or any(tags) or self.terms.slots):
            return ()
        own: list[Stretch] = []
        if self.kinds:
            learned = learned_stretches(masked, tags, self.kinds, lines)
            if self.gives_typed:
                learned = completed(learned, values, self.terms.type_of)
            own += mended(masked.query.tokens, learned, values, self._holds_names)
        if self.terms.slots:
            own = with_terms(own, self.terms.find(masked.query, lines), values)
        taken = {i for stretch in own for i in stretch.tokens}
        typed = typed_stretches(named, lines, values) if self.gives_typed else []
        if not own and not typed:
            return ()
        reader = SlotReader(self, named, values, now)
        slots = reader.typed([stretch for stretch in typed if taken.isdisjoint(stretch.tokens)])
        if self.name_of_type:
            slots = [replace(s, name=self.name_of_type.get(s.type, s.name)) for s in slots]
        slots += reader.own(own)
        return mark_credentials(sorted(slots, key=lambda slot: slot.start), self.mask, masked)

    def _holds_names(self, slot: str) -> bool:
        return self.terms.type_of(slot) == "name"


class SlotReader:
    """Gives each stretch of one query its type and its resolved value."""

    def __init__(
        self, finder: SlotFinder, named: Masked, values: Sequence[Value], now: datetime | None
    ) -> None:
        self._finder, self._named, self._query = finder, named, named.query
        self._value_at = {i: value for value in values for i in value.tokens}
        self.resolve = Resolver(finder.grammar, named.query, values, now)

    def typed(self, stretches: Sequence[Stretch]) -> list[Slot]:
        """Those that the grammar or the mask gave."""
        alone = self._alone([stretch.tokens for stretch in stretches if stretch.value is None])
        return [self._typed(stretch, alone) for stretch in stretches]

    def own(self, stretches: Sequence[Stretch]) -> list[Slot]:
        """Those that the bundle learned, or that a team's terms gave."""
        alone = self._alone([stretch.tokens for stretch in stretches])
        return [self._own(stretch, alone) for stretch in stretches]

    def _typed(self, stretch: Stretch, alone: _Alone) -> Slot:
        if stretch.value is not None:
            return self.slot(stretch, self.resolve(stretch.value))
        kind = MASK_TYPES.get(stretch.name)
        if kind is None or kind == "name":
            text = plain_text(self._query, stretch.tokens, name=kind is not None)
            return self.slot(stretch, Reading(kind or stretch.name.lower(), text))
        slot = self.slot(stretch, alone(stretch.tokens, kind) or Reading(kind))
        if kind != "number":
            return slot
        text = self._query.text
        start, end = with_unit(text, *with_marks(text, slot.start, slot.end))
        if (start, end) == (slot.start, slot.end):
            return slot
        return replace(slot, start=start, end=end, value=text[start:end], resolved=None)

    def _own(self, stretch: Stretch, alone: _Alone) -> Slot:
        terms, text = self._finder.terms, plain_text(self._query, stretch.tokens)
        wanted = terms.type_of(stretch.name)
        if (synonym := terms.synonym(stretch.name, text)) is not None:
            return self.slot(stretch, Reading("name" if wanted == "name" else TEXT, synonym))
        if wanted == "name":
            name = plain_text(self._query, stretch.tokens, name=True)
            return self.slot(stretch, Reading(wanted, name))
        own = terms.slots.get(stretch.name)
        is_code = wanted is None and own is not None and bool(own.patterns or own.lookup_digests)
        reading = None if is_code else self._reading(stretch, wanted, alone)
        return self.slot(stretch, reading or Reading(TEXT, text))

    def slot(self, stretch: Stretch, reading: Reading) -> Slot:
        tokens = self._query.tokens
        start, end = tokens[stretch.tokens[0]].start, tokens[stretch.tokens[-1]].end
        value = self._query.text[start:end]
        return Slot(stretch.name, start, end, value, stretch.role, False, *reading)

    def _reading(self, stretch: Stretch, wanted: str | None, alone: _Alone) -> Reading | None:
        tokens, places, at = self._query.tokens, stretch.tokens, self._value_at
        values = list({at[i].tokens: at[i] for i in places if i in at}.values())
        others = (tokens[i] for i in places if i not in at and tokens[i].is_word)
        if any(token.word not in self._finder.grammar.words for token in others):
            return None
        readings = {reading.type: reading for reading in map(self.resolve, values)}
        if len(values) == 2 and readings.keys() == {"date", "time"}:
            day, time = readings["date"].resolved, readings["time"].resolved
            return Reading("datetime", f"{day}T{time}" if day and time else None)
        if len(values) != 1:
            return None if wanted is None else alone(places, wanted)
        (value,), (reading,) = values, readings.values()
        if value.tokens.start < places.start or value.tokens.stop > places.stop:
            # The "40" of "40 euros" is that amount. Its "euros" is not, nor is the 3 of "3 May".
            part = alone(places, wanted or reading.type) or alone(places, "number")
            is_sum = part is not None and reading.type in ("amount", "number")
            fits = part is not None and part.type == reading.type
            return reading if fits or (is_sum and wanted != "number") else part
        if value.type == BARE and wanted in (None, "number"):
            # Digits that name a card, an order or a postcode are no quantity.
            is_code = any(self._named.types[i] not in (None, "NUMBER") for i in value.tokens)
            return None if is_code and wanted is None and int(value.fields["n"]) > 99 else reading
        if reading.type == "number" and wanted and reading.unit is None:
            return alone(places, wanted) or reading
        return reading

    def _alone(self, stretches: Sequence[range]) -> _Alone:
        """One search for a type serves all of the stretches."""
        found: dict[str, dict[range, Value]] = {}

        def read(tokens: range, kind: str) -> Reading | None:
            if kind not in found:
                values = find_values(self._finder.lenient_grammar, self._named, stretches, kind)
                found[kind] = {value.tokens: value for value in values}
            reading = self.resolve(found[kind][tokens]) if tokens in found[kind] else None
            return reading if reading and reading.type == kind else None

        return read


def mark_credentials(slots: Sequence[Slot], mask: Mask, masked: Masked) -> tuple[Slot, ...]:
    """Those that are named as one, or that hold any part of one. They resolve as they are typed."""
    if not slots:
        return ()
    tokens = masked.query.tokens
    starts = {tokens[i].start for i in credential_tokens(mask, masked)}
    return tuple(
        replace(slot, credential=True, type=TEXT, resolved=slot.value, unit=None)
        if any(map(names_credential, (slot.name, slot.role)))
        or not starts.isdisjoint(range(slot.start, slot.end))
        else slot
        for slot in slots
    )
