"""A whole chat completion from a model server, as the gateway and a station both ask for it."""

import json
import re
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

import aiohttp

from pwcmoe.replies.calls import events_of, posted
from pwcmoe.replies.endpoint import Endpoint
from pwcmoe.replies.faults import ModelServerError
from pwcmoe.wire.station import MAX_CHAT_BYTES, MAX_CHAT_S
from pwcmoe.wire.v1.station_pb2 import Fault

Json = dict[str, Any]
_MAX_DOCUMENT_BYTES = 16 << 20
_MAX_MESSAGE_CHARACTERS = 1000
_KEY_RUN = 6
"""A word that shares this many characters in a row with the key is not repeated."""


def encoded(value: object) -> bytes:
    """JSON at its shortest. Half a surrogate pair, which UTF-8 cannot hold, is escaped."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")


def decoded(data: str | bytes | bytearray) -> Json:
    with suppress(ValueError, RecursionError):
        if isinstance(document := json.loads(data), dict):
            return document
    raise ModelServerError(Fault.UNREADABLE)


async def complete(
    session: aiohttp.ClientSession, endpoint: Endpoint, request: Json
) -> AsyncGenerator[Json, None]:
    """The completion, or each chunk of a stream. What a `ModelServerError` from here `said` is
    JSON with the keys of OpenAI's errors, and may be shown."""
    streamed = bool(request.get("stream"))
    try:
        async with posted(
            session, endpoint, encoded(request), streamed=streamed, limit_s=MAX_CHAT_S
        ) as response:
            if streamed:
                async for chunk in _chunks(response):
                    yield chunk
            else:
                yield _checked(await _whole(response))
    except ModelServerError as error:
        # A refusal of a key often quotes its two ends.
        error.said = encoded({} if error.http_status == 401 else _cause(error.said, endpoint.key))
        raise


async def _whole(response: aiohttp.ClientResponse) -> Json:
    data = bytearray()
    async for received in response.content.iter_any():
        data += received
        if len(data) > _MAX_DOCUMENT_BYTES:
            raise ModelServerError(Fault.TOO_LARGE)
    return decoded(data)


async def _chunks(response: aiohttp.ClientResponse) -> AsyncGenerator[Json, None]:
    """Some servers send no [DONE], so a stream is also whole once each choice has finished."""
    finished: dict[str, bool] = {}
    async for event in events_of(response.content.iter_any(), _MAX_DOCUMENT_BYTES, MAX_CHAT_BYTES):
        if event == "[DONE]":
            return
        chunk = _checked(decoded(event))
        for choice in chunk.get("choices") or ():
            index = str(choice.get("index"))
            finished[index] = finished.get(index) or bool(choice.get("finish_reason"))
        yield chunk
    if not (finished and all(finished.values())):
        raise ModelServerError(Fault.BROKE_OFF if finished else Fault.EMPTY)


def _checked(document: Json) -> Json:
    choices = document.get("choices") or []
    if not (isinstance(choices, list) and all(isinstance(choice, dict) for choice in choices)):
        raise ModelServerError(Fault.UNREADABLE)
    aborted = any(choice.get("finish_reason") in ("error", "abort") for choice in choices)
    if aborted or document.get("error") or document.get("object") == "error":
        raise ModelServerError(Fault.ERROR_EVENT, said=encoded(document))
    return document


def _cause(said: bytes, key: str) -> dict[str, str]:
    """Servers put their words under `error`, `message` or `detail`, or send them bare."""
    found: Any = said.decode(errors="replace").strip()
    with suppress(ValueError, RecursionError):
        found = json.loads(found)
    if isinstance(found, list) and found:
        found = found[0]
    if isinstance(found, dict):
        found = found.get("error") or found.get("detail") or found
    if not isinstance(found, dict):
        # A proxy's page of HTML says no more than its status.
        found = {"message": "" if str(found).startswith("<") else str(found)}
    return {
        name: _without_key(value, key)[:_MAX_MESSAGE_CHARACTERS]
        for name in ("message", "type", "param", "code")
        if isinstance(value := found.get(name), str) and value
    }


def _without_key(text: str, key: str) -> str:
    if not key:
        return text
    runs = [key[i : i + _KEY_RUN] for i in range(max(len(key) - _KEY_RUN, 0) + 1)]
    # A service's keys start alike, and a key that it quotes has stars for its middle.
    telling = re.compile("|".join([*map(re.escape, runs), r"\*\*\*"]))
    text = text[: 2 * _MAX_MESSAGE_CHARACTERS + len(key)].replace(key, "[key]")
    return re.sub(r"\S+", lambda word: "[key]" if telling.search(word[0]) else word[0], text)
