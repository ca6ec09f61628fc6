"""pwcmoe beside Presidio with transformers, and beside an int8 encoder, over the same gRPC."""

import sys
from contextlib import ExitStack, closing
from statistics import median

import grpc
import numpy as np

from benchmarks import load, rivals
from benchmarks.common import check, memory_mb, print_table, queries, times_ms
from benchmarks.encoder import export_encoder
from harness.processes import running, serving
from harness.relay import Relay
from pwcmoe import Classifier, Options, RemoteStation

RUNS = 5
# Every query calls, since it is the station that is measured.
FIVE, ALL = Options(send="all", max_tokens=5), Options(send="all")
OURS, PRESIDIO, ONNX = "pwcmoe, 5 tokens", "Presidio, then transformers", "int8 encoder, whole text"


def pwcmoe_client(stack, address, options=FIVE, stream=False):
    edge = Classifier(station=stack.enter_context(closing(RemoteStation(address, stream=stream))))

    def ask(text):
        assert edge.classify(text, options).edge_detail is None

    return ask


def text_client(stack, address, prepare):
    call = stack.enter_context(grpc.insecure_channel(address, load.OPTIONS)).unary_unary(
        load.METHOD
    )
    return lambda text: call(prepare(text), timeout=2)


def socket_bytes(address, connect, texts):
    """The mean bytes of TCP payload for a query on a connection that is already open."""
    with Relay(address) as relay, ExitStack() as stack:
        ask = connect(stack, relay.address)
        ask(texts[0])
        before = dict(relay.bytes)
        for text in texts:
            ask(text)
        return {
            f"socket bytes {way}": (relay.bytes[way] - n) / len(texts) for way, n in before.items()
        }


def main():
    texts, find, edge = queries(400), rivals.presidio(), Classifier(offline=True)
    export_encoder()

    def masked(text):
        return rivals.redact(text, find(text)).encode()

    rival = [sys.executable, "-m", "benchmarks.rivals"]
    systems = {
        OURS: (serving("--device", "cpu"), lambda t: edge.prepare(t, FIVE).request, pwcmoe_client),
        PRESIDIO: (running([*rival, "transformers"]), masked, lambda *to: text_client(*to, masked)),
        ONNX: (running([*rival, "onnx"]), str.encode, lambda *to: text_client(*to, str.encode)),
    }
    rows, sizes = {}, []
    with ExitStack() as stack:
        started = {name: stack.enter_context(system[0]) for name, system in systems.items()}
        clients = {name: system[2](stack, started[name][1]) for name, system in systems.items()}
        # The systems take turns, so that a slow minute of the machine falls on all of them.
        latencies = {name: [] for name in systems}
        for run in range(RUNS):
            for name, client in clients.items():
                latencies[name] += times_ms(client, texts[run::RUNS])
        for name, (_, prepare, connect) in systems.items():
            process, address = started[name]
            alone = latencies[name]
            requests = list(filter(None, map(prepare, texts)))
            rate, _ = load.flood(address, requests, 200)
            runs = [load.flood(address, requests, max(int(3 * rate), 200)) for _ in range(RUNS)]
            loaded = [time for _, times in runs for time in times]
            rows[name] = {
                "system": name,
                "one query, p50 ms": median(alone),
                "p99 ms": np.percentile(alone, 99),
                "32 clients, queries/s": median(rate for rate, _ in runs),
                "loaded p50 ms": median(loaded),
                "loaded p99 ms": np.percentile(loaded, 99),
                "server MB": memory_mb(process.pid),
            }
            sizes.append({"system": name} | socket_bytes(address, connect, texts))
            for label, options in {"5 tokens": FIVE, "all tokens": ALL}.items():
                for stream in (False, True) if name == OURS else ():
                    found = socket_bytes(
                        address, lambda *to, o=options, s=stream: pwcmoe_client(*to, o, s), texts
                    )
                    sizes.append(
                        {"system": f"pwcmoe, {label}, {'stream' if stream else 'unary'}"} | found
                    )
    print_table(list(rows.values()))
    print_table(sizes[1:])
    latency, rate = (
        {n: row[key] for n, row in rows.items()}
        for key in ("one query, p50 ms", "32 clients, queries/s")
    )
    check(
        [
            (
                "latency over Presidio with transformers",
                latency[OURS] / latency[PRESIDIO],
                "<=",
                1 / 3,
            ),
            ("rate over transformers", rate[OURS] / rate[PRESIDIO], ">=", 5),
            ("latency over the int8 encoder", latency[OURS] / latency[ONNX], "<=", 1),
            ("rate over the int8 encoder", rate[OURS] / rate[ONNX], ">=", 3),
        ]
    )


if __name__ == "__main__":
    main()
