"""The edge's own time, memory and start-up on one core."""

import os
import subprocess
import sys
import time
from statistics import median

from benchmarks.common import check, memory_mb, queries, times_ms
from pwcmoe import Classifier

# Any valid scores will do: the merge takes the same time whatever they say.
RESPONSE = bytes.fromhex("120c" + "".join(f"{label:02x}{16 * label:02x}" for label in range(6)))


def main():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    edge = Classifier(offline=True)
    own_ms = median(times_ms(lambda text: edge.prepare(text).finish(RESPONSE), queries(3000)))

    def start_s():
        started = time.perf_counter()
        subprocess.check_output([sys.executable, "-m", "pwcmoe", "classify", "where is my card"])
        return time.perf_counter() - started

    check(
        [
            ("median ms to mask, select, encode and merge", own_ms, "<=", 4),
            ("memory in MB", memory_mb(), "<=", 300),
            ("seconds to a first answer", median(start_s() for _ in range(5)), "<=", 3),
        ]
    )


if __name__ == "__main__":
    main()
