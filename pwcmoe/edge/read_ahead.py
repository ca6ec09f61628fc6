"""Take a reply off the link on a thread of its own.

Whoever reads a filled reply has seen secrets, so their pace must not show in the call.
"""

import threading
from collections.abc import Callable
from itertools import islice
from typing import Any

import grpc

from pwcmoe.wire.station import MAX_CHAT_BYTES, MAX_PIECES
from pwcmoe.wire.v1.station_pb2 import ChatPiece, Fault, ReplyPiece

Arrival = ReplyPiece | Exception | None


def read_ahead(call: Any, wait_s: float, deliver: Callable[[Arrival], object]) -> None:
    """Delivers each piece. Unless one has an ending, it then delivers None, the call's error, or
    a TimeoutError if a piece took longer than `wait_s`."""
    stalled, pieces = threading.Event(), islice(call, MAX_PIECES)

    def give_up() -> None:
        stalled.set()
        call.cancel()

    def take() -> Arrival:
        timer = threading.Timer(wait_s, give_up)
        timer.daemon = True
        timer.start()
        try:
            piece: ReplyPiece | None = next(pieces, None)
        except grpc.RpcError as error:
            return TimeoutError() if stalled.is_set() else error
        finally:
            timer.cancel()
        return piece

    def read() -> None:
        while isinstance(item := take(), ReplyPiece) and not item.ending:
            deliver(item)
        # The call's status comes right behind an ending. Closing the channel first would cancel it.
        while isinstance(item, ReplyPiece) and isinstance(take(), ReplyPiece):
            pass
        call.cancel()
        deliver(item)

    threading.Thread(target=read, name="pwcmoe-reply", daemon=True).start()


def read_chat_ahead(call: Any, deliver: Callable[[ChatPiece | Exception | None], object]) -> None:
    """Delivers each piece, and then None or the call's error."""

    def read() -> None:
        room = MAX_CHAT_BYTES
        try:
            for piece in call:
                if (room := room - len(piece.data) - 1) < 0:
                    deliver(ChatPiece(fault=Fault.TOO_LARGE))
                    break
                deliver(piece)
        except grpc.RpcError as error:
            deliver(error)
        else:
            deliver(None)

    threading.Thread(target=read, name="pwcmoe-chat", daemon=True).start()
