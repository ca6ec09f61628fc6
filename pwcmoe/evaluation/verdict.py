"""Is the station worth its bytes?"""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from pwcmoe.bundle.manifest import Verdict
from pwcmoe.data.datasets import Example
from pwcmoe.evaluation.baseline import tfidf_labels
from pwcmoe.evaluation.statistics import gain, share
from pwcmoe.evaluation.trial import OFFLINE, UNLIMITED, Trial, correct
from pwcmoe.privacy.policy import Policy


def measure_verdict(
    model: Path, training: Sequence[Example], examples: Sequence[Example], policy: Policy | None
) -> Verdict:
    trial = Trial(model, policy)
    queries = trial.read([example.text for example in examples])
    answers = trial.answers(queries, UNLIMITED)
    alone = correct(trial.answers(queries, OFFLINE), examples)
    together = correct(answers, examples)
    added = gain(together, alone)
    baseline = zip(tfidf_labels(training, examples), examples, strict=True)
    return Verdict(
        rows=len(examples),
        edge_accuracy=round(share(alone).value, 2),
        accuracy=round(share(together).value, 2),
        tfidf_accuracy=round(share([label == e.label for label, e in baseline]).value, 2),
        gain=round(added.value, 2),
        gain_margin=round(added.margin, 2),
        uplink_bytes=round(fmean(len(answer.uplink) for answer in answers), 1),
        downlink_bytes=round(fmean(answer.downlink_bytes for answer in answers), 1),
    )
