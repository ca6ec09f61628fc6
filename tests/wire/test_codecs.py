from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pwcmoe import Station
from pwcmoe.bundle.store import Bundle
from pwcmoe.wire import downlink
from pwcmoe.wire.uplink import (
    MAX_TOKENS,
    EmbeddingCodec,
    IndexCodec,
    WireError,
    decode_embeddings,
    huffman_bits,
)
from pwcmoe.wire.v1.station_pb2 import ClassifyRequest, ClassifyResponse
from tests.helpers import ALL

COUNTS = st.lists(st.integers(1, 10**6), min_size=2, max_size=60)


@given(COUNTS, st.data())
def test_indices_come_back_and_their_size_is_known_beforehand(counts, data):
    codec = IndexCodec(huffman_bits(counts))
    indices = data.draw(st.lists(st.integers(0, len(counts) - 1), min_size=1, max_size=MAX_TOKENS))
    payload = codec.encode(indices)
    assert codec.decode(payload) == indices
    assert codec.size(indices) == len(payload) >= codec.size(indices[:-1])


@given(COUNTS, st.binary(max_size=40))
def test_any_bytes_are_refused_or_are_the_one_encoding_of_their_words(counts, payload):
    codec = IndexCodec(huffman_bits(counts))
    with suppress(WireError):
        assert codec.encode(codec.decode(payload)) == payload


def test_the_code_is_the_canonical_one_of_rfc_1951():
    # The RFC's example: F is 00, A is 010 and H is 1111. A one bit ends the message.
    assert IndexCodec([3, 3, 3, 3, 3, 2, 4, 4]).encode([5, 0, 7]) == bytes([0b00010111, 0b11000000])


def test_too_many_tokens_are_refused():
    codec = IndexCodec([1, 1])
    with pytest.raises(WireError, match="256"):
        codec.decode(codec.encode([1] * (MAX_TOKENS + 1)))


def test_embeddings_come_back_to_half_precision():
    table = np.random.default_rng(0).normal(size=(5, 8)).astype(np.float32)
    payload = EmbeddingCodec(table).encode([3, 1])
    np.testing.assert_allclose(decode_embeddings(payload, 8), table[[3, 1]], rtol=1e-3)


@given(st.sampled_from([2, 6, 77, 256, 257, 5000]), st.integers(0, 1000))
def test_scores_keep_the_best_label_and_fit_14_bytes(labels, seed):
    log_p = np.log(np.random.default_rng(seed).dirichlet(np.ones(labels))).astype(np.float32)
    response = downlink.encode_scores(log_p)
    decoded = downlink.decode_scores(response.scores, labels)
    assert response.ByteSize() <= 14
    assert decoded[log_p.argmax()] == decoded.max() == pytest.approx(log_p.max(), abs=1 / 31)


@pytest.fixture(scope="module")
def station(small_bundle, paper_bundle):
    return Station(small_bundle, paper_bundle)


PAYLOADS = st.binary(max_size=20) | st.binary(min_size=64, max_size=64)


@pytest.fixture(scope="module")
def requests(small_bundle, paper_bundle):
    hosted = st.sampled_from([Bundle(path).fingerprint for path in (small_bundle, paper_bundle)])
    return st.one_of(
        st.builds(ClassifyRequest, fingerprint=hosted, indices=PAYLOADS),
        st.builds(ClassifyRequest, fingerprint=hosted, embeddings=PAYLOADS),
    ).map(ClassifyRequest.SerializeToString)


@given(st.data())
def test_a_station_gives_any_bytes_a_result_or_an_error(station, requests, data):
    request_bytes = data.draw(st.binary(max_size=30) | requests)
    response = ClassifyResponse.FromString(station.handle(request_bytes))
    assert response.WhichOneof("result") in ("scores", "pooled", "error")


@given(st.binary(max_size=20) | st.binary(min_size=12, max_size=12).map(b"\x12\x0c".__add__))
def test_an_edge_answers_whatever_comes_back(built_in, response):
    is_refusal = response[:2] in (b"\x20\x07", b"\x20\x09", b"\x20\x10")
    if not is_refusal:
        answer = built_in.prepare("where is my card", ALL).finish(response)
        assert answer.uplink
        assert answer.label in built_in.labels
        assert 0 <= answer.confidence <= 1
