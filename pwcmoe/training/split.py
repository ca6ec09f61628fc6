"""Find again which rows a bundle learned, and which it held out."""

from collections.abc import Collection, Sequence

from pwcmoe.bundle.manifest import TrainingRecord
from pwcmoe.data.datasets import Example, hold_out

Split = tuple[list[Example], list[Example]]


def by_number(examples: Sequence[Example], held_out: Collection[int]) -> Split:
    held = set(held_out)
    return [e for n, e in enumerate(examples) if n not in held], [examples[n] for n in held_out]


def held_out_of(record: TrainingRecord, examples: Sequence[Example]) -> Split:
    """`examples` are the rows whose digest the record has."""
    if record.held_out is not None:
        return by_number(examples, record.held_out)
    return hold_out(examples, record.known_config.validation_share, record.seed)
