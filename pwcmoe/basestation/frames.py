"""A compact frame's way through a station: the contract that it is for, and then its answer."""

from collections.abc import Iterable

from pwcmoe.bundle.store import Bundle
from pwcmoe.wire.frame import decode_request, encode_answer
from pwcmoe.wire.v1.station_pb2 import ClassifyRequest, ClassifyResponse


class FrameExchange:
    def __init__(self, bundles: Iterable[Bundle]) -> None:
        self._labels = {
            bundle.fingerprint: len(bundle.labels)
            for bundle in bundles
            if bundle.classifies and bundle.contract.uplink == "indices"
        }
        self._frame, self._fingerprint = b"", 0

    def read(self, frame: bytes) -> ClassifyRequest:
        """After a `RequestError`, `answer` can still tell the device of it."""
        self._frame = frame
        request = decode_request(frame, self._labels)
        self._fingerprint = request.fingerprint
        return request

    def answer(self, response: ClassifyResponse) -> bytes:
        labels = self._labels.get(self._fingerprint, 0)
        return encode_answer(response, self._frame, self._fingerprint, labels)
