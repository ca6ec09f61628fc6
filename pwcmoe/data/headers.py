"""Find a table's header, or take its columns by number, and read the rows under it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pwcmoe.data.columns import Column, Record, checked, is_number
from pwcmoe.data.tables import TableRow
from pwcmoe.errors import PwcmoeError
from pwcmoe.progress import log

HEADER_ROWS = 30
NO_HEADER = TableRow(0, [])
# The usual names that someone might also send as a query.
_EVERYDAY_NAMES = ("message", "question", "phrase", "example", "input")


def find_header(rows: Sequence[TableRow], columns: Sequence[Column]) -> TableRow | None:
    """The header among a table's first rows, if they have one."""
    needed = [column for column in columns if not column.optional]
    fitting = [row for i, row in enumerate(rows) if _names(row, rows[i + 1 :], needed)]
    # A title such as "Utterances" stands alone in its row, above a wider header.
    return next((row for row in fitting if row.filled > 1), fitting[0] if fitting else None)


def by_number(columns: Sequence[Column]) -> bool:
    return all(column.optional or column.position is not None for column in columns)


def _names(row: TableRow, below: Sequence[TableRow], columns: Sequence[Column]) -> bool:
    unmatched = [column for column in columns if not column.matches(row.cells)]
    if not by_number(columns):
        return all(column.position is not None for column in unmatched)
    if not unmatched:
        # A cell "2" names the column of texts, unless it is one of a column of numbers.
        position = columns[0].matches(row.cells)[0]
        cells = [_cell(other, position) for other in below]
        if any(cell.strip() and not is_number(cell) for cell in cells):
            return True
    return all(column.is_usual(_cell(row, column.position)) for column in columns)


def _cell(row: TableRow, position: int | None) -> str:
    return row.cells[position] if position is not None and position < len(row.cells) else ""


def no_header(path: Path, rows: Iterable[TableRow], columns: Sequence[Column]) -> PwcmoeError:
    rows = list(rows)
    names = [cell for row in rows for cell in row.cells]
    needed = [column for column in columns if not column.optional]
    absent = [c for c in needed if c.position is None and not c.matches(names)]
    if not any(names):
        broken = next((row for row in rows if row.problem), None)
        cause = f", row {broken.number}: {broken.problem}" if broken else " is empty"
        return PwcmoeError(f"{path}{cause}")
    message = f"{path}, rows 1 to {HEADER_ROWS}: {(absent or needed[::-1])[0].missing}"
    if len(absent) == len(needed) and all(c.flag and c.given is None for c in needed):
        flags = " ".join(f"--{column.role}-column N" for column in needed)
        message += f". If the table has no header, give its columns by number, from 1: {flags}"
    return PwcmoeError(message)


def settle_header(
    path: Path, header: TableRow, head: Sequence[TableRow], columns: Sequence[Column]
) -> TableRow:
    """Rows above a header are dropped as its title, which must not happen to queries unseen."""
    above = [
        row.number
        for row in head
        if row.number < header.number
        and row.filled >= header.filled
        and not row.cells[0].lower().startswith("sep=")
    ]
    if not above:
        return header
    text, *others = (column for column in columns if not column.optional)
    if not others and text.position is not None and not text.matches(header.cells):
        # The user has said where the texts are, and one of them happens to be a usual name.
        return NO_HEADER
    everyday = any(
        cell.strip().lower().removesuffix("s") in _EVERYDAY_NAMES for cell in header.cells
    )
    crowded = above[-2:] == [header.number - 2, header.number - 1]
    if everyday and crowded and not others and text.given is None:
        raise PwcmoeError(
            f"{path}, row {header.number}: this could be the header or a query; give --text-column "
            "the column's name if it is the header, or its number if the table has none"
        )
    log.warning(
        "%s: row %d was taken for the header, and the rows above it were not read",
        *(path, header.number),
    )
    return header


def positions(
    path: Path, header: TableRow, width: int, columns: Sequence[Column]
) -> list[int | None]:
    """Where each column is. An optional one that is absent has None."""
    places: list[int | None] = []
    for column in columns:
        found = column.matches(header.cells)
        if len(found) > 1:
            raise PwcmoeError(f"{path}, row {header.number}: {column.ambiguous(header.cells)}")
        place = found[0] if found else column.position
        if place is not None and place >= width:
            raise PwcmoeError(f"{path} has no column {column.given}; its last is {width}")
        if place is not None and place in places and column.role == "label":
            raise PwcmoeError(f"{path}: the text and the label are both column {place + 1}")
        if column.shared and found and not replace(column, shared=False).matches(header.cells):
            log.info(
                "%s: its column '%s' is read as the %s", path, header.cells[found[0]], column.role
            )
        places.append(place)
    return places


def from_rows(
    header: TableRow,
    rows: Iterable[TableRow],
    columns: Sequence[Column],
    places: Sequence[int | None],
) -> Iterator[Record]:
    spelled = [
        column.names_in(header.cells, place) if place is not None else None
        for column, place in zip(columns, places, strict=True)
    ]
    for row in rows:
        if row.number <= header.number:
            continue
        if row.problem:
            yield Record(row.number, problem=row.problem)
        elif row.cells != header.cells and any(cell.strip() for cell in row.cells):
            fields = [
                _cell(row, name if name is not None and is_number(_cell(row, place)) else place)
                for place, name in zip(places, spelled, strict=True)
            ]
            yield checked(row.number, columns, fields)
