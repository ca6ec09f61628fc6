"""A bundle beside the simpler systems that could take its place, on clean and misspelt text."""

import random
from collections.abc import Sequence

import numpy as np

from pwcmoe import extras
from pwcmoe.data.fakes import with_typos
from pwcmoe.edge.pipeline import LocalQuery
from pwcmoe.hardware import torch_device
from pwcmoe.studies import columns
from pwcmoe.studies.baseline import FROZEN, NO_BASELINE, TFIDF, fit_tfidf, frozen_labels
from pwcmoe.studies.phrases import compared, figure
from pwcmoe.studies.queries import Queries
from pwcmoe.studies.statistics import gain, share
from pwcmoe.studies.table import Cell, Column, Row, Table
from pwcmoe.studies.trial import DEFAULT, OFFLINE, UNLIMITED, Trial, send_of

BUNDLE, ALONE, WHOLE = "this bundle", "its edge alone", "with --send all"
_NAMES: dict[Cell, str] = {
    BUNDLE: "This model, default settings",
    ALONE: "This model, device alone",
    WHOLE: "This model, sending every public word",
    TFIDF: TFIDF,
    FROZEN: "The frozen encoder",
}
_COLUMNS = {
    "system": Column("System", "What gave the labels.", names=_NAMES),
    "accuracy": columns.ACCURACY,
    "with_two_typos": Column("With typos", "The accuracy with two typos in each query.", "%"),
    "lead": Column(
        "This model's lead",
        "The first row's accuracy less this row's, in points. Under 0, this row is the better.",
        signed=True,
        blank="it is this row",
    ),
}
_RIVALS = {TFIDF: "TF-IDF", FROZEN: "the frozen encoder"}
_NO_TORCH = "Install the 'train' extra to see the frozen encoder."


def compare(
    trial: Trial, chosen: Queries, clean: Sequence[LocalQuery], seed: int
) -> tuple[Table, list[str] | None]:
    """Also gives TF-IDF's label for each query, if it had rows to learn from."""
    rng, count = random.Random(seed), len(clean)
    misspelt = [with_typos(example.text, rng) for example in chosen.examples]
    queries, texts = [*clean, *trial.read(misspelt)], [e.text for e in chosen.examples] + misspelt
    systems = {BUNDLE: DEFAULT, ALONE: OFFLINE}
    if send_of(trial.bundle, DEFAULT.send) != "all":
        systems[WHOLE] = UNLIMITED
    labels = {
        name: [answer.label for answer in trial.answers(queries, options)]
        for name, options in systems.items()
    }
    notes = []
    if chosen.training is None:
        notes.append(NO_BASELINE)
    else:
        labels[TFIDF] = list(map(str, fit_tfidf(chosen.training).predict(texts)))
        config = trial.bundle.manifest.config
        if not extras.installed("train"):
            notes.append(_NO_TORCH)
        elif frozen := frozen_labels(config, chosen.training, texts, torch_device("auto")):
            labels[FROZEN] = frozen
    truth = [example.label for example in chosen.examples]
    hits = {name: np.reshape(given, (2, count)) == truth for name, given in labels.items()}
    leads = {name: gain(hits[BUNDLE][0], hits[name][0]) for name in hits if name != BUNDLE}
    rows: dict[str, Row] = {
        name: {"system": name, "accuracy": share(typed), "with_two_typos": share(slipped)}
        for name, (typed, slipped) in hits.items()
    }
    for name, lead in leads.items():
        rows[name]["lead"] = lead
    against = [compared(leads[name], rival) for name, rival in _RIVALS.items() if name in leads]
    own = rows[BUNDLE]
    finding = f"This model is {', and '.join(against)}. " if against else ""
    finding += (
        f"With typos its accuracy is {figure(own['with_two_typos'])}%, against "
        f"{figure(own['accuracy'])}% without."
    )
    title = "Would something simpler do as well?" if against else "What do typos cost?"
    table = Table(title, list(rows.values()), _COLUMNS, finding, " ".join(notes))
    return table, labels[TFIDF][:count] if TFIDF in labels else None
