"""The queries and the labelled rows of a review, with all that is known of each."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from pwcmoe.bundle.store import Bundle
from pwcmoe.data.datasets import Data, Row, load_rows, wording
from pwcmoe.data.fakes import Fakes
from pwcmoe.data.importing import Importer
from pwcmoe.data.logs import Logged, labels_in_log, read_log
from pwcmoe.data.records import FileFormat, shared
from pwcmoe.edge.masking import device_mask
from pwcmoe.errors import PwcmoeError
from pwcmoe.hardware import cores
from pwcmoe.mask.policy import Policy
from pwcmoe.mask.tokens import MAX_CHARACTERS
from pwcmoe.progress import log, track
from pwcmoe.studies.review.showing import Shown, show
from pwcmoe.studies.review.survey import Survey, chances_of, vectors_of
from pwcmoe.studies.trial import Trial
from pwcmoe.training.backbone import Backbone
from pwcmoe.wire.uplink import Floats

MAX_REVIEWED = 30_000


class Given(NamedTuple):
    queries: list[Logged]
    """Those with no label."""
    rows: list[Row]


@dataclass(frozen=True)
class Material:
    labels: list[str]
    """The bundle's, and then those that only the rows have."""
    queries: list[Shown]
    numbers: list[int]
    """Each query's first row in its file."""
    counts: Floats
    of_queries: Survey
    rows: list[Row]
    shown_rows: list[Shown]
    of_rows: Survey


def read(file: Path, training: Data | None, form: FileFormat, bundle: Bundle, seed: int) -> Given:
    """Quickly, so that a bad file is refused before any model is loaded."""
    form = form if training is None else shared(form)
    logged, rows = read_log(file, form), labels_in_log(file, form)
    if not logged:
        raise PwcmoeError(f"{file} has no queries to review")
    known = {*bundle.labels, *bundle.manifest.new_labels}
    if form.label_column is None and sum(r.example.label in known for r in rows) < len(rows) / 2:
        log.warning("%s: its labels are mostly not the bundle's, so they are not used", file)
        rows = []
    if training is not None:
        learned = chain(*load_rows(training, "train", form, Importer(bundle.contract.language)))
        own = {(row.example.text, row.example.label) for row in rows}
        rows += [row for row in learned if (row.example.text, row.example.label) not in own]
    labelled, rng = {row.example.text for row in rows}, random.Random(seed)
    queries = [query for query in logged if query.text not in labelled]
    if max(len(queries), len(rows)) > MAX_REVIEWED:
        log.warning("only a sample of %s queries, and as many rows, is read", f"{MAX_REVIEWED:,}")
        queries = sorted(queries, key=lambda query: rng.random() / query.count)[:MAX_REVIEWED]
        rows = rng.sample(rows, min(len(rows), MAX_REVIEWED))
    return Given(queries, rows)


def study(
    given: Given, bundle: Bundle, policy: Policy | None, seed: int, processor: torch.device
) -> Material:
    config, (queries, rows) = bundle.manifest.config, given
    trial, backbone = (
        Trial(bundle.path, policy, cores()),
        Backbone(config.backbone, config.revisions),
    )
    texts = [*(row.example.text for row in rows), *(query.text for query in queries)]
    masks = list(track(trial.edge.mask.many(texts), "Masking", len(texts)))
    detectors = device_mask(bundle, policy, detectors_only=True)
    shown = show(masks, detectors, Fakes(seed, bundle.contract.language))
    counts = _distinct(shown, [0] * len(rows) + [query.count for query in queries], len(rows))
    kept = [*range(len(rows)), *counts]
    own = [*bundle.labels, *bundle.manifest.new_labels]
    labels = own + sorted({row.example.label for row in rows} - {*own})
    survey = Survey(
        vectors_of(backbone, [shown[n].scrubbed for n in kept], processor),
        chances_of(trial, [masks[n] for n in kept], labels),
    )
    return Material(
        labels=labels,
        queries=[shown[n] for n in counts],
        numbers=[queries[n - len(rows)].row for n in counts],
        counts=np.array(list(counts.values()), np.float32),
        of_queries=survey.of(range(len(rows), len(kept))),
        rows=rows,
        shown_rows=shown[: len(rows)],
        of_rows=survey.of(range(len(rows))),
    )


def _distinct(shown: Sequence[Shown], counts: Sequence[int], labelled: int) -> Counter[int]:
    """How often each query after the `labelled` came. Those that differ only in case, in marks or
    in personal data are one query, and one that has a label in another wording is left out."""
    first, totals = dict[tuple[str, ...], int](), Counter[int]()
    for number, (each, count) in enumerate(zip(shown, counts, strict=True)):
        words = wording(each.redacted[:MAX_CHARACTERS])
        key = tuple(word for word in words if any(map(str.isalnum, word)))
        if (same := first.setdefault(key, number)) >= labelled:
            totals[same] += count
    return totals
