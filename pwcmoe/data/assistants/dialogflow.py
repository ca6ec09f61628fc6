"""The agents of Dialogflow ES, and those of CX that were exported as JSON."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from pwcmoe.data.assistants.assistant import Assistant, Piece
from pwcmoe.data.assistants.shapes import Entry, Named, Shape, shaped
from pwcmoe.data.assistants.tree import Name, Tree
from pwcmoe.errors import PwcmoeError

_S = TypeVar("_S", bound=Shape)
# ES keeps an intent's phrases, and an entity's entries, in a file for each language beside it.
_BESIDE = re.compile(r"(.+)_(?:usersays|entries)_([A-Za-z]{2,3}(?:-\w+)?)")
_REFERENCE = re.compile(r"(?<!\w)@([\w.-]*\w)(?::([\w-]+))?")
_IGNORED = "@sys.ignore"


class _Agent(Shape):
    language: str | None = None
    default_language_code: str | None = None


class _Part(Shape):
    text: str = ""
    alias: str | None = None
    meta: str | None = None
    parameter_id: str | None = None


class _Phrase(Shape):
    data: list[_Part]
    is_template: bool = False


class _Parameter(Shape):
    name: str = ""
    data_type: str = ""


class _Response(Shape):
    parameters: list[_Parameter] = []


class _Intent(Named):
    user_says: list[_Phrase] = []
    """Where the oldest exports have them."""
    responses: list[_Response] = []
    contexts: list[Any] = []
    fallback_intent: bool = False
    priority: int = 0


class _Entity(Named):
    entries: list[Entry] = []
    is_regexp: bool = False


class _CxParameter(Shape):
    id: str
    entity_type: str = ""


class _CxIntent(Shape):
    display_name: str
    parameters: list[_CxParameter] = []
    is_fallback: bool = False


class _CxPhrase(Shape):
    parts: list[_Part] = []


class _CxPhrases(Shape):
    training_phrases: list[_CxPhrase] = []


class _CxType(Shape):
    display_name: str
    kind: str = ""


class _CxEntries(Shape):
    entities: list[Entry] = []


def roots(tree: Tree) -> set[Name]:
    found = {name.parents[1] for name in tree if name.match("intents/*_usersays_*.json")}
    found |= {name.parents[3] for name in tree if name.match("intents/*/trainingPhrases/*.json")}
    oldest = (name.parents[1] for name in tree if name.match("intents/*.json"))
    return found | {root for root in oldest if root / "agent.json" in tree}


def read(tree: Tree, root: Name, language: str | None) -> Assistant:
    names = [name for name in tree.under(root) if name.suffix == ".json"]
    agent = _Agent()
    if root / "agent.json" in tree:
        agent = shaped(tree.document(root / "agent.json"), _Agent)
    if locales := [name.stem for name in names if name.parent.name == "trainingPhrases"]:
        assistant, default, reader = (
            Assistant("a Dialogflow CX agent"),
            agent.default_language_code,
            _cx,
        )
    else:
        locales = [found[2] for name in names if (found := _BESIDE.fullmatch(name.stem))]
        assistant, default, reader = Assistant("a Dialogflow agent"), agent.language, _es
    # Its file names may have another letter case than its settings.
    locales.sort(key=lambda locale: locale.lower() != (default or "").lower())
    chosen = assistant.choose_language(dict.fromkeys(locales or filter(None, [default])), language)
    reader(assistant, tree, root, chosen)
    assistant.leave_out("responses")
    return assistant


def _es(assistant: Assistant, tree: Tree, root: Name, locales: list[str]) -> None:
    for _, entity, beside in _es_files(tree, root / "entities", _Entity, locales):
        entries = [e for name in beside for e in shaped(tree.document(name), list[Entry])]
        _add_type(assistant, entity.name, entity.entries + entries, entity.is_regexp)
    for name, intent, beside in _es_files(tree, root / "intents", _Intent, locales):
        if intent.priority < 0:
            assistant.leave_out("intents that are set to be ignored", intent.name)
            continue
        phrases = [p for each in beside for p in shaped(tree.document(each), list[_Phrase])]
        for parameter in (p for response in intent.responses for p in response.parameters):
            if parameter.name and parameter.data_type not in ("", _IGNORED):
                assistant.declare(parameter.name, parameter.data_type.removeprefix("@"))
        samples = [list(_es_pieces(phrase)) for phrase in intent.user_says + phrases]
        assistant.add_intent(tree.path / name, intent.name, samples, None)
        if intent.contexts:
            assistant.leave_out("the input contexts of", intent.name)
        elif intent.fallback_intent and samples:
            assistant.fallback = intent.name


def _es_files(
    tree: Tree, folder: Name, shape: type[_S], locales: list[str]
) -> Iterator[tuple[Name, _S, list[Name]]]:
    """Each intent or entity, and the files of these locales beside it."""
    names = [name for name in tree.under(folder) if name.suffix == ".json"]
    beside: dict[Name, list[Name]] = {n: [] for n in names if not _BESIDE.fullmatch(n.stem)}
    for name in names:
        if (found := _BESIDE.fullmatch(name.stem)) and found[2] in locales:
            if (own := name.with_stem(found[1])) not in beside:
                raise PwcmoeError(f"{tree.path / name} has no {own.name} beside it")
            beside[own].append(name)
    return ((name, shaped(tree.document(name), shape), more) for name, more in beside.items())


def _es_pieces(phrase: _Phrase) -> Iterator[Piece]:
    for part in phrase.data:
        if part.meta not in (None, _IGNORED) or (part.alias and not part.meta):
            type_name = (part.meta or "").removeprefix("@")
            yield Piece(part.text, part.alias or type_name.removeprefix("sys."), type_name)
        elif phrase.is_template:
            first, *rest = _REFERENCE.split(part.text)
            yield Piece(first)
            for type_name, alias, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
                yield Piece(None, alias or type_name.removeprefix("sys."), type_name)
                yield Piece(after)
        else:
            yield Piece(part.text)


def _cx(assistant: Assistant, tree: Tree, root: Name, locales: list[str]) -> None:
    def each(kind: str, inner: str) -> Iterator[tuple[Name, list[Name]]]:
        for name in tree.under(root / kind):
            if name.parents[1] == root / kind and name.suffix == ".json":
                wanted = (name.parent / inner / f"{locale}.json" for locale in locales)
                yield name, [file for file in wanted if file in tree]

    for name, files in each("entityTypes", "entities"):
        kind = shaped(tree.document(name), _CxType)
        entries = [e for file in files for e in shaped(tree.document(file), _CxEntries).entities]
        _add_type(assistant, kind.display_name, entries, kind.kind == "KIND_REGEXP")
    for name, files in each("intents", "trainingPhrases"):
        intent = shaped(tree.document(name), _CxIntent)
        types = {p.id: p.entity_type.removeprefix("@") for p in intent.parameters}
        samples = [
            [Piece(p.text, p.parameter_id, types.get(p.parameter_id or "")) for p in phrase.parts]
            for file in files
            for phrase in shaped(tree.document(file), _CxPhrases).training_phrases
        ]
        assistant.add_intent(tree.path / name, intent.display_name, samples, None)
        if intent.is_fallback and samples:
            assistant.fallback = intent.display_name
    assistant.leave_out("flows")


def _add_type(assistant: Assistant, name: str, entries: Iterable[Entry], is_regexp: bool) -> None:
    for entry in entries:
        if is_regexp:
            assistant.types[name].patterns.append(entry.value)
        elif _REFERENCE.search(entry.value):
            assistant.leave_out("entries that are made of other entities, in", name)
        else:
            assistant.types[name].add(entry.value, entry.synonyms)
