"""The one interface through which an edge reaches a station, and a conversation's limits."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Protocol

from pwcmoe.wire.v1.station_pb2 import ClassifyRequest, ClassifyResponse, ReplyPiece, ReplyRequest

SERVICE = "pwcmoe.wire.v1.BaseStation"
MAX_HISTORY = 8
"""The most earlier turns that one request may hold."""
MAX_REPLY_CHARACTERS = 2000
MAX_PIECES = 4096
MAX_REPLY_S = 600
MAX_CHAT_S = 3600
MAX_CHAT_BYTES = 64 << 20
"""Of one chat completion's answer, with the JSON around each of its chunks."""


class Transport(Protocol):
    """A failure of the link or the station comes back as a response with `error` set."""

    def call(self, request: ClassifyRequest, timeout_s: float) -> ClassifyResponse: ...

    async def acall(self, request: ClassifyRequest, timeout_s: float) -> ClassifyResponse: ...


class ReplyTransport(Protocol):
    def reply(self, request: ReplyRequest, wait_s: float) -> Iterator[ReplyPiece]:
        """`wait_s` is for each piece. A failure raises `RequestError`, after any pieces."""


class Status(IntEnum):
    """The gRPC status codes that a station or a transport reports."""

    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    PERMISSION_DENIED = 7
    RESOURCE_EXHAUSTED = 8
    FAILED_PRECONDITION = 9
    OUT_OF_RANGE = 11
    """The edge's own status for a request or a response that is over a size limit."""
    UNIMPLEMENTED = 12
    INTERNAL = 13
    UNAVAILABLE = 14
    UNAUTHENTICATED = 16


class RequestError(Exception):
    """The station will not serve one request. The message holds nothing from the uplink."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def failure(status: int) -> ClassifyResponse:
    return ClassifyResponse(error=status)
