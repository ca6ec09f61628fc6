"""What a log, chosen labels and corrections add to a few labelled rows.

Name runs to make only those. Their bundles are kept under models/, and what is there is not made
again. The log is the rest of the training set. CLINC150's is lopsided: the nth label keeps 12 / n
of its rows, a few rows are repeated many times, and 200 are out of scope.
"""

import csv
import json
import random
import sys
from functools import cache

from benchmarks.common import MODELS, check, data_path, print_table, trained, write_examples
from benchmarks.data_sets import DATA
from pwcmoe.data.datasets import load_examples, load_out_of_scope
from pwcmoe.studies.review.run import review
from pwcmoe.studies.trial import DEFAULT, OFFLINE, Trial, correct

RUNS = {
    "banking77-5+log": {"default": 85.5, "no link": 84.5},
    "banking77-10+log": {"default": 88.5, "no link": 87.5},
    "banking77-5+chosen": {"default": 88},
    "banking77-5+random": {},
    "banking77-10+chosen": {"default": 91},
    "clinc150-5+log": {"default": 90},
    "banking77-5+corrections": {"corrections right": 48, "gain": -0.3},
}
LABELS = {"banking77-5": 154, "banking77-10": 385}
CORRECTIONS = 50


def wording(text):
    return "".join(filter(str.isalnum, text.lower()))


@cache
def rest(base):
    """The rows of the whole training set that `base` lacks."""
    known = {wording(example.text) for example in load_examples(data_path(DATA[base][0]), "train")}
    return [e for e in load_examples(base.split("-")[0], "train") if wording(e.text) not in known]


def log_of(base):
    texts, rng = [example.text for example in rest(base)], random.Random(0)
    if base.startswith("clinc150"):
        labels = sorted({example.label for example in rest(base)})
        shares = {k: 12 / n for n, k in enumerate(rng.sample(labels, len(labels)), 1)}
        texts = [e.text for e in rest(base) if rng.random() < shares[e.label]]
        data = json.loads(data_path("clinc150/data_full.json").read_bytes())
        texts += [text for text, _ in data["oos_train"] + data["oos_val"]]
        texts += rng.choices(rng.sample(texts, 50), k=3000)
    MODELS.mkdir(exist_ok=True)
    with (path := MODELS / f"{base}.log.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text",), *((" ".join(text.split()),) for text in texts)])
    return path


def chosen(base):
    """The rows that `review` asks for, with their true labels."""
    out, rows = MODELS / f"{base}.review", data_path(DATA[base][0])
    if not out.exists():
        train(f"{base}+log")
        review(
            log_of(base), out=out, model=MODELS / f"{base}+log", count=LABELS[base], training=rows
        )
    with (out / "to_label.csv").open(newline="", encoding="utf-8-sig") as file:
        return [rest(base)[int(row["row"]) - 2] for row in csv.DictReader(file)]


@cache
def mistakes(base):
    train(base)
    some = random.Random(0).sample(rest(base), 1000)
    trial = Trial(MODELS / base)
    right = correct(trial.answers(trial.read([example.text for example in some]), DEFAULT), some)
    return [example for example, hit in zip(some, right, strict=True) if not hit][:CORRECTIONS]


def train(name):
    base, _, added = name.partition("+")
    flags = ["--unlabelled", log_of(base)] if added else []
    if added == "corrections":
        flags = ["--corrections", write_examples(f"{name}.csv", mistakes(base))]
    elif added == "chosen":
        flags += [write_examples(f"{name}.csv", chosen(base))]
    elif added == "random":
        flags += [write_examples(f"{name}.csv", random.Random(0).sample(rest(base), LABELS[base]))]
    return trained(name, data_path(DATA[base][0]), flags)


@cache
def measure(name):
    base, _, added = name.partition("+")
    row, test = (
        {"run": name, "training s": train(name)},
        load_examples(data_path(DATA[base][1]), "test"),
    )
    trial = Trial(MODELS / name)
    queries = trial.read([example.text for example in test])
    row["no link"] = 100 * correct(trial.answers(queries, OFFLINE), test).mean()
    row["default"] = 100 * correct(answers := trial.answers(queries, DEFAULT), test).mean()
    row["% that call"] = 100 * sum(bool(answer.uplink) for answer in answers) / len(test)
    row["% unsure"] = 100 * sum(answer.unsure for answer in answers) / len(test)
    outside = trial.answers(trial.read(load_out_of_scope("clinc150")), DEFAULT)
    row["% unsure, out of scope"] = 100 * sum(answer.unsure for answer in outside) / len(outside)
    if added == "corrections":
        answers = trial.answers(trial.read([example.text for example in mistakes(base)]), DEFAULT)
        row["corrections right"] = int(
            (correct(answers, mistakes(base)) & [not a.unsure for a in answers]).sum()
        )
        row["gain"] = row["default"] - measure(base)["default"]
    return row


def targets(name):
    row = measure(name)
    yield from ((f"{name}: {key}", row[key], ">=", least) for key, least in RUNS[name].items())
    if name == "banking77-5+random":
        yield (
            f"{name}: the lead of the chosen",
            measure("banking77-5+chosen")["default"] - row["default"],
            ">=",
            0.01,
        )
    if name == "banking77-5+log":
        yield (
            f"{name}: time over that with no log",
            row["training s"] / train("banking77-5"),
            "<=",
            2,
        )


if __name__ == "__main__":
    names = sys.argv[1:] or list(RUNS)
    bases = dict.fromkeys(name.partition("+")[0] for name in names)
    print_table(list(map(measure, sorted([*bases, *names]))))
    check([target for name in names for target in targets(name)])
