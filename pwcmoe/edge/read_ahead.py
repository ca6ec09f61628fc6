"""Take a reply off the link on a thread of its own.

Whoever reads a filled reply has seen secrets, so their pace must not show in the call.
"""

import queue
import threading
from collections.abc import Iterator
from itertools import islice
from typing import Any

import grpc

from pwcmoe.wire.dialogue import MAX_PIECES
from pwcmoe.wire.v1.station_pb2 import ReplyPiece


def read_ahead(call: Any, wait_s: float) -> Iterator[ReplyPiece]:
    """Raises the call's error, or TimeoutError if a piece takes longer than `wait_s`."""
    arrived: queue.SimpleQueue[ReplyPiece | Exception | None] = queue.SimpleQueue()
    stalled = threading.Event()

    def give_up() -> None:
        stalled.set()
        call.cancel()

    def read() -> None:
        pieces = islice(call, MAX_PIECES)
        while True:
            timer = threading.Timer(wait_s, give_up)
            timer.daemon = True
            timer.start()
            try:
                item = next(pieces, None)
            except grpc.RpcError as error:
                item = TimeoutError() if stalled.is_set() else error
            timer.cancel()
            arrived.put(item)
            if not isinstance(item, ReplyPiece):
                call.cancel()
                return

    threading.Thread(target=read, name="pwcmoe-reply", daemon=True).start()
    while isinstance(item := arrived.get(), ReplyPiece):
        if item.ending:
            # The call's status comes right behind. Closing the channel first would cancel it.
            while isinstance(arrived.get(), ReplyPiece):
                pass
            yield item
            return
        yield item
    if item is not None:
        raise item
