"""A team's log: its users' queries as they came, which need have no labels."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from pwcmoe.data.columns import Record
from pwcmoe.data.datasets import Example, Row
from pwcmoe.data.records import FileFormat, read_records
from pwcmoe.data.sheets import is_sheet, unguarded
from pwcmoe.errors import PwcmoeError
from pwcmoe.file_limits import MAX_LOG_CHARACTERS, MAX_LOG_ROWS
from pwcmoe.mask.tokens import MAX_CHARACTERS
from pwcmoe.progress import log

_PLAIN_SUFFIXES = (".txt", ".log")
_BLANK_FILE_BYTES = 1000
# Space, a byte order mark in any encoding, and an empty JSON array.
_BLANK = b" \t\r\n\0\xef\xbb\xbf\xff\xfe[]"
_NO_WORDS, _TOO_LONG = "with no words", f"over {MAX_CHARACTERS:,} characters"


@dataclass(slots=True)
class Logged:
    text: str
    row: int
    """Where it first came."""
    count: int = 0


def read_log(path: Path, form: FileFormat) -> list[Logged]:
    """Each distinct query, in the order in which they first came."""
    found, skipped = dict[str, Logged](), Counter[str]()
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
        elif flaw := _flaw(text):
            skipped[flaw] += 1
        else:
            skipped["repeated"] += text in found
            found.setdefault(text, Logged(text, record.row)).count += 1
    if unread is not None:
        cause = f"row {unread.row}: {unread.problem}"
        if not found:
            raise PwcmoeError(f"{path}, {cause}")
        skipped[f"unreadable ({cause})"] = rows - len(found) - skipped.total()
    rest = ", ".join(f"{count:,} {why}" for why, count in skipped.items() if count)
    say = log.warning if unread or not found else log.info
    say("%s: %s distinct queries%s", path, f"{len(found):,}", rest and f"; other rows: {rest}")
    return list(found.values())


def labels_in_log(path: Path, form: FileFormat) -> list[Row]:
    """Those of its rows that have a label. A log need have no such column."""
    found = list[Row]()
    with suppress(*([PwcmoeError] if form.label_column is None else [])):
        records = read_records(path, form, labelled=True) if path.is_file() or path.is_dir() else ()
        for record in islice(records, MAX_LOG_ROWS):
            text, label, *_, suggestion, _ = map(str.strip, record.fields or [""] * 4)
            if is_sheet(path, suggestion):
                text, label = unguarded(text), unguarded(label)
            if label and not _flaw(text):
                example = Example(text, " ".join(label.split()))
                found.append(Row(record.file or path, record.row, example))
    return found


def _flaw(text: str) -> str | None:
    if len(text) > MAX_CHARACTERS:
        return _TOO_LONG
    return None if any(map(str.isalnum, text)) else _NO_WORDS


def _records(path: Path, form: FileFormat) -> Iterator[Record]:
    if not path.exists():
        raise PwcmoeError(f"{path} does not exist")
    is_small = path.is_file() and path.stat().st_size < _BLANK_FILE_BYTES
    if is_small and not path.read_bytes().strip(_BLANK):
        return iter(())
    return read_records(path, _for_its_kind(path, form), labelled=False)


def _for_its_kind(path: Path, form: FileFormat) -> FileFormat:
    """A column that was named for the labelled rows does not make a table of a list of queries."""
    if form.text_column is None or path.suffix.lower() not in _PLAIN_SUFFIXES:
        return form
    with suppress(PwcmoeError):
        first = next(read_records(path, form, labelled=False), None)
        if first is not None and not first.problem and not form.text_column.isdecimal():
            return form
    return replace(form, text_column=None)
