"""A query through the gateway, beside the Python call and an empty HTTP round trip."""

import json
from contextlib import closing
from http.client import HTTPConnection
from statistics import median

from benchmarks.common import check, print_table, queries, times_ms
from harness.processes import COMMAND, running, serving
from pwcmoe import Classifier

ROUNDS, QUERIES = 5, 200


def measure(flags, edge, texts):
    with (
        running([*COMMAND, "gateway", "--listen", "127.0.0.1:0", *flags]) as (_, url),
        closing(HTTPConnection(url.removeprefix("http://"))) as client,
    ):

        def ask(*request):
            client.request(*request)
            response = client.getresponse()
            assert response.status == 200
            return json.load(response)

        ways = {
            "Python call, ms": edge.classify,
            "empty round trip, ms": lambda _: ask("GET", "/health"),
            "gateway, ms": lambda t: ask("POST", "/model/parse", json.dumps({"text": t}).encode()),
        }
        # In turns, so that a busy moment falls on all three, and on new texts, which no cache has.
        times = {name: [] for name in ways}
        for part in range(ROUNDS):
            for name, way in ways.items():
                times[name] += times_ms(way, texts[part::ROUNDS])
    return {name: median(each) for name, each in times.items()}


def main():
    texts, rows, targets = queries(ROUNDS * QUERIES), [], []
    with serving() as (_, at), Classifier(station=at) as remote:
        measured = {
            "offline": measure(["--offline"], Classifier(offline=True), texts),
            "with a station": measure(["--station", at], remote, texts),
        }
    for name, row in measured.items():
        call_ms, empty_ms, gateway_ms = row.values()
        rows.append({"edge": name} | row)
        targets.append((f"{name}, the gateway's ms", gateway_ms, "<=", 2 * call_ms + empty_ms))
    print_table(rows)
    check(targets)


if __name__ == "__main__":
    main()
