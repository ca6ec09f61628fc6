"""Parse JSON and YAML, within the limits."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pwcmoe.data import files
from pwcmoe.errors import PwcmoeError
from pwcmoe.file_limits import (
    MAX_ALIASED_CHARACTERS,
    MAX_DEPTH,
    MAX_DOCUMENT_CHARACTERS,
    TOO_DEEP,
    too_deep,
)

YAML_SUFFIXES = (".yml", ".yaml")
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True, slots=True)
class NotJson:
    problem: str


class Scalar(str):
    """A YAML value. It is always text, so that `yes` and `007` stay as they were typed."""

    line: int
    """Where its text starts, from 1."""


@dataclass(frozen=True, slots=True)
class Stream:
    """The documents of a YAML file that has several."""

    documents: list[Any]


def json_line(line: str) -> Any:
    """The line's value, or a `NotJson`."""
    try:
        # Files that were joined end to end each bring their byte order mark.
        value = json.loads(line.removeprefix("\ufeff"))
    except ValueError:
        return NotJson("not a JSON object")
    except RecursionError:
        return NotJson(TOO_DEEP)
    deep = line.count("[") + line.count("{") > MAX_DEPTH and too_deep(value)
    return NotJson(TOO_DEEP) if deep else value


def json_lines(lines: Iterable[str]) -> Iterator[tuple[int, Any]]:
    return ((number, json_line(line)) for number, line in enumerate(lines, 1) if line.strip())


def parse_json(path: Path, lines: Iterable[str]) -> Any:
    """Several values that follow each other, as `jq` writes them, make a list."""

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(value := dict(pairs)) < len(pairs):
            raise PwcmoeError(f"{path}: an object has the same key twice")
        return value

    text, decoder = _whole(path, lines), json.JSONDecoder(object_pairs_hook=mapping)
    values, position = [], 0
    try:
        while (space := _SPACE.match(text, position)) and space.end() < len(text):
            value, position = decoder.raw_decode(text, space.end())
            values.append(value)
    except json.JSONDecodeError as error:
        raise PwcmoeError(
            f"{path}, line {error.lineno}, column {error.colno}: not valid JSON "
            f"({error.msg.removesuffix(' at')})"
        ) from None
    except ValueError:
        raise PwcmoeError(f"{path}: a number has thousands of digits") from None
    except RecursionError:
        raise PwcmoeError(f"{path} is {TOO_DEEP}") from None
    document = values[0] if len(values) == 1 else values
    if too_deep(document):
        raise PwcmoeError(f"{path} is {TOO_DEEP}")
    return document


def parse_yaml(path: Path, lines: Iterable[str]) -> Any:
    return only_document(path, parse_yaml_stream(path, lines))


def only_document(path: Path, value: Any) -> Any:
    if isinstance(value, Stream):
        raise PwcmoeError(f"{path} holds {len(value.documents)} YAML documents; join them into one")
    return value


def parse_yaml_stream(path: Path, lines: Iterable[str]) -> Any:
    """Lists, mappings and `Scalar`s. Tags are ignored, so nothing in the file is ever run."""
    files.require("yaml", "pyyaml", path)
    import yaml

    loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
    try:
        documents = _build(path, yaml.parse(_whole(path, lines), loader))
    except yaml.MarkedYAMLError as error:
        # The parser looks ahead, and may meet a limit of its own first.
        if "nesting depth" in str(error.problem):
            raise PwcmoeError(f"{path} is {TOO_DEEP}") from None
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise PwcmoeError(f"{path}{line}: not valid YAML ({error.problem})") from None
    except (yaml.YAMLError, ValueError):
        raise PwcmoeError(f"{path} holds a character that YAML does not allow") from None
    if len(documents := [document for document in documents if document]) > 1:
        return Stream(documents)
    return documents[0] if documents else []


@dataclass(slots=True)
class _Node:
    anchor: str | None = None
    value: Any = field(default_factory=list)
    size: int = 1
    """In characters, with every alias written out."""


def _build(path: Path, events: Iterable[Any]) -> list[Any]:
    """From the parser's events, since PyYAML's loaders bound neither nesting nor aliases."""
    import yaml

    stack, aliased = [_Node()], 0
    anchors: dict[str, _Node] = {}
    for event in events:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.CollectionStartEvent):
            if len(stack) > MAX_DEPTH:
                raise PwcmoeError(f"{path} is {TOO_DEEP}")
            stack.append(_Node(event.anchor))
            continue
        if isinstance(event, yaml.ScalarEvent):
            node = _Node(event.anchor, Scalar(event.value), len(event.value) + 1)
            node.value.line = line + (event.style in ("|", ">"))
        elif isinstance(event, yaml.CollectionEndEvent):
            node = stack.pop()
            if isinstance(event, yaml.MappingEndEvent):
                node.value = _mapping(path, line, node.value)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise PwcmoeError(f"{path}, line {line}: an alias (*) has no anchor; add quotes")
            node = anchors[event.anchor]
            if (aliased := aliased + node.size) > MAX_ALIASED_CHARACTERS:
                raise PwcmoeError(
                    f"{path}: its aliases repeat over {MAX_ALIASED_CHARACTERS:,} characters"
                )
        else:
            continue
        if node.anchor:
            anchors[node.anchor] = node
        stack[-1].value.append(node.value)
        stack[-1].size += node.size
    documents: list[Any] = stack[0].value
    if any(map(too_deep, documents)):
        raise PwcmoeError(f"{path} is {TOO_DEEP}")
    return documents


def _mapping(path: Path, line: int, members: list[Any]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in zip(members[::2], members[1::2], strict=True):
        if not isinstance(key, Scalar):
            raise PwcmoeError(f"{path}, before line {line}: a key is not text; add quotes")
        if key in mapping:
            raise PwcmoeError(f"{path}, line {key.line}: a mapping has this key twice")
        mapping[key] = value
    merged = mapping.pop("<<", [])
    for other in merged if isinstance(merged, list) else [merged]:
        mapping = other | mapping if isinstance(other, dict) else mapping
    return mapping


def _whole(path: Path, lines: Iterable[str]) -> str:
    # Python's own buffer would take four bytes a character.
    buffer, size = io.BytesIO(), 0
    for line in lines:
        if (size := size + len(line)) > MAX_DOCUMENT_CHARACTERS:
            raise PwcmoeError(
                f"{path} is over {MAX_DOCUMENT_CHARACTERS:,} characters, the most that is read "
                "whole; write it as JSON Lines or CSV"
            )
        buffer.write(line.encode())
    return buffer.getvalue().decode()
