"""Time and memory of a chat request as it grows to the limit, and the refusal past it.

Each text is masked, and then filled as if a model had written it back.
"""

import json
import time
import tracemalloc
from contextlib import suppress
from itertools import count

from benchmarks.common import check, data_path, print_table
from pwcmoe import QueryError
from pwcmoe.bundle.store import Bundle
from pwcmoe.gateway.chat.view import ChatMask, prompt
from pwcmoe.replies.edge.json_filling import JsonFiller
from pwcmoe.wire.chat_fields import MAX_CHAT_CHARACTERS

SIZES = MAX_CHAT_CHARACTERS // 10, MAX_CHAT_CHARACTERS
GROWTH = 2
"""The most by which the cost of a character may grow from the one size to the other."""


def repeated(piece, size):
    """`{n}` counts up."""
    pieces, length = [], 0
    for n in count(10_000):
        if (length := length + len(new := piece.replace("{n}", str(n)))) > size:
            return "".join(pieces)
        pieces.append(new)


def requests(size):
    rows = data_path("pii/presidio_synth.jsonl").read_text("utf-8").splitlines()
    texts = [json.loads(row)["text"] for row in rows]
    prose = repeated("\n".join(texts[:400]) + " {n}\n", size)
    roles = ["user", "assistant"] * len(lines := prose.splitlines())
    yield "prose", prompt(prose)
    turns = zip(roles, lines, strict=False)
    yield "many turns", {"messages": [{"role": role, "content": text} for role, text in turns]}
    records = repeated('{"to":"Zo\\u00eb Quenby","id":{n}},', size - 4)
    yield "JSON", prompt(f"[{records}{{}}]")
    for name, piece in {
        "links": "https://files.example/a/long/way/down/and/further/down/than/that/again/{n} ",
        "look-alikes": "Ana [PERSON 1] ",
        "no spaces": "Ana|{n}|",
        "markup": "<a b='](`Ana {n} ",
    }.items():
        yield name, prompt(repeated(piece, size))


def through(mask, request):
    view = mask.view(request)
    # With a word before it, the answer is no mere copy, and each value is checked.
    view.fill(f"So: {view.text}")
    JsonFiller(view.secrets, {}).add(json.dumps([view.text]), last=True)


def seconds(work, *arguments):
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def peak_mb(work, *arguments):
    tracemalloc.start()
    work(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def refuse(mask, request):
    with suppress(QueryError):
        mask.view(request)


def main():
    mask, rows, targets, scale = ChatMask(Bundle()), [], [], SIZES[1] / SIZES[0]
    through(mask, prompt("Hello, Ana"))
    for (name, small), (_, large) in zip(*map(requests, SIZES), strict=True):
        times = [seconds(through, mask, each) for each in (small, large)]
        rows.append({"request": name} | {f"{n:,}, s": s for n, s in zip(SIZES, times, strict=True)})
        targets.append((f"{name}, growth in time", times[1] / times[0] / scale, "<=", GROWTH))
        if name == "prose":
            peaks = [peak_mb(through, mask, each) for each in (small, large)]
            rows[-1]["peak, MB"] = peaks[1]
            targets.append(("growth in memory", peaks[1] / peaks[0] / scale, "<=", GROWTH))
            past = seconds(refuse, mask, prompt("a" * (MAX_CHAT_CHARACTERS + 1)))
            targets.append(("a refusal's share of the longest's time", past / times[1], "<=", 0.01))
    print_table(rows)
    check(targets)


if __name__ == "__main__":
    main()
