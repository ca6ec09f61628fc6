"""Rasa's projects, and its training data in YAML or in the older JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pwcmoe.data.assistants.assistant import Assistant, Row, SlotType
from pwcmoe.data.assistants.shapes import Entry, Named, Shape, shaped
from pwcmoe.data.assistants.tree import DOCUMENT_SUFFIXES, Document, Name, Tree
from pwcmoe.data.columns import Column
from pwcmoe.data.documents import YAML_SUFFIXES, Scalar, only_document
from pwcmoe.errors import PwcmoeError
from pwcmoe.file_limits import LONG_CELL, MAX_CELL_CHARACTERS

_OTHER_SECTIONS = ("responses", "stories", "rules", "slots", "pipeline", "session_config")
_DIALOGUE = ("stories", "rules", "forms", "flows", "responses")
_NO_EXAMPLES = ("synonym", "regex", "lookup")
_OLD_JSON = "rasa_nlu_data"
_FALLBACK = "nlu_fallback"
_NOT_AN_EXAMPLE = "not an example; write each as '- TEXT' under 'examples: |'"
# What Duckling and spaCy call their entities, which no example marks. Duckling's time is any day.
_EXTRACTED = {"amount-of-money": "money", "time": "date", "PERSON": "person"}
_EXTRACTED |= {name: name for name in ("number", "duration", "DATE", "TIME", "MONEY", "CARDINAL")}
_ENTITY = re.compile(
    r"\[(?P<words>[^\[\]]+)\]"
    r"(?:\((?P<entity>[^():]+)(?::(?P<value>[^()]+))?\)|(?=\{|\[\s*\{))"
)


class _Regex(Shape):
    name: str = ""
    pattern: str


class _Table(Named):
    elements: list[str] | str
    """Or the name of a file."""


class _OldJson(Shape):
    common_examples: list[Any] = []
    entity_synonyms: list[Entry] = []
    regex_features: list[_Regex] = []
    lookup_tables: list[_Table] = []


def is_rasa(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    version = isinstance(value.get("version"), Scalar)
    others = version and any(name in value for name in _OTHER_SECTIONS)
    is_endpoint = isinstance(value.get("nlu"), dict) and "url" in value["nlu"]
    return ("nlu" in value and not is_endpoint) or _OLD_JSON in value or others


def roots(tree: Tree) -> set[Name]:
    """The folders with `data/` and a domain or a config. One within another is part of it."""
    marks = [f"{stem}{suffix}" for stem in ("domain", "config") for suffix in YAML_SUFFIXES]
    folders = {folder for name in tree for folder in name.parents}
    found = {
        root
        for root in folders
        if root / "data" in folders
        and (root / "domain" in folders or any(root / mark in tree for mark in marks))
    }
    return {root for root in found if found.isdisjoint(root.parents)}


def read_project(tree: Tree, root: Name, language: str | None) -> Assistant:
    """As `rasa train` does, it takes examples from `data/` alone."""
    tops = [root / f"{stem}{end}" for stem in ("config", "domain") for end in YAML_SUFFIXES]
    names = [*filter(tree.__contains__, tops), *tree.under(root / "domain")]
    documents, unread = [], []
    for name in names + tree.under(root / "data"):
        document = tree.document(name) if name.suffix.lower() in DOCUMENT_SUFFIXES else None
        if document and (name in names or is_rasa(value := _only(document)) or _is_dialogue(value)):
            documents.append(document)
        else:
            unread.append(name.relative_to(root))
    assistant = _read(documents, "a Rasa project")
    if not assistant.rows:
        old = any(name.suffix == ".md" for name in unread)
        advice = "; convert Rasa's old Markdown format to YAML" if old else ""
        raise PwcmoeError(f"{tree.path / root / 'data'} holds no examples under 'nlu'{advice}")
    if unread:
        assistant.leave_out("other files", *map(str, unread))
    return assistant


def read(documents: Sequence[Document], language: str | None) -> Assistant:
    assistant = _read(documents, "Rasa's training data")
    if not assistant.rows:
        path = documents[0].path
        raise PwcmoeError(f"{path} is a Rasa file with no examples, which are listed under 'nlu'")
    return assistant


def _only(document: Document) -> Any:
    return only_document(document.path, document.value)


def _is_dialogue(value: Any) -> bool:
    return isinstance(value, dict) and any(name in value for name in _DIALOGUE)


def _read(documents: Sequence[Document], title: str) -> Assistant:
    assistant = Assistant(title, fallback=_FALLBACK)
    intents, entities, has_domain = list[str](), list[str](), False
    for document in documents:
        if not isinstance(value := _only(document), dict):
            continue
        if _OLD_JSON in value:
            _add_old_json(assistant, Document(document.path, value[_OLD_JSON]))
        intents += _add_items(assistant, document.path, value.get("nlu") or [])
        intents += _listed(value.get("intents"))
        entities += _listed(value.get("entities"))
        has_domain |= "intents" in value or "entities" in value
        if isinstance(spoken := value.get("language"), str) and spoken:
            assistant.choose_language([spoken], None)
        for section in filter(value.get, _DIALOGUE):
            assistant.leave_out(section)
    labels, marked = _learn_from_rows(assistant)
    known = labels | {label.partition("/")[0] for label in labels}
    if empty := [name for name in intents if name not in known and name != _FALLBACK]:
        assistant.leave_out("intents with no examples", *empty)
    for name in entities:
        assistant.declare(name, _EXTRACTED.get(name) if name not in assistant.slots else None)
    for name in list(assistant.types):
        # Any other only helps Rasa to tell intents apart.
        if name in assistant.slots or (name and not has_domain and name not in known):
            assistant.declare(name, name)
        else:
            del assistant.types[name]
            assistant.leave_out("regexes and lookup tables that name no entity", name)
    for slot in assistant.slots:
        _give_synonyms(assistant, slot, marked.get(slot, set()))
    return assistant


def _listed(section: Any) -> list[str]:
    """A domain lists a name alone, or as the one key of its settings."""
    items = section if isinstance(section, list) else []
    return [
        str(n) for item in items for n in (list(item)[:1] if isinstance(item, dict) else [item])
    ]


def _add_items(assistant: Assistant, path: Path, items: Any) -> list[str]:
    """Gives the names of the intents."""
    if not isinstance(items, list):
        raise PwcmoeError(f"{path}: 'nlu' is not a list")
    intents = []
    for index, item in enumerate(items, 1):
        kinds = ("intent", *_NO_EXAMPLES) if isinstance(item, dict) else ()
        if (kind := next((k for k in kinds if isinstance(item.get(k), str)), None)) is None:
            raise PwcmoeError(
                f"{path}: item {index} of 'nlu' is not an intent, a synonym, a regex or a lookup"
            )
        name, examples = str(item[kind]), list(_examples(item.get("examples", ""), index))
        if kind == "intent":
            intents.append(name)
            assistant.rows += [Row(path, n, _cells(marked, name)) for n, marked in examples]
            continue
        entries = [entry for _, entry in examples if entry is not None]
        if bad := [number for number, entry in examples if entry is None]:
            assistant.leave_out("lines that do not start with '- '", f"{path.name}:{bad[0]}")
        if kind == "synonym":
            assistant.synonyms.add(name, entries)
        elif kind == "lookup":
            assistant.types[name].lookup += entries
        else:
            assistant.types[name].patterns += entries
    return intents


def _add_old_json(assistant: Assistant, document: Document) -> None:
    data = shaped(document, _OldJson)
    for number, row in enumerate(data.common_examples, 1):
        cells = row if isinstance(row, dict) else "not an object"
        assistant.rows.append(Row(document.path, number, cells))
    for entry in data.entity_synonyms:
        assistant.synonyms.add(entry.value, entry.synonyms)
    for regex in data.regex_features:
        assistant.types[regex.name].patterns.append(regex.pattern)
    for table in data.lookup_tables:
        if isinstance(table.elements, str):
            assistant.leave_out("lookup tables in files of their own", table.name)
        else:
            assistant.types[table.name].lookup += table.elements


def _learn_from_rows(assistant: Assistant) -> tuple[set[str], dict[str, set[str]]]:
    """The labels, and each slot's marked values. A mark declares its slot, and any synonym."""
    labels, marked = set[str](), dict[str, set[str]]()
    columns = [Column(role, role, ()) for role in ("text", "intent")]
    for record in assistant.records(columns):
        labels.update(record.fields[1:])
        for entity in record.entities:
            words = record.fields[0][entity.start : entity.end]
            assistant.declare(entity.type)
            marked.setdefault(entity.type, set()).add((entity.value or words).casefold())
            if entity.value not in (None, words):
                assistant.synonyms.add(str(entity.value), [words])
    return labels, marked


def _give_synonyms(assistant: Assistant, slot: str, marked: set[str]) -> None:
    """Rasa's synonyms name no slot. One is this slot's if its rows or its table have a form."""
    seen = marked | {entry.casefold() for entry in assistant.types.get(slot, SlotType()).lookup}
    for value, ways in assistant.synonyms.values.items():
        if any(phrase.casefold() in seen for phrase in (value, *ways)):
            assistant.types[slot].add(value, ways)
            assistant.declare(slot, slot)


def _examples(examples: Any, fallback: int) -> Iterator[tuple[int, str | None]]:
    """Each example's line and its text, or None for something that is not an example."""
    if isinstance(examples, str):
        for number, line in enumerate(examples.split("\n"), getattr(examples, "line", fallback)):
            if (line := line.strip()) and not line.startswith("#"):
                yield number, line[1:].strip() if line.startswith("-") else None
        return
    for example in examples if isinstance(examples, list) else [None]:
        text = example.get("text") if isinstance(example, dict) else example
        keys = list(example) if isinstance(example, dict) else []
        number = getattr(text or next(iter(keys), None), "line", fallback)
        yield number, text.strip() if isinstance(text, str) else None


def _cells(marked: str | None, intent: str) -> dict[str, Any] | str:
    if marked is None:
        return _NOT_AN_EXAMPLE
    if len(marked) > MAX_CELL_CHARACTERS:
        return LONG_CELL
    try:
        text, entities = _unmarked(marked)
    except (ValueError, RecursionError):
        return 'an entity is not written as [words]{"entity": "NAME"}'
    return {"text": text, "intent": intent, "entities": entities}


def _unmarked(marked: str) -> tuple[str, list[dict[str, Any]]]:
    """The text without its markup, and the entities with their offsets in that text."""
    text, entities, position = "", [], 0
    while match := _ENTITY.search(marked, position):
        text += marked[position : match.start()]
        if match["entity"]:
            notes, position = match.groupdict(), match.end()
        else:
            notes, position = json.JSONDecoder().raw_decode(marked, match.end())
        for note in notes if isinstance(notes, list) else [notes]:
            if not (isinstance(note, dict) and isinstance(note.get("entity"), str)):
                raise ValueError
            entities.append(note | {"start": len(text), "end": len(text) + len(match["words"])})
        text += match["words"]
    return text + marked[position:], entities
