"""Approved answers by intent, with their slots filled on the device."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

from pwcmoe.data.columns import key
from pwcmoe.edge.options import Options
from pwcmoe.edge.pipeline import Edge
from pwcmoe.edge.sender import Plan
from pwcmoe.edge.slots import Slot
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.policy import TYPES
from pwcmoe.mask.slot_terms import ValueType
from pwcmoe.mask.view import PublicView
from pwcmoe.progress import log
from pwcmoe.replies.edge.filling import Fill, FilledText
from pwcmoe.wire.downlink import decode_new_labels
from pwcmoe.wire.station import Transport
from pwcmoe.wire.uplink import WireError

DEFAULT = "default"
SLOT = re.compile(r"\{\{? *(\w[\w. -]*?) *\}\}?")
_MOST = 0.5


@dataclass(frozen=True, slots=True)
class Approved:
    label: str
    filled: FilledText


@dataclass(frozen=True, slots=True)
class Covering:
    """What the public words say of a query. This, and nothing that has seen a secret, decides
    whether the station is asked for a reply."""

    label: str | None = None
    """One that has an answer, and that they are sure of."""
    plan: Plan = field(default_factory=Plan)
    """What was sent to ask the station for a label of its own."""
    request_bytes: int = 0
    downlink_bytes: int = 0


class Responses:
    """Safe to share between threads.

    `station` is asked for the labels that the edge lacks. `new_labels` are those, or None if only
    the station knows which they are.
    """

    def __init__(
        self,
        edge: Edge,
        given: Mapping[str, Sequence[str]],
        source: str,
        station: Transport | None = None,
        new_labels: Sequence[str] | None = (),
    ) -> None:
        self._edge, labels = edge, (*edge.bundle.labels, *(new_labels or ()), DEFAULT)
        self.texts: dict[str, list[str]] = {}
        self.unknown: dict[str, list[str]] = {}
        unknown = []
        for name, texts in given.items():
            matches = [name] if name in labels else [k for k in labels if key(k) == key(name)]
            if len(matches) == 1:
                self.texts.setdefault(matches[0], []).extend(texts)
                continue
            unknown.append(name)
            if new_labels is None and not matches:
                self.unknown.setdefault(key(name), []).extend(texts)
        self._has_new = not self.texts.keys().isdisjoint(new_labels or ())
        self._station = station if self._has_new or self.unknown else None
        if not (self.texts or self.unknown):
            raise PwcmoeError(f"{source} has no answer for any of this bundle's labels")
        if unknown:
            unless = ", unless the station has it" if self.unknown else ""
            log.warning("%s: no label is named %s%s", source, _listed(unknown), unless)
        self._own = {*(kind.name for kind in edge.slots.kinds), *edge.slots.terms.slots}
        if edge.slots.kinds:
            known = {name for kind in edge.slots.kinds for name in slot_names(kind.name, kind.role)}
            if edge.slots.gives_typed:
                known.update(map(key, (*edge.slots.terms.slots, *TYPES, *get_args(ValueType))))
            asked = (n for texts in self.texts.values() for t in texts for n in SLOT.findall(t))
            if never := sorted({name for name in asked if key(name) not in known}):
                log.warning("%s: this bundle finds no slot named %s", source, _listed(never))

    def covering(self, view: PublicView, options: Options) -> Covering:
        if not view.positions:
            return Covering()
        sender = self._edge.sender
        number, confidence, *_ = sender.guess(view)
        label, least = self._edge.bundle.labels[number], options.skip_above
        sure = confidence >= (self._edge.unsure_below(options) if least is None else least)
        own = label if sure and label in self.texts else None
        # With no gate it would call for every query, and for what may be a mistyped label.
        in_doubt_only = self._edge.local.gated and options.send == "needed"
        if self._station is None or (own and not (self._has_new or in_doubt_only)):
            return Covering(own)
        if not (plan := sender.plan(view, options)).uplink:
            return Covering(own)
        request = sender.request(plan)
        response = self._station.call(request, options.timeout_s)
        try:
            chances = decode_new_labels(response, self._edge.bundle.labels)
        except WireError:
            chances = {}
        least = max(self._edge.unsure_below(options), _MOST)
        if new := next((name for name, chance in chances.items() if chance >= least), None):
            own = new if self._texts_of(new) else None
        return Covering(own, plan, request.ByteSize(), 0 if response.error else response.ByteSize())

    def answers(
        self, text: str, options: Options, covering: str | None
    ) -> tuple[Approved | None, Approved | None]:
        """One for the label that all of the words give, or else for the `covering` one; and the
        default. The edge cannot judge a label that only the station knows."""
        found = self._edge.classify(text, options, None)
        judges = covering is None or covering in self._edge.bundle.labels
        sure = judges and found.confidence >= self._edge.unsure_below(options)
        label = found.label if sure else covering
        own = None if label is None else self._filled(label, found.slots)
        return own, self._filled(DEFAULT, found.slots)

    def _texts_of(self, label: str) -> Sequence[str]:
        return self.texts.get(label) or self.unknown.get(key(label), ())

    def _filled(self, label: str, slots: Sequence[Slot]) -> Approved | None:
        """Of a label's answers, the first that lacks the fewest slots and then uses the most."""
        filled = [(_fill(text, slots, self._own), text) for text in self._texts_of(label)]
        ranked = sorted(filled, key=lambda f: (len(f[0].unfilled), -len(SLOT.findall(f[1]))))
        return Approved(label, ranked[0][0]) if ranked else None


def _fill(template: str, slots: Sequence[Slot], own: Collection[str]) -> FilledText:
    """A slot is asked for by its name or role, or by its type unless its name is in `own`."""
    parts, position = list[str | Fill](), 0
    for found in SLOT.finditer(template):
        named = [slot for slot in slots if key(found[1]) in slot_names(slot.name, slot.role)]
        if len({slot.value for slot in named}) != 1:
            named = [s for s in slots if s.name not in own and key(s.type) == key(found[1])]
        value = named[0].value if len({slot.value for slot in named}) == 1 else None
        fill = Fill(found[0], value, credential=any(slot.credential for slot in named))
        parts += [template[position : found.start()], fill]
        position = found.end()
    filled = FilledText()
    filled.add([*parts, template[position:]], last=True)
    return filled


def slot_names(name: str, role: str | None) -> set[str]:
    return set(map(key, (name, role, name + role) if role else (name,)))


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(f"'{name}'" for name in names[:5]) + more
