"""Approved answers by intent, with their slots filled on the device."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pwcmoe.data.columns import key
from pwcmoe.edge.options import Options
from pwcmoe.edge.pipeline import Edge
from pwcmoe.edge.slots import Slot
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.view import PublicView
from pwcmoe.progress import log
from pwcmoe.replies.edge.filling import Fill, FilledText

DEFAULT = "default"
SLOT = re.compile(r"\{\{? *(\w[\w. -]*?) *\}\}?")


@dataclass(frozen=True, slots=True)
class Approved:
    label: str
    filled: FilledText


class Responses:
    """Safe to share between threads."""

    def __init__(self, edge: Edge, given: Mapping[str, Sequence[str]], source: str) -> None:
        self._edge, labels = edge, (*edge.bundle.labels, DEFAULT)
        self._texts: dict[str, list[str]] = {}
        unknown = []
        for name, texts in given.items():
            matches = [name] if name in labels else [k for k in labels if key(k) == key(name)]
            if len(matches) == 1:
                self._texts.setdefault(matches[0], []).extend(texts)
            else:
                unknown.append(name)
        if not self._texts:
            raise PwcmoeError(f"{source} has no answer for any of this bundle's labels")
        if unknown:
            log.warning("%s: no label is named %s", source, _listed(unknown))
        if kinds := edge.bundle.edge.slots:
            known = {name for kind in kinds for name in slot_names(kind.name, kind.role)}
            asked = (n for texts in self._texts.values() for t in texts for n in SLOT.findall(t))
            if never := sorted({name for name in asked if key(name) not in known}):
                log.warning("%s: this bundle finds no slot named %s", source, _listed(never))

    def covering(self, view: PublicView, options: Options) -> str | None:
        """The label with an answer that the public words alone are sure of. This, and nothing that
        has seen a secret, decides whether the station is called."""
        if not view.positions:
            return None
        number, confidence, _ = self._edge.sender.guess(view)
        label, least = self._edge.bundle.labels[number], options.skip_above
        sure = confidence >= (self._edge.unsure_below(options) if least is None else least)
        return label if sure and label in self._texts else None

    def answers(
        self, text: str, options: Options, covering: str | None
    ) -> tuple[Approved | None, Approved | None]:
        """One for the label that all of the words give, or else for the `covering` one; and the
        default."""
        found = self._edge.classify(text, options, None)
        label = found.label if found.confidence >= self._edge.unsure_below(options) else covering
        own = None if label is None else self._filled(label, found.slots)
        return own, self._filled(DEFAULT, found.slots)

    def _filled(self, label: str, slots: Sequence[Slot]) -> Approved | None:
        """Of a label's answers, the first that lacks the fewest slots and then uses the most."""
        filled = [(_fill(text, slots), text) for text in self._texts.get(label, ())]
        ranked = sorted(filled, key=lambda f: (len(f[0].unfilled), -len(SLOT.findall(f[1]))))
        return Approved(label, ranked[0][0]) if ranked else None


def _fill(template: str, slots: Sequence[Slot]) -> FilledText:
    parts, position = list[str | Fill](), 0
    for found in SLOT.finditer(template):
        named = [slot for slot in slots if key(found[1]) in slot_names(slot.name, slot.role)]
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
