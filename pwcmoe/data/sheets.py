"""The sheet that `review` writes, which a person fills in and `train` then reads."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

SHEET = "to_label.csv"
# One that has apostrophes before it gets a further one, so that taking one off is always right.
_FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]")


def is_sheet(path: Path, suggestion: str) -> bool:
    """By a row's suggestion, or by the file's name if that column was deleted."""
    return bool(suggestion.strip()) or path.name.lower().startswith(Path(SHEET).stem)


def write_sheet(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(columns)
    # A spreadsheet may also cut at a semicolon or a tab, unless that is in quotes.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [_guarded(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    # Without the mark, Excel takes UTF-8 for the system's code page.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig", "replace")


def unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _guarded(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell
