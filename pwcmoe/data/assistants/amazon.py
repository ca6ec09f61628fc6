"""Alexa's interaction models, and the bots of Lex V1 and V2. All write a slot as `{name}`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pwcmoe.data.assistants.assistant import Assistant, Piece
from pwcmoe.data.assistants.shapes import Entry, Named, Shape, shaped
from pwcmoe.data.assistants.tree import Document, Name, Tree
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.languages import ENGLISH

_LOCALE = re.compile(r"[a-z]{2}[-_](?:[A-Z]{2}|\d{3})")
# Older Alexa skills give the words too, as `{Paris|city}`.
_SLOT = re.compile(r"\{(?:([^{}|]*)\|)?([^{}|]+)\}")
_FALLBACK = "AMAZON.FallbackIntent"
_ANSWERS = "the answers to prompts for a slot"


def _add_intent(
    assistant: Assistant,
    path: Path,
    intent: str,
    samples: Iterable[str],
    slots: Mapping[str, str | None],
    language: str | None,
) -> None:
    def pieces(sample: str) -> Iterator[Piece]:
        position = 0
        for found in _SLOT.finditer(sample):
            # Lex names a part of a composite slot as `{car.model}`.
            if (slot := found[2].strip()) not in slots and slot.partition(".")[0] not in slots:
                raise PwcmoeError(f"{path}: a sample of '{intent}' has a slot that it lacks")
            yield Piece(sample[position : found.start()])
            yield Piece(found[1], slot, slots.get(slot))
            position = found.end()
        yield Piece(sample[position:])

    for slot, type_name in slots.items():
        assistant.declare(slot, type_name)
        if type_name and type_name not in assistant.types and not type_name.startswith("AMAZON."):
            assistant.leave_out("the values of types that the export lacks", type_name)
    assistant.add_intent(path, intent, [list(pieces(sample)) for sample in samples], language)


def _english_first(locales: Iterable[str]) -> list[str]:
    return sorted(locales, key=lambda locale: (not locale.startswith(ENGLISH), locale))


class _AlexaSlot(Named):
    type: str | None = None
    samples: list[str] = []


class _AlexaIntent(Named):
    samples: list[str] = []
    slots: list[_AlexaSlot] = []


class _AlexaValue(Shape):
    name: Entry


class _AlexaType(Named):
    values: list[_AlexaValue] = []


class _LanguageModel(Shape):
    intents: list[_AlexaIntent]
    types: list[_AlexaType] = []


class _InteractionModel(Shape):
    language_model: _LanguageModel
    prompts: list[Any] = []


def is_alexa(value: Any) -> bool:
    model = value.get("interactionModel", value) if isinstance(value, dict) else None
    return isinstance(model, dict) and isinstance(model.get("languageModel"), dict)


def alexa_roots(tree: Tree) -> set[Name]:
    """A skill's package has a model for each locale, as `interactionModels/custom/en-GB.json`."""
    folders = (name.parent for name in tree if _is_locale(name))
    return {folder for folder in folders if folder.name in ("custom", "models")}


def _is_locale(name: Name | Path) -> bool:
    return name.suffix == ".json" and bool(_LOCALE.fullmatch(name.stem))


def read_alexa_package(tree: Tree, root: Name, language: str | None) -> Assistant:
    return read_alexa([tree.document(n) for n in tree.under(root) if _is_locale(n)], language)


def read_alexa(documents: Sequence[Document], language: str | None) -> Assistant:
    assistant = Assistant("an Alexa skill", fallback=_FALLBACK)
    if all(_is_locale(document.path) for document in documents):
        locales = assistant.choose_language(
            _english_first(d.path.stem for d in documents), language
        )
        documents = [document for document in documents if document.path.stem in locales]
    for document in documents:
        inner = document.value
        inner = inner.get("interactionModel", inner) if isinstance(inner, dict) else inner
        whole = shaped(Document(document.path, inner), _InteractionModel)
        for kind in whole.language_model.types:
            for value in kind.values:
                assistant.types[kind.name].add(value.name.value, value.name.synonyms)
        for intent in whole.language_model.intents:
            slots = {slot.name: slot.type for slot in intent.slots}
            _add_intent(assistant, document.path, intent.name, intent.samples, slots, language)
            if answered := [slot.name for slot in intent.slots if slot.samples]:
                assistant.leave_out(_ANSWERS, *answered)
        if whole.prompts:
            assistant.leave_out("prompts")
    return assistant


class _Pattern(Shape):
    pattern: str


class _V1Configuration(Shape):
    regex_configuration: _Pattern | None = None


class _V1Type(Named):
    enumeration_values: list[Entry] = []
    slot_type_configurations: list[_V1Configuration] = []


class _V1Slot(Named):
    slot_type: str | None = None
    sample_utterances: list[str] = []


class _V1Intent(Named):
    sample_utterances: list[str] = []
    slots: list[_V1Slot] = []


class _V1Resource(_V1Intent):
    """A bot, or one intent."""

    intents: list[_V1Intent] | None = None
    slot_types: list[_V1Type] = []
    locale: str | None = None


class _V1Export(Shape):
    resource: _V1Resource


def is_lex_v1(value: Any) -> bool:
    metadata = value.get("metadata") if isinstance(value, dict) else None
    return isinstance(metadata, dict) and metadata.get("importType") == "LEX"


def read_lex_v1(documents: Sequence[Document], language: str | None) -> Assistant:
    assistant = Assistant("a Lex V1 bot")
    for document in documents:
        bot = shaped(document, _V1Export).resource
        if bot.locale:
            assistant.choose_language([bot.locale], language)
        for kind in bot.slot_types:
            for entry in kind.enumeration_values:
                assistant.types[kind.name].add(entry.value, entry.synonyms)
            for configuration in kind.slot_type_configurations:
                if regex := configuration.regex_configuration:
                    assistant.types[kind.name].patterns.append(regex.pattern)
        for intent in [bot] if bot.intents is None else bot.intents:
            slots = {slot.name: slot.slot_type for slot in intent.slots}
            samples = intent.sample_utterances
            _add_intent(assistant, document.path, intent.name, samples, slots, language)
            if answered := [slot.name for slot in intent.slots if slot.sample_utterances]:
                assistant.leave_out(_ANSWERS, *answered)
    assistant.leave_out("prompts and responses")
    return assistant


class _V2Utterance(Shape):
    utterance: str


class _V2Samples(Shape):
    sample_utterances: list[_V2Utterance] = []


class _V2Intent(Named):
    sample_utterances: list[_V2Utterance] = []


class _V2Slot(Named):
    slot_type_name: str | None = None
    value_elicitation_setting: _V2Samples | None = None


class _V2Value(Shape):
    sample_value: Entry
    synonyms: list[Entry] = []


class _V2Selection(Shape):
    regex_filter: _Pattern | None = None


class _V2Type(Named):
    slot_type_values: list[_V2Value] = []
    value_selection_setting: _V2Selection | None = None
    external_source_setting: Any = None


def _v2_locales(names: Iterable[Name]) -> set[Name]:
    return {name.parents[2] for name in names if name.match("Intents/*/Intent.json")}


def lex_v2_roots(tree: Tree) -> set[Name]:
    """Each bot's `BotLocales`."""
    return {locale.parent for locale in _v2_locales(tree)}


def read_lex_v2(tree: Tree, root: Name, language: str | None) -> Assistant:
    assistant = Assistant("a Lex V2 bot")
    folders = {folder.name or tree.path.name: folder for folder in _v2_locales(tree.under(root))}
    if all(map(_LOCALE.fullmatch, folders)):
        chosen = assistant.choose_language(_english_first(folders), language)
        folders = {locale: folders[locale] for locale in chosen}
    for folder in folders.values():
        names = tree.under(folder)
        for name in (name for name in names if name.match("SlotTypes/*/SlotType.json")):
            _add_v2_type(assistant, shaped(tree.document(name), _V2Type))
        slots: dict[Name, dict[str, str | None]] = {}
        for name in (name for name in names if name.match("Slots/*/Slot.json")):
            slot = shaped(tree.document(name), _V2Slot)
            slots.setdefault(name.parents[2], {})[slot.name] = slot.slot_type_name
            if slot.value_elicitation_setting and slot.value_elicitation_setting.sample_utterances:
                assistant.leave_out(_ANSWERS, slot.name)
        for name in (name for name in names if name.match("Intents/*/Intent.json")):
            intent = shaped(document := tree.document(name), _V2Intent)
            samples = [sample.utterance for sample in intent.sample_utterances]
            own = slots.get(name.parent, {})
            _add_intent(assistant, document.path, intent.name, samples, own, language)
    assistant.leave_out("prompts and responses")
    return assistant


def _add_v2_type(assistant: Assistant, kind: _V2Type) -> None:
    own = assistant.types[kind.name]
    for value in kind.slot_type_values:
        own.add(value.sample_value.value, [synonym.value for synonym in value.synonyms])
    if kind.value_selection_setting and (regex := kind.value_selection_setting.regex_filter):
        own.patterns.append(regex.pattern)
    if kind.external_source_setting:
        assistant.leave_out("grammars", kind.name)
