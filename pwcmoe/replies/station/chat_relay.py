"""Pass a gateway's masked chat completions to the station's model server."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

import aiohttp

from pwcmoe.progress import log
from pwcmoe.replies.calls import session_for
from pwcmoe.replies.completions import Json, complete, encoded
from pwcmoe.replies.endpoint import Endpoint
from pwcmoe.replies.faults import ModelServerError
from pwcmoe.wire.chat_fields import FieldError, allowed
from pwcmoe.wire.station import MAX_REPLY_S, RequestError, Status
from pwcmoe.wire.v1.station_pb2 import ChatPiece

_PIECE_BYTES = 1 << 15
"""Half of the largest message that an edge takes."""


class ChatRelay:
    def __init__(self, name: str, endpoint: Endpoint, max_tokens: int | None) -> None:
        self._name, self._endpoint, self._max_tokens = name, endpoint, max_tokens

    def session(self) -> aiohttp.ClientSession:
        return session_for(self._endpoint)

    async def pieces(
        self, body: bytes, session: aiohttp.ClientSession
    ) -> AsyncGenerator[ChatPiece, None]:
        """A failure of the server gives a piece that names it, and is then raised."""
        if not body:
            yield ChatPiece(data=encoded({"id": self._name}))
            return
        request, endpoint = await asyncio.to_thread(self.request, body), self._endpoint
        if not request.get("stream"):
            # The server is silent until it has written all of it.
            endpoint = replace(endpoint, timeout_s=MAX_REPLY_S)
        try:
            async with aclosing(complete(session, endpoint, request)) as documents:
                async for document in documents:
                    data = encoded(document)
                    for end in range(_PIECE_BYTES, len(data) + _PIECE_BYTES, _PIECE_BYTES):
                        yield ChatPiece(data=data[end - _PIECE_BYTES : end], more=end < len(data))
        except ModelServerError as error:
            log.error("%s", error)
            yield ChatPiece(
                data=error.said,
                fault=error.fault,
                http_status=error.http_status,
                wait_s=error.wait_s,
            )
            raise

    def request(self, body: bytes) -> Json:
        """Any edge can call this, and must not choose the model or have the server fetch a file."""
        try:
            request = allowed(given := json.loads(body))
        except FieldError as error:
            raise RequestError(Status.INVALID_ARGUMENT, str(error)) from None
        except (ValueError, RecursionError):
            raise RequestError(Status.INVALID_ARGUMENT, "the body is not JSON") from None
        if given.get("model", self._name) != self._name:
            message = f"the station's model is {self._name}; give that as --language-model, or none"
            raise RequestError(Status.FAILED_PRECONDITION, message)
        if (most := self._max_tokens) is not None:
            limits = [name for name in ("max_tokens", "max_completion_tokens") if name in request]
            for name in limits or ["max_tokens"]:
                request[name] = request[name] if 0 < request.get(name, 0) < most else most
        return {"model": self._name} | request
