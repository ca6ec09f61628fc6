"""The apps of LUIS, and the projects of its successor, Conversational Language Understanding."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from pwcmoe.data.assistants.assistant import Assistant, Piece
from pwcmoe.data.assistants.shapes import Named, Shape, shaped
from pwcmoe.data.assistants.tree import Document
from pwcmoe.errors import PwcmoeError

_NONE = "None"
_OPTIONAL = re.compile(r"(?<!\\)\[[^\[\]]*\]")
_CHOICE = re.compile(r"(?<!\\)\(([^()|]*)(?:\|[^()]*)?\)")
_SLOT = re.compile(r"\{([^{}:]+)(?:::?([^{}]+))?\}")


class _Span(NamedTuple):
    """In UTF-16 code units, as .NET counts."""

    start: int
    end: int
    slot: str
    role: str | None = None


class _Mark(Shape):
    entity: str
    start_pos: int
    end_pos: int
    """The last character, and not the one after it."""
    role: str | None = None
    children: list["_Mark"] = []


class _Utterance(Shape):
    text: str
    intent: str
    entities: list[_Mark] = []


class _Feature(Shape):
    model_name: str | None = None


class _Entity(Named):
    children: list["_Entity | str"] = []
    features: list[_Feature] = []
    instance_of: str | None = None


class _SubList(Shape):
    canonical_form: str
    list: Sequence[str] = ()


class _List(Named):
    sub_lists: list[_SubList] = []


class _Regex(Named):
    regex_pattern: str


class _Template(Shape):
    pattern: str
    intent: str


class _App(Shape):
    culture: str | None = None
    intents: list[Named] = []
    utterances: list[_Utterance] = []
    patterns: list[_Template] = []
    entities: list[_Entity] = []
    closed_lists: list[_List] = []
    regex_entities: list[_Regex] = []
    prebuilt_entities: list[Named] = []
    phraselists: list[Named] = []
    model_features: list[Named] = []
    regex_features: list[Named] = []


def is_luis(value: Any) -> bool:
    return isinstance(value, dict) and "luis_schema_version" in value


def read(documents: Sequence[Document], language: str | None) -> Assistant:
    (document,) = documents
    app, assistant = shaped(document, _App), Assistant("a LUIS app", fallback=_NONE)
    if app.culture:
        assistant.choose_language([app.culture], language)
    for listed in app.closed_lists:
        for entry in listed.sub_lists:
            assistant.types[listed.name].add(entry.canonical_form, entry.list)
    for regex in app.regex_entities:
        assistant.types[regex.name].patterns.append(regex.regex_pattern)
    samples: dict[str, list[list[Piece]]] = {intent.name: [] for intent in app.intents}
    for number, utterance in enumerate(app.utterances, 1):
        pieces = _pieces(document, number, utterance.text, _spans(utterance.entities))
        samples.setdefault(utterance.intent, []).append(pieces)
    prebuilt = [entity.name for entity in app.prebuilt_entities]
    _give_types(assistant, app.entities, [*assistant.types, *prebuilt], samples.values())
    for template in app.patterns:
        samples.setdefault(template.intent, []).append(list(_template(assistant, template.pattern)))
    for intent, own in samples.items():
        assistant.add_intent(document.path, intent, own, language)
    if features := [*app.phraselists, *app.model_features, *app.regex_features]:
        assistant.leave_out("phrase lists and other features", *(f.name for f in features))
    return assistant


def _spans(marks: Iterable[_Mark]) -> Iterator[_Span]:
    """Of an entity with parts, the parts hold the values."""
    for mark in marks:
        slot, _, child = mark.entity.partition("::")
        own = _Span(mark.start_pos, mark.end_pos + 1, slot, mark.role or child or None)
        yield from _spans(mark.children) if mark.children else [own]


def _pieces(document: Document, number: int, text: str, spans: Iterable[_Span]) -> list[Piece]:
    units = text.encode("utf-16-le", "surrogatepass")

    def between(start: int, end: int) -> str:
        return units[2 * start : 2 * end].decode("utf-16-le", "replace")

    pieces, position = [], 0
    # The shorter first, since older apps list a composite entity beside its parts.
    kept: list[_Span] = []
    for span in sorted(spans, key=lambda span: span.end - span.start):
        if not 0 <= span.start < span.end <= len(units) // 2:
            raise PwcmoeError(f"{document.path}: utterance {number} has an entity outside its text")
        if all(span.end <= other.start or other.end <= span.start for other in kept):
            kept.append(span)
    for span in sorted(kept):
        pieces.append(Piece(between(position, span.start)))
        pieces.append(Piece(between(span.start, position := span.end), span.slot, role=span.role))
    return [*pieces, Piece(between(position, len(units)))]


def _give_types(
    assistant: Assistant,
    entities: Iterable[_Entity],
    types: Sequence[str],
    samples: Iterable[list[list[Piece]]],
) -> None:
    """A list is the type of the entities that name it as a feature, or that are marked mostly on
    its phrases. Any other list, regex or prebuilt entity is a slot of its own."""
    for entity in _leaves(entities):
        assistant.declare(entity.name)
        for name in (entity.instance_of, *(feature.model_name for feature in entity.features)):
            if name in types:
                assistant.declare(entity.name, name)
    marked = defaultdict[str, Counter[str]](Counter)
    for piece in (piece for intent in samples for sample in intent for piece in sample):
        if piece.slot and piece.text:
            marked[piece.slot][piece.text.casefold()] += 1
    for name, kind in assistant.types.items():
        phrases = {phrase.casefold() for phrase in kind.phrases}
        for slot, texts in marked.items():
            if 2 * sum(n for text, n in texts.items() if text in phrases) > texts.total():
                assistant.declare(slot, name)
    taken = {name for names in assistant.slots.values() for name in names}
    for name in types:
        if name not in taken or name in marked:
            assistant.declare(name, name)


def _leaves(entities: Iterable[_Entity | str]) -> Iterator[_Entity]:
    for entity in entities:
        if isinstance(entity, _Entity):
            yield from list(_leaves(entity.children)) or [entity]


def _template(assistant: Assistant, pattern: str) -> Iterator[Piece]:
    """One sample: without what is optional, and with the first of each choice."""
    while (plainer := _CHOICE.sub(r"\1", _OPTIONAL.sub("", pattern))) != pattern:
        pattern = plainer
    first, *rest = _SLOT.split(" ".join(pattern.replace("\\", "").split()))
    yield Piece(first)
    for name, role, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        typed = (slot for slot, types in assistant.slots.items() if name in types)
        slot = name if name in assistant.slots else next(typed, name)
        yield Piece(None, slot, next(iter(assistant.slots.get(slot, [])), None), role)
        yield Piece(after)


class _Category(Shape):
    category: str


class _CluMark(_Category):
    offset: int
    length: int


class _CluUtterance(Shape):
    text: str
    intent: str
    language: str | None = None
    dataset: str = "Train"
    entities: list[_CluMark] = []


class _CluSynonyms(Shape):
    language: str | None = None
    values: list[str] = []


class _CluSubList(Shape):
    list_key: str
    synonyms: list[_CluSynonyms] = []


class _CluList(Shape):
    sublists: list[_CluSubList] = []


class _CluExpression(Shape):
    regex_pattern: str
    language: str | None = None


class _CluRegex(Shape):
    expressions: list[_CluExpression] = []


class _CluEntity(_Category):
    prebuilts: list[_Category] = []
    regex: _CluRegex | None = None
    list: _CluList | None = None


class _CluAssets(Shape):
    intents: list[_Category] = []
    entities: list[_CluEntity] = []
    utterances: list[_CluUtterance] = []


class _CluMetadata(Shape):
    language: str


class _CluProject(Shape):
    metadata: _CluMetadata
    assets: _CluAssets


def is_clu(value: Any) -> bool:
    assets = value.get("assets") if isinstance(value, dict) else None
    return isinstance(assets, dict) and assets.get("projectKind") == "Conversation"


def read_clu(documents: Sequence[Document], language: str | None) -> Assistant:
    (document,) = documents
    project, assistant = shaped(document, _CluProject), Assistant("a CLU project", fallback=_NONE)
    default, assets = project.metadata.language, project.assets
    spoken = dict.fromkeys([default, *(u.language or default for u in assets.utterances)])
    locales = assistant.choose_language(spoken, language)
    for entity in assets.entities:
        assistant.declare(name := entity.category)
        for prebuilt in entity.prebuilts:
            assistant.declare(name, prebuilt.category)
        for entry in entity.list.sublists if entity.list else ():
            own = (s for s in entry.synonyms if (s.language or default) in locales)
            assistant.types[name].add(entry.list_key, [way for s in own for way in s.values])
        for expression in entity.regex.expressions if entity.regex else ():
            if (expression.language or default) in locales:
                assistant.types[name].patterns.append(expression.regex_pattern)
        if name in assistant.types:
            assistant.declare(name, name)
    samples: dict[str, list[list[Piece]]] = {intent.category: [] for intent in assets.intents}
    for number, utterance in enumerate(assets.utterances, 1):
        if utterance.dataset.lower() == "test":
            assistant.leave_out("the test set")
        elif (utterance.language or default) in locales:
            spans = (_Span(e.offset, e.offset + e.length, e.category) for e in utterance.entities)
            pieces = _pieces(document, number, utterance.text, spans)
            samples.setdefault(utterance.intent, []).append(pieces)
    for intent, pieces_of in samples.items():
        assistant.add_intent(document.path, intent, pieces_of, language)
    return assistant
