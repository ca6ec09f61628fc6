"""Clients that know only protos/ and docs/wire-format.md."""

import base64
import json
import subprocess
import sys

import pytest

from pwcmoe import Server, ServerOptions, Station
from pwcmoe.bundle.store import BUILT_IN
from tests.helpers import ALL, ROOT, program


@pytest.fixture(scope="module")
def address():
    with Server(Station(), ServerOptions(listen="127.0.0.1:0")) as server:
        yield server.address


def test_the_example_client_needs_nothing_from_the_package(address):
    script = ROOT / "examples/bare_client.py"
    command = [sys.executable, "-X", "importtime", script, BUILT_IN, address, "my card was stolen"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "lost_or_stolen_card"
    assert "pwcmoe" not in run.stderr


@pytest.mark.parametrize("schema", [[], ["-proto", "protos/pwcmoe/wire/v1/station.proto"]])
def test_grpcurl_gets_a_right_answer_by_reflection_or_from_the_proto(address, built_in, schema):
    manifest = json.loads((BUILT_IN / "manifest.json").read_text())
    uplink = base64.b64encode(built_in.classify("my card was stolen", ALL).uplink).decode()
    request = json.dumps({"fingerprint": int(manifest["fingerprint"], 16), "indices": uplink})
    command = [program("grpcurl"), "-plaintext", *schema, "-d", request, address]
    reply = subprocess.check_output([*command, "pwcmoe.wire.v1.BaseStation/Classify"], cwd=ROOT)
    best = base64.b64decode(json.loads(reply)["scores"])[0]
    assert manifest["labels"][best] == "lost_or_stolen_card"
