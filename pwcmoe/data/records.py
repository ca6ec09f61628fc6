"""Find the queries, and their labels, in a user's file. Every command reads through here."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pwcmoe.data import tables
from pwcmoe.data.tables import Row
from pwcmoe.errors import PwcmoeError

_TEXT_NAMES = tuple("text utterance query sentence message question phrase example input".split())
_LABEL_NAMES = tuple("label intent category class topic tag target".split())
_HEADER_ROWS = 30
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab")


@dataclass(frozen=True, slots=True, kw_only=True)
class FileFormat:
    """What to tell the reader when it cannot work a file out."""

    text_column: str | None = None
    label_column: str | None = None
    reply_column: str | None = None
    user_column: str | None = None
    encoding: str | None = None


@dataclass(frozen=True, slots=True)
class Record:
    row: int
    fields: tuple[str, ...] = ()
    """One for each column that was asked for."""
    problem: str | None = None
    """Why the row cannot be used. It never quotes the row."""


@dataclass(frozen=True, slots=True)
class Column:
    role: str
    given: str | None
    usual: tuple[str, ...]
    flag: bool = True
    """A command-line flag can name it."""
    optional: bool = False
    """Where the file lacks it, every row has an empty one."""

    def matches(self, names: Sequence[str]) -> list[int]:
        if self.given is not None:
            exact = [i for i, name in enumerate(names) if name == self.given]
            return exact or [i for i, name in enumerate(names) if _key(name) == _key(self.given)]
        return [i for i, name in enumerate(names) if _key(name).removesuffix("s") in self._stems]

    @property
    def _stems(self) -> list[str]:
        return [name.removesuffix("s") for name in self.usual]

    @property
    def missing(self) -> str:
        if self.given is not None:
            return f"no column is named '{self.given}'"
        usual = ", ".join(self.usual[:3])
        return f"no {self.role} column ({usual}, ...) was found{self._hint}"

    def ambiguous(self, names: Sequence[str]) -> str:
        both = " and ".join(f"'{names[i].strip()}'" for i in self.matches(names))
        return f"{both} could each be the {self.role}{self._hint}"

    @property
    def _hint(self) -> str:
        return f"; name it with --{self.role}-column" if self.flag else ""


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def text_column(form: FileFormat) -> Column:
    return Column("text", form.text_column, _TEXT_NAMES)


def read_records(path: Path, form: FileFormat, *, labelled: bool) -> Iterator[Record]:
    """Each row's text; if `labelled` also its label, and its user if `form` names that column."""
    columns = [text_column(form)]
    if labelled:
        columns.append(Column("label", form.label_column, _LABEL_NAMES))
        if form.user_column is not None:
            columns.append(Column("user", form.user_column, ()))
    plain_text = not labelled and form.text_column is None
    return read_columns(path, columns, form.encoding, plain_text=plain_text)


def read_columns(
    path: Path, columns: Sequence[Column], encoding: str | None, *, plain_text: bool
) -> Iterator[Record]:
    """Stream the rows of a file in order. Empty rows are passed over."""
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        yield from _from_workbook(path, columns)
        return
    with tables.open_text(path, encoding) as file:
        lines = iter(file)
        is_table = suffix in _TABLE_SUFFIXES
        # Plain text is not read ahead, so that a pipe gets each answer as its line arrives.
        needs_header = is_table or not plain_text
        head = list(islice(lines, _HEADER_ROWS if needs_header else 1))
        lines = chain(head, lines)
        looks_like_json = bool(head) and re.match(r'\s*\{\s*"', head[0]) and not is_table
        if suffix in _JSON_SUFFIXES or looks_like_json:
            if head and head[0].lstrip().startswith("["):
                raise PwcmoeError(f"{path} is a JSON array; write one object a line (JSON Lines)")
            yield from (_from_json(n, value, columns) for n, value in tables.json_objects(lines))
        elif needs_header:
            yield from _from_delimited(path, head, lines, columns)
        else:
            yield from (Record(n, (s.rstrip("\r\n"),)) for n, s in enumerate(lines, 1) if s.strip())


def _from_json(number: int, value: dict[str, Any] | None, columns: Sequence[Column]) -> Record:
    if value is None:
        return Record(number, problem="not a JSON object")
    keys, fields = list(value), []
    for column in columns:
        if column.given is None and column.role in value:
            found = [keys.index(column.role)]
        else:
            found = column.matches(keys)
        if column.optional and (not found or value[keys[found[0]]] is None):
            fields.append("")
            continue
        if len(found) != 1:
            return Record(number, problem=column.ambiguous(keys) if found else column.missing)
        field = value[keys[found[0]]]
        if not isinstance(field, str if column.role == "text" else (str, int, float)):
            return Record(number, problem=f"'{keys[found[0]]}' is not a string")
        fields.append(tables.cell_text(field))
    return Record(number, tuple(fields))


def _from_delimited(
    path: Path, head: list[str], lines: Iterator[str], columns: Sequence[Column]
) -> Iterator[Record]:
    samples = {s: list(tables.delimited_rows(iter(head), s)) for s in tables.SEPARATORS}
    headers = {s: row for s, rows in samples.items() if (row := _header(rows, columns))}
    if not headers:
        raise _no_header(path, chain(*samples.values()), columns)
    separator = max(headers, key=lambda s: len(headers[s].cells))
    header = headers[separator]
    if len(header.cells) == 1 and path.suffix.lower() != ".csv":
        separator = "\t"
    # The title rows are passed over as lines: a stray quote in them must not swallow the header.
    offset = header.number - 1
    rows = tables.delimited_rows(islice(lines, offset, None), separator)
    rows = (Row(row.number + offset, row.cells, row.problem) for row in rows)
    if len(header.cells) == 1:
        # With one column, a comma can only be part of the text.
        rows = (Row(r.number, [f"{separator} ".join(r.cells)], r.problem) for r in rows)
    yield from _from_rows(path, header, rows, columns)


def _from_workbook(path: Path, columns: Sequence[Column]) -> Iterator[Record]:
    sheets = tables.sheet_rows(path)
    found = [(h, rows) for rows in sheets if (h := _header(rows[:_HEADER_ROWS], columns))]
    if not found:
        raise _no_header(path, chain(*(rows[:_HEADER_ROWS] for rows in sheets)), columns)
    if len(found) > 1:
        raise PwcmoeError(f"{path}: {len(found)} sheets hold queries; keep one, or hide the others")
    header, rows = found[0]
    return _from_rows(path, header, rows, columns)


def _header(rows: Sequence[Row], columns: Sequence[Column]) -> Row | None:
    fitting = [row for row in rows if all(c.optional or c.matches(row.cells) for c in columns)]
    if not fitting:
        return None
    # A title such as "Utterances" stands alone in its row, above a wider header.
    return next((row for row in fitting if sum(map(bool, row.cells)) > 1), fitting[0])


def _no_header(path: Path, rows: Iterable[Row], columns: Sequence[Column]) -> PwcmoeError:
    names = [cell for row in rows for cell in row.cells]
    if not any(names):
        return PwcmoeError(f"{path} is empty")
    needed = [column for column in columns if not column.optional]
    absent = next((column for column in needed if not column.matches(names)), needed[-1])
    return PwcmoeError(f"{path}, rows 1 to {_HEADER_ROWS}: {absent.missing}")


def _from_rows(
    path: Path, header: Row, rows: Iterable[Row], columns: Sequence[Column]
) -> Iterator[Record]:
    positions = []
    for column in columns:
        found = column.matches(header.cells)
        if len(found) > 1:
            raise PwcmoeError(f"{path}, row {header.number}: {column.ambiguous(header.cells)}")
        positions.append(found[0] if found else -1)
    width = len(header.cells)
    for row in rows:
        if row.number <= header.number or row.cells == header.cells:
            continue
        if row.problem:
            yield Record(row.number, problem=row.problem)
        elif any(cell.strip() for cell in row.cells[width:]):
            problem = f"{len(row.cells)} cells under {width} columns; put the text in quotes"
            yield Record(row.number, problem=problem)
        elif any(cell.strip() for cell in row.cells):
            # An absent column's position is -1, which is one of these empty cells.
            cells = row.cells + [""] * width
            yield Record(row.number, tuple(cells[position] for position in positions))
