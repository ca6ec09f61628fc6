"""Fit a masked request's prompt to a link. It reads nothing but that request."""

from typing import Any

from pwcmoe.errors import QueryError
from pwcmoe.gateway.chat.shorten import Text, shorten
from pwcmoe.replies.completions import encoded
from pwcmoe.wire.chat_fields import FieldError

_NEVER_CUT = ("tools", "functions", "response_format", "prediction")
_CALLS = ("tool_calls", "function_call")
_BESIDE_CONTENT = ("reasoning_content", "reasoning")
_LEFT_OUT = "…"


def within_budget(request: dict[str, Any], max_bytes: int) -> list[str]:
    """Shortens the messages in place, and gives their new texts. The budget is for those texts in
    UTF-8, and for the JSON of tools, calls and schemas, which are sent whole."""
    messages = request["messages"]
    fixed = [request[name] for name in _NEVER_CUT if name in request]
    fixed += [message[name] for message in messages for name in _CALLS if name in message]
    fixed_bytes = sum(len(encoded(each)) for each in fixed)
    if fixed_bytes + _text_bytes(messages) <= max_bytes:
        return []
    if fixed and fixed_bytes >= max_bytes:
        problem = f"the tools, calls and schemas alone take {fixed_bytes:,} bytes"
        raise _too_long(f"{problem}, and the link's budget is {max_bytes:,}")
    for message in messages:
        for name in _BESIDE_CONTENT:
            message.pop(name, None)
    places = _places(messages)
    texts = [Text(role, holder[key]) for role, holder, key in places]
    # Servers refuse an empty message, and many templates need the roles to take turns.
    spare = 0
    while True:
        try:
            shorter = shorten(texts, max_bytes - fixed_bytes - spare, size=_size)
        except QueryError as error:
            raise _too_long(str(error)) from None
        for (_, holder, key), text, whole in zip(places, shorter, texts, strict=True):
            holder[key] = text or (whole.text and _LEFT_OUT)
        request["messages"] = _without_empty_turns(messages)
        if (over := fixed_bytes + _text_bytes(request["messages"]) - max_bytes) <= 0:
            return shorter
        spare = max(2 * spare, spare + over)


def _places(messages: list[dict[str, Any]]) -> list[tuple[str, dict[str, Any], str]]:
    """Each text's role, and the object and the key that hold it."""
    places = []
    for message in messages:
        role, parts = message["role"], message["content"]
        keys = [key for key in (*_BESIDE_CONTENT, "refusal", "content") if key in message]
        places += [(role, message, key) for key in keys if isinstance(message[key], str)]
        if isinstance(parts, list):
            places += [(role, part, part["type"]) for part in parts]
    return places


def _without_empty_turns(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A question and its answer go together, if nothing is left of either."""
    kept: list[dict[str, Any]] = []
    for message in messages:
        kept.append(message)
        turn = kept[-2:]
        if (
            [each["role"] for each in turn] == ["user", "assistant"]
            and message is not messages[-1]
            and not any(name in message for name in _CALLS)
            and all(holder[key] == _LEFT_OUT for _, holder, key in _places(turn))
        ):
            del kept[-2:]
    return kept


def _text_bytes(messages: list[dict[str, Any]]) -> int:
    return sum(_size(holder[key]) for _, holder, key in _places(messages))


def _size(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))


def _too_long(problem: str) -> FieldError:
    return FieldError("", problem, "context_length_exceeded")
