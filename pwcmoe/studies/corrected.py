"""Do the corrections come out right, and what else has changed?"""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from pwcmoe.bundle.corrected import Changes, Corrected, Miss, Replaced
from pwcmoe.bundle.manifest import Manifest
from pwcmoe.bundle.store import Bundle
from pwcmoe.data.datasets import Example, wording
from pwcmoe.edge.answer import Answer
from pwcmoe.errors import PwcmoeError
from pwcmoe.progress import log
from pwcmoe.studies.trial import DEFAULT, OFFLINE, Trial
from pwcmoe.training.job import Job

_T = TypeVar("_T")
_SAMPLE = 2000
_UNSURE = "unsure"


class Probes(NamedTuple):
    corrections: Sequence[Example]
    rows: Sequence[Example]
    log: Sequence[str]


class Answered(NamedTuple):
    manifest: Manifest
    misses: tuple[Miss, ...]
    rows: list[str]
    log: list[str]


def judge_corrections(train: Callable[[Job], Manifest], job: Job) -> Manifest:
    """The old bundle is asked first, since `train` replaces it."""
    probes, before = choose_probes(job), None
    if job.out.is_dir() and any(job.out.iterdir()):
        try:
            before = ask(job.out, probes)
        except PwcmoeError as error:
            log.warning("the new bundle will not be compared with the old one: %s", error)
    manifest = train(job)
    return manifest.model_copy(update={"corrected": compare(before, ask(job.out, probes), probes)})


def choose_probes(job: Job) -> Probes:
    """The corrections, and samples of the other rows and of the rest of the log."""
    corrected, rng = {wording(e.text) for e in job.traffic.corrections}, random.Random(job.seed)

    def sample(items: Sequence[_T]) -> Sequence[_T]:
        return items if len(items) <= _SAMPLE else rng.sample(items, _SAMPLE)

    return Probes(
        job.traffic.corrections,
        [row for row in sample(job.examples()) if wording(row.text) not in corrected],
        [text for text in sample(job.traffic.log) if wording(text) not in corrected],
    )


def ask(model: Path, probes: Probes) -> Answered:
    Bundle(model).check_needs_no_ledger()
    trial = Trial(model)
    other = trial.bundle.edge.out_of_scope

    def wrong(answer: Answer, label: str) -> str | None:
        """What is out of scope is meant to be unsure."""
        if _said(answer, other) == label:
            return None
        return f"{answer.label} (unsure)" if answer.unsure else answer.label

    def said(texts: Sequence[str]) -> list[str]:
        return [_said(answer, other) for answer in trial.answers(trial.read(texts), DEFAULT)]

    queries = trial.read([example.text for example in probes.corrections])
    both = zip(trial.answers(queries, DEFAULT), trial.answers(queries, OFFLINE), strict=True)
    found = (
        Miss(e.text, e.label, wrong(together, e.label), wrong(alone, e.label))
        for e, (together, alone) in zip(probes.corrections, both, strict=True)
    )
    misses = tuple(miss for miss in found if miss.with_station or miss.no_link)
    rows = said([row.text for row in probes.rows])
    return Answered(trial.bundle.manifest, misses, rows, said(probes.log))


def compare(before: Answered | None, after: Answered, probes: Probes) -> Corrected:
    count = len(probes.corrections)
    if before is None:
        return Corrected(count, after.misses, None)
    old, new = ({*each.manifest.labels, *each.manifest.new_labels} for each in (before, after))
    replaced = Replaced(
        right_before=count - len(before.misses),
        rows=_changes(before.rows, after.rows, [row.label for row in probes.rows]),
        log=_changes(before.log, after.log) if probes.log else None,
        labels_added=tuple(sorted(new - old)),
        labels_gone=tuple(sorted(old - new)),
        contract_changed=before.manifest.fingerprint != after.manifest.fingerprint,
    )
    return Corrected(count, after.misses, replaced)


def _said(answer: Answer, out_of_scope: str | None) -> str:
    return (out_of_scope or _UNSURE) if answer.unsure else answer.label


def _changes(before: list[str], after: list[str], labels: Sequence[str] = ()) -> Changes:
    moves = Counter(pair for pair in zip(before, after, strict=True) if pair[0] != pair[1])
    judged = list(zip(before, after, labels, strict=False))
    return Changes(
        queries=len(before),
        moves=tuple((*pair, count) for pair, count in moves.most_common()),
        mended=sum(old != label == new for old, new, label in judged),
        broken=sum(old == label != new for old, new, label in judged),
    )
