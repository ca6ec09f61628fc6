"""The two uplink codecs. Both encode codebook indices, so neither can carry a private token."""

import heapq
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

MAX_TOKENS = 256
"""The most tokens that one request may hold."""


class WireError(ValueError):
    """Bytes that are not a valid message."""


def huffman_bits(counts: Sequence[int]) -> list[int]:
    """The length of each symbol's code in a Huffman code for two or more symbols."""
    bits = [0] * len(counts)
    heap = [(count, [symbol]) for symbol, count in enumerate(counts)]
    heapq.heapify(heap)
    while len(heap) > 1:
        (left_count, left), (right_count, right) = heapq.heappop(heap), heapq.heappop(heap)
        for symbol in left + right:
            bits[symbol] += 1
        heapq.heappush(heap, (left_count + right_count, left + right))
    return bits


class IndexCodec:
    """A canonical prefix code (RFC 1951, section 3.2.2), ended by a one bit and zero padding."""

    def __init__(self, code_bits: Sequence[int]) -> None:
        self._codes = [""] * len(code_bits)
        code = previous = 0
        for bits, index in sorted((bits, index) for index, bits in enumerate(code_bits)):
            code <<= bits - previous
            self._codes[index] = f"{code:0{bits}b}"
            code, previous = code + 1, bits
        self._indices = {code: index for index, code in enumerate(self._codes)}
        self._longest = max(code_bits)
        self._max_bytes = MAX_TOKENS * self._longest // 8 + 1

    def size(self, indices: Sequence[int]) -> int:
        return sum(len(self._codes[index]) for index in indices) // 8 + 1 if indices else 0

    def encode(self, indices: Sequence[int]) -> bytes:
        return from_bits(self.bits(indices))

    def decode(self, payload: bytes) -> list[int]:
        if len(payload) > self._max_bytes:
            raise WireError(f"the uplink holds more than {MAX_TOKENS} tokens")
        indices, end = self.read(bits := to_bits(payload), 0, len(bits))
        if end < len(bits):
            raise WireError("the uplink ends inside a word")
        _check_count(len(indices))
        return indices

    def bits(self, indices: Sequence[int]) -> str:
        return "".join(self._codes[index] for index in indices)

    def read(self, bits: str, start: int, most: int) -> tuple[list[int], int]:
        """Up to `most` whole words from `start`, and where they end."""
        indices = list[int]()
        for end in range(start + 1, min(len(bits), start + most * self._longest) + 1):
            if (index := self._indices.get(bits[start:end])) is not None:
                indices.append(index)
                start = end
            if len(indices) == most or end - start >= self._longest:
                break
        return indices, start


def from_bits(bits: str) -> bytes:
    """Ended by a one bit and zero padding. No bits take no bytes."""
    return (int(bits + "1", 2) << ~len(bits) % 8).to_bytes(len(bits) // 8 + 1) if bits else b""


def to_bits(payload: bytes) -> str:
    if not payload or not payload[-1]:
        raise WireError("the uplink has no end mark")
    return f"{int.from_bytes(payload):0{8 * len(payload)}b}".rstrip("0")[:-1]


class EmbeddingCodec:
    """One little-endian float16 embedding a token, as in the paper."""

    def __init__(self, codebook_vectors: Floats) -> None:
        self._vectors = codebook_vectors.astype("<f2")

    def size(self, indices: Sequence[int]) -> int:
        return len(indices) * int(self._vectors[0].nbytes)

    def encode(self, indices: Sequence[int]) -> bytes:
        return self._vectors[list(indices)].tobytes()


def decode_embeddings(payload: bytes, width: int) -> Floats:
    count, rest = divmod(len(payload), 2 * width)
    if rest:
        raise WireError(f"the uplink is not a whole number of embeddings of width {width}")
    _check_count(count)
    return decode_float16(payload).reshape(count, width)


def decode_float16(data: bytes) -> Floats:
    values = np.frombuffer(data, "<f2")
    if not np.isfinite(values).all():
        raise WireError("a vector holds a value that is not finite")
    return values.astype(np.float32)


def _check_count(count: int) -> None:
    if not 1 <= count <= MAX_TOKENS:
        raise WireError(f"the uplink must hold 1 to {MAX_TOKENS} tokens")


UplinkCodec = IndexCodec | EmbeddingCodec
