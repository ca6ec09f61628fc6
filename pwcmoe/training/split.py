"""Find again which rows a bundle learned, and which it held out."""

import hmac
import os
import secrets
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from pwcmoe.bundle.manifest import Source, TrainingRecord
from pwcmoe.data.datasets import Example, digest, hold_out

Split = tuple[list[Example], list[Example]]
MIN_HELD_OUT = 2


def rows_mac(examples: Sequence[Example]) -> str:
    """The name of this user's key, and the rows' digest under it. The key stays on this machine,
    so no one who is given a bundle or a report can check a guess at the rows against this."""
    return f"{_mac('')[:8]}:{_mac(digest(examples))}"


def are_its_rows(source: Source, examples: Sequence[Example]) -> bool:
    """False also where that cannot be told."""
    return source.rows_mac == rows_mac(examples) or source.sha256 == digest(examples)


def may_be_its_rows(source: Source, examples: Sequence[Example]) -> bool:
    """Without the key, only their number tells. To take other rows for a bundle's own is the safe
    mistake: it is then measured on fewer rows, but on none that it has learned."""
    if source.sha256 or (source.rows_mac or "").startswith(f"{_mac('')[:8]}:"):
        return are_its_rows(source, examples)
    return source.public is None and source.rows == len(examples)


def by_number(examples: Sequence[Example], held_out: Collection[int]) -> Split:
    held = set(held_out)
    return [e for n, e in enumerate(examples) if n not in held], [examples[n] for n in held_out]


def split_rows(examples: Sequence[Example], share: float, seed: int) -> Split:
    """Calibration needs two held-out rows, so a very small file gives a larger share."""
    split = hold_out(examples, share, seed)
    while len(split[1]) < MIN_HELD_OUT and share < 0.5:
        split = hold_out(examples, share := min(share * 1.25, 0.5), seed)
    return split


def held_out_of(record: TrainingRecord, examples: Sequence[Example]) -> Split:
    """`examples` are the rows that the record is of."""
    if record.held_out is not None:
        return by_number(examples, record.held_out)
    return split_rows(examples, record.known_config.validation_share, record.seed)


def _mac(text: str) -> str:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return hmac.new(_key(Path(state, "pwcmoe", "rows.key")), text.encode(), "sha256").hexdigest()


@cache
def _key(path: Path) -> bytes:
    """Where none can be kept, it lasts as long as the process."""
    new = secrets.token_bytes(32)
    with suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(new)
    with suppress(OSError):
        # An empty key is no secret, and a write that was cut off leaves one.
        return path.read_bytes() or new
    return new
