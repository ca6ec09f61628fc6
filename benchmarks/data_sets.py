"""One recipe on much data and on little, beside four baselines that read the unmasked text.

Name data sets to run only those. Bundles and the baselines' figures are kept under models/, and
what is there is not made again.
"""

import json
import sys

import torch

from benchmarks import baselines
from benchmarks.common import MODELS, check, data_path, print_table, trained
from pwcmoe.bundle.config import Config
from pwcmoe.data.datasets import load_examples
from pwcmoe.studies.baseline import frozen_labels, tfidf_labels
from pwcmoe.studies.breakdown import learned_slots, span_scores
from pwcmoe.studies.statistics import share
from pwcmoe.studies.trial import DEFAULT, OFFLINE, UNLIMITED, Trial

DATA = {
    "banking77": ("banking77", "banking77/test.csv"),
    "banking77-10": ("few_shot/banking77_10.csv", "banking77/test.csv"),
    "banking77-5": ("few_shot/banking77_5.csv", "banking77/test.csv"),
    "clinc150-10": ("few_shot/clinc150_10.csv", "few_shot/clinc150_test.csv"),
    "clinc150-5": ("few_shot/clinc150_5.csv", "few_shot/clinc150_test.csv"),
    "massive-en": ("massive/en/train.csv", "massive/en/test.csv"),
}
FROZEN = "frozen MiniLM"
WITH_SETFIT = ("banking77", "banking77-10")
LEADS = {"banking77-5": 0, "clinc150-10": 0, "clinc150-5": 0, "massive-en": 0.5}


def accuracy(labels, examples):
    return share([k == e.label for k, e in zip(labels, examples, strict=True)]).value


def others(name, training, test):
    texts, path = [example.text for example in test], MODELS / f"{name}.baselines.json"
    if not path.exists():
        labels = {
            FROZEN: frozen_labels(Config(), training, texts, torch.device("cpu")),
            "fastText": baselines.fasttext_labels(training, texts),
            "TF-IDF": tfidf_labels(training, test),
        }
        if name in WITH_SETFIT:
            labels["SetFit"] = baselines.setfit_labels(training, texts)
        found = {system: accuracy(given, test) for system, given in labels.items()}
        if any(example.entities for example in training):
            found["a CRF's F1"] = span_scores(baselines.crf_slots(training, texts), test)[0]["f1"]
        path.write_text(json.dumps(found))
    return json.loads(path.read_text())


def measure(name):
    source, tested = DATA[name]
    source = source if source == "banking77" else data_path(source)
    training, test = load_examples(source, "train"), load_examples(data_path(tested), "test")
    seconds, trial = trained(name, source), Trial(MODELS / name, threads=2)
    queries = trial.read([example.text for example in test])
    alone, usual, answers = (trial.answers(queries, o) for o in (OFFLINE, DEFAULT, UNLIMITED))
    row = {
        "data": name,
        "rows": len(training),
        "training s": seconds,
        "device KB": sum(map(len, trial.bundle.device_files().values())) // 1000,
        "no link": accuracy([answer.label for answer in alone], test),
        "default": accuracy([answer.label for answer in usual], test),
        "% that call": share([bool(answer.uplink) for answer in usual]).value,
        "--send all": accuracy([answer.label for answer in answers], test),
        "% unsure, --send all": share([answer.unsure for answer in answers]).value,
    }
    if trial.bundle.edge.slots:
        row["slot F1"] = span_scores(learned_slots(trial.bundle, answers), test)[0]["f1"]
    return row | others(name, training, test)


def targets(row):
    name, best = row["data"], row["--send all"]
    yield (
        f"{name}: minutes of training",
        row["training s"] / 60,
        "<=",
        8 if row["rows"] <= 1500 else 25,
    )
    if name in LEADS:
        yield f"{name}: points over {FROZEN}", best - row[FROZEN], ">=", LEADS[name]
    if name == "banking77-10":
        yield f"{name}: no link", row["no link"], ">=", 80
        yield f"{name}: with --send all", best, ">=", 86.4
    if "slot F1" in row:
        yield f"{name}: slot F1 over a CRF's", row["slot F1"] - row["a CRF's F1"], ">=", 0


if __name__ == "__main__":
    print_table(rows := [measure(name) for name in sys.argv[1:] or DATA])
    check([target for row in rows for target in targets(row)])
