"""What a team has learned in service: a log of queries, and the answers that it has put right."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pwcmoe.data.datasets import Example, load_corrections
from pwcmoe.data.logs import read_log
from pwcmoe.data.records import FileFormat, shared


@dataclass(frozen=True)
class Traffic:
    log: Sequence[str] = ()
    """Distinct queries as they were typed, with no labels. They are personal data."""
    corrections: Sequence[Example] = ()
    """Distinct texts that must come out right. A label may be one that the other rows lack."""


def read_traffic(
    unlabelled: str | Path | None, corrections: str | Path | None, form: FileFormat
) -> Traffic:
    form = shared(form)
    corrected = () if corrections is None else load_corrections(Path(corrections), form)
    queries = () if unlabelled is None else read_log(Path(unlabelled), form)
    return Traffic(tuple(query.text for query in queries), tuple(corrected))
