"""examples/chirpstack.py between a real station and a mock of ChirpStack's REST API."""

import base64
import http.client
import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness.processes import running, serving
from pwcmoe import Classifier, Station
from pwcmoe.wire.frame import decode_answer
from pwcmoe.wire.station import Status
from tests.helpers import ALL, ROOT

EXAMPLE = [sys.executable, ROOT / "examples/chirpstack.py"]
SECRETS = {"CHIRPSTACK_SECRET": "shared", "CHIRPSTACK_API_TOKEN": "key", "PWCMOE_TOKEN": "station"}
EUI = "70b3d57ed0061f2a"


def uplink(frame, **changes):
    """An UplinkEvent with the fields of the one in ChirpStack's manual, under "Event types"."""
    names = dict.fromkeys(("tenant", "application", "deviceProfile"), "kiosks")
    device = {f"{kind}Name": name for kind, name in names.items()}
    device |= {f"{kind}Id": "0b7d6a1e-52c4-4f0e-9d55-7a1c3e9b2f60" for kind in names}
    heard = {"gatewayId": "a840411e2c7b4150", "uplinkId": 7, "rssi": -109, "snr": -6.5}
    lora = {"bandwidth": 125000, "spreadingFactor": 10, "codeRate": "CR_4_5"}
    event = {
        "deduplicationId": "9f1c2b44-6e0a-4d7b-8c13-5b2e7d90a6c1",
        "time": "2026-03-11T10:00:00.123456789+00:00",
        "deviceInfo": device | {"deviceName": "kiosk 4", "devEui": EUI, "tags": {"site": "north"}},
        "devAddr": "01f3a2c4",
        "fPort": 10,
        "data": base64.b64encode(frame).decode(),
        "rxInfo": [heard | {"context": "AAECAw==", "metadata": {"region_name": "us915_0"}}],
        "txInfo": {"frequency": 902300000, "modulation": {"lora": lora}},
    }
    return json.dumps(event | changes)


class Api(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        known = self.headers["Authorization"] == "Bearer key"
        if known:
            self.server.queued.append((self.path, body))
        self.send_response(200 if known else 401)
        self.end_headers()
        self.wfile.write(b'{"id": "5d0c8f3a-1b27-4e96-a4d8-c2f07e6b9135"}' if known else b"{}")


@pytest.fixture(scope="module")
def api():
    with HTTPServer(("127.0.0.1", 0), Api) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def queued(api):
    api.queued = []
    return api.queued


@pytest.fixture(scope="module")
def start(api):
    @contextmanager
    def started(*flags, **secrets):
        urls = "--station", station, "--api", f"http://127.0.0.1:{api.server_port}/"
        command = [*EXAMPLE, "--port", 0, *urls, *flags]
        with running(command, env=os.environ | SECRETS | secrets) as both:
            yield both

    with serving("--http", "127.0.0.1:0", env=os.environ | SECRETS) as (process, _):
        station = next(said for said in process.stderr if "HTTP at" in said).split()[-1]
        yield started


@pytest.fixture(scope="module")
def bridge(start):
    with start() as (_, address):
        yield address


@pytest.fixture(scope="module")
def asked():
    return Classifier(offline=True).prepare_frame("I'm Ana Ruiz, my card was stolen", ALL)


def post(address, body, event="up", secret="shared"):
    with closing(http.client.HTTPConnection(address)) as client:
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {secret}"}
        client.request("POST", f"/?event={event}", body, headers)
        return client.getresponse().status


def test_an_uplink_gets_its_answer_queued_until_its_windows_have_closed(bridge, queued, asked):
    before = datetime.now(UTC)
    assert post(bridge, uplink(asked.request)) == 204
    ((path, body),) = queued
    item = body.pop("queueItem")
    assert (path, body) == (f"/api/devices/{EUI}/queue", {})
    heard = datetime.fromisoformat(item.pop("expiresAt")) - timedelta(seconds=2)
    assert before <= heard <= datetime.now(UTC)
    downlink = base64.b64decode(item.pop("data"))
    assert item == {"fPort": 10}
    assert downlink == Station().handle_frame(asked.request)
    answer = asked.finish(downlink)
    assert (answer.label, answer.answered_by) == ("lost_or_stolen_card", "station")


def test_a_device_of_another_contract_is_told(bridge, queued, asked):
    other = bytes([asked.request[0] ^ 1]) + asked.request[1:]
    assert post(bridge, uplink(other)) == 204
    downlink = base64.b64decode(queued[0][1]["queueItem"]["data"])
    assert decode_answer(downlink, other, 1, 77).error == Status.FAILED_PRECONDITION


def test_other_events_and_ports_are_passed_over(bridge, queued, asked):
    for event in ("join", "status", "ack", "txack", "log", "location", "integration"):
        assert post(bridge, uplink(asked.request), event) == 204
    only_mac = json.dumps({"deviceInfo": {"devEui": EUI}})
    for body in (uplink(asked.request, fPort=11), uplink(b""), only_mac):
        assert post(bridge, body) == 204
    assert queued == []


def test_bad_events_queue_nothing_and_leave_no_payload_in_the_log(start, queued, asked):
    good = uplink(asked.request)
    with start() as (process, address):
        assert post(address, good, secret="wrong") == post(address, good, secret="") == 401
        for bad in (
            b"\x0a\x24\xff",
            good[:-9],
            "[]",
            uplink(asked.request, data="not base64!"),
            uplink(asked.request, deviceInfo={"devEui": f"{EUI}/"}),
            uplink(asked.request, deviceInfo=None),
        ):
            assert post(address, bad) == 400
        assert post(address, uplink(asked.request, object="x" * (256 << 10))) == 413
        assert post(address, uplink(b"\x01\x02")) == 502
        assert queued == []
        assert post(address, good) == 204
        process.kill()
        log = process.stderr.read() + process.stdout.read()
    assert len(log.splitlines()) == 9
    hidden = json.loads(good)["data"], asked.request.hex(), EUI, "Bearer"
    assert [each for each in hidden if each in log] == []


@pytest.mark.parametrize(
    ("secrets", "cause"),
    [
        ({"PWCMOE_TOKEN": "wrong"}, "the station gave no answer, with status 401"),
        ({"CHIRPSTACK_API_TOKEN": "wrong"}, "ChirpStack queued nothing, with status 401"),
        ({}, "the station cannot be reached"),
    ],
)
def test_a_failure_beyond_it_is_named(start, queued, asked, secrets, cause):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        flags = [] if secrets else ["--station", f"http://127.0.0.1:{unheard.getsockname()[1]}"]
        with start(*flags, **secrets) as (process, address):
            assert post(address, uplink(asked.request)) == 502
            assert process.stderr.readline().startswith(cause)
    assert queued == []


@pytest.mark.parametrize(
    ("flags", "secrets", "cause"),
    [
        ([], {"CHIRPSTACK_SECRET": " "}, "set CHIRPSTACK_SECRET"),
        # A host is judged by its spelling, so this one is refused though it is loopback.
        (["--api", "http://127.1:{}"], {}, "needs TLS"),
        (["--host", "127.1"], {}, "needs TLS"),
    ],
)
def test_it_does_not_start_unprotected(api, flags, secrets, cause):
    settings = {"env": os.environ | SECRETS | secrets, "text": True, "timeout": 60}
    mock = ["--station", "http://127.0.0.1:{}", "--api", "http://127.0.0.1:{}"]
    command = [*EXAMPLE, "--port", "0", *(flag.format(api.server_port) for flag in mock + flags)]
    run = subprocess.run(command, capture_output=True, check=False, **settings)
    assert run.returncode == 2
    assert cause in run.stderr
