"""Queries, timing and tables for every benchmark."""

import csv
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import psutil

from harness.processes import COMMAND
from pwcmoe.data.datasets import load_examples

MODELS = Path("models")


def data_path(name):
    return Path(os.environ["PWCMOE_DATA"], name)


def write_examples(name, examples):
    MODELS.mkdir(exist_ok=True)
    with (MODELS / name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *((e.text, e.label) for e in examples)])
    return MODELS / name


def trained(name, data, flags=(), config=""):
    """Train models/NAME unless it is there. Gives the seconds that the command took."""
    MODELS.mkdir(exist_ok=True)
    if not (record := MODELS / f"{name}.seconds").exists():
        (path := MODELS / f"{name}.toml").write_text(config)
        started = time.perf_counter()
        command = [*COMMAND, "train", data, *flags, "--config", path, "--out", MODELS / name]
        subprocess.run(command, check=True, stdout=sys.stderr)
        record.write_text(f"{time.perf_counter() - started:.0f}")
    return int(record.read_text())


def queries(count):
    return [e.text for e in random.Random(0).sample(load_examples("banking77", "test"), count)]


def times_ms(function, items, warm_up=20):
    """The time of each call, after a warm-up."""
    for item in items[:warm_up]:
        function(item)
    times = []
    for item in items:
        started = time.perf_counter()
        function(item)
        times.append(1000 * (time.perf_counter() - started))
    return times


def memory_mb(pid=None):
    return psutil.Process(pid).memory_info().rss / 1e6


def print_table(rows):
    columns = list(dict.fromkeys(column for row in rows for column in row))

    def shown(cell):
        if isinstance(cell, float):
            return f"{cell:,.0f}" if cell >= 100 else f"{cell:.1f}" if cell >= 10 else f"{cell:.2f}"
        return str(cell)

    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for row in rows:
        print(f"| {' | '.join(shown(row.get(column, '')) for column in columns)} |", flush=True)


def check(targets):
    """Each target is a name, a measured value, `<=` or `>=`, and a bound. Exits 1 on a miss."""
    met = [value <= bound if sign == "<=" else value >= bound for _, value, sign, bound in targets]
    for (name, value, sign, bound), ok in zip(targets, met, strict=True):
        print(f"{'met' if ok else 'MISSED'}: {name} is {value:.3g} (target {sign} {bound:.3g})")
    raise SystemExit(not all(met))
