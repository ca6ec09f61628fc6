"""Fill a model's answer, whole or chunk by chunk. What holds no text is passed on as it came."""

from collections.abc import Iterator
from typing import Any

from pwcmoe.gateway.chat.view import ChatView
from pwcmoe.replies.completions import Json, encoded
from pwcmoe.replies.edge.json_filling import JsonFiller
from pwcmoe.replies.edge.typed_blanks import ChatFiller
from pwcmoe.replies.faults import ModelServerError
from pwcmoe.wire.v1.station_pb2 import Fault

_TEXTS = ("reasoning_content", "reasoning", "refusal", "content")


class AnswerFiller:
    def __init__(self, view: ChatView) -> None:
        self._view, self._choices = view, dict[int, _Choice]()
        self._envelope: Json = {}

    def whole(self, completion: Json) -> Json:
        if not completion.get("choices"):
            raise ModelServerError(Fault.EMPTY)
        for choice in completion["choices"]:
            message = _object(choice.get("message"))
            _Choice(self._view, whole=True).fill(message, last=True)
        return completion

    def chunk(self, chunk: Json) -> Json:
        self._envelope = {k: chunk[k] for k in ("id", "object", "created", "model") if k in chunk}
        for choice in chunk.get("choices") or ():
            # A client that asked for one choice joins the text of all, past each one's guard.
            if (index := choice.get("index") or 0) not in range(
                int(self._view.request.get("n", 1))
            ):
                raise ModelServerError(Fault.UNREADABLE)
            if index not in self._choices:
                self._choices[index] = _Choice(self._view, whole=False)
            choice["delta"] = _object(choice.get("delta") or {})
            self._choices[index].fill(choice["delta"], last=bool(choice.get("finish_reason")))
        return chunk

    def rest(self) -> Iterator[Json]:
        """What was held back of each choice that has not finished."""
        for index, choice in self._choices.items():
            delta: Json = {}
            choice.fill(delta, last=True)
            if delta:
                yield self._envelope | {
                    "choices": [{"index": index, "delta": delta, "finish_reason": None}]
                }


class _Choice:
    def __init__(self, view: ChatView, *, whole: bool) -> None:
        self._view, self._whole, self._finished = view, whole, False
        self._texts: dict[str, ChatFiller | JsonFiller] = {}
        self._ended: set[str] = set()
        self._calls: dict[int | None, JsonFiller] = {}
        """By index. The older `function_call` has none."""
        self._call_id: object = None

    def fill(self, message: Json, *, last: bool) -> None:
        """In place. Text after the end could make an address of a value that has been shown."""
        if self._finished:
            message.clear()
            return
        self._finished = last
        for name in _TEXTS:
            # Reasoning is over once the answer begins.
            ends = last or (name.startswith("reasoning") and bool(message.get("content")))
            if (text := _text_of(message.get(name))) and name not in self._texts:
                self._texts[name] = self._filler(name)
            if name in self._texts and (text or ends):
                # If it goes on all the same, it must not add to a value that has been shown.
                apart = " " if text and name in self._ended else ""
                self._ended = self._ended | {name} if ends else self._ended - {name}
                if (shown := self._texts[name].add(apart + text, last=ends)) or text:
                    message[name] = shown
        functions = dict(self._functions(message))
        for index in self._calls if last else ():
            if rest := self._calls[index].add("", last=True):
                function = functions[index] if index in functions else _added(message, index)
                function["arguments"] = (function.get("arguments") or "") + rest

    def _filler(self, name: str) -> ChatFiller | JsonFiller:
        form = self._view.request.get("response_format", {"type": "text"})
        if name != "content" or form["type"] == "text":
            return ChatFiller(self._view.secrets)
        return JsonFiller(self._view.secrets, _numeric(form))

    def _functions(self, message: Json) -> Iterator[tuple[int | None, Json]]:
        if message.get("function_call"):
            yield None, self._fill_call(None, _object(message["function_call"]))
        if not isinstance(calls := message.get("tool_calls") or [], list):
            raise ModelServerError(Fault.UNREADABLE)
        for call in map(_object, calls):
            if self._whole or not isinstance(index := call.get("index"), int):
                new = self._whole or call.get("id") not in (None, "", self._call_id)
                index = max(len(self._calls) - (not new), 0)
            if index < 0:
                # A client would count it from the end, and join it to another call.
                raise ModelServerError(Fault.UNREADABLE)
            if not self._whole:
                call["index"], self._call_id = index, call.get("id") or self._call_id
            call["function"] = self._fill_call(index, _object(call.get("function") or {}))
            yield index, call["function"]

    def _fill_call(self, index: int | None, function: Json) -> Json:
        request, secrets, name = self._view.request, self._view.secrets, function.get("name")
        if index not in self._calls:
            tools = [
                *(t["function"] for t in request.get("tools", ())),
                *request.get("functions", ()),
            ]
            schemas = [tool.get("parameters") for tool in tools if tool["name"] == name]
            self._calls[index] = JsonFiller(secrets, _numeric(schemas))
        if isinstance(name, str):
            function["name"] = secrets.names.get(name, name)
        if (arguments := function.get("arguments")) is not None:
            # Some servers give the object itself.
            text = arguments if isinstance(arguments, str) else encoded(arguments).decode()
            function["arguments"] = self._calls[index].add(text)
        return function


def _added(delta: Json, index: int | None) -> Json:
    function: Json = {}
    if index is None:
        delta["function_call"] = function
    else:
        call = {"index": index, "function": function}
        delta["tool_calls"] = [*(delta.get("tool_calls") or ()), call]
    return function


def _numeric(schema: Any) -> dict[str, bool]:
    """Whether each key that a schema names, at any depth, takes numbers and no strings."""
    found: dict[str, bool] = {}
    waiting = [schema]
    while waiting:
        if isinstance(each := waiting.pop(), list):
            waiting += each
        elif isinstance(each, dict):
            waiting += each.values()
            properties = each.get("properties")
            for key, own in properties.items() if isinstance(properties, dict) else ():
                if types := set(_types(own)):
                    takes_numbers = "string" not in types and bool(types & {"number", "integer"})
                    found[key] = found.get(key, True) and takes_numbers
    return found


def _types(schema: Any) -> Iterator[str]:
    if isinstance(schema, str):
        yield schema
    elif isinstance(schema, list):
        for each in schema:
            yield from _types(each)
    elif isinstance(schema, dict):
        yield from _types([schema.get(key) for key in ("type", "items", "anyOf", "oneOf")])


def _text_of(content: Any) -> str:
    """Some servers give a list of parts."""
    if isinstance(content, list):
        return "".join(_text_of(_object(part).get("text")) for part in content)
    return content if isinstance(content, str) else ""


def _object(value: Any) -> Json:
    if not isinstance(value, dict):
        raise ModelServerError(Fault.UNREADABLE)
    return value
