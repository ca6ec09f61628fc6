"""Where the time of one call goes, from the edge's mask to its merge, for five tokens.

It then lists the functions in which a station under load spends its time.
"""

import asyncio
import cProfile
import pstats
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from statistics import median
from unittest import mock

from benchmarks import load
from benchmarks.common import print_table, queries, times_ms
from harness.processes import serving
from pwcmoe import Classifier, Options, RemoteStation, Server, ServerOptions, Station
from pwcmoe.wire.v1.station_pb2 import ClassifyRequest

FIVE = Options(send="all", max_tokens=5)


def stages(texts):
    edge, station = Classifier(offline=True), Station()
    (model,), found = station.models, {}

    def timed(name, function, items):
        """The first few only warm up, so that no cache has seen a query that is timed."""
        results = list(map(function, items[:200]))
        found[name] = median(times_ms(lambda item: results.append(function(item)), items[200:], 0))
        return results

    prepared = timed("edge: mask, plan and encode", lambda text: edge.prepare(text, FIVE), texts)
    prepared = [query for query in prepared if query.request]
    requests = [ClassifyRequest.FromString(query.request) for query in prepared]
    inputs = timed("station: decode", model.decode, requests)
    results = timed("station: the graph, and encode", lambda one: model.run([one])[0], inputs)
    with serving("--device", "cpu") as (_, address), closing(RemoteStation(address)) as remote:
        timed("the call", lambda request: remote.call(request, 2), requests)
    work = sum(ms for name, ms in found.items() if name.startswith("station"))
    found["gRPC at both ends, and the batcher"] = found.pop("the call") - work
    pairs = [(q, r.response.SerializeToString()) for q, r in zip(prepared, results, strict=True)]
    timed("edge: its own experts, values and merge", lambda pair: pair[0].finish(pair[1]), pairs)
    print_table([{"stage": name, "ms": ms} for name, ms in found.items()])
    return [query.request for query in prepared]


def functions(requests):
    """Of the event loop's thread. The compute thread is nearly all in the graph."""
    profile, run = cProfile.Profile(), asyncio.run
    with (
        mock.patch("asyncio.run", lambda work: profile.runcall(run, work)),
        ProcessPoolExecutor(1, get_context("spawn")) as clients,
    ):
        clients.submit(int).result()
        with Server(Station(), ServerOptions(listen="127.0.0.1:0")) as server:
            clients.submit(load.flood, server.address, requests, 5000).result()
    pstats.Stats(profile).strip_dirs().sort_stats("tottime").print_stats(25)


if __name__ == "__main__":
    functions(stages(queries(1200)))
