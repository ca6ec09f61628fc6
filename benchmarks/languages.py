"""German and Spanish bundles from 3,000 rows of MASSIVE, beside two baselines on unmasked text.

Name languages to run only those. With `--dev` it measures on the dev split: use that to choose
settings. A bundle that is trained already is only measured.
"""

import random
import sys

import torch

from benchmarks.common import MODELS, check, data_path, print_table, trained, write_examples
from pwcmoe.data.datasets import load_examples
from pwcmoe.data.spans import MarkedText
from pwcmoe.studies.audit.leakage import exposed
from pwcmoe.studies.baseline import frozen_labels, tfidf_labels
from pwcmoe.studies.statistics import share
from pwcmoe.studies.trial import DEFAULT, OFFLINE, UNLIMITED, Trial, correct
from tools.build_taggers import massive

ROWS = 3000


def measure(code, split):
    folder, out = data_path(f"massive/{code}"), MODELS / f"massive-{code}"
    training = random.Random(0).sample(load_examples(folder / "train.csv", "train"), ROWS)
    trained(out.name, write_examples(f"massive-{code}.csv", training), ["--language", code])
    trial, examples = Trial(out), load_examples(folder / f"{split}.csv", "test")
    queries = trial.read(texts := [example.text for example in examples])

    def accuracy(labels):
        return share([k == e.label for k, e in zip(labels, examples, strict=True)]).value

    people = [
        MarkedText(row.text, tuple(span for span in row.spans if span.type == "person"))
        for row in massive(folder / f"{split}.csv")
    ]
    return {
        "language": code,
        "default": share(correct(trial.answers(queries, DEFAULT), examples)).value,
        "--send all": share(correct(trial.answers(queries, UNLIMITED), examples)).value,
        "its edge alone": share(correct(trial.answers(queries, OFFLINE), examples)).value,
        "TF-IDF": accuracy(tfidf_labels(training, examples)),
        "frozen encoder": accuracy(
            frozen_labels(trial.bundle.manifest.config, training, texts, torch.device("cpu"))
        ),
        "% private": share([flag for query in queries for flag in query.masked.private]).value,
        "% of names exposed": exposed(people, [trial.edge.mask(r.text) for r in people]).value,
        "edge MB": trial.bundle.verify()["edge"] / 1e6,
    }


def main(codes, split):
    print_table(rows := [measure(code, split) for code in codes])
    targets = []
    for row in rows:
        lead = row["--send all"] - max(row["TF-IDF"], row["frozen encoder"])
        targets += [
            (f"{row['language']}: points over the better baseline", lead, ">=", 0.01),
            (f"{row['language']}: % of names exposed", row["% of names exposed"], "<=", 3),
        ]
    check(targets)


if __name__ == "__main__":
    named = [argument for argument in sys.argv[1:] if argument != "--dev"]
    main(named or ["de", "es"], "dev" if "--dev" in sys.argv else "test")
