"""The C runtime: its time beside the whole encoder's on one core, and its costs on a Cortex-M4.

It needs cc, make, Node, arm-none-eabi-gcc, QEMU and the `web` extra. The systems take turns.
"""

import json
import os
import subprocess
from pathlib import Path
from statistics import median

from benchmarks.common import check, print_table, queries, times_ms
from benchmarks.edge import RESPONSE, RUNS, WHOLE, answerer
from benchmarks.encoder import FOLDER, export_encoder
from harness.native import HERE, build, on_the_board
from pwcmoe import export

C, WEB = FOLDER / "c", FOLDER / "web"
BUILDS = {
    "C, as `make` builds it": [],
    "C, with SSE2 and no AVX2": ["-DPWCMOE_NO_AVX2"],
    "C, with no vector instructions": ["-DPWCMOE_PORTABLE", "-fno-tree-vectorize"],
}
WASM = "WebAssembly, under Node"
SCRIPT = f"""
import {{ readFileSync }} from "node:fs";
import {{ Classifier }} from "./index.js";
const edge = await Classifier.load(), response = new Uint8Array({list(RESPONSE)});
const texts = JSON.parse(readFileSync(0));
for (const text of texts) edge.prepare(text).finish(response);
console.log(texts.map((text) => {{
  const started = performance.now();
  edge.prepare(text).finish(response);
  return performance.now() - started;
}}).join(" "));
"""
LONG = ["a b," * 250, "\ufdfa" * 1000, "1," * 500, ("my card has not arived " * 44)[:1000]]


def printed_by(command, folder, given):
    return list(map(float, subprocess.check_output(command, cwd=folder, input=given).split()))


def times(texts):
    lines, whole = "".join(f"{text}\n" for text in texts).encode(), answerer(WHOLE)
    systems = {WHOLE: lambda: times_ms(whole, texts)}
    for n, (name, flags) in enumerate(BUILDS.items()):
        program = build(C, Path(C, f"times-{n}").resolve(), "-O3", *flags, HERE / "times.c")
        systems[name] = lambda program=program: printed_by([program], C, lines)
    node = ["node", "--input-type=module", "--eval", SCRIPT]
    systems[WASM] = lambda: printed_by(node, WEB, json.dumps(texts).encode())
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    runs = [{name: median(run()) for name, run in systems.items()} for _ in range(RUNS)]
    return {name: median(run[name] for run in runs) for name in systems}


def board(texts):
    lines = on_the_board(C, texts + LONG, f"BOARD_MAIN={HERE / 'board_costs.c'}")
    instructions, ram = zip(*(map(int, line.split()) for line in lines), strict=True)
    on_the_board(C, [])
    sizes = subprocess.check_output(["arm-none-eabi-size", C / "cortex-m4.elf"]).split()
    return {
        "flash KB": (int(sizes[6]) + int(sizes[7])) / 1000,
        "of which the model": (C / "model.bin").stat().st_size / 1000,
        "RAM KB for 1,000 characters": max(ram) / 1000,
        "median instructions": f"{median(instructions[: len(texts)]):,.0f}",
        "most, on 1,000 characters": f"{max(instructions[len(texts) :]):,}",
    }


def main():
    export_encoder()
    export(C, target="c")
    export(WEB, target="web")
    texts = [" ".join(text.split()) for text in queries(1000)]
    costs, taken = board(texts[:200]), times(texts)
    faster = {name: taken[WHOLE] / ms for name, ms in taken.items()}
    print_table(
        [{"system": k, "µs": 1000 * taken[k], "times as fast": faster[k]} for k in taken],
    )
    print_table([costs])
    check(
        [
            ("C's speed over the encoder's", faster[next(iter(BUILDS))], ">=", 40),
            ("WebAssembly's speed over the encoder's", faster[WASM], ">=", 8),
            ("KB of flash", costs["flash KB"], "<=", 750),
            ("KB of RAM", costs["RAM KB for 1,000 characters"], "<=", 64),
        ]
    )


if __name__ == "__main__":
    main()
