"""Private training on Banking77: `bundles`, `methods` and `clipping`.

`bundles` runs the command and measures each bundle through the real edge and station. The other
two share one set of frozen features, and measure the torch model's two heads summed.
"""

import os
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from statistics import fmean, median, stdev

from benchmarks.common import MODELS, check, print_table
from harness.processes import COMMAND
from pwcmoe import Options, PrivateTraining
from pwcmoe.bundle.config import load_config
from pwcmoe.data import named
from pwcmoe.data.datasets import load_examples
from pwcmoe.dp.journal import Journal
from pwcmoe.dp.population import populate
from pwcmoe.dp.task import SumRequest
from pwcmoe.dp.trainer import Trainer
from pwcmoe.studies.trial import Trial, correct
from pwcmoe.training.job import Setup
from pwcmoe.training.private.learner import HEADS, Learner
from pwcmoe.training.private.rows import PrivateRows
from pwcmoe.training.private.task import Classification
from pwcmoe.training.public.model import build_public

TARGETS = {1: 83, 4: 89.5, 8: 90.5}
SEEDS = range(3)
BUDGETS = {
    "no link": Options(max_tokens=0),
    "default": Options(),
    "all, 5 tokens": Options(send="all", max_tokens=5),
    "all": Options(send="all"),
}


def spread(values):
    return f"{fmean(values):.1f} ± {stdev(values):.1f}"


def bundles():
    def train(case):
        epsilon, seed = case
        shutil.rmtree(out := MODELS / f"private-{epsilon}-{seed}", ignore_errors=True)
        flags = ["--epsilon", str(epsilon), "--seed", str(seed), "--out", out]
        started, one_core = time.perf_counter(), os.environ | {"OMP_NUM_THREADS": "1"}
        subprocess.run(
            [*COMMAND, "train", "banking77", *flags], check=True, stdout=sys.stderr, env=one_core
        )
        seconds, trial = time.perf_counter() - started, Trial(out)
        readings = trial.read([example.text for example in examples])
        answers = {name: trial.answers(readings, options) for name, options in BUDGETS.items()}
        found = {name: 100 * correct(given, examples).mean() for name, given in answers.items()}
        return found | {
            "mean confidence": 100 * fmean(a.confidence for a in answers["all"])
        }, seconds

    examples, cases = load_examples("banking77", "test"), [(e, s) for e in TARGETS for s in SEEDS]
    with ThreadPoolExecutor(2) as pool:
        runs = dict(zip(cases, pool.map(train, cases), strict=True))
    found = {e: {k: [runs[e, s][0][k] for s in SEEDS] for k in runs[e, 0][0]} for e in TARGETS}
    print_table([{"ε": e} | {k: spread(v) for k, v in row.items()} for e, row in found.items()])
    targets = [
        (f"accuracy at ε = {e}", fmean(found[e]["all"]), ">=", t) for e, t in TARGETS.items()
    ]
    return [*targets, ("the longest run in s", max(s for _, s in runs.values()), "<=", 600)]


@cache
def frozen():
    """The public model, and the test set's features."""
    examples = load_examples("banking77", "test")
    labels = sorted({example.label for example in examples})
    public = build_public(Setup(config=load_config(public=True)), named.PUBLIC, labels)
    learner = Learner(public, PrivateTraining(epsilon=1).edge_alone)
    return learner, PrivateRows(learner, examples, PrivateTraining(epsilon=1)).features


def fit(private, settings):
    """The accuracy of each seed, and the last one's trainer. The noise is what differs."""
    (learner, test), accuracies = frozen(), []
    private.settings, task = settings, Classification(learner, settings)
    # These accuracies do not use the merge, so it gets no steps.
    task.held_out = {}
    for _ in SEEDS:
        trainer = Trainer(task, populate(private, settings), settings, Journal())
        trainer.run()
        logits = sum(learner.logits(trainer.weights, test))
        accuracies.append(100 * float((logits.argmax(1) == test.labels).float().mean()))
    return spread(accuracies), trainer


def methods():
    private = PrivateRows(
        frozen()[0], load_examples("banking77", "train"), PrivateTraining(epsilon=1)
    )
    print_table(
        [
            {"method": method}
            | {
                f"ε = {e}": fit(private, PrivateTraining(epsilon=e, method=method))[0]
                for e in TARGETS
            }
            for method in ("heads", "adam", "role-aware")
        ]
    )
    return []


def with_users(examples, rng):
    """Pareto numbers of rows. A user's rows come in runs of one label, as real ones would."""
    by_label = sorted(examples, key=lambda example: (example.label, rng.random()))
    runs = [by_label[start : start + 2] for start in range(0, len(by_label), 2)]
    rng.shuffle(runs)
    rows, user, found = [example for run in runs for example in run], 0, []
    while len(found) < len(rows):
        count, user = min(int(2 * rng.paretovariate(1.2)), 500), user + 1
        found += [replace(e, user=str(user)) for e in rows[len(found) : len(found) + count]]
    return found


def norm_ratio(private, weights):
    """The median over users of the station part's norm over the edge part's, before clipping."""
    request = SumRequest("gradient", weights, {HEADS: 1e9})
    updates = (private.update(request, user) for user in range(private.size))
    return median(float(u["station"].norm() / u["edge"].norm()) for u in updates if u["edge"].any())


def clipping():
    examples = with_users(load_examples("banking77", "train"), random.Random(0))
    private, table = PrivateRows(frozen()[0], examples, PrivateTraining(epsilon=8)), []
    sizes = private.units.bincount()
    print(
        f"\n{private.size} users, with a median of {sizes.median()} rows and at most {sizes.max()}"
    )
    for name, keys in {
        "one trainer": {},
        "flat": {"federated": True},
        "per-layer": {"federated": True, "clipping": "per-layer"},
        "adaptive": {"federated": True, "clipping": "adaptive"},
        "two-pool": {"federated": True, "clipping": "two-pool"},
        "two-pool, α = 0.05": {"federated": True, "clipping": "two-pool", "alpha": 0.05},
    }.items():
        settings = PrivateTraining(epsilon=8, **keys)
        accuracy, trainer = fit(private, settings)
        spent = trainer.schedule.epsilon(settings.delta)
        table.append(
            {
                "clipping": name,
                "accuracy": accuracy,
                "norm ratio": norm_ratio(private, trainer.weights),
                "final ε": f"{spent:.3f}",
            }
        )
    print_table(table)
    return []


if __name__ == "__main__":
    parts = {"bundles": bundles, "methods": methods, "clipping": clipping}
    check([target for name in sys.argv[1:] or parts for target in parts[name]()])
