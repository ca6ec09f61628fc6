"""A bounded, coverage-guided search for bytes that crash or hang either end's decoder."""

import sys
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["pwcmoe"]):
    from google.protobuf.message import DecodeError

    from pwcmoe import Station
    from pwcmoe.bundle.store import BUILT_IN
    from pwcmoe.wire.downlink import decode_result
    from pwcmoe.wire.station import RequestError
    from pwcmoe.wire.uplink import WireError
    from pwcmoe.wire.v1.station_pb2 import ClassifyRequest, ClassifyResponse

# The smallest bundle whose uplink is embeddings.
PAPER = Path(__file__).parents[1] / "tests/fixtures/format-1/paper"
STATION = Station(BUILT_IN, PAPER)


def one_input(data):
    STATION.handle(data)
    # A fuzzer would never guess a fingerprint, so the same bytes are also tried as each payload.
    for model in STATION.models:
        with suppress(RequestError):
            model.decode(ClassifyRequest(**{model.bundle.contract.uplink: data}))
    responses = [ClassifyResponse(scores=data)]
    with suppress(DecodeError):
        responses.append(ClassifyResponse.FromString(data))
    for response in responses:
        for form, labels in (("scores", 77), ("scores", 300), ("vector", 4)):
            with suppress(WireError):
                decode_result(response, form, 16, labels)


if __name__ == "__main__":
    limits = ["-runs=300000", "-max_len=1024", "-timeout=2", "-max_total_time=120", "-seed=1"]
    atheris.Setup([sys.argv[0], *limits], one_input)
    atheris.Fuzz()
