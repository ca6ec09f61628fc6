"""Tell which platform a folder, a zip or a document comes from, and read it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pwcmoe.data.assistants import amazon, dialogflow, luis, rasa, snips
from pwcmoe.data.assistants.assistant import Assistant
from pwcmoe.data.assistants.tree import DOCUMENT_SUFFIXES, Document, Name, Tree, open_tree
from pwcmoe.data.files import open_binary
from pwcmoe.data.folders import NoAssistantError
from pwcmoe.errors import PwcmoeError


class _InDocuments(NamedTuple):
    fits: Callable[[Any], bool]
    read: Callable[[Sequence[Document], str | None], Assistant]
    spread: bool = False
    """One assistant may be spread over several files."""


class _InFolders(NamedTuple):
    roots: Callable[[Tree], set[Name]]
    read: Callable[[Tree, Name, str | None], Assistant]


_DOCUMENTS = (
    _InDocuments(rasa.is_rasa, rasa.read, spread=True),
    _InDocuments(luis.is_luis, luis.read),
    _InDocuments(luis.is_clu, luis.read_clu),
    _InDocuments(amazon.is_alexa, amazon.read_alexa),
    _InDocuments(amazon.is_lex_v1, amazon.read_lex_v1),
    _InDocuments(snips.is_json, snips.read_json),
    _InDocuments(snips.is_yaml, snips.read_yaml, spread=True),
)
_FOLDERS = (
    _InFolders(rasa.roots, rasa.read_project),
    _InFolders(dialogflow.roots, dialogflow.read),
    _InFolders(amazon.lex_v2_roots, amazon.read_lex_v2),
    _InFolders(amazon.alexa_roots, amazon.read_alexa_package),
)
_PLATFORMS = "Rasa, LUIS, Alexa, Dialogflow, Lex or Snips"
_TESTS = {"tests", "train_test_split"}


def in_document(document: Document, language: str | None) -> Assistant | None:
    """`language` chooses among those of an assistant that has several."""
    match document.value:
        case [{"data": [{"text": _}, *_], "isTemplate": _}, *_]:
            raise PwcmoeError(f"{document.path} is one file of a Dialogflow agent; name its folder")
        case {"sampleUtterances": _, "parentIntentSignature": _, "identifier": _}:
            raise PwcmoeError(f"{document.path} is one file of a Lex bot; name its folder")
    kind = next((kind for kind in _DOCUMENTS if kind.fits(document.value)), None)
    return None if kind is None else kind.read([document], language)


def in_tree(tree: Tree, language: str | None) -> Assistant:
    rooted = sorted((root, n) for n, kind in enumerate(_FOLDERS) for root in kind.roots(tree))
    if rooted:
        _refuse_several(tree, [root for root, _ in rooted])
        root, number = rooted[0]
        return _FOLDERS[number].read(tree, root, language)
    names = [name for name in tree if name.suffix.lower() in DOCUMENT_SUFFIXES]
    tests = [name for name in names if _TESTS.intersection(name.parts)]
    found: dict[_InDocuments, list[Document]] = {}
    others = []
    for name in sorted({*names} - {*tests}):
        document = tree.document(name)
        if kind := next((kind for kind in _DOCUMENTS if kind.fits(document.value)), None):
            found.setdefault(kind, []).append(document)
        else:
            others.append(name)
    if not found:
        advice = "name one file" if tree.path.is_dir() else "unpack it, and name one file"
        raise NoAssistantError(f"{tree.path} holds no project or export of {_PLATFORMS}; {advice}")
    apart = (d for kind, own in found.items() for d in (own[:1] if kind.spread else own))
    _refuse_several(tree, [document.path.relative_to(tree.path) for document in apart])
    ((kind, documents),) = found.items()
    assistant = kind.read(documents, language)
    if unread := sorted([*others, *tests, *({*tree} - {*names})]):
        assistant.leave_out("other files", *map(str, unread))
    return assistant


def peek(path: Path, is_tree: bool, encoding: str | None, language: str | None) -> Assistant | None:
    """In silence. Whoever then reads its rows says what is wrong."""
    with suppress(PwcmoeError, OSError):
        if is_tree:
            with open_tree(path, encoding, quiet=True) as tree:
                return in_tree(tree, language)
        if path.is_file() and path.suffix.lower() in DOCUMENT_SUFFIXES:
            tree = Tree(path.parent, {Name(path.name): partial(open_binary, path)}, encoding, True)
            return in_document(tree.document(Name(path.name)), language)
    return None


def _refuse_several(tree: Tree, places: Sequence[Name | Path]) -> None:
    if len(places) > 1:
        listed = ", ".join(str(place) for place in places[:6])
        raise PwcmoeError(f"{tree.path} holds several assistants ({listed}); name one of them")
