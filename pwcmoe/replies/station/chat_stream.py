"""Read a streamed chat completion, in bounded memory, as the pieces of a reply."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Any

from pydantic import BaseModel, ValidationError

from pwcmoe.replies.calls import events_of
from pwcmoe.replies.faults import ModelServerError
from pwcmoe.replies.reasoning import WithoutReasoning
from pwcmoe.wire.station import MAX_REPLY_CHARACTERS
from pwcmoe.wire.v1.station_pb2 import COMPLETE, CUT_SHORT, Fault, ReplyPiece

_MAX_EVENT_BYTES = 1 << 18
_MAX_STREAM_BYTES = 1 << 23
_REASONING_PIECE_S = 0.5
"""Any oftener, and the longest reply could have more pieces than an edge takes."""


class _Delta(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    delta: _Delta | None = None
    finish_reason: str | None = None


class _Chunk(BaseModel):
    object: Any = None
    choices: list[_Choice] | None = None
    error: Any = None


async def pieces_of(body: AsyncIterator[bytes], timeout_s: float) -> AsyncIterator[ReplyPiece]:
    """Reasoning is left out, and gives an empty piece now and then. `timeout_s` is for each event,
    so that a server cannot hold a reply with bytes that say nothing."""
    events, reasoning = events_of(body, _MAX_EVENT_BYTES, _MAX_STREAM_BYTES), WithoutReasoning()
    written, sent_s = 0, time.monotonic()
    while True:
        async with asyncio.timeout(timeout_s):
            event = await anext(events, None)
        if event is None:
            raise ModelServerError(Fault.BROKE_OFF if written else Fault.EMPTY, wait_s=0)
        content, finish = _read(event)
        text, room = reasoning.add(content, last=bool(finish)), MAX_REPLY_CHARACTERS - written
        written += len(text)
        if finish == "content_filter":
            raise ModelServerError(Fault.FILTERED)
        if finish and not written:
            raise ModelServerError(Fault.TOKENS_SPENT if finish == "length" else Fault.EMPTY)
        cut = len(text) > room or finish == "length"
        if cut or finish:
            yield ReplyPiece(text=text[:room], ending=CUT_SHORT if cut else COMPLETE)
            return
        if text or time.monotonic() - sent_s >= _REASONING_PIECE_S:
            sent_s = time.monotonic()
            yield ReplyPiece(text=text)


def _read(event: str) -> tuple[str, str | None]:
    """Its text, and why the reply ends if it does."""
    if event == "[DONE]":
        return "", "stop"
    try:
        chunk = _Chunk.model_validate_json(event)
    except ValidationError:
        raise ModelServerError(Fault.UNREADABLE, wait_s=0) from None
    choice = (chunk.choices or [_Choice()])[0]
    if chunk.error or chunk.object == "error" or choice.finish_reason in ("error", "abort"):
        raise ModelServerError(Fault.ERROR_EVENT, wait_s=0, said=event.encode())
    delta = choice.delta or _Delta()
    return delta.content or delta.refusal or "", choice.finish_reason
