"""The edge's own time and memory beside the whole encoder's, and its start-up, on one core.

Each system runs in a process of its own, and they take turns. The edge has default settings.
"""

import compileall
import json
import os
import subprocess
import sys
import time
from statistics import median

from benchmarks.common import check, memory_mb, print_table, queries, times_ms

EDGE, WHOLE = "pwcmoe's edge", "int8 MiniLM on the device"
RUNS = 5
# Any valid scores will do: the merge takes the same time whatever they say.
RESPONSE = bytes.fromhex("120c" + "".join(f"{label:02x}{16 * label:02x}" for label in range(6)))


def answerer(name):
    if name == WHOLE:
        import numpy as np

        from benchmarks.encoder import LABELS, onnx_encoder

        encode, head = onnx_encoder(), np.ones((384, LABELS), np.float32)
        return lambda text: (encode(text) @ head).argmax()
    from pwcmoe import Classifier

    edge = Classifier(offline=True)
    return lambda text: edge.prepare(text).finish(RESPONSE)


def start_s(*flags):
    """Until the answer is printed."""
    command = [sys.executable, "-m", "pwcmoe", "classify", "where is my card", *flags]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"card_")
        return time.perf_counter() - started


def main():
    from benchmarks.encoder import export_encoder

    export_encoder()
    compileall.compile_dir("pwcmoe", quiet=1)  # As pip does when it installs the package.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    runs = {EDGE: [], WHOLE: []}
    # Read here, so that a file reader's memory counts against neither system.
    texts = json.dumps(queries(1000)).encode()
    for name in [EDGE, WHOLE] * RUNS:
        command = [sys.executable, "-m", __spec__.name, name]
        runs[name].append(json.loads(subprocess.check_output(command, input=texts)))
    rows = {name: {k: median(run[k] for run in runs[name]) for k in ("ms", "MB")} for name in runs}
    print_table([{"system": name} | row for name, row in rows.items()])
    check(
        [
            ("time over the encoder's", rows[EDGE]["ms"] / rows[WHOLE]["ms"], "<=", 0.2),
            ("memory over the encoder's", rows[EDGE]["MB"] / rows[WHOLE]["MB"], "<=", 0.7),
            (
                "seconds to a first answer",
                median(start_s("--offline") for _ in range(9)),
                "<=",
                0.5,
            ),
        ]
    )


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    else:
        answer = answerer(sys.argv[1])
        print(json.dumps({"ms": median(times_ms(answer, json.load(sys.stdin))), "MB": memory_mb()}))
