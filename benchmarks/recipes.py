"""Train each recipe of docs/results.md under models/, and measure it on its test set.

Name recipes to run only those. One that is trained already is only measured.
"""

import random
import sys

from benchmarks.common import MODELS, print_table, trained, write_examples
from pwcmoe import Options
from pwcmoe.bundle.store import BUILT_IN
from pwcmoe.data.datasets import load_examples, load_out_of_scope
from pwcmoe.studies.baseline import tfidf_labels
from pwcmoe.studies.statistics import share
from pwcmoe.studies.trial import DEFAULT, UNLIMITED, Trial, correct

SAMPLE = MODELS / "banking77-3000.csv"
MPNET = "sentence-transformers/all-mpnet-base-v2"
RECIPES = {
    "banking77": ("banking77", [], ""),
    "mpnet": (
        "banking77",
        ["--for-devices", BUILT_IN, "--station-encoder", MPNET],
        "budget_epochs = 0",
    ),
    "no-encoder": ("banking77", [], "encoder = false"),
    "one-expert": ("banking77", [], "privacy_experts = 1\nstation_experts = 1"),
    "quick": ("banking77", ["--quick"], ""),
    "3000-rows": (SAMPLE, [], ""),
    "clinc150": ("clinc150", [], ""),
}
# All but the first are with `--send all`.
BUDGETS = {
    "default": DEFAULT,
    "none": Options(max_tokens=0),
    "5 tokens": Options(send="all", max_tokens=5),
    "5 at random": Options(send="all", max_tokens=5, select="random"),
    "10 at random": Options(send="all", max_tokens=10, select="random"),
    "11 bytes": Options(send="all", max_bytes=11),
    "--send all": UNLIMITED,
}


def measure(name):
    data, seconds = RECIPES[name][0], trained(name, *RECIPES[name])
    trial, examples = (
        Trial(MODELS / name, threads=2),
        load_examples("banking77" if data == SAMPLE else data, "test"),
    )
    readings = trial.read([example.text for example in examples])
    row = {"recipe": name, "training s": seconds}
    for budget, options in BUDGETS.items():
        row[budget] = share(correct(trial.answers(readings, options), examples)).value
    labels = tfidf_labels(load_examples(data, "train"), examples)
    row["TF-IDF"] = share([k == e.label for k, e in zip(labels, examples, strict=True)]).value
    if outside := load_out_of_scope(data):
        for column, asked in {
            "out-of-scope recall": trial.read(outside),
            "in-scope unsure": readings,
        }.items():
            row[column] = share([a.unsure for a in trial.answers(asked, UNLIMITED)]).value
    return {k: f"{v:.2f}" if isinstance(v, float) else v for k, v in row.items()}


if __name__ == "__main__":
    rows = random.Random(0).sample(load_examples("banking77", "train"), 3000)
    write_examples(SAMPLE.name, rows)
    print_table([measure(name) for name in sys.argv[1:] or RECIPES])
