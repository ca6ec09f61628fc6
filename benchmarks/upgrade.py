"""New intents for devices that keep the built-in bundle's edge, from `train --for-devices`.

The new intents are CLINC150's. With `--held-out` it measures on rows that the built-in bundle held
out, and on CLINC150's validation rows: use that to choose settings.
"""

import json
import random
import subprocess
import sys
import time
from statistics import fmean

from benchmarks.common import MODELS, check, data_path, print_table, write_examples
from harness.processes import COMMAND
from pwcmoe import Options
from pwcmoe.bundle.store import BUILT_IN, Bundle
from pwcmoe.data.datasets import Example, load_examples
from pwcmoe.studies.trial import DEFAULT, UNLIMITED, Trial, correct
from pwcmoe.training.split import held_out_of

NEW = ("credit_score", "interest_rate")
SETTINGS = {
    ", default": DEFAULT,
    ", --send all, 5 tokens": Options(send="all", max_tokens=5),
    ", --send all": UNLIMITED,
}
CASES = {
    "continued": (2000, []),
    "all-rows": (None, []),
    "minilm": (2000, ["--station-encoder", "sentence-transformers/all-MiniLM-L6-v2"]),
    "e5": (2000, ["--station-encoder", "intfloat/e5-small-v2"]),
    "mpnet": (None, ["--station-encoder", "sentence-transformers/all-mpnet-base-v2"]),
}


def clinc(split):
    rows = json.loads(data_path("clinc150/data_full.json").read_bytes())[split]
    return [Example(text, label) for text, label in rows if label in NEW]


def measure(model, old, new):
    trial, row = Trial(model), {}
    for name, examples in {"old": old, "new": new}.items():
        queries = trial.read([example.text for example in examples])
        for budget, options in SETTINGS.items():
            answers = trial.answers(queries, options)
            row[name + budget] = 100 * float(correct(answers, examples).mean())
        row[f"{name}, % that call by default"] = 100 * fmean(
            bool(answer.uplink) for answer in trial.answers(queries, DEFAULT)
        )
        row[f"{name}, confidence"] = 100 * fmean(answer.confidence for answer in answers)
    return row


def main(names, held_out):
    rows, added = load_examples("banking77", "train"), clinc("train")
    old, new = load_examples("banking77", "test"), clinc("test")
    if held_out:
        (rows, old), new = held_out_of(Bundle().record, rows), clinc("val")
    table = {"before": measure(BUILT_IN, old, new)}
    for name in names:
        count, flags = CASES[name]
        kept = rows if count is None else random.Random(0).sample(rows, count - len(added))
        data, out = write_examples("upgrade.csv", kept + added), MODELS / f"upgrade-{name}"
        command = [*COMMAND, "train", data, "--for-devices", BUILT_IN, "--quick", "--out", out]
        started = time.perf_counter()
        subprocess.run([*command, *flags], check=True, stdout=sys.stderr)
        seconds = time.perf_counter() - started
        table[name] = measure(out, old, new) | {"rows": len(kept + added), "seconds": seconds}
    print_table([{"station": name} | row for name, row in table.items()])
    if usual := table.get("continued"):
        lost = table["before"]["old, --send all"] - usual["old, --send all"]
        check(
            [
                ("seconds for 2,000 rows", usual["seconds"], "<=", 120),
                ("accuracy on the new intents", usual["new, --send all"], ">=", 80),
                ("points lost on the old intents", lost, "<=", 1),
            ]
        )


if __name__ == "__main__":
    main([name for name in sys.argv[1:] if name in CASES] or CASES, "--held-out" in sys.argv)
