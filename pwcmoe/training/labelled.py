"""The first step of an ordinary classifier: its labels, its codebook and its masked rows."""

from typing import NamedTuple

from pwcmoe.bundle.manifest import Source
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.mask import Mask
from pwcmoe.progress import log
from pwcmoe.training.corpus import (
    Rows,
    check_labels,
    check_out_of_scope,
    detect,
    prepare,
)
from pwcmoe.training.job import Job, digest_of, source_name
from pwcmoe.training.small.variants import wording
from pwcmoe.training.split import MIN_HELD_OUT, Split, rows_mac, split_rows
from pwcmoe.training.vocabulary import build_codebook


class Prepared(NamedTuple):
    split: Split
    labels: list[str]
    codebook: Codebook
    rows: Rows
    source: Source

    @property
    def identity(self) -> tuple[object, ...]:
        return self.labels, self.rows.digest, digest_of(self.codebook.to_json())


def prepare_rows(job: Job, codebook: Codebook | None = None) -> Prepared:
    """With a `codebook`, the contract of an older bundle can be kept. The job's corrections
    come first among the training rows."""
    examples, config = job.examples(), job.config
    corrections = list(job.traffic.corrections)
    labels = check_labels([*examples, *corrections])
    check_out_of_scope(config, labels)
    split = split_rows(examples, config.validation_share, job.seed)
    if corrections:
        # A correction is never held out, and overrules a row of its own wording.
        said = {wording(example.text) for example in corrections}
        kept = ([e for e in part if wording(e.text) not in said] for part in split)
        split = corrections + next(kept), next(kept)
    training, validation = split
    if len(validation) < MIN_HELD_OUT:
        raise PwcmoeError(f"{len(examples)} rows are too few to hold any out; add more")
    source = Source(name=source_name(job.data), rows=len(examples), rows_mac=rows_mac(examples))

    detected = detect(Mask(None, job.policy, language=config.language), [*training, *validation])
    learned = detected if config.local_expert else detected[: len(training)]
    codebook = codebook or build_codebook(learned, config, job.policy, labels=labels)
    rows = prepare(
        job, split, detected, labels, Mask(codebook, job.policy, language=config.language)
    )
    log.info("%d rows, %d words in the codebook", len(examples), len(codebook) - 1)
    return Prepared(split, labels, codebook, rows, source)
