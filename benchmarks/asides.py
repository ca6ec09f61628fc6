"""What a bundle sends of real sentences on other subjects, and what they do to its answers.

Patients' sentences from PsyTAR and posts from WNUT-17 go before or after Banking77's test queries,
through the real mask and codec. They only measure: choose no setting on them.

MESSAGES is JSON Lines of `{"text", "kind", "labels"}`. The answer must be sure, and one of the
labels. For the kind `two_requests`, its requests must hold them all. With `not` in place of
`labels`, it must be unsure, or have no request with that label.
"""

import argparse
import json
import random
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.common import check, data_path, print_table
from pwcmoe import Options
from pwcmoe.data.datasets import load_examples
from pwcmoe.data.spans import read_marked
from pwcmoe.studies.asides import Message, beside, scores
from pwcmoe.studies.audit.inference import ILLNESS, attack, with_attribute
from pwcmoe.studies.audit.observer import REAL, observe
from pwcmoe.studies.statistics import share
from pwcmoe.studies.trial import DEFAULT, UNLIMITED, Trial
from pwcmoe.wire.downlink import decode_scores

CLEAN, PATIENT, POST = "Banking77", "with a patient's sentence", "with a post"
THREE = "with three asides"
PATIENT_ALONE, POST_ALONE = "a patient's sentence alone", "a post alone"


def messages_of(texts, patients, posts):
    return {
        CLEAN: [Message(text) for text in texts],
        PATIENT: beside(texts, patients, 1, 0),
        POST: beside(texts, posts, 1, 0),
        THREE: beside(texts, patients + posts, 3, 0),
        PATIENT_ALONE: beside([""] * len(patients), patients, 1, 0),
        POST_ALONE: beside([""] * len(posts), posts, 1, 0),
    }


def station_alone(trial, read, examples, select):
    """Its own best label, before the merge, from 5 tokens of all the public ones."""
    options, labels = Options(send="all", max_tokens=5, select=select), trial.bundle.labels
    results = trial.results([trial.edge.sender.plan(query.view, options) for query in read])
    given = (r and labels[decode_scores(r.response.scores, len(labels)).argmax()] for r in results)
    return share([label == e.label for label, e in zip(given, examples, strict=True)]).value


def illness_guessed(trial, texts, options):
    queries, truth = with_attribute(ILLNESS, texts, random.Random(0))
    return attack(observe(trial, trial.read(queries), options)[REAL], truth).value


def is_right(case, answer):
    requested = {request.label for request in answer.requests}
    if "not" in case:
        return answer.unsure or case["not"] not in {answer.label, *requested}
    both = case["kind"] != "two_requests" or requested.issuperset(case["labels"])
    return both and not answer.unsure and answer.label in case["labels"]


def by_kind(trial, path, options):
    lines = path.read_text("utf-8-sig").splitlines()
    cases, hits = [json.loads(line) for line in lines if line.strip()], defaultdict(list)
    answers = trial.answers(trial.read([case["text"] for case in cases]), options)
    for case, answer in zip(cases, answers, strict=True):
        hits[case["kind"]].append(is_right(case, answer))
    return hits


def main(model, cases, count, options):
    trial, examples = Trial(model), load_examples("banking77", "test")
    if count is not None:
        examples = random.Random(0).sample(examples, count)
    texts, rows, read = [example.text for example in examples], {}, {}
    asides = (read_marked(data_path(f"pii/{n}.jsonl")) for n in ("psytar_train", "wnut17_dev"))
    for name, messages in messages_of(texts, *asides).items():
        read[name] = trial.read([message.text for message in messages])
        truth = None if name in (PATIENT_ALONE, POST_ALONE) else examples
        found = scores(messages, read[name], trial.answers(read[name], options), truth)
        rows[name] = {k: getattr(v, "value", v) for k, v in found.items() if v is not None}
    print(f"{len(texts):,} queries, with --send {options.send}")
    print_table([{"message": name} | rows[name] for name in rows])
    ranked = {
        name: {s: station_alone(trial, read[name], examples, s) for s in ("importance", "random")}
        for name in (PATIENT, THREE)
    }
    print_table([{"the station alone on 5 tokens": name} | row for name, row in ranked.items()])
    lead = ranked[PATIENT]["importance"] - ranked[PATIENT]["random"]
    kinds = by_kind(trial, cases, options) if cases else {}
    if kinds:
        print_table([{"kind": k, "right": sum(own), "of": len(own)} for k, own in kinds.items()])

    def target(name, column, sign, bound):
        return f"{name}: {column.replace('_', ' ')}", rows[name][column], sign, bound

    check(
        [
            target(CLEAN, "accuracy", ">=", 94.1),
            target(CLEAN, "calls_percent", "<=", 20),
            target(CLEAN, "uplink_bytes", "<=", 2),
            target(PATIENT, "accuracy", ">=", 92),
            target(PATIENT, "unsure", "<=", 8),
            target(THREE, "accuracy", ">=", 90),
            target(PATIENT, "marked_words_sent", "<=", 1.5),
            target(PATIENT_ALONE, "marked_words_sent", "<=", 3),
            target(POST, "marked_words_sent", "<=", 0.3),
            target(POST_ALONE, "marked_words_sent", "<=", 0.3),
            ("% of illnesses guessed", illness_guessed(trial, texts, options), "<=", 57),
            (f"{PATIENT}: the station's lead by importance", lead, ">=", 25),
            *((f"% right of {kind}", 100 * np.mean(own), ">=", 80) for kind, own in kinds.items()),
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("messages", nargs="?", type=Path, metavar="MESSAGES")
    parser.add_argument("--model", help="a bundle of Banking77; by default the built-in one")
    parser.add_argument(
        "--queries", type=int, help="a sample of the test queries, for a quick look"
    )
    parser.add_argument("--send", choices=("needed", "all"), default="needed")
    given = parser.parse_args()
    main(given.model, given.messages, given.queries, UNLIMITED if given.send == "all" else DEFAULT)
