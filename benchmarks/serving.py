"""pwcmoe beside Presidio with transformers, and beside an int8 encoder, over the same gRPC."""

import sys
from contextlib import ExitStack, closing
from statistics import median

import grpc
import numpy as np

from benchmarks import load, rivals
from benchmarks.common import check, memory_mb, print_table, queries, times_ms
from benchmarks.encoder import export_encoder, onnx_encoder
from harness.processes import running, serving
from harness.relay import Relay
from pwcmoe import Classifier, Options, RemoteStation, Station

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


def work_ms(edge, texts):
    """Of each server for one query, on one thread and with no network."""
    requests = list(filter(None, (edge.prepare(text, FIVE).request for text in texts)))
    systems = {OURS: (Station().handle, requests), ONNX: (onnx_encoder(), texts)}
    times = {name: [] for name in systems}
    for run in range(RUNS):
        for name, (answer, given) in systems.items():
            times[name] += times_ms(answer, given[run::RUNS])
    return {name: median(each) for name, each in times.items()}


def rate_of(address, requests):
    """Calls a second from 32 clients, and each call's milliseconds."""
    rate, _ = load.flood(address, requests, 200)
    runs = [load.flood(address, requests, max(int(3 * rate), 200)) for _ in range(RUNS)]
    return median(rate for rate, _ in runs), [time for _, times in runs for time in times]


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
            rate, loaded = rate_of(address, requests)
            call = text_client(stack, address, bytes)
            rows[name] = {
                "system": name,
                "one query, p50 ms": median(alone),
                "p99 ms": np.percentile(alone, 99),
                "its call alone, p50 ms": median(times_ms(call, requests)),
                "32 clients, calls/s": rate,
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
        usual = [edge.prepare(text).request for text in queries(3000)]
        calling = list(filter(None, usual))
        users = rate_of(started[OURS][1], calling)[0] * len(usual) / len(calling)
    work = work_ms(edge, texts)
    print_table([row | {"work, ms": work.get(name, "")} for name, row in rows.items()])
    print(
        f"\nBy default {len(calling) / len(usual):.0%} call: {users:,.0f} users' queries a second"
    )
    print_table(sizes[1:])
    latency, alone, rate = (
        {n: row[key] for n, row in rows.items()}
        for key in ("one query, p50 ms", "its call alone, p50 ms", "32 clients, calls/s")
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
            ("latency over the int8 encoder", latency[OURS] / latency[ONNX], "<=", 0.6),
            ("the same without the edge's work", alone[OURS] / alone[ONNX], "<=", 0.6),
            ("the int8 encoder's work over the station's", work[ONNX] / work[OURS], ">=", 2.5),
            ("rate over the int8 encoder", rate[OURS] / rate[ONNX], ">=", 5),
            ("users' queries over the int8 encoder's", users / rate[ONNX], ">=", 20),
        ]
    )


if __name__ == "__main__":
    main()
