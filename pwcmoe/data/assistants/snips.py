"""The data sets of Snips NLU, in JSON or in YAML."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pwcmoe.data.assistants.assistant import Assistant, Piece
from pwcmoe.data.assistants.shapes import Entry, Named, Shape, shaped
from pwcmoe.data.assistants.tree import Document
from pwcmoe.data.documents import Stream
from pwcmoe.errors import PwcmoeError

_TITLE = "a Snips data set"
# The slot comes first, the reverse of Rasa: `[slot](words)`, `[slot:entity](words)` or `[slot]`.
_SLOT = re.compile(r"\[([^\[\]:]+)(?::([^\[\]]+))?\](?:\(([^)]*)\))?")


class _Chunk(Shape):
    text: str | None = None
    entity: str | None = None
    slot_name: str | None = None


class _Utterance(Shape):
    data: list[_Chunk]


class _Intent(Shape):
    utterances: list[_Utterance]


class _Entity(Shape):
    data: list[Entry] = []
    use_synonyms: bool = True


class _DataSet(Shape):
    intents: dict[str, _Intent]
    entities: dict[str, _Entity] = {}
    language: str | None = None


def is_json(value: Any) -> bool:
    intents = value.get("intents") if isinstance(value, dict) else None
    for intent in intents.values() if isinstance(intents, dict) else ():
        match intent:
            case {"utterances": [{"data": list()}, *_]}:
                return True
    return False


def read_json(documents: Sequence[Document], language: str | None) -> Assistant:
    (document,) = documents
    data, assistant = shaped(document, _DataSet), Assistant(_TITLE)
    if data.language:
        assistant.choose_language([data.language], language)
    for name, entity in data.entities.items():
        for entry in entity.data:
            assistant.types[name].add(entry.value, entry.synonyms if entity.use_synonyms else ())
    for name, intent in sorted(data.intents.items()):
        if any(c.text is None and not c.entity for u in intent.utterances for c in u.data):
            raise PwcmoeError(f"{document.path}: a part of an utterance of '{name}' has no 'text'")
        samples = [
            [Piece(chunk.text, chunk.slot_name or chunk.entity, chunk.entity) for chunk in u.data]
            for u in intent.utterances
        ]
        assistant.add_intent(document.path, name, samples, language)
    return assistant


class _YamlSlot(Named):
    entity: str


class _YamlIntent(Named):
    slots: list[_YamlSlot] = []
    utterances: list[str]


class _YamlEntity(Named):
    values: list[str | list[str]] = []
    use_synonyms: bool = True


def _parts(value: Any) -> list[Any]:
    return value.documents if isinstance(value, Stream) else [value]


def is_yaml(value: Any) -> bool:
    """Each YAML document is an intent or an entity."""
    return any(
        isinstance(part, dict) and "name" in part and part.get("type") in ("intent", "entity")
        for part in _parts(value)
    )


def read_yaml(documents: Sequence[Document], language: str | None) -> Assistant:
    assistant, intents = Assistant(_TITLE), []
    for document in documents:
        for number, value in enumerate(_parts(document.value), 1):
            kind = value.get("type") if isinstance(value, dict) else None
            if kind not in ("intent", "entity"):
                problem = "is neither of 'type: intent' nor of 'type: entity'"
                raise PwcmoeError(f"{document.path}: its document {number} {problem}")
            # A key with nothing after it is an empty text.
            part = Document(document.path, {k: v for k, v in value.items() if v != ""})
            if kind == "intent":
                intents.append((document.path, shaped(part, _YamlIntent)))
                continue
            entity = shaped(part, _YamlEntity)
            for entry in filter(None, entity.values):
                first, *ways = [entry] if isinstance(entry, str) else entry
                assistant.types[entity.name].add(first, ways if entity.use_synonyms else ())
    for path, intent in intents:
        slots = {slot.name: slot.entity for slot in intent.slots}
        for text in intent.utterances:
            slots = {slot: entity for slot, entity, _ in _SLOT.findall(text) if entity} | slots
        samples = [list(_pieces(text, slots)) for text in intent.utterances]
        assistant.add_intent(path, intent.name, samples, language)
    return assistant


def _pieces(text: str, slots: Mapping[str, str]) -> Iterator[Piece]:
    position = 0
    for found in _SLOT.finditer(text):
        yield Piece(text[position : found.start()])
        yield Piece(found[3], found[1], found[2] or slots.get(found[1], found[1]))
        position = found.end()
    yield Piece(text[position:])
