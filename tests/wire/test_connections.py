"""Clients that connect and say little, against each port. All on loopback."""

import http.client
import logging
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from harness.processes import COMMAND, running
from pwcmoe import Classifier, Options, RemoteStation, Security, Station
from pwcmoe.log_limit import limited_log
from pwcmoe.progress import log
from pwcmoe.ui.server import PageServer
from pwcmoe.ui.session import Session
from pwcmoe.wire.addresses import Address
from tests.basestation.stations import Held, request, start
from tests.helpers import eventually


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def opened(url):
            address = Address.parse(url.rpartition("/")[2])
            return stack.enter_context(socket.create_connection((address.host, address.port), 10))

        yield opened


@pytest.fixture
def page(small_bundle):
    with (
        closing(RemoteStation("127.0.0.1:0")) as remote,
        closing(PageServer(Session(small_bundle, None, remote), Address("127.0.0.1", 0))) as server,
    ):
        yield server.address


@pytest.fixture
def impatient(monkeypatch):
    for module in ("wire.connections", "wire.listener", "basestation.server"):
        monkeypatch.setattr(f"pwcmoe.{module}.REQUEST_S", 0.3)


def status(url, path="/", body=None):
    with closing(http.client.HTTPConnection(url.rpartition("/")[2], timeout=10)) as client:
        client.request("POST" if body else "GET", path, body)
        return client.getresponse().status


def is_closed(client, drip=b""):
    client.setblocking(False)
    try:
        client.send(drip)
        return not client.recv(1 << 16)
    except OSError as error:
        return not isinstance(error, BlockingIOError)


def test_more_idle_clients_than_the_station_has_files_stop_no_one(small_bundle, connect):
    ports = [word for flag in ("--listen", "--http", "--metrics") for word in (flag, "127.0.0.1:0")]
    command = [
        "sh",
        "-c",
        'ulimit -n 128 && exec "$@"',
        "sh",
        *COMMAND,
        "serve",
        "--model",
        small_bundle,
    ]
    body = request(small_bundle).SerializeToString()
    with running([*command, *ports]) as (process, at), Classifier(small_bundle, station=at) as edge:
        logged = "".join(process.stderr.readline() for _ in range(3))
        posts, metrics = re.findall(r"http://[\d.:]+", logged)
        for url in [posts, metrics] * 150:
            connect(url)
        assert (status(posts, "/v1/classify", body), status(metrics, "/metrics")) == (200, 200)
        patient = Options(send="all", deadline_ms=20_000)
        assert edge.classify("i lost my card", patient).answered_by == "station"
        eventually(lambda: is_closed(connect(at)), 20)
        assert status(posts, "/v1/classify", body) == 200
        process.terminate()
        assert (process.wait(20), len(process.stderr.readlines())) == (0, 10)


def test_idle_clients_make_way_at_the_page(page, connect):
    idle = [connect(page) for _ in range(100)]
    assert status(page) == 200
    eventually(lambda: [is_closed(client) for client in idle] == [True] * 37 + [False] * 63, 10)


def test_a_client_that_is_silent_or_never_ends_its_request_is_cut(
    small_bundle, impatient, page, connect, pki
):
    head = b"POST /v1/classify HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    with (
        start(Station(small_bundle), http="127.0.0.1:0") as plain,
        start(
            Station(small_bundle), http="127.0.0.1:0", security=Security(**pki["station"])
        ) as secure,
    ):
        silent = (
            plain.address,
            secure.address,
            plain.http_url,
            secure.http_url,
            plain.metrics_address,
        )
        slow = {connect(url): b"" for url in (*silent, page)}
        for url in (plain.http_url, page):
            for start_of_it in (head + b"X-Slow: ", head + b"Content-Length: 9999\r\n\r\n"):
                slow[client := connect(url)] = b"a"
                client.sendall(start_of_it)
        eventually(lambda: all([is_closed(*item) for item in slow.items()]), 8)  # noqa: C419


def test_a_request_in_hand_neither_makes_way_nor_times_out(
    small_bundle, impatient, connect, monkeypatch
):
    monkeypatch.setattr("pwcmoe.basestation.server._HTTP_CONNECTIONS", 2)
    held, body = Held(small_bundle), request(small_bundle).SerializeToString()
    with ThreadPoolExecutor(1) as pool, start(held.station, http="127.0.0.1:0") as server:
        answer = pool.submit(status, server.http_url, "/v1/classify", body)
        assert held.entered.wait(20)
        idle = [connect(server.http_url) for _ in range(3)]
        eventually(lambda: all(map(is_closed, idle)), 10)
        held.gate.set()
        assert answer.result() == 200


def test_a_warning_is_logged_ten_times_a_minute_and_the_rest_are_counted(caplog, monkeypatch):
    def warn(times):
        for _ in range(times):
            log.warning("full")

    with limited_log(), caplog.at_level(logging.INFO):
        warn(1010)
        log.error("another")
        monkeypatch.setattr("pwcmoe.log_limit._WINDOW_S", 0)
        warn(2)
    counted = "full (1,000 earlier lines of this kind were left out)"
    assert caplog.messages == [*["full"] * 10, "another", counted, "full"]
