"""Memory over 200,000 requests to a station, and over 20,000 new secrets on an edge."""

import random

from benchmarks import load
from benchmarks.common import check, memory_mb, print_table, queries
from harness.processes import serving
from pwcmoe import Classifier, Options

ROUNDS, REQUESTS, SECRETS = 10, 20_000, 2000


def main():
    texts, rng, rows = queries(SECRETS), random.Random(0), []
    with serving("--device", "cpu") as (process, address), Classifier(station=address) as edge:
        requests = [edge.prepare(text, Options(send="all", max_tokens=5)).request for text in texts]
        for done in range(1, ROUNDS + 1):
            load.flood(address, list(filter(None, requests)), REQUESTS)
            for text in texts:
                edge.classify(f"{text} I am {''.join(rng.choices('aeiklmnorst', k=9))}")
            station_mb = memory_mb(process.pid)
            rows.append(
                {"requests": done * REQUESTS, "station MB": station_mb, "edge MB": memory_mb()}
            )
    print_table(rows)
    check(
        [(f"{k}, last over first", rows[-1][k] / rows[0][k], "<=", 1.05) for k in list(rows[0])[1:]]
    )


if __name__ == "__main__":
    main()
