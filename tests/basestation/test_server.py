import asyncio
import os
import queue
import subprocess
import sys
import threading
import time
from contextlib import closing

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from harness.processes import serving
from pwcmoe import (
    Classifier,
    PwcmoeError,
    RemoteStation,
    Server,
    ServerOptions,
    Station,
    StationRefusedError,
)
from pwcmoe.bundle.store import Bundle
from pwcmoe.wire.station import SERVICE, Status
from pwcmoe.wire.v1.station_pb2 import ClassifyRequest
from pwcmoe.wire.v1.station_pb2_grpc import BaseStationStub
from tests import toy
from tests.basestation.stations import Held, metric, request, start, stub
from tests.helpers import ALL, NO_PROXY, eventually


def test_one_station_hosts_several_bundles_and_refuses_any_other(small_bundle, paper_bundle):
    with start(Station(small_bundle, paper_bundle)) as server:
        for model in (small_bundle, paper_bundle):
            with Classifier(model, station=server.address) as edge:
                assert edge.classify("show my balance", ALL) == Classifier(model).classify(
                    "show my balance", ALL
                )
        with pytest.raises(StationRefusedError, match="does not host this model"):
            Classifier(station=server.address).classify("show my balance", ALL)
        assert metric(server, "pwcmoe_requests_total", status="OK") == 2
        assert metric(server, "pwcmoe_requests_total", status="FAILED_PRECONDITION") == 1
        assert metric(server, "pwcmoe_expert_tokens_total") == 3 + (3 + 2)
        assert metric(server, "pwcmoe_compute_seconds_count") == 2
        assert metric(server, "pwcmoe_queue_seconds_count") == 2


def test_an_answer_does_not_depend_on_what_shares_its_batch(built_in):
    model = Station().models[0]
    requests = [built_in.prepare(text, ALL).request for text, _ in toy.rows(40)]
    inputs = [model.decode(ClassifyRequest.FromString(each)) for each in requests]
    alone = [model.run([one])[0].response.scores for one in inputs]
    together = [result.response.scores for result in model.run(inputs)]
    assert [scores[0] for scores in together] == [scores[0] for scores in alone]
    # Padding changes the order of a few float sums, which can tip one rounding.
    assert sum(a == b for a, b in zip(alone, together, strict=True)) >= 36


def test_a_brief_request_is_answered_on_the_spot_and_a_long_one_by_the_compute_thread(built_in):
    (model,) = (station := Station()).models
    run, threads = model.run, []
    model.run = lambda batch: threads.append(threading.current_thread().name) or run(batch)
    brief, long = (built_in.prepare("where is my card ? " * n, ALL).request for n in (1, 20))
    with start(station) as server:
        for data in (brief, long, brief):
            time.sleep(0.01)
            response = stub(server).Classify(ClassifyRequest.FromString(data))
            assert response.SerializeToString() == station.handle(data)
        assert metric(server, "pwcmoe_batch_size_sum") == 3
    assert threads[::2] == ["pwcmoe-server", "pwcmoe-compute", "pwcmoe-server"]


def test_requests_that_come_during_a_batch_share_the_next_and_a_full_queue_sheds(small_bundle):
    held, message = Held(small_bundle), request(small_bundle)
    with start(held.station, max_queue=5) as server:
        client = stub(server)
        first = client.Classify.future(message)
        assert held.entered.wait(10)
        waiting = [client.Classify.future(message) for _ in range(5)]
        eventually(lambda: metric(server, "pwcmoe_queue_length") == 5, 10)
        assert client.Classify.future(message).code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        held.gate.set()
        assert all(call.result() == first.result() for call in waiting)
        assert held.batches == [1, 5]
        assert metric(server, "pwcmoe_batch_size_sum") == 6


def test_a_request_that_expires_in_the_queue_is_not_computed(small_bundle):
    held, message = Held(small_bundle), request(small_bundle)
    with start(held.station) as server:
        client = stub(server)
        first = client.Classify.future(message)
        assert held.entered.wait(10)
        assert client.Classify.future(message, 0.2).code() == grpc.StatusCode.DEADLINE_EXCEEDED
        time.sleep(0.1)
        held.gate.set()
        assert first.result() == client.Classify(message)
        assert held.batches == [1, 1]


def test_a_bad_request_fails_alone(small_bundle, paper_bundle):
    good, width = request(paper_bundle), 32
    paper, default = good.fingerprint, Bundle(small_bundle).fingerprint

    def embeddings(values):
        return ClassifyRequest(fingerprint=paper, embeddings=np.array(values, "<f2").tobytes())

    bad = [
        embeddings([np.nan] * width),
        embeddings([np.inf] * width),
        embeddings([0] * (width + 1)),
        embeddings([0] * width * 257),
        embeddings([]),
        ClassifyRequest(fingerprint=paper, indices=b"\x80"),
        ClassifyRequest(fingerprint=default),
        ClassifyRequest(fingerprint=default, indices=b"\x00"),
        ClassifyRequest(fingerprint=default, indices=b"\x01" * 5000),
    ]
    with start(Station(small_bundle, paper_bundle)) as server:
        client = stub(server)
        responses = list(client.ClassifyStream(m for one in bad for m in (one, good)))
        assert {response.error for response in responses[::2]} == {Status.INVALID_ARGUMENT}
        assert all(response.pooled.vector for response in responses[1::2])
        assert client.Classify.future(bad[0]).code() == grpc.StatusCode.INVALID_ARGUMENT


def test_a_request_that_crashes_the_model_fails_alone_and_is_not_quoted(paper_bundle, caplog):
    held, poison = Held(paper_bundle), request(paper_bundle, "balance")
    hosted, good = held.station.models[0], request(paper_bundle)
    run = hosted.run
    hosted.run = lambda batch: run(batch) if min(map(len, batch)) > 1 else int("balance")
    with start(held.station) as server:
        client = stub(server)
        calls = [client.Classify.future(good)]
        assert held.entered.wait(10)
        calls += [client.Classify.future(message) for message in (good, poison, good)]
        eventually(lambda: metric(server, "pwcmoe_queue_length") == 3, 10)
        held.gate.set()
        assert [call.code().name for call in calls] == ["OK", "OK", "INTERNAL", "OK"]
        assert "balance" not in calls[2].details() + caplog.text


def test_a_client_over_its_rate_limit_is_refused(small_bundle):
    message = request(small_bundle)
    with start(Station(small_bundle), rate_limit_per_s=0.01) as server:
        codes = [stub(server).Classify.future(message).code().name for _ in range(3)]
    assert codes == ["OK", "RESOURCE_EXHAUSTED", "RESOURCE_EXHAUSTED"]


def test_stopping_reports_not_serving_and_finishes_the_call_in_hand(small_bundle):
    held = Held(small_bundle)
    server = start(held.station)
    channel = grpc.insecure_channel(server.address, NO_PROXY)
    states = health_pb2_grpc.HealthStub(channel).Watch(
        health_pb2.HealthCheckRequest(service=SERVICE)
    )
    assert next(states).status == health_pb2.HealthCheckResponse.SERVING
    call = BaseStationStub(channel).Classify.future(request(small_bundle))
    assert held.entered.wait(10)
    stopping = threading.Thread(target=server.stop)
    stopping.start()
    assert next(states).status == health_pb2.HealthCheckResponse.NOT_SERVING
    states.cancel()
    held.gate.set()
    assert call.result().scores
    stopping.join()


def test_idle_streams_do_not_hold_up_sigterm_or_cause_a_traceback(small_bundle):
    with serving("--model", small_bundle, "--grace-s", 600) as (process, address):
        channel = grpc.insecure_channel(address, NO_PROXY)
        states = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
        next(states)
        with closing(RemoteStation(address, stream=True)) as remote:
            assert remote.call(request(small_bundle), 20).scores
            process.terminate()
            _, logged = process.communicate(timeout=30)
    assert (process.returncode, [line.split()[0] for line in logged.splitlines()]) == (
        0,
        ["Hosting"],
    )


def test_stopping_answers_the_requests_in_hand_on_a_stream_and_then_ends_it(small_bundle):
    held, outbox = Held(small_bundle), queue.SimpleQueue()
    server, message = start(held.station, grace_s=600), request(small_bundle)
    responses = stub(server).ClassifyStream(iter(outbox.get, None), 30)
    outbox.put(message)
    assert held.entered.wait(10)
    outbox.put(message)
    eventually(lambda: metric(server, "pwcmoe_queue_length") == 1, 10)
    (stopping := threading.Thread(target=server.stop, daemon=True)).start()
    stopping.join(1)
    held.gate.set()
    assert [bool(next(responses).scores) for _ in range(2)] == [True, True]
    assert (responses.code().name, responses.details()) == (
        "UNAVAILABLE",
        "the station is stopping",
    )
    stopping.join(30)
    assert not stopping.is_alive()
    outbox.put(None)


def test_a_call_that_outlasts_the_grace_period_is_cut_with_no_traceback(
    small_bundle, capfd, caplog
):
    held = Held(small_bundle)
    server = start(held.station, grace_s=0.2)
    call = stub(server).Classify.future(request(small_bundle), 15)
    assert held.entered.wait(10)
    call.add_done_callback(lambda _: held.gate.set())
    server.stop()
    assert call.code().name in ("UNAVAILABLE", "CANCELLED")
    assert "Traceback" not in capfd.readouterr().err + caplog.text


def test_a_stream_longer_than_its_window_is_answered_in_full(small_bundle):
    with start(Station(small_bundle)) as server:
        responses = stub(server).ClassifyStream(iter([request(small_bundle)] * 300), 30)
        assert [response.error for response in responses] == [0] * 300


FORKING = """
import multiprocessing, os, sys, time
from pwcmoe import Classifier, Options, Policy, PwcmoeError, RemoteStation
from pwcmoe import Server, ServerOptions, Station

def ask(address, stream=False):
    remote = RemoteStation(address, stream=stream)
    edge = Classifier(sys.argv[1], station=remote, policy=Policy(ner="none"))
    print(edge.classify("i lost my card", Options(send="all")).answered_by, flush=True)
    return remote

def serve_and_ask():
    with Server(Station(sys.argv[1]), ServerOptions(listen="127.0.0.1:0")) as server:
        ask(server.address).close()

def with_os():
    if not (child := os.fork()):
        serve_and_ask()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0

def with_multiprocessing():
    child = multiprocessing.get_context("fork").Process(target=serve_and_ask)
    child.start()
    child.join()
    assert child.exitcode == 0

with_os()
with Server(Station(sys.argv[1]), ServerOptions(listen="127.0.0.1:0")) as server:
    for fork in (with_os, with_multiprocessing):
        try:
            fork()
        except PwcmoeError as error:
            print(str(error).partition(";")[0], flush=True)
    try:
        Server(Station(sys.argv[1]), ServerOptions(listen=server.address))
    except PwcmoeError as error:
        kept = error
    idle = ask(server.address, stream=True)
idle.close()
with_os()
with_multiprocessing()
"""


def test_a_fork_is_refused_while_a_server_runs_and_works_before_and_after(small_bundle):
    command = [sys.executable, "-c", FORKING, small_bundle]
    lines = subprocess.check_output(command, text=True, timeout=120).splitlines()
    refusal = "a process cannot fork while it runs a Server"
    assert lines == ["station", refusal, refusal, "station", "station", "station"]


def test_options_come_from_the_environment_and_sigterm_stops_the_process_cleanly(
    small_bundle, paper_bundle
):
    models = os.pathsep.join(map(str, (small_bundle, paper_bundle)))
    environment = os.environ | {"PWCMOE_MODEL": models, "PWCMOE_RATE_LIMIT_PER_S": "0.01"}
    with serving(env=environment) as (process, address):
        with Classifier(paper_bundle, station=address) as edge:
            answers = [asyncio.run(edge.aclassify("i lost my card")) for _ in range(2)]
        process.terminate()
        assert process.wait(10) == 0
    assert [answer.edge_reason for answer in answers] == [None, "unavailable"]


def test_every_option_of_serve_has_an_environment_variable():
    from typer.main import get_command

    from pwcmoe.cli.main import app

    options = get_command(app).commands["serve"].params
    assert [o.envvar for o in options] == [
        f"PWCMOE_{o.opts[0][2:].upper()}".replace("-", "_") for o in options
    ]


def test_a_port_in_use_is_not_shared(small_bundle):
    station = Station(small_bundle)
    with start(station) as server, pytest.raises(PwcmoeError, match="cannot listen"):
        Server(station, ServerOptions(listen=server.address))


def test_plain_text_beyond_loopback_needs_a_flag():
    with pytest.raises(PwcmoeError, match="--allow-plaintext"):
        ServerOptions(listen="0.0.0.0:50051")
    assert ServerOptions(listen="0.0.0.0:50051", allow_plaintext=True).allow_plaintext
