"""What a station adds to a model server's time to the first piece, and how many replies it holds.

The server is a mock that begins after 200 ms. Clients, station and mock are three processes.
"""

import asyncio
import random
import sys
import time
from contextlib import contextmanager
from statistics import median

import aiohttp
import grpc

from benchmarks import load
from benchmarks.common import check, print_table
from harness.processes import running, serving
from pwcmoe import Classifier, Options
from pwcmoe.bundle.store import Bundle
from pwcmoe.replies.history import HistoryCodec
from pwcmoe.wire.v1.station_pb2 import COMPLETE, ReplyRequest
from pwcmoe.wire.v1.station_pb2_grpc import BaseStationStub

FIRST_S, ROUNDS, HELD = 0.2, 12, 200


def fourth_turn():
    bundle, sent = (
        Bundle(),
        Classifier().classify("please send it from my savings", Options(send="all")).uplink,
    )
    history = [(sent, "Please confirm: transfer the money from your savings account.")] * 3
    packed = HistoryCodec(bundle.codebook).encode(history)
    return ReplyRequest(fingerprint=bundle.fingerprint, indices=sent, packed_history=packed)


@contextmanager
def started(rest_s):
    with (
        running([sys.executable, "-m", "harness.model_server", FIRST_S, rest_s]) as (_, url),
        serving("--llm-url", url, "--language-model", "mock") as (_, address),
    ):
        yield url, address


async def direct(url, rounds):
    """When each reply was asked for, began and ended."""
    async with aiohttp.ClientSession() as session:
        for _ in range(rounds):
            asked = time.perf_counter()
            async with session.post(f"{url}/chat/completions", json={}) as response:
                times = [time.perf_counter() async for _ in response.content]
            yield asked, times[0], times[-1]


async def through(address, request, rounds):
    async with grpc.aio.insecure_channel(address, load.OPTIONS) as channel:
        for _ in range(rounds):
            asked, call = time.perf_counter(), BaseStationStub(channel).Reply(request, timeout=30)
            pieces = [(time.perf_counter(), piece) async for piece in call]
            assert pieces[-1][1].ending == COMPLETE
            yield asked, pieces[0][0], pieces[-1][0]


async def together(clients, client):
    """Each client asks again as soon as it has its reply. They start within half a second."""

    async def run(number):
        await asyncio.sleep(random.Random(number).uniform(0, 0.5))
        return [reply async for reply in client()]

    return [reply for some in await asyncio.gather(*map(run, range(clients))) for reply in some]


def first_ms(client):
    replies = asyncio.run(together(load.CLIENTS, client))
    return 1000 * median(began - asked for asked, began, _ in replies)


if __name__ == "__main__":
    request = fourth_turn()
    with started(0.3) as (url, address):
        alone = first_ms(lambda: direct(url, ROUNDS))
        behind = first_ms(lambda: through(address, request, ROUNDS))
    with started(4) as (_, address):
        replies = asyncio.run(together(HELD, lambda: through(address, request, 1)))
    held = max(sum(b <= began < e for _, b, e in replies) for _, began, _ in replies)
    print_table([{"direct, ms": alone, "through the station, ms": behind, "held at once": held}])
    check(
        [
            ("the added share of the time", behind / alone - 1, "<=", 0.1),
            ("replies at once", held, ">=", HELD),
        ]
    )
