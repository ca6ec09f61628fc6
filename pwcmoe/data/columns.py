"""The columns that a command needs, and the record that one row gives for them."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pwcmoe.data.tables import cell_text
from pwcmoe.file_limits import LONG_CELL, MAX_CELL_CHARACTERS, MAX_COLUMNS, TOO_WIDE

TEXT_NAMES = tuple("text utterance query sentence message question phrase example input".split())
LABEL_NAMES = tuple("label intent category class topic tag target".split())
REPLY_NAMES = ("reply", "response", "answer", "completion", "output")
SEVERAL_LABELS = "the row has several labels, and a query can have only one"
_LONGEST_NAME = 1000
# How pandas writes a list to a table.
_LISTED_LABELS = re.compile(r"""\[(['"])[^'"]+\1(,? ?(['"])[^'"]+\3)++\]""")


@dataclass(frozen=True, slots=True)
class Entity:
    """A marked stretch of a text, in code points."""

    start: int
    end: int
    type: str
    value: str | None = None
    """What the words stand for, where the file says."""
    role: str | None = None
    group: str | None = None


@dataclass(frozen=True, slots=True)
class Record:
    row: int
    fields: tuple[str, ...] = ()
    """One for each column that was asked for."""
    problem: str | None = None
    """Why the row cannot be used. It never quotes the row."""
    entities: tuple[Entity, ...] = ()
    file: Path | None = None
    """Which of an assistant's files holds it."""


@dataclass(frozen=True, slots=True)
class Column:
    role: str
    given: str | None
    usual: tuple[str, ...]
    flag: bool = True
    """A command-line flag can name it."""
    optional: bool = False
    """Where the file lacks it, every row has an empty one."""
    numeric: bool = False
    """In JSON, its cells may be numbers."""
    shared: bool = False
    """It was given for several files. One that has no such name is read by the usual ones."""

    def matches(self, names: Sequence[str]) -> list[int]:
        found = list[int]()
        if self.given is not None:
            exact = [i for i, name in enumerate(names) if name == self.given]
            found = exact or [i for i, name in enumerate(names) if key(name) == key(self.given)]
        if self.given is None or (self.shared and not found):
            return [i for i, name in enumerate(names) if self.is_usual(name)]
        return found

    def is_usual(self, name: str) -> bool:
        stem = key(name).removesuffix("s")
        return stem in self.usual or f"{stem}s" in self.usual

    def find(self, keys: Sequence[str]) -> list[int]:
        """Among an object's keys, the role's own name wins."""
        own = self.given is None and self.role in keys
        return [keys.index(self.role)] if own else self.matches(keys)

    @property
    def position(self) -> int | None:
        """From 0, if the column was given by its number."""
        number = re.fullmatch(r"[1-9][0-9]{0,8}", self.given or "")
        return int(number[0]) - 1 if number else None

    def names_in(self, names: Sequence[str], position: int) -> int | None:
        """Where numbered labels are spelled out: `label_text` beside `label`."""
        if self.role != "label" or self.given is not None:
            return None
        wanted = [key(names[position]) + ending for ending in ("text", "name")]
        return next((i for i, name in enumerate(names) if key(name) in wanted), None)

    @property
    def missing(self) -> str:
        if self.given is not None:
            first = "; columns are numbered from 1" if self.given == "0" else ""
            return f"no column is named '{self.given}'{first}"
        usual = ", ".join(self.usual[:3])
        return f"no {self.role} column ({usual}, ...) was found{self._hint}"

    def ambiguous(self, names: Sequence[str]) -> str:
        both = " and ".join(f"'{names[i].strip()}'" for i in self.matches(names)[:3])
        return f"{both} could each be the {self.role}{self._hint}"

    @property
    def _hint(self) -> str:
        return f"; name it with --{self.role}-column" if self.flag else ""


SLOTS = Column("slots", "slots", (), flag=False, optional=True)
"""Spans as `start:end:type`, separated by spaces."""
SUGGESTION = Column("suggestion", "suggestion", (), flag=False, optional=True)
"""It marks a sheet that `review` wrote, and is never taken for the label."""


def key(name: str) -> str:
    return name if len(name) > _LONGEST_NAME else re.sub(r"[\W_]", "", name.casefold())


def is_number(text: str) -> bool:
    return re.fullmatch(r"\s*-?\d+(\.\d+)?\s*", text) is not None


def checked(number: int, columns: Sequence[Column], fields: Sequence[str]) -> Record:
    for column, field in zip(columns, fields, strict=True):
        if len(field) > MAX_CELL_CHARACTERS and column not in (SLOTS, SUGGESTION):
            return Record(number, problem=LONG_CELL)
        if column.role == "label" and _LISTED_LABELS.fullmatch(field.strip()):
            return Record(number, problem=SEVERAL_LABELS)
    return Record(number, tuple(fields))


def from_object(number: int, value: Mapping[str, Any], columns: Sequence[Column]) -> Record:
    """A row whose cells have names: a JSON object, a YAML mapping or a Parquet row."""
    if len(value) > MAX_COLUMNS:
        return Record(number, problem=TOO_WIDE)
    keys, fields = list(value), []
    for column in columns:
        found = column.find(keys)
        if column.optional and (not found or value[keys[found[0]]] is None):
            fields.append("")
            continue
        if column in (SLOTS, SUGGESTION):
            # Other tools keep lists and objects under this name.
            fields.append(spans if isinstance(spans := value[keys[found[0]]], str) else "?")
            continue
        if len(found) != 1:
            return Record(number, problem=column.ambiguous(keys) if found else column.missing)
        name = keys[found[0]]
        numbered = is_number(cell_text(_only(value[name])))
        if numbered and (spelled := column.names_in(keys, found[0])) is not None:
            name = keys[spelled]
        field = value[name] if column.role == "text" else _only(value[name])
        if column.role == "label" and isinstance(field, list):
            return Record(number, problem=SEVERAL_LABELS)
        if not isinstance(field, str if column.role == "text" else (str, int, float)):
            return Record(number, problem=f"'{name}' is not a string")
        fields.append(cell_text(field))
    record = checked(number, columns, fields)
    if record.problem or "entities" not in value:
        return record
    return Record(number, record.fields, entities=_entities(value["entities"], fields[0]))


def _only(field: Any) -> Any:
    """A list of one stands for its member, and each way to write nothing for an empty cell."""
    if isinstance(field, list) and len(field) == 1:
        field = field[0]
    return "" if field in (None, []) or (isinstance(field, float) and math.isnan(field)) else field


def _entities(listed: Any, text: str) -> tuple[Entity, ...]:
    """Those in Rasa's layout. Other tools use the key in other ways, which are passed over."""
    entities = []
    for entity in listed if isinstance(listed, list) else ():
        match entity:
            case {"start": int(start), "end": int(end), "entity": str(kind)}:
                more = (cell_text(entity.get(name)) or None for name in ("value", "role", "group"))
                if 0 <= start < end <= len(text):
                    entities.append(Entity(start, end, kind, *more))
    return tuple(entities)
