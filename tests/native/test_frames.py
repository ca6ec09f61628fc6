"""The compact frame is the same in C as in Python."""

import random

import pytest

from pwcmoe import Classifier, Options, Station, StationRefusedError
from pwcmoe.bundle.store import Bundle
from pwcmoe.wire import frame
from pwcmoe.wire.station import failure
from pwcmoe.wire.v1.station_pb2 import ClassifyResponse, NewLabel
from tests.native.texts import drawn

TEXT = "why has the new card that I ordered last week still not arrived in the post"
SCORES = bytes([12, 3, 13, 40, 1, 41, 2, 60, 3, 70, 4, 80])


@pytest.fixture(scope="module")
def device():
    return Classifier(offline=True)


def assert_same(native, prepared, answer):
    found = native.finish(answer)
    assert native.is_answer(answer or b"") == prepared.is_answer(answer or b"")
    try:
        wanted = prepared.finish(answer)
    except StationRefusedError:
        assert found.edge_reason == "refused"
        return found
    assert (found.label, found.edge_reason) == (wanted.label, wanted.edge_reason), answer
    confidences = [each.confidence for each in wanted.ranking]
    assert [chance for _, chance in found.ranking] == pytest.approx(confidences, abs=1e-3)
    return found


def test_requests_are_the_same_bytes_and_answers_are_read_alike(native, device):
    station, earlier, reasons = Station(), None, set()
    for n, text in enumerate([TEXT * 20, *drawn(150)]):
        size, send = (400, 11, 51, 11, 3, 1, 0)[n % 7], ("all", "needed")[n % 3 == 2]
        prepared = device.prepare_frame(text, Options(send=send), frame_bytes=size)
        assert native.prepare(text, size, send=send) == prepared.request
        assert_same(native, prepared, earlier)
        earlier = prepared.request and station.handle_frame(prepared.request)
        reasons.add(assert_same(native, prepared, earlier).edge_reason)
    assert reasons == {None, "skipped", "budget"}


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (ClassifyResponse(label=76, public_model=True), None),
        (ClassifyResponse(label=77), "unavailable"),
        *((failure(s), why) for s, why in [(4, "deadline"), (8, "unavailable"), (9, "refused")]),
        *(
            (ClassifyResponse(scores=SCORES, new_labels=[NewLabel(**n) for n in new]), why)
            for new, why in [
                ([{"name": "größe", "percent": 70}, {"name": "b", "percent": 9}], None),
                ([{"name": "n" * 44, "percent": 90}], None),
                ([{"name": "n" * 45, "percent": 60}, {"name": "b", "percent": 9}], None),
                ([{"name": "n" * 45, "percent": 101}], "unavailable"),
                ([{"name": "a", "percent": 5}] * 2, "unavailable"),
                ([{"name": "card_arrival", "percent": 5}], "unavailable"),
                ([{"name": "a", "percent": 101}], "unavailable"),
            ]
        ),
    ],
)
def test_each_kind_of_answer_is_read_alike(native, device, response, reason):
    prepared = device.prepare_frame(TEXT, Options(send="all"))
    native.prepare(TEXT, 11, send="all")
    answer = frame.encode_answer(response, prepared.request, Bundle().fingerprint, 77)
    assert assert_same(native, prepared, answer).edge_reason == reason


def test_a_damaged_answer_is_judged_alike_with_its_check_right_or_wrong(native, device):
    prepared, fingerprint = device.prepare_frame(TEXT, Options(send="all")), Bundle().fingerprint
    native.prepare(TEXT, 11, send="all")
    rng, reasons = random.Random(0), set()
    for _ in range(400):
        body = bytearray(SCORES + b"\x32\x02ab\x05\x01c")[: rng.choice([1, 2, 4, 12, 13, 16, 19])]
        body[rng.randrange(len(body))] = rng.choice([0, 1, 2, 13, 97, 200])
        named = rng.choice([fingerprint] * 3 + [1])
        answer = frame._answer(rng.choice([*range(8), 6, 6]), bytes(body), prepared.request, named)
        reasons.add(assert_same(native, prepared, answer).edge_reason)
    assert reasons == {None, "deadline", "unavailable"}


def test_a_message_after_a_frame_is_a_message_again(native):
    station = Station()
    answer = station.handle_frame(native.prepare(TEXT, 11, send="all"))
    request = native.prepare(TEXT, send="all", max_bytes=10)
    assert not native.is_answer(answer)
    assert native.finish(station.handle(request)).edge_reason is None
