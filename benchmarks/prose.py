"""The prose mask beside Presidio, and its time and memory on long, hostile prompts."""

import random
import re
import time
import tracemalloc
from collections import defaultdict
from pathlib import Path

from benchmarks import rivals
from benchmarks.common import check, data_path, print_table
from pwcmoe.bundle.store import Bundle
from pwcmoe.data.spans import MarkedText, read_marked
from pwcmoe.edge.masking import device_mask
from pwcmoe.gateway.chat.shorten import Text, shorten
from pwcmoe.mask.masked import Span
from pwcmoe.mask.prose import ProseMask

LONGEST = 200_000
LEAKS = {"wnut17_dev": 5, "presidio_synth": 0.5}
"""The most that may be sent of each set's secret words, in percent."""
HOSTILE = [
    *("a", "a ", "A ", "!", "1", "1 ", "1-", "1, ", "a.", "a@", "a/", "(", "\n", " ", "\u0301"),
    *("Zq ", "Zq, ", "zq de 1 ", "Bank of ", "bill ", "12 Zq St, ", "www.", "http://", "A. "),
    *("password is ", "my password is a. ", "pin 123 ", "my name is a ", "wood table ", "a_b "),
    *("[", "[NAME 1] ", "```\n", "what ", "[1,"),
]


def prompts(name):
    """A secret stands between « and »."""
    path = Path(__file__).with_name("prompts") / f"{name}.txt"
    for marked in path.read_text("utf-8").split("\n====\n")[1:]:
        text, spans = "", []
        for n, part in enumerate(re.split("[«»]", marked)):
            spans += [Span(len(text), len(text) + len(part), "SECRET")] * (n % 2)
            text += part
        yield MarkedText(text, tuple(spans))


def shares(rows, found):
    """Of the secret words, those with any part sent. Of the others, those with any part hidden."""
    sent, hidden = [], []
    for row, stretches in zip(rows, found, strict=True):
        private = {i for stretch in stretches for i in range(*stretch)}
        marked = {i for span in row.spans for i in range(span.start, span.end)}
        for word in re.finditer(r"\w+", row.text):
            if secret := marked.intersection(range(*word.span())):
                sent.append(not secret <= private)
            else:
                hidden.append(not private.isdisjoint(range(*word.span())))
    return 100 * sum(sent) / len(sent), 100 * sum(hidden) / len(hidden)


def timed(function, *arguments):
    started = time.process_time()
    return function(*arguments), time.process_time() - started


def beside_presidio(mask):
    finders = {
        "pwcmoe": lambda text: [(span.start, span.end) for span in mask.secrets(text)],
        "Presidio": rivals.presidio(),
    }
    sets = {name: read_marked(data_path(f"pii/{name}.jsonl")) for name in LEAKS}
    sets |= {f"{name} prompts": list(prompts(name)) for name in ("tuning", "fresh")}
    rows, targets = [], []
    for name, marked in sets.items():
        for masker, find in finders.items():
            find(marked[0].text)
            found, seconds = zip(*(timed(find, row.text) for row in marked), strict=True)
            sent, hidden = shares(marked, found)
            figures = {"secret words sent, %": sent, "other words hidden, %": hidden}
            ms = 1000 * sum(seconds) / len(marked)
            rows.append({"texts": name, "mask": masker, **figures, "ms a text": ms})
        ours, theirs = rows[-2:]
        ratio = ours["ms a text"] / theirs["ms a text"]
        targets.append((f"{name}: time over Presidio's", ratio, "<=", 0.1))
        targets.append((f"{name}: % sent", ours["secret words sent, %"], "<=", LEAKS.get(name, 5)))
        targets.append((f"{name}: % hidden", ours["other words hidden, %"], "<=", 15))
    print_table(rows)
    return targets


def swaps(mask):
    """Put another secret of its type in each secret's place, and compare what stays public."""

    def public(text):
        ends = [0, *(at for span in mask.secrets(text) for at in (span.start, span.end)), len(text)]
        parts = (text[start:end] for start, end in zip(ends[::2], ends[1::2], strict=True))
        return [word for part in parts for word in re.findall(r"\w+", part)]

    rows, rng = read_marked(data_path("pii/presidio_synth.jsonl")), random.Random(0)
    values, changed = defaultdict(list), []
    places = [(row, span) for row in rows for span in row.spans]
    for row, span in places:
        values[span.type].append(row.text[span.start : span.end])
    for row, span in places:
        other = row.text[: span.start] + rng.choice(values[span.type]) + row.text[span.end :]
        changed.append(public(other) != public(row.text))
    print(f"\n{sum(changed)} of {len(changed):,} swaps change which words are sent.")


def peak_mb(function, text):
    tracemalloc.start()
    function(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def growth(mask):
    def shortened(text):
        return shorten([Text("tool", text), Text("user", "Which one?")], len(text) // 2)

    usual = "\n\n".join(row.text for row in prompts("tuning"))
    rows, targets = [], []
    for name, function in (("mask", mask.secrets), ("shorten", shortened)):
        pairs = {
            unit: [(unit * (n // len(unit) + 1))[:n] for n in (LONGEST // 4, LONGEST)]
            for unit in (usual, *HOSTILE)
        }
        times = {unit: [timed(function, text)[1] for text in pair] for unit, pair in pairs.items()}
        slowest = max(times, key=lambda unit: times[unit][1])
        small_mb, large_mb = (peak_mb(function, text) for text in pairs[slowest])
        rows.append(
            {
                "200,000 characters": name,
                "usual text, s": times[usual][1],
                "slowest, s": times[slowest][1],
                "its text": repr(slowest[:20]),
                "its memory, MB": large_mb,
            }
        )
        # Below a tenth of a second the clock says little.
        worst = max(long / max(short, 0.1 / 4) for short, long in times.values())
        targets.append((f"{name}: worst time for four times the length", worst, "<=", 6))
        targets.append((f"{name}: memory for four times the length", large_mb / small_mb, "<=", 5))
    print_table(rows)
    return targets


def main():
    mask = ProseMask(device_mask(Bundle()))
    targets = beside_presidio(mask)
    swaps(mask)
    check([*targets, *growth(mask)])


if __name__ == "__main__":
    main()
