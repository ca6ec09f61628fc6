"""A log as training may see it: masked, and with generated values in place of its personal data."""

import random
from collections.abc import Sequence

from pwcmoe.data.datasets import Example
from pwcmoe.data.fakes import Fakes
from pwcmoe.mask.mask import Mask
from pwcmoe.mask.masked import Masked
from pwcmoe.mask.tokens import MAX_CHARACTERS
from pwcmoe.progress import log, track
from pwcmoe.training.job import Job
from pwcmoe.training.scrub import scrub
from pwcmoe.training.small.variants import wording

MAX_ROWS = 20_000
"""Of a longer log, a sample is read."""


def masked_log(job: Job, labelled: Sequence[Example], mask: Mask) -> list[Masked]:
    """Each wording once. A `labelled` row is left out, or a held-out one would not be."""
    if not job.traffic.log:
        return []
    distinct = {wording(text): text for text in job.traffic.log}
    for known in ((), *(wording(example.text) for example in labelled)):
        distinct.pop(known, None)
    texts = random.Random(job.seed).sample(list(distinct.values()), min(len(distinct), MAX_ROWS))
    log.info(
        "Learning from %s of the log's %s new queries", f"{len(texts):,}", f"{len(distinct):,}"
    )
    fakes, detectors = (
        Fakes(job.seed, job.config.language),
        Mask(None, job.policy, language=job.config.language),
    )
    detected = track(detectors.many(texts), "Masking the log", len(texts))
    return [mask.explain(scrub(row, fakes)[0][:MAX_CHARACTERS]) for row in detected]
