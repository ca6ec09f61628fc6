"""The time of the default sweep, and of a large cell with and without its answers cached."""

import subprocess
import tempfile
import time

from benchmarks.common import check
from harness.processes import COMMAND


def seconds(*arguments):
    started = time.perf_counter()
    subprocess.run([*COMMAND, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - started


def main():
    with tempfile.TemporaryDirectory() as out:
        sweep_s = seconds("sweep", "--out", f"{out}/sweep")
        cell = "simulate", "--send", "all", "--devices", 1000, "--out", f"{out}/cell", "--queries"
        cold_s = seconds(*cell, 100_000)
        # Another spacing of queries reuses the answers, but not the finished run.
        warm_s, small_s = (seconds(*cell, n, "--query-interval-s", 31) for n in (100_000, 10_000))
    print(f"1,000 devices and 100,000 queries take {cold_s:.0f} s with nothing cached.")
    check(
        [
            ("seconds for the default sweep", sweep_s, "<=", 120),
            ("seconds for that cell with its answers cached", warm_s, "<=", 60),
            ("time for 100,000 queries over 10,000", warm_s / small_s, "<=", 12),
        ]
    )


if __name__ == "__main__":
    main()
