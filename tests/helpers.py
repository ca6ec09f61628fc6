"""Real servers, stored files, and what a test may need from outside."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import grpc
import pytest
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from pwcmoe import Options
from pwcmoe.wire.station import SERVICE
from pwcmoe.wire.v1.station_pb2 import ReplyPiece

ROOT = Path(__file__).parent.parent
STORED = ROOT / "tests/fixtures/format-1"
SPACY_TAGGER = ROOT / "tests/fixtures/tagger-format-1"
RUNS = ROOT / "tests/fixtures/runs"
EVERYTHING = bool(os.environ.get("PWCMOE_TEST_EVERYTHING"))
NO_PROXY = [("grpc.enable_http_proxy", 0)]
ALL = Options(send="all")
"""For a test that needs a call: by default, an edge that is sure makes none."""


def missing(reason):
    (pytest.fail if EVERYTHING else pytest.skip)(reason)


def data_file(name):
    path = Path(os.environ.get("PWCMOE_DATA", ""), name)
    if not path.is_file():
        missing(f"needs {name} under $PWCMOE_DATA")
    return path


def program(name):
    return shutil.which(name) or missing(f"needs {name} on the PATH")


def hub_model(name):
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(name, "config.json")
    except Exception:
        missing(f"needs {name} from the Hugging Face hub")
    return name


@contextmanager
def fake_station(classify=None, reply=None):
    """A real gRPC server that answers each request's bytes with `classify(bytes, context)`, or
    with the pieces that `reply(bytes, context)` yields."""
    methods = {
        "Reply": grpc.unary_stream_rpc_method_handler(reply, None, ReplyPiece.SerializeToString),
        "Classify": grpc.unary_unary_rpc_method_handler(classify),
        "ClassifyStream": grpc.stream_stream_rpc_method_handler(
            lambda requests, context: (classify(request, context) for request in requests)
        ),
    }
    server = grpc.server(
        ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler(SERVICE, methods)]
    )
    checks = health.HealthServicer()
    checks.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(0).wait()


def eventually(condition, within_s):
    deadline_s = time.monotonic() + within_s
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.05)
