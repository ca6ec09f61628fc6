"""What every platform's reader fills in: rows, slots, their types, and what was left out."""

import re
import tomllib
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pwcmoe.data.columns import Column, Record, from_object
from pwcmoe.mask.languages import ENGLISH, codes
from pwcmoe.mask.tokens import MAX_CHARACTERS, Query


class Piece(NamedTuple):
    """A stretch of a sample. A slot with no `text` stands for any value of its `type`."""

    text: str | None
    slot: str | None = None
    type: str | None = None
    role: str | None = None


class Row(NamedTuple):
    file: Path
    number: int
    cells: dict[str, Any] | str
    """As in Rasa's JSON, or else why it cannot be used."""


@dataclass
class SlotType:
    values: dict[str, list[str]] = field(default_factory=dict)
    """Each value, and the other ways to say it."""
    lookup: list[str] = field(default_factory=list)
    patterns: list[str] = field(default_factory=list)

    def add(self, value: str, ways: Iterable[str] = ()) -> None:
        known = self.values.setdefault(value := value.strip(), [])
        known += [way for way in dict.fromkeys(map(str.strip, ways)) if way not in (value, *known)]

    @property
    def phrases(self) -> list[str]:
        return [phrase for value, ways in self.values.items() for phrase in (value, *ways)]


@dataclass
class Assistant:
    title: str
    """How a message names it."""
    language: str | None = None
    """As a code such as `en`, if its files say."""
    fallback: str | None = None
    """The intent whose rows fit no other."""
    rows: list[Row] = field(default_factory=list)
    types: dict[str, SlotType] = field(default_factory=lambda: defaultdict(SlotType))
    slots: dict[str, list[str]] = field(default_factory=dict)
    """The names of each slot's types. Two intents may give one slot different ones."""
    synonyms: SlotType = field(default_factory=SlotType)
    """Rasa's, which belong to no slot."""
    left_out: dict[str, dict[str, None]] = field(default_factory=dict)
    """For each kind of thing, their names, if they have any. Never a word of a sample."""
    _said: set[tuple[str, tuple[Piece, ...]]] = field(default_factory=set)
    _phrases: dict[str, list[str]] = field(default_factory=dict)

    def declare(self, slot: str, type_name: str | None = None) -> None:
        types = self.slots.setdefault(slot, [])
        if type_name and type_name not in types:
            types.append(type_name)

    def leave_out(self, kind: str, *names: str) -> None:
        self.left_out.setdefault(kind, {}).update(dict.fromkeys(names))

    def choose_language(self, locales: Collection[str], wanted: str | None) -> list[str]:
        """Of locales such as `en-GB`, the default one first, those of one language."""
        spoken = list(dict.fromkeys(map(language_of, locales)))
        choices = [wanted, *(code for code in spoken if code in codes()), *spoken]
        self.language = next((code for code in choices if code in spoken), None)
        if others := [code for code in spoken if code != self.language]:
            self.leave_out("other languages, which --language chooses", *others)
        return [locale for locale in locales if language_of(locale) == self.language]

    def add_intent(
        self, file: Path, intent: str, samples: Iterable[Sequence[Piece]], language: str | None
    ) -> None:
        """Its slots' types must have been read. `language` is for an export that names none."""
        samples = list(samples)
        if not samples:
            self.leave_out("intents with no examples", intent)
        for pieces in samples:
            # The locales of one language repeat each other.
            if (said := (intent, tuple(pieces))) in self._said:
                continue
            self._said.add(said)
            text, entities = self._filled(pieces, self.language or language)
            if Query(text[:MAX_CHARACTERS]).tokens:
                cells = {"text": text, "intent": intent, "entities": entities}
                self.rows.append(Row(file, len(self.rows) + 1, cells))
            else:
                self.leave_out("empty examples of", intent)

    def records(self, columns: Sequence[Column]) -> Iterator[Record]:
        for file, number, cells in self.rows:
            if isinstance(cells, str):
                yield Record(number, problem=cells, file=file)
            else:
                yield replace(from_object(number, cells, columns), file=file)

    def _filled(self, pieces: Sequence[Piece], language: str | None) -> tuple[str, list[Any]]:
        text, entities = "", []
        # By the sample alone: in private training, no row may change another.
        choice = zlib.crc32(
            "|".join(p.text or p.slot or "" for p in pieces).encode("utf-8", "replace")
        )
        for words, slot, type_name, role in pieces:
            if words is None:
                values = self._values(type_name or "", language)
                words = values[(choice := choice + 1) % len(values)]
            if (slot := (slot or "").strip()) and words.strip():
                self.declare(slot, type_name)
                start = len(text) + len(words) - len(words.lstrip())
                span = {"start": start, "end": len(text) + len(words.rstrip())}
                entities.append(span | {"entity": slot, "role": role})
            text += words
        return text, entities

    def _values(self, type_name: str, language: str | None) -> list[str]:
        own = self.types.get(type_name, SlotType())
        if type_name not in self._phrases:
            self._phrases[type_name] = list(filter(None, own.phrases))
        kind = built_in_type("alphanumeric" if own.patterns else type_name)
        return (
            self._phrases[type_name] or kind.get("any") or kind.get(language or "", kind[ENGLISH])
        )


def language_of(locale: str) -> str:
    return re.split("[-_]", locale.strip().lower())[0]


@cache
def _built_in_types() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("built_in_types.toml").read_text("utf-8"))


def built_in_type(name: str) -> dict[str, Any]:
    """For a name such as `AMAZON.DATE`, `sys.date` or `snips/datetime`."""
    plain, kinds = re.sub(r".*[./]|[^a-z]", "", name.lower()), _built_in_types()
    return dict(next((kind for kind in kinds.values() if plain in kind["names"]), kinds["other"]))
