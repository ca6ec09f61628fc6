"""A device with release 0.1 and its built-in bundle is still served by `pwcmoe serve`.

The requests were recorded from that edge, and the responses are read here as it reads them.
"""

import json
import os
import re
import urllib.request

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from harness.processes import COMMAND, running
from tests.helpers import NO_PROXY, RELEASE

RECORDED = json.loads((RELEASE / "requests.json").read_text())
SERVICE = "pwcmoe.wire.v1.BaseStation"


@pytest.fixture(scope="module")
def station():
    # The variables only choose free ports.
    ports = {"PWCMOE_LISTEN": "127.0.0.1:0", "PWCMOE_METRICS": "127.0.0.1:0"}
    with (
        running([*COMMAND, "serve"], env=os.environ | ports) as (process, address),
        grpc.insecure_channel(address, NO_PROXY) as channel,
    ):
        yield process, channel


def best_label(response):
    """Field 2 holds six different labels, each with its cost, the cheapest first."""
    assert response[:2] == b"\x12\x0c"
    labels, costs = list(response[2:14:2]), list(response[3:14:2])
    assert (len(set(labels)), costs) == (6, sorted(costs))
    names = RECORDED["labels"].split()
    assert max(labels) < len(names)
    return names[labels[0]]


def test_its_requests_get_the_right_label_by_call_and_by_stream(station):
    _, channel = station
    requests = [bytes.fromhex(row["request"]) for row in RECORDED["requests"]]
    right = [row["label"] for row in RECORDED["requests"]]
    call = channel.unary_unary(f"/{SERVICE}/Classify")
    assert [best_label(call(request, timeout=60)) for request in requests] == right
    stream = channel.stream_stream(f"/{SERVICE}/ClassifyStream")
    assert list(map(best_label, stream(iter(requests), timeout=60))) == right


def test_its_health_check_and_metrics_are_answered(station):
    process, channel = station
    asked = health_pb2.HealthCheckRequest(service=SERVICE)
    health = health_pb2_grpc.HealthStub(channel).Check(asked, timeout=60)
    assert health.status == health.SERVING
    url = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert set(direct.open(url).read().decode().splitlines()) >= set(RECORDED["metrics"])
