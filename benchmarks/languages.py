"""German and Spanish bundles from 3,000 rows of MASSIVE, beside two baselines on unmasked text.

Name languages to run only those. With `--dev` it measures on the dev split: use that to choose
settings. A bundle that is trained already is only measured.
"""

import random
import subprocess
import sys

import torch
from sklearn.linear_model import LogisticRegression
from transformers import AutoModel, AutoTokenizer

from benchmarks.common import MODELS, check, data_path, print_table, write_examples
from harness.processes import COMMAND
from pwcmoe.data.datasets import load_examples
from pwcmoe.data.spans import MarkedText
from pwcmoe.evaluation.audit.leakage import exposed
from pwcmoe.evaluation.baseline import tfidf_labels
from pwcmoe.evaluation.statistics import share
from pwcmoe.evaluation.trial import OFFLINE, UNLIMITED, Trial, correct
from tools.build_taggers import massive

ROWS = 3000


def frozen_labels(name, training, examples):
    """Logistic regression on the encoder's vectors, with C chosen on a fifth of the rows."""
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)

    @torch.no_grad()
    def embed(rows):
        vectors = []
        for start in range(0, len(rows), 64):
            texts = [example.text for example in rows[start : start + 64]]
            batch = tokenizer(texts, padding=True, return_tensors="pt")
            vectors.append((model(**batch)[0] * batch["attention_mask"][..., None]).sum(1))
        return torch.nn.functional.normalize(torch.cat(vectors)).numpy()

    vectors, labels, cut = embed(training), [e.label for e in training], len(training) // 5
    heads = [LogisticRegression(C=c, max_iter=1000) for c in (3, 10, 30, 100)]
    best = max(
        heads, key=lambda h: h.fit(vectors[cut:], labels[cut:]).score(vectors[:cut], labels[:cut])
    )
    return best.fit(vectors, labels).predict(embed(examples))


def measure(code, split):
    folder, out = data_path(f"massive/{code}"), MODELS / f"massive-{code}"
    training = random.Random(0).sample(load_examples(folder / "train.csv", "train"), ROWS)
    if not out.exists():
        rows = write_examples(f"massive-{code}.csv", training)
        command = [*COMMAND, "train", rows, "--language", code, "--out", out]
        subprocess.run(command, check=True, stdout=sys.stderr)
    trial, examples = Trial(out), load_examples(folder / f"{split}.csv", "test")
    queries = trial.read([example.text for example in examples])

    def accuracy(labels):
        return share([k == e.label for k, e in zip(labels, examples, strict=True)]).value

    people = [
        MarkedText(row.text, tuple(span for span in row.spans if span.type == "person"))
        for row in massive(folder / f"{split}.csv")
    ]
    return {
        "language": code,
        "bundle": share(correct(trial.answers(queries, UNLIMITED), examples)).value,
        "its edge alone": share(correct(trial.answers(queries, OFFLINE), examples)).value,
        "TF-IDF": accuracy(tfidf_labels(training, examples)),
        "frozen encoder": accuracy(
            frozen_labels(trial.bundle.manifest.config.backbone, training, examples)
        ),
        "% private": share([flag for query in queries for flag in query.masked.private]).value,
        "% of names exposed": exposed(people, [trial.edge.mask(r.text) for r in people]).value,
        "edge MB": trial.bundle.verify()["edge"] / 1e6,
    }


def main(codes, split):
    print_table(rows := [measure(code, split) for code in codes])
    targets = []
    for row in rows:
        lead = row["bundle"] - max(row["TF-IDF"], row["frozen encoder"])
        targets += [
            (f"{row['language']}: points over the better baseline", lead, ">=", 0.01),
            (f"{row['language']}: % of names exposed", row["% of names exposed"], "<=", 3),
        ]
    check(targets)


if __name__ == "__main__":
    named = [argument for argument in sys.argv[1:] if argument != "--dev"]
    main(named or ["de", "es"], "dev" if "--dev" in sys.argv else "test")
