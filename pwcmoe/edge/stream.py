"""Many requests on one gRPC stream, which spares each the headers of a call."""

import queue
import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

import grpc

from pwcmoe.wire.v1.station_pb2 import ClassifyRequest, ClassifyResponse


class StreamEndedError(Exception):
    """The station closed the stream with requests unanswered."""


class Stream:
    """Responses come in the order of the requests, so a late one is matched and dropped."""

    def __init__(
        self,
        method: "grpc.StreamStreamMultiCallable[Any, Any]",
        metadata: Sequence[tuple[str, str]],
    ) -> None:
        self.opened_s = time.monotonic()
        self._outbox: queue.SimpleQueue[ClassifyRequest | None] = queue.SimpleQueue()
        self._waiting: deque[Future[ClassifyResponse]] = deque()
        self._lock = threading.Lock()
        self._error: Exception | None = None
        self._call = method(iter(self._outbox.get, None), metadata=tuple(metadata))
        threading.Thread(target=self._read, name="pwcmoe-stream", daemon=True).start()

    @property
    def ended(self) -> bool:
        return self._error is not None

    def send(self, request: ClassifyRequest) -> Future[ClassifyResponse]:
        future: Future[ClassifyResponse] = Future()
        future.set_running_or_notify_cancel()
        with self._lock:
            if self._error is not None:
                future.set_exception(self._error)
            else:
                self._waiting.append(future)
                self._outbox.put(request)
        return future

    def finish(self) -> None:
        """Send no more. What was sent is still answered."""
        self._outbox.put(None)

    def close(self) -> None:
        self._call.cancel()

    def _read(self) -> None:
        error: Exception = StreamEndedError()
        try:
            for response in self._call:
                with self._lock:
                    if not self._waiting:
                        break
                    self._waiting.popleft().set_result(response)
        except grpc.RpcError as failed:
            error = failed
        with self._lock:
            self._error = error
            while self._waiting:
                self._waiting.popleft().set_exception(error)
        self._outbox.put(None)
        self.close()
