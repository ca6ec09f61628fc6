"""Is the station worth its bytes?"""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from pwcmoe.bundle.manifest import MIN_VERDICT_ROWS, Verdict
from pwcmoe.data.datasets import Example
from pwcmoe.mask.policy import Policy
from pwcmoe.studies.baseline import frozen_labels, tfidf_labels
from pwcmoe.studies.statistics import gain, share
from pwcmoe.studies.trial import DEFAULT, OFFLINE, UNLIMITED, Trial, correct, send_of

if TYPE_CHECKING:
    import torch


def measure_verdict(
    model: Path,
    training: Sequence[Example],
    examples: Sequence[Example],
    policy: Policy | None,
    frozen_on: "torch.device | None" = None,
) -> Verdict:
    """With default settings. The frozen encoder is measured too if it is given a processor."""

    def accuracy(labels: Sequence[str]) -> float:
        hits = [label == example.label for label, example in zip(labels, examples, strict=True)]
        return round(share(hits).value, 2)

    trial, texts, frozen = Trial(model, policy), [example.text for example in examples], None
    queries = trial.read(texts)
    answers = trial.answers(queries, DEFAULT)
    alone = correct(trial.answers(queries, OFFLINE), examples)
    together = correct(answers, examples)
    added = gain(together, alone)
    if frozen_on is not None and len(examples) >= MIN_VERDICT_ROWS:
        frozen = frozen_labels(trial.bundle.manifest.config, training, texts, frozen_on)
    calls = whole = None
    if send_of(trial.bundle, DEFAULT.send) != "all":
        calls = round(share([bool(answer.uplink) for answer in answers]).value, 1)
        whole = accuracy([answer.label for answer in trial.answers(queries, UNLIMITED)])
    return Verdict(
        rows=len(examples),
        edge_accuracy=round(share(alone).value, 2),
        accuracy=round(share(together).value, 2),
        tfidf_accuracy=accuracy(tfidf_labels(training, examples)),
        frozen_accuracy=accuracy(frozen) if frozen else None,
        calls_percent=calls,
        accuracy_sending_all=whole,
        gain=round(added.value, 2),
        gain_margin=round(added.margin, 2),
        uplink_bytes=round(fmean(len(answer.uplink) for answer in answers), 1),
        downlink_bytes=round(fmean(answer.downlink_bytes for answer in answers), 1),
    )
