"""Find again which rows a bundle learned, and which it held out."""

import hmac
import os
import secrets
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cache
from itertools import accumulate, chain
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


def file_source(examples: Sequence[Example]) -> Source:
    return Source(name="file", rows=len(examples), rows_mac=rows_mac(_texts(examples)))


def known_split(
    record: TrainingRecord,
    files: Sequence[Sequence[Example]],
    same: Callable[[Source, Sequence[Example]], bool] = are_its_rows,
) -> Split | None:
    """The rows of those `files` that trained the bundle, in whatever order and company they come
    now. None if none of them did."""
    examples = list(chain(*files))
    if record.files is None:
        whole = next((rows for rows in (examples, *files) if same(record.data, rows)), None)
        return None if whole is None else held_out_of(record, whole)
    learned, held, left = list[Example](), list[Example](), list(files)
    starts = accumulate((source.rows or 0 for source in record.files), initial=0)
    for source, start in zip(record.files, starts, strict=False):
        if rows := next((rows for rows in left if same(source, _texts(rows))), None):
            left.remove(rows)
            own = [n - start for n in record.held_out or () if 0 <= n - start < len(rows)]
            split = by_number(rows, own)
            learned, held = learned + split[0], held + split[1]
    if learned or held:
        return learned, held
    # They may since have been joined in one file.
    return held_out_of(record, examples) if same(record.data, examples) else None


def _texts(examples: Sequence[Example]) -> list[Example]:
    """Another file may have put a label right, and need not be beside this one again."""
    return [Example(example.text, "") for example in examples]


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
