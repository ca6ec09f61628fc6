"""A request and its answer in as few bytes as will do, for links such as LoRaWAN.

A request spends one byte on its header, which is too little to name a contract for certain. So the
answer's longer check covers the whole fingerprint, and the request too. That spares a sequence
number: an answer that comes late passes only for the same bytes, to which it is still the answer.
"""

import hashlib
from collections.abc import Iterable
from itertools import islice

from pwcmoe.wire.downlink import UNNAMED, entry_bytes, entry_count
from pwcmoe.wire.station import RequestError, Status, failure
from pwcmoe.wire.v1.station_pb2 import ClassifyRequest, ClassifyResponse, NewLabel

REQUEST_HEADER_BYTES = 1
ANSWER_HEADER_BYTES = 3
MAX_ANSWER_BYTES = 51
"""What the slowest downlink of LoRaWAN's EU868 carries. That of US915 carries 53."""

_VERSION, _LATER_VERSION, _REQUEST_CHECK_BITS = 0b10, 0b11, 6
_ANSWER_CHECK_BITS = 21
# Each kind between these two is a number of scores.
_ERROR, _LABEL = 0, 7
_NAME_HEAD = 2
"""A new label's percent, and the size of its name."""


def encode_request(request: ClassifyRequest) -> bytes:
    check = _check(_REQUEST_CHECK_BITS, request.fingerprint, request.indices)
    return bytes([_VERSION << _REQUEST_CHECK_BITS | check]) + request.indices


def decode_request(frame: bytes, fingerprints: Iterable[int]) -> ClassifyRequest:
    """The request under the first of these contracts whose check it passes."""
    version = frame[0] >> _REQUEST_CHECK_BITS if frame else None
    if version == _LATER_VERSION:
        raise RequestError(Status.UNIMPLEMENTED, "the frame is of a later version")
    if version != _VERSION or len(frame) == REQUEST_HEADER_BYTES:
        raise RequestError(Status.INVALID_ARGUMENT, "not a frame")
    for fingerprint in fingerprints:
        request = ClassifyRequest(fingerprint=fingerprint, indices=frame[REQUEST_HEADER_BYTES:])
        if encode_request(request) == frame:
            return request
    raise RequestError(Status.FAILED_PRECONDITION, "the frame is for no bundle that is hosted here")


def encode_answer(
    response: ClassifyResponse, request_frame: bytes, fingerprint: int, labels: int
) -> bytes:
    """`labels` is how many the contract has. An error depends on neither that nor `fingerprint`."""
    return _answer(*_body(response, labels), request_frame, fingerprint)


def answer_bytes(response: ClassifyResponse, labels: int = 256) -> int:
    return ANSWER_HEADER_BYTES + len(_body(response, labels)[1])


def decode_answer(
    answer: bytes, request_frame: bytes, fingerprint: int, labels: int
) -> ClassifyResponse | None:
    """None if it does not answer this request. A body that makes no sense gives no result."""
    if not ANSWER_HEADER_BYTES < len(answer) <= MAX_ANSWER_BYTES:
        return None
    kind = int.from_bytes(answer[:ANSWER_HEADER_BYTES]) >> _ANSWER_CHECK_BITS
    body, size = answer[ANSWER_HEADER_BYTES:], entry_bytes(labels)
    if _answer(kind, body, request_frame, fingerprint) != answer:
        return None
    if kind == _ERROR and len(body) == 1:
        return failure(body[0])
    if kind == _LABEL and len(body) == size and body[-1] <= 1:
        label = int.from_bytes(body[:-1], "little")
        return ClassifyResponse(label=label, public_model=bool(body[-1]))
    if _ERROR < kind <= entry_count(labels) and len(body) >= kind * size:
        new = _read_new_labels(body[kind * size :])
        if new is not None:
            return ClassifyResponse(scores=_filled(body[: kind * size], labels), new_labels=new)
    return ClassifyResponse()


def _check(bits: int, fingerprint: int, data: bytes) -> int:
    digest = hashlib.blake2s(fingerprint.to_bytes(4, "little") + data, digest_size=8).digest()
    return int.from_bytes(digest, "little") % (1 << bits)


def _answer(kind: int, body: bytes, request_frame: bytes, fingerprint: int) -> bytes:
    # A station must be able to tell a device that it does not know its contract.
    named = 0 if kind == _ERROR else fingerprint
    check = _check(_ANSWER_CHECK_BITS, named, request_frame + bytes([kind]) + body)
    return (kind << _ANSWER_CHECK_BITS | check).to_bytes(ANSWER_HEADER_BYTES) + body


def _body(response: ClassifyResponse, labels: int) -> tuple[int, bytes]:
    size = entry_bytes(labels)
    match response.WhichOneof("result"):
        case "scores":
            return _scores(response, size)
        case "label":
            label = response.label.to_bytes(size - 1, "little")
            return _LABEL, label + bytes([response.public_model])
        case _:
            return _ERROR, bytes([response.error or Status.OUT_OF_RANGE])


def _scores(response: ClassifyResponse, size: int) -> tuple[int, bytes]:
    room, scores, names = MAX_ANSWER_BYTES - ANSWER_HEADER_BYTES, response.scores, b""
    old_percent, left_out = 100 - sum(label.percent for label in response.new_labels), 0
    for n, label in enumerate(response.new_labels, 1):
        name = label.name.encode()
        spare = _NAME_HEAD if left_out or n < len(response.new_labels) else 0
        left = room - len(names) - _NAME_HEAD - len(name) - spare
        # The scores give way to a label that is likelier than all of theirs together.
        if left >= (size if label.percent > old_percent else len(scores)):
            names += bytes([label.percent, len(name)]) + name
            scores = scores[: left - left % size]
        else:
            left_out += label.percent
    # Without this share, the edge would be sure of a label that the station thinks unlikely.
    unnamed = bytes([left_out, 0]) if left_out else b""
    return len(scores) // size, scores + names + unnamed


def _filled(scores: bytes, labels: int) -> bytes:
    """As many entries as a response has. A label that is left out has the last score anyway."""
    size = entry_bytes(labels)
    listed = [scores[at : at + size - 1] for at in range(0, len(scores), size)]
    every = (label.to_bytes(size - 1, "little") for label in range(labels))
    more = (label + scores[-1:] for label in every if label not in listed)
    return scores + b"".join(islice(more, entry_count(labels) - len(listed)))


def _read_new_labels(data: bytes) -> list[NewLabel] | None:
    found = []
    while data:
        if len(data) < _NAME_HEAD or len(data) < (end := _NAME_HEAD + data[1]):
            return None
        if 0 in (name := data[_NAME_HEAD:end]):
            return None
        try:
            found.append(NewLabel(name=name.decode() or UNNAMED, percent=data[0]))
        except UnicodeDecodeError:
            return None
        data = data[end:]
    return found
