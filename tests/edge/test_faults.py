"""Every query gets an answer, whatever happens to the station. All of it is on loopback."""

import asyncio
import socket
import socketserver
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing

import grpc
import pytest

from harness.processes import serving
from harness.relay import Relay
from pwcmoe import Classifier, Options, RemoteStation, Replier, StationRefusedError
from pwcmoe.wire.station import RequestError, Status
from pwcmoe.wire.v1.station_pb2 import ClassifyRequest, ReplyPiece, ReplyRequest
from tests.helpers import ALL, eventually, fake_station

TEXT = "i lost my card"
BRISK = Options(send="all", deadline_ms=500)
both_calls = pytest.mark.parametrize("stream", [False, True], ids=["unary", "stream"])


def ask(edge):
    answer = edge.classify(TEXT, BRISK)
    assert answer.label == "lost_card"
    return answer.edge_reason


@both_calls
def test_the_edge_answers_alone_while_the_station_is_dead_and_is_soon_back_on_it(
    small_bundle, stream
):
    with serving("--model", small_bundle) as (process, address):
        edge = Classifier(small_bundle, station=(remote := RemoteStation(address, stream=stream)))
        eventually(lambda: ask(edge) is None, 5)
        process.kill()
        process.wait()
        assert {ask(edge) for _ in range(20)} == {"unavailable"}
    with serving("--model", small_bundle, listen=address), closing(remote):
        eventually(lambda: ask(edge) is None, 5)


@both_calls
def test_when_one_of_two_replicas_dies_the_other_takes_over(small_bundle, stream):
    with (
        serving("--model", small_bundle) as (first, one),
        serving("--model", small_bundle) as (_, other),
    ):
        with closing(RemoteStation(one, other, stream=stream)) as remote:
            edge = Classifier(small_bundle, station=remote)
            eventually(lambda: ask(edge) is None, 5)
            first.kill()
            reasons = [ask(edge) for _ in range(60)]
        assert reasons[5:] == [None] * 55


@both_calls
def test_a_relay_that_stalls_without_closing_is_left_for_a_new_connection(small_bundle, stream):
    with serving("--model", small_bundle) as (_, address), Relay(address) as relay:
        edge = Classifier(
            small_bundle, station=(remote := RemoteStation(relay.address, stream=stream))
        )
        eventually(lambda: ask(edge) is None, 5)
        relay.stalled = True
        assert {ask(edge) for _ in range(3)} == {"deadline"}
        relay.stalled = False
        eventually(lambda: ask(edge) is None, 5)
        remote.close()


def test_ten_times_overload_is_shed_and_every_query_is_answered():
    text, count = "my card has not arrived yet and " * 12, 10 * (4 + 4)

    async def flood(remote, request):
        return await asyncio.gather(*(remote.acall(request, 10) for _ in range(count)))

    with serving("--max-batch", 4, "--max-queue", 4) as (_, address):
        edge = Classifier(station=(remote := RemoteStation(address)))
        query = edge.prepare(text, ALL)
        responses = asyncio.run(flood(remote, ClassifyRequest.FromString(query.request)))
        answers = [query.finish(response.SerializeToString()) for response in responses]
        assert {answer.label for answer in answers} == {"card_arrival"}
        details = Counter(answer.edge_detail for answer in answers)
        assert details.keys() == {None, "the station is overloaded"}
        assert edge.classify(text, ALL).answered_by == "station"
        remote.close()


@both_calls
@pytest.mark.parametrize("reply", [b"", b"\xff\xff\xff", b"\x12\x03abc", b"\x18\x63", b"x" * 10**5])
def test_a_station_that_sends_nonsense_is_ignored_and_named(small_bundle, reply, stream):
    with fake_station(lambda request, context: reply) as address:
        with closing(RemoteStation(address, stream=stream)) as remote:
            answer = Classifier(small_bundle, station=remote).classify(TEXT, ALL)
        assert (answer.label, answer.edge_reason) == ("lost_card", "unavailable")
        assert answer.edge_detail


@both_calls
def test_an_oversized_response_is_not_called_overload(small_bundle, stream):
    with (
        fake_station(
            lambda *_: b"x" * 10**5, lambda *_: iter([ReplyPiece(text="x" * 10**5)])
        ) as at,
        closing(RemoteStation(at, stream=stream)) as remote,
    ):
        edge = Classifier(small_bundle, station=remote)
        results = [edge.classify(TEXT, ALL), asyncio.run(edge.aclassify(TEXT, ALL))]
        results.append(Replier(station=remote).reply(TEXT, ALL))
    assert {result.edge_detail for result in results} == {
        "a message to or from the station is too large"
    }


def test_nor_is_an_oversized_request(small_bundle):
    huge = b"x" * (5 << 20)
    with serving("--model", small_bundle) as (_, address):
        for stream in (False, True):
            with closing(RemoteStation(address, stream=stream)) as remote:
                assert remote.call(ClassifyRequest(indices=huge), 30).error == Status.OUT_OF_RANGE
        with closing(remote), pytest.raises(RequestError) as raised:
            next(remote.reply(ReplyRequest(packed_history=huge), 30))
    assert raised.value.status == Status.OUT_OF_RANGE


@both_calls
def test_a_slow_station_misses_the_deadline_in_asyncio_too(small_bundle, stream):
    with fake_station(lambda request, context: time.sleep(1) or b"") as address:
        with closing(RemoteStation(address, stream=stream)) as remote:
            edge = Classifier(small_bundle, station=remote)
            answer = asyncio.run(edge.aclassify(TEXT, Options(send="all", deadline_ms=200)))
        assert answer.edge_reason == "deadline"
        assert [token.fate for token in answer.tokens] == ["sent"] * 4


def test_a_refusal_is_an_error_and_not_a_quiet_fallback(small_bundle):
    def refuse(request, context):
        context.abort(grpc.StatusCode.PERMISSION_DENIED, "no")

    with fake_station(refuse) as address, pytest.raises(StationRefusedError):
        Classifier(small_bundle, station=address).classify(TEXT, ALL)


@pytest.mark.parametrize("tls", [False, True])
def test_a_proxy_that_hangs_up_for_a_dead_station_is_not_taken_for_a_refusal(small_bundle, tls):
    with socketserver.TCPServer(("127.0.0.1", 0), socketserver.BaseRequestHandler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        with closing(RemoteStation(f"127.0.0.1:{proxy.server_address[1]}", tls=tls)) as remote:
            assert ask(Classifier(small_bundle, station=remote)) == "unavailable"
        proxy.shutdown()


def test_a_port_that_nothing_listens_on_is_unavailable(small_bundle):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with Classifier(small_bundle, station=f"127.0.0.1:{reserved.getsockname()[1]}") as edge:
            assert ask(edge) == "unavailable"


FORKING = """
import os, sys
from pwcmoe import Classifier, Options, PwcmoeError
edge = Classifier(sys.argv[1], station=sys.argv[2])
def in_a_child():
    if not os.fork():
        try:
            print(edge.classify("i lost my card", Options(send="all")).answered_by, flush=True)
        except PwcmoeError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()
in_a_child()
print(edge.classify("i lost my card", Options(send="all")).answered_by, flush=True)
in_a_child()
"""


def test_a_fork_before_the_first_query_works_and_one_after_it_is_a_clear_error(small_bundle):
    with serving("--model", small_bundle) as (_, address):
        command = [sys.executable, "-c", FORKING, small_bundle, address]
        lines = subprocess.check_output(command, text=True, timeout=90).splitlines()
    assert lines[:2] == ["station", "station"]
    assert "does not survive a fork" in lines[2]
