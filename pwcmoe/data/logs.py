"""A team's log: its users' queries as they came, which need have no labels."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pwcmoe.data.columns import Record
from pwcmoe.data.records import FileFormat, read_records
from pwcmoe.errors import PwcmoeError
from pwcmoe.file_limits import MAX_LOG_CHARACTERS, MAX_LOG_ROWS
from pwcmoe.mask.tokens import MAX_CHARACTERS
from pwcmoe.progress import log

_BLANK_FILE_BYTES = 1000
# Space, a byte order mark in any encoding, and an empty JSON array.
_BLANK = b" \t\r\n\0\xef\xbb\xbf\xff\xfe[]"


def read_log(path: Path, form: FileFormat) -> Counter[str]:
    """Each distinct query, in the order in which they first came, and how often it came."""
    counts, skipped = Counter[str](), Counter[str]()
    rows = characters = 0
    unread: Record | None = None
    for record in _records(path, form):
        text = "" if record.problem else record.fields[0].strip()
        rows, characters = rows + 1, characters + len(text)
        if rows > MAX_LOG_ROWS or characters > MAX_LOG_CHARACTERS:
            raise PwcmoeError(
                f"{path} has over {MAX_LOG_ROWS:,} rows or {MAX_LOG_CHARACTERS:,} characters, "
                "which is the most for a log; give a sample, or its latest rows"
            )
        if record.problem:
            unread = unread or record
        elif not any(map(str.isalnum, text)):
            skipped["with no words"] += 1
        elif len(text) > MAX_CHARACTERS:
            skipped[f"over {MAX_CHARACTERS:,} characters"] += 1
        else:
            skipped["repeated"] += text in counts
            counts[text] += 1
    if unread is not None:
        cause = f"row {unread.row}: {unread.problem}"
        if not counts:
            raise PwcmoeError(f"{path}, {cause}")
        skipped[f"unreadable ({cause})"] = rows - len(counts) - skipped.total()
    rest = ", ".join(f"{count:,} {why}" for why, count in skipped.items() if count)
    say = log.warning if unread or not counts else log.info
    say("%s: %s distinct queries%s", path, f"{len(counts):,}", rest and f"; other rows: {rest}")
    return counts


def _records(path: Path, form: FileFormat) -> Iterator[Record]:
    if not path.exists():
        raise PwcmoeError(f"{path} does not exist")
    is_small = path.is_file() and path.stat().st_size < _BLANK_FILE_BYTES
    if is_small and not path.read_bytes().strip(_BLANK):
        return iter(())
    if path.suffix.lower() in (".txt", ".log"):
        form = replace(form, text_column=None)
    return read_records(path, form, labelled=False)
