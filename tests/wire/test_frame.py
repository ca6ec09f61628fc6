import hashlib
import http.client
import random
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pwcmoe import Classifier, Options, PwcmoeError, Security, Station, StationRefusedError
from pwcmoe.wire import frame
from pwcmoe.wire.downlink import UNNAMED, decode_scores, encode_new_labels, encode_scores
from pwcmoe.wire.station import RequestError, Status, failure
from pwcmoe.wire.v1.station_pb2 import ClassifyRequest, ClassifyResponse
from tests.basestation.stations import metric, start
from tests.helpers import ALL

LONG = "why has the new card that I ordered last week still not arrived in the post at my home"
ASKED, FINGERPRINT = b"\x9f\x3e", 0x60A4A7D4


@pytest.fixture(scope="module")
def device():
    return Classifier(offline=True)


@pytest.fixture(scope="module")
def station():
    return Station()


def scores(labels=77, **new):
    response = encode_scores(np.log(np.random.default_rng(0).dirichlet([0.2] * labels)))
    response.new_labels.extend(encode_new_labels(new))
    return response


def carried(response, labels=77):
    answer = frame.encode_answer(response, ASKED, FINGERPRINT, labels)
    assert len(answer) == frame.answer_bytes(response, labels) <= 51
    return frame.decode_answer(answer, ASKED, FINGERPRINT, labels)


def test_the_layout_is_the_manuals():
    def check(data, bits):
        return int.from_bytes(hashlib.blake2s(data, digest_size=8).digest(), "little") % 2**bits

    named = bytes.fromhex("d4a7a460")
    request = frame.encode_request(ClassifyRequest(fingerprint=FINGERPRINT, indices=b"\x3e"))
    assert request == bytes([0x80 + check(named + b"\x3e", 6), 0x3E])
    for response, prefix, kind, body in [
        (failure(9), bytes(4), 0, b"\x09"),
        (ClassifyResponse(label=5, public_model=True), named, 7, b"\x05\x01"),
        (scores(pin=0.5), named, 6, scores().scores + b"\x32\x03pin"),
    ]:
        header = kind * 2**21 + check(prefix + request + bytes([kind]) + body, 21)
        assert frame.encode_answer(response, request, FINGERPRINT, 77) == header.to_bytes(3) + body


@pytest.mark.parametrize("size", [2, 5, 11, 51])
def test_a_frame_fits_and_gives_the_answer_of_a_message_with_its_words(device, station, size):
    framed = device.prepare_frame(LONG, ALL, frame_bytes=size)
    plain = device.prepare(LONG, replace(ALL, max_bytes=size - 1))
    expected = plain.finish(plain.request and station.handle(plain.request))
    if expected.edge_reason == "budget":
        assert (framed.request, framed.finish(None)) == (None, expected)
        return
    assert framed.request[1:] == expected.uplink
    assert len(framed.request) <= size
    sizes = {"request_bytes": len(framed.request), "downlink_bytes": 15}
    assert framed.finish(station.handle_frame(framed.request)) == replace(expected, **sizes)


def test_the_tightest_limit_holds_and_is_11_bytes_by_default(device):
    assert 9 < len(device.prepare_frame(LONG, ALL).request) <= 11
    assert len(device.prepare_frame(LONG, Options(send="all", max_bytes=4)).request) <= 5
    assert device.prepare_frame(LONG, ALL, frame_bytes=0).finish(None).edge_reason == "budget"
    for bad in (-1, 11.5, None):
        with pytest.raises(PwcmoeError, match="frame_bytes"):
            device.prepare_frame(LONG, frame_bytes=bad)


def test_a_secret_does_not_change_the_frame(device):
    texts = [f"I am {who} and my card is lost" for who in ("Ana Ruiz", "Bartholomew Okonkwo")]
    (only,) = {device.prepare_frame(text, ALL).request for text in texts}
    assert only


def test_a_late_answer_is_not_taken_for_a_newer_query(device, station):
    old, new = (device.prepare_frame(text, ALL) for text in ("my card is lost", "change my pin"))
    refusal = frame.encode_answer(failure(Status.FAILED_PRECONDITION), old.request, 0, 0)
    for late in (station.handle_frame(old.request), refusal):
        assert old.is_answer(late)
        assert not new.is_answer(late)
        assert new.finish(late) == new.finish(None)
    assert new.finish(None).edge_reason == "deadline"


def test_another_contract_is_refused_by_the_station_or_else_by_the_device():
    rng, passed = random.Random(0), 0
    for _ in range(6400):
        ours, theirs = rng.getrandbits(32), rng.getrandbits(32)
        asked = frame.encode_request(ClassifyRequest(fingerprint=ours, indices=rng.randbytes(10)))
        try:
            frame.decode_request(asked, [theirs])
        except RequestError:
            continue
        passed += 1
        answer = frame.encode_answer(ClassifyResponse(label=1), asked, theirs, 77)
        assert frame.decode_answer(answer, asked, ours, 77) is None
    assert 70 < passed < 130


def test_a_refusal_reaches_the_device_and_each_contract_is_served(device, station, small_bundle):
    one, both = Station(small_bundle), Station(small_bundle, station.bundles[0].path)
    texts = ["my card is lost", "change my pin", LONG]
    ours = [device.prepare_frame(text, ALL) for text in texts]
    # One request in 64 passes the station's check, and the toy contract differs from run to run.
    refused = next(e for e in ours if one.handle_frame(e.request)[3:] == b"\x09")
    with pytest.raises(StationRefusedError, match="does not host"):
        refused.finish(one.handle_frame(refused.request))
    for asked in (refused, Classifier(small_bundle, offline=True).prepare_frame(texts[0], ALL)):
        assert asked.finish(both.handle_frame(asked.request)).answered_by == "station"


@pytest.mark.parametrize(
    ("given", "status"), [(b"", 3), (b"\x80", 3), (b"\x0d\x01\x02", 3), (b"\xc0\x3e", 12)]
)
def test_what_is_no_frame_of_this_version_gets_an_error(station, given, status):
    assert frame.decode_answer(station.handle_frame(given), given, 1, 77) == failure(status)


def test_a_bundle_that_sends_embeddings_makes_no_frame(paper_bundle):
    with pytest.raises(PwcmoeError, match="embeddings"):
        Classifier(paper_bundle, offline=True).prepare_frame("my card is lost")


@pytest.mark.parametrize("labels", [2, 77, 256, 257, 1000])
def test_each_kind_of_answer_arrives_whole(labels):
    for response in (
        scores(labels),
        scores(labels, freeze_card=0.6, größe=0.2),
        ClassifyResponse(label=0),
        ClassifyResponse(label=labels - 1, public_model=True),
        failure(Status.RESOURCE_EXHAUSTED),
    ):
        assert carried(response, labels) == response


def test_scores_give_way_to_a_likelier_name():
    response = scores(**{"n" * 42: 0.9})
    heard = carried(response)
    before = decode_scores(response.scores, 77)
    assert heard.new_labels == response.new_labels
    assert (decode_scores(heard.scores, 77) == np.maximum(before, np.sort(before)[-2])).all()


@pytest.mark.parametrize(("name", "chance"), [("n" * 45, 0.9), ("n" * 35, 0.3), ("é" * 200, 0.5)])
def test_a_name_that_does_not_fit_still_takes_its_share(device, station, name, chance):
    asked, fingerprint = (
        device.prepare_frame("my card was stolen", ALL),
        station.bundles[0].fingerprint,
    )
    response = station.call(frame.decode_request(asked.request, [fingerprint]))
    sure = asked.finish(frame.encode_answer(response, asked.request, fingerprint, 77))
    response.new_labels.extend(encode_new_labels({name: chance}))
    answer = asked.finish(frame.encode_answer(response, asked.request, fingerprint, 77))
    assert [each.label for each in answer.ranking] == [each.label for each in sure.ranking]
    assert answer.confidence == pytest.approx(sure.confidence * (1 - chance))
    assert answer.unsure or chance < 0.9


@given(st.dictionaries(st.text("aé€", min_size=1, max_size=50), st.integers(1, 9), max_size=3))
def test_no_names_make_an_answer_too_long(new):
    for labels in (77, 300):
        response = scores(labels)
        shares = {name: weight / (1 + sum(new.values())) for name, weight in new.items()}
        response.new_labels.extend(encode_new_labels(shares))
        heard = carried(response, labels)
        assert all(each in response.new_labels or each.name == UNNAMED for each in heard.new_labels)
        assert len({sum(each.percent for each in r.new_labels) for r in (heard, response)}) == 1
        assert len(decode_scores(heard.scores, labels)) == labels


def test_a_served_station_takes_frames_by_post(device, station):
    def post(server, body, token):
        host = server.http_url.partition("//")[2]
        with closing(http.client.HTTPConnection(host)) as client:
            client.request("POST", "/v1/frame", body, {"Authorization": f"Bearer {token}"})
            return (response := client.getresponse()).status, response.read()

    asked = device.prepare_frame(LONG, ALL).request
    other = bytes([asked[0] ^ 1]) + asked[1:]
    with start(station, http="127.0.0.1:0", security=Security(token="right")) as server:
        assert post(server, asked, "right") == (200, station.handle_frame(asked))
        assert post(server, other, "right") == (412, station.handle_frame(other))
        assert post(server, asked, "wrong")[0] == 401
        assert metric(server, "pwcmoe_requests_total") == 3
