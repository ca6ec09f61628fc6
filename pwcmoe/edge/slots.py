"""The values in a query. They stay on the device, and decide nothing that is sent."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pwcmoe.bundle.schema import SlotKind
from pwcmoe.bundle.tags import spans_of
from pwcmoe.edge.credentials import credential_tokens, names_credential
from pwcmoe.mask.gaps import ATTACHED, BETWEEN
from pwcmoe.mask.mask import Mask
from pwcmoe.mask.masked import DOUBTED, NEAR_PASSWORD, UNLISTED, Masked
from pwcmoe.mask.signs import with_marks, with_unit

_UNTYPED = (UNLISTED, DOUBTED, ATTACHED, BETWEEN, NEAR_PASSWORD)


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
    """It may be a password, a PIN or a code, so `to_json` leaves its value out."""

    def to_json(self) -> dict[str, Any]:
        found = {"name": self.name, "start": self.start, "end": self.end}
        if not self.credential:
            found["value"] = self.value
        return found if self.role is None else found | {"role": self.role}


def tagged_slots(masked: Masked, tags: Sequence[int], kinds: Sequence[SlotKind]) -> list[Slot]:
    slots, query = [], masked.query
    for places, number in spans_of(tags):
        start, end = query.tokens[places[0]].start, query.tokens[places[-1]].end
        slots.append(
            Slot(kinds[number].name, start, end, query.text[start:end], kinds[number].role)
        )
    return slots


def typed_slots(named: Masked) -> list[Slot]:
    """For a model that learned none. `named` comes from `Mask.named`."""
    slots, text = [], named.query.text
    for span in named.spans:
        start, end = span.start, span.end
        if span.type == "NUMBER":
            start, end = with_unit(text, *with_marks(text, start, end))
        if span.type not in _UNTYPED:
            slots.append(Slot(span.type, start, end, text[start:end]))
    return slots


def mark_credentials(slots: Sequence[Slot], mask: Mask, masked: Masked) -> tuple[Slot, ...]:
    """Those that are named as one, or that hold any part of one."""
    if not slots:
        return ()
    tokens = masked.query.tokens
    starts = {tokens[i].start for i in credential_tokens(mask, masked)}
    return tuple(
        replace(slot, credential=True)
        if any(map(names_credential, (slot.name, slot.role)))
        or not starts.isdisjoint(range(slot.start, slot.end))
        else slot
        for slot in slots
    )
