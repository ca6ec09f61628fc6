"""The fields of a chat completion that may be sent, and what kind of text each holds.

A request is built anew from this list, so nothing else can reach a model server.
"""

import math
import re
from collections.abc import Callable
from enum import Enum, auto
from typing import Any

from pwcmoe.errors import QueryError

MAX_CHAT_CHARACTERS = 500_000
# The longest text with each character written as two escapes, and room for the JSON around it.
MAX_BODY_BYTES = 16 * MAX_CHAT_CHARACTERS
MAX_TEXTS = 50_000
_MAX_DEPTH = 64


class Kind(Enum):
    PROSE = auto()
    RESULT = auto()
    """A tool's. If it is JSON, it stays so."""
    ANSWER = auto()
    """An earlier answer, or its arguments, with the secrets that were filled into it."""
    IDENTIFIER = auto()
    """A tool's name or a key, which can hold no bracket or space."""
    CALL_ID = auto()
    NAME = auto()
    """All of it says who is speaking, and it is an identifier too."""
    USER = auto()
    """All of it says whose request this is."""
    PATTERN = auto()
    """A regular expression. One that changes is left out."""


class FieldError(QueryError):
    def __init__(self, path: str, problem: str, code: str = "invalid_value") -> None:
        super().__init__(f"'{path}' {problem}" if path else problem)
        self.path, self.code = path, code


Rewrite = Callable[[str, Kind], str]


class _Walk:
    def __init__(self, rewrite: Rewrite) -> None:
        self._rewrite, self._characters, self._texts = rewrite, 0, 0

    def text(self, value: Any, kind: Kind, path: str) -> str:
        if not isinstance(value, str):
            raise FieldError(path, "must be a string")
        self.count(len(value))
        return self._rewrite(value, kind)

    def count(self, characters: int = 0) -> None:
        self._characters, self._texts = self._characters + characters, self._texts + 1
        if self._characters > MAX_CHAT_CHARACTERS:
            limit = f"{MAX_CHAT_CHARACTERS:,} characters of text"
        elif self._texts > MAX_TEXTS:
            limit = f"{MAX_TEXTS:,} values"
        else:
            return
        raise FieldError("", f"the request is over the limit of {limit}", "request_too_large")


_Form = Callable[[Any, str, _Walk], Any]
"""Checks the value at a path, and gives what is sent for it. None is left out."""


def _text(kind: Kind) -> _Form:
    return lambda value, path, walk: walk.text(value, kind, path)


def _number(value: Any, path: str, _: _Walk) -> Any:
    if not (type(value) is int or (type(value) is float and math.isfinite(value))):
        raise FieldError(path, "must be a number")
    return value


def _flag(value: Any, path: str, _: _Walk) -> bool:
    if not isinstance(value, bool):
        raise FieldError(path, "must be true or false")
    return value


def _unsent(*_: Any) -> None:
    return None


def _one_of(words: str) -> _Form:
    def form(value: Any, path: str, _: _Walk) -> Any:
        if value not in words.split():
            raise FieldError(path, f"must be one of: {', '.join(words.split())}")
        return value

    return form


def _list(item: _Form) -> _Form:
    def form(value: Any, path: str, walk: _Walk) -> list[Any]:
        if not isinstance(value, list):
            raise FieldError(path, "must be a list")
        items = []
        for i, each in enumerate(value):
            walk.count()
            items.append(item(each, f"{path}[{i}]", walk))
        return items

    return form


def _string_or(string: _Form, other: _Form) -> _Form:
    return lambda value, *rest: (string if isinstance(value, str) else other)(value, *rest)


def _map(key: _Form, item: _Form) -> _Form:
    def form(value: Any, path: str, walk: _Walk) -> dict[str, Any]:
        pairs = _as_object(value, path).items()
        return {key(name, path, walk): item(each, path, walk) for name, each in pairs}

    return form


def _object(*needed: str, **fields: _Form) -> _Form:
    """Fields are read in the order of this list. An unknown one with no text is left out."""

    def form(value: Any, path: str, walk: _Walk) -> dict[str, Any]:
        given, prefix = _as_object(value, path), f"{path}." if path else ""
        for name in needed:
            if given.get(name) is None:
                raise FieldError(prefix + name, "is missing", "missing_required_parameter")
        for name, each in given.items():
            if name not in fields and _holds_text(each, walk):
                raise _unmaskable(prefix + name[:64], "is a field that")
        present = [name for name in fields if given.get(name) is not None]
        built = {name: fields[name](given[name], prefix + name, walk) for name in present}
        return {name: each for name, each in built.items() if each is not None}

    return form


def _by_type(**forms: dict[str, _Form]) -> _Form:
    """An object whose `type` chooses its fields, of which the first is needed."""
    objects = {
        kind: _object(*list(fields)[:1], type=_one_of(kind), **fields)
        for kind, fields in forms.items()
    }

    def form(value: Any, path: str, walk: _Walk) -> Any:
        if not isinstance(kind := _as_object(value, path).get("type"), str):
            raise FieldError(f"{path}.type", f"must be one of: {', '.join(forms)}")
        if kind not in forms:
            raise _unmaskable(path, f"has the type '{kind[:64]}', which")
        return objects[kind](value, path, walk)

    return form


def _as_object(value: Any, path: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise FieldError(path, "must be an object" if path else "the body must be a JSON object")
    return value


def _unmaskable(path: str, what: str) -> FieldError:
    problem = f"{what} the gateway cannot mask, so nothing was sent"
    return FieldError(path, problem, "unsupported_parameter")


def _holds_text(value: Any, walk: _Walk) -> bool:
    """An object's keys are text too."""
    waiting = [value]
    while waiting:
        walk.count()
        if isinstance(each := waiting.pop(), list):
            waiting += each
        elif each and isinstance(each, str | dict):
            return True
    return False


_PROSE, _ANSWER, _IDENTIFIER = _text(Kind.PROSE), _text(Kind.ANSWER), _text(Kind.IDENTIFIER)
_ID, _NAME, _RESULT = _text(Kind.CALL_ID), _text(Kind.NAME), _text(Kind.RESULT)

_SUBSCHEMAS = frozenset(
    "items prefixItems additionalItems additionalProperties unevaluatedItems unevaluatedProperties"
    " anyOf oneOf allOf not if then else contains propertyNames".split()
)
_SCHEMAS_BY_NAME = frozenset("properties $defs definitions dependentSchemas".split())
_BOUNDS = frozenset(
    "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems"
    " maxItems minProperties maxProperties minContains maxContains".split()
)
_KEYWORDS = frozenset(
    "description default const enum examples nullable uniqueItems deprecated".split()
)
_SCHEMA_WORD = re.compile(
    r"string|number|integer|boolean|object|array|null|date|time|date-time|duration|email|hostname"
    r"|ipv[46]|ur[il]|uuid|int(?:32|64)|float|double|binary|byte|password"
    r"|https?://json-schema\.org/draft(?:-0\d|/20\d\d-\d\d)/schema#?"
)


def _schema(value: Any, path: str, walk: _Walk, depth: int = 0) -> Any:
    """JSON Schema. Its own words stay as they are, so that a server can still enforce it."""
    if not isinstance(value, dict) or depth > _MAX_DEPTH:
        return _data(value, path, walk, depth, _schema)
    built: dict[str, Any] = {}
    for key, each in value.items():
        walk.count()
        if key in _SUBSCHEMAS:
            built[key] = _schema(each, path, walk, depth + 1)
        elif key in _SCHEMAS_BY_NAME and isinstance(each, dict):
            built[key] = {
                _IDENTIFIER(name, path, walk): _schema(schema, path, walk, depth + 1)
                for name, schema in each.items()
            }
        elif key == "required" and isinstance(each, list):
            built[key] = _list(_IDENTIFIER)(each, path, walk)
        elif key == "$ref" and isinstance(each, str) and each.startswith("#"):
            own = {"#", *_SCHEMAS_BY_NAME, *_SUBSCHEMAS}
            steps = (s if s in own else _IDENTIFIER(s, path, walk) for s in each.split("/"))
            built[key] = "/".join(steps)
        elif key == "title" and isinstance(each, str):
            built[key] = _IDENTIFIER(each, path, walk)
        elif key == "pattern":
            if walk.text(each, Kind.PATTERN, path) == each:
                built[key] = each
        elif key in _BOUNDS and isinstance(each, int | float):
            built[key] = each
        elif key in ("type", "format", "$schema"):
            built[key] = each if _are_schema_words(each) else _data(each, path, walk, depth + 1)
        else:
            name = key if key in _KEYWORDS else _IDENTIFIER(key, path, walk)
            built[name] = _data(each, path, walk, depth + 1)
    return built


def _are_schema_words(value: Any) -> bool:
    words = value if isinstance(value, list) else [value]
    return all(isinstance(word, str) and _SCHEMA_WORD.fullmatch(word) for word in words)


def _data(
    value: Any, path: str, walk: _Walk, depth: int, item: Callable[..., Any] | None = None
) -> Any:
    """Any JSON. A number that is long enough to be a secret is read as text."""
    walk.count()
    if depth > _MAX_DEPTH:
        raise FieldError(path, f"is nested over {_MAX_DEPTH} deep")
    if isinstance(value, list):
        return [(item or _data)(each, path, walk, depth + 1) for each in value]
    if isinstance(value, dict):
        pairs = value.items()
        return {_IDENTIFIER(k, path, walk): _data(v, path, walk, depth + 1) for k, v in pairs}
    if isinstance(value, str) or (value is not None and len(str(value).strip("-0.")) > 3):
        written = value if isinstance(value, bool) else _PROSE(str(value), path, walk)
        return value if written == str(value) else written
    return value


def _token(value: str, path: str, walk: _Walk) -> str:
    walk.count()
    if not re.fullmatch(r"[0-9]{1,7}", value):
        raise _unmaskable(path, "has a key that is no token's number, which")
    return value


_CACHING = _object(type=_one_of("ephemeral"), ttl=_one_of("5m 1h"))


def _content(text: _Form) -> _Form:
    part = _by_type(text={"text": text, "cache_control": _CACHING}, refusal={"refusal": text})
    return _string_or(text, _list(part))


_CALL = _object("name", name=_IDENTIFIER, arguments=_ANSWER, parsed_arguments=_unsent)
_SPOKEN = {"name": _NAME, "content": _content(_PROSE)}
_ROLES: dict[str, dict[str, _Form]] = {
    "system": _SPOKEN,
    "developer": _SPOKEN,
    "user": _SPOKEN,
    "assistant": {
        "name": _NAME,
        **dict.fromkeys(("reasoning_content", "reasoning", "refusal"), _ANSWER),
        "content": _content(_ANSWER),
        "tool_calls": _list(_object("function", id=_ID, type=_one_of("function"), function=_CALL)),
        "function_call": _CALL,
        # Clients send back what they were given. These repeat the content, or say where it is from.
        **dict.fromkeys(("parsed", "annotations", "reasoning_details"), _unsent),
    },
    "tool": {"tool_call_id": _ID, "name": _IDENTIFIER, "content": _content(_RESULT)},
    "function": {"name": _IDENTIFIER, "content": _content(_RESULT)},
}
_ROLE = _one_of(" ".join(_ROLES))
_MESSAGES = {
    role: _object(role=_ROLE, **fields, cache_control=_CACHING) for role, fields in _ROLES.items()
}


def _message(value: Any, path: str, walk: _Walk) -> dict[str, Any]:
    role = _ROLE(_as_object(value, path).get("role"), f"{path}.role", walk)
    message: dict[str, Any] = _MESSAGES[role](value, path, walk)
    if "content" not in message and role not in ("assistant", "function"):
        raise FieldError(f"{path}.content", "is missing", "missing_required_parameter")
    return message | {"content": message.get("content")}


_NAMED = _object("name", name=_IDENTIFIER)
_DESCRIBED = {"name": _IDENTIFIER, "description": _PROSE, "strict": _flag}
_FUNCTION = _object("name", **_DESCRIBED, parameters=_schema)
_CHOICE = _one_of("none auto required any")
_EFFORT = _one_of("none minimal low medium high xhigh max")
_NUMBERS = (
    "max_tokens max_completion_tokens n temperature top_p presence_penalty frequency_penalty seed"
    " top_logprobs top_k min_p typical_p min_tokens repetition_penalty repeat_penalty".split()
)
# What stays the same through a conversation comes first, so that its blanks keep their numbers.
_REQUEST = _object(
    "messages",
    model=_unsent,
    tools=_list(_by_type(function={"function": _FUNCTION, "cache_control": _CACHING})),
    functions=_list(_FUNCTION),
    response_format=_by_type(
        text={},
        json_object={},
        json_schema={"json_schema": _object("name", **_DESCRIBED, schema=_schema)},
    ),
    messages=_list(_message),
    tool_choice=_string_or(_CHOICE, _by_type(function={"function": _NAMED})),
    function_call=_string_or(_CHOICE, _NAMED),
    prediction=_by_type(content={"content": _content(_PROSE)}),
    stop=_string_or(_PROSE, _list(_PROSE)),
    metadata=_map(_IDENTIFIER, lambda value, path, walk: _data(value, path, walk, 0)),
    **dict.fromkeys(("user", "safety_identifier", "prompt_cache_key"), _text(Kind.USER)),
    **dict.fromkeys(_NUMBERS, _number),
    **dict.fromkeys(("stream", "logprobs", "parallel_tool_calls", "store", "cache_prompt"), _flag),
    stream_options=_object(include_usage=_flag, include_obfuscation=_flag),
    logit_bias=_map(_token, _number),
    modalities=_list(_one_of("text")),
    reasoning_effort=_EFFORT,
    reasoning=_object(effort=_EFFORT, max_tokens=_number, enabled=_flag, exclude=_flag),
    chat_template_kwargs=_object(enable_thinking=_flag, thinking=_flag, reasoning_effort=_EFFORT),
    verbosity=_one_of("low medium high"),
    service_tier=_one_of("auto default flex scale priority"),
    prompt_cache_retention=_one_of("in-memory in_memory 24h"),
)


def allowed(request: Any, rewrite: Rewrite = lambda text, _: text) -> dict[str, Any]:
    """The request without its model, with each text as `rewrite` gives it, always in one order."""
    built: dict[str, Any] = _REQUEST(request, "", _Walk(rewrite))
    if not built["messages"]:
        raise FieldError("messages", "is empty")
    return built
