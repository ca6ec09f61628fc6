"""Find the queries, and their labels, in a user's file. Every command reads through here."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from itertools import chain, islice, repeat
from pathlib import Path
from typing import TextIO

from pwcmoe import file_limits
from pwcmoe.data import delimited, documents, fasttext, files, layouts, parquet, workbooks
from pwcmoe.data.columns import LABEL_NAMES, SLOTS, SUGGESTION, TEXT_NAMES, from_object
from pwcmoe.data.columns import Column as Column
from pwcmoe.data.columns import Record as Record
from pwcmoe.data.documents import YAML_SUFFIXES, NotJson
from pwcmoe.data.importing import Importer
from pwcmoe.errors import PwcmoeError

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
# An object's first key, brackets alone on their line, or an array of strings.
_JSON_START = re.compile(r'[\[\s]*+\{\s*+"|[\[{\s]++$|\s*+\[[\[\s]*+".*["\]\d][\],]\s*+$')
_YAML_START = re.compile(r"""(nlu:|version: *["']?\d\.\d["']?|type: (intent|entity))\s*$""")
_EARLY_ROWS = 30
_ZIP, _PARQUET = b"PK\x03\x04", b"PAR1\x15"
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an xls workbook, or one with a password; save it as xlsx or CSV",
    b"\x1f\x8b\x08": "compressed with gzip; unpack it first",
    b"%PDF-": "a PDF file; save the queries as CSV",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class FileFormat:
    """What to tell the reader when it cannot work a file out.

    A column is given by its name, or by its number from 1.
    """

    text_column: str | None = None
    label_column: str | None = None
    reply_column: str | None = None
    user_column: str | None = None
    encoding: str | None = None


class _Shared(FileFormat):
    pass


def shared(form: FileFormat) -> FileFormat:
    """For one of several files, which need not have the columns that were named for another."""
    return _Shared(**asdict(form))


def text_column(form: FileFormat) -> Column:
    return _column("text", form.text_column, TEXT_NAMES, form)


def _column(role: str, given: str | None, usual: tuple[str, ...], form: FileFormat) -> Column:
    return Column(role, given, usual, shared=given is not None and isinstance(form, _Shared))


def read_records(
    path: Path, form: FileFormat, *, labelled: bool, importer: Importer | None = None
) -> Iterator[Record]:
    """Each row's text. If `labelled`: its label, its user if `form` names one, its suggestion
    and its slots."""
    columns = [text_column(form)]
    if labelled:
        columns.append(_column("label", form.label_column, LABEL_NAMES, form))
        if form.user_column is not None:
            columns.append(Column("user", form.user_column, ()))
        columns += [SUGGESTION, SLOTS]
    plain_text = not labelled and form.text_column is None
    return read_columns(path, columns, form.encoding, plain_text=plain_text, importer=importer)


def read_queries(path: Path, form: FileFormat) -> Iterator[Record]:
    """The rows of `--input`. A file's first are read at once, to refuse it before a model loads."""
    records = read_records(path, form, labelled=False)
    if str(path) == "-" or (path.exists() and not (path.is_file() or path.is_dir())):
        return records
    first = list(islice(records, _EARLY_ROWS))
    for record in first:
        if (record.problem or "").startswith(file_limits.LONG_CELL):
            raise PwcmoeError(f"{path}, row {record.row}: {record.problem}")
    return chain(first, records)


def read_columns(
    path: Path,
    columns: Sequence[Column],
    encoding: str | None,
    *,
    plain_text: bool,
    importer: Importer | None = None,
) -> Iterator[Record]:
    """Stream the rows of a file in order. Empty rows are passed over."""
    start, importer = _first_bytes(path), importer or Importer()
    if is_tree(path):
        yield from importer.from_tree(path, encoding, columns)
    elif start.startswith(_ZIP):
        yield from workbooks.read(path, columns)
    elif start.startswith(_PARQUET):
        yield from parquet.read(path, columns)
    elif kind := next((kind for mark, kind in _UNREAD.items() if start.startswith(mark)), None):
        raise PwcmoeError(f"{path} is {kind}")
    elif path.suffix.lower() in _WORKBOOK_SUFFIXES and path.exists():
        raise PwcmoeError(f"{path} is not an xlsx workbook; save it as xlsx or CSV")
    elif path.suffix.lower() == ".parquet" and path.is_file():
        raise PwcmoeError(f"{path} is not a Parquet file")
    elif path.suffix.lower() == ".lu":
        raise PwcmoeError(f"{path} is in the LU format; export the LUIS app as JSON")
    else:
        with open_lines(path, encoding) as file:
            yield from from_lines(path, file, columns, plain_text=plain_text, importer=importer)


def is_tree(path: Path) -> bool:
    """A folder, or a zip that is not a workbook."""
    suffix = path.suffix.lower()
    if path.is_dir() or (suffix == ".zip" and not _first_bytes(path).startswith(_ZIP)):
        return path.exists()
    if suffix in _WORKBOOK_SUFFIXES or not _first_bytes(path).startswith(_ZIP):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return "[Content_Types].xml" not in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return suffix == ".zip"


def is_text(path: Path) -> bool:
    binary = _first_bytes(path).startswith((_ZIP, _PARQUET, *_UNREAD))
    return not binary and path.suffix.lower() not in (*_WORKBOOK_SUFFIXES, ".parquet")


def open_lines(path: Path, encoding: str | None) -> AbstractContextManager[TextIO]:
    # A JSON document is often written on one line.
    whole = path.suffix.lower() == ".json"
    max_line = file_limits.MAX_DOCUMENT_CHARACTERS if whole else file_limits.MAX_LINE_CHARACTERS
    return files.open_text(path, encoding, max_line=max_line)


def _first_bytes(path: Path) -> bytes:
    if str(path) == "-" or not path.is_file():
        return b""
    with files.open_binary(path) as file:
        return file.read(8)


def from_lines(
    path: Path,
    lines: Iterator[str],
    columns: Sequence[Column],
    *,
    plain_text: bool,
    importer: Importer | None = None,
) -> Iterator[Record]:
    suffix, importer = path.suffix.lower(), importer or Importer()
    is_table = suffix in _TABLE_SUFFIXES
    # No more is read ahead, so that a pipe gets each answer as its line arrives.
    first, lines = peek(lines)
    if suffix in YAML_SUFFIXES or (not is_table and _YAML_START.match(first)):
        return importer.from_document(path, documents.parse_yaml_stream(path, lines), columns)
    is_json = suffix not in (*_TABLE_SUFFIXES, *_JSON_SUFFIXES) and bool(_JSON_START.match(first))
    if is_json and isinstance(documents.json_line(first), list):
        # Unless more arrays follow, or nothing does, it is a query in brackets.
        second, lines = peek(lines, 1)
        is_json = not second or second.lstrip().startswith("[")
    if suffix in _JSON_SUFFIXES or is_json:
        return _from_json(path, first, lines, columns, importer)
    if fasttext.is_fasttext(first) and columns[0].given is None:
        return fasttext.read(lines, columns)
    if first.startswith("## intent:"):
        raise PwcmoeError(f"{path} is in Rasa's old Markdown format; convert it to YAML")
    if is_table or not plain_text:
        return delimited.read(path, lines, columns)
    return (Record(n, (s.rstrip("\r\n"),)) for n, s in enumerate(lines, 1) if s.strip())


def peek(lines: Iterator[str], skip: int = 0) -> tuple[str, Iterator[str]]:
    """The first line that is not blank, after `skip` such lines, and all the lines again."""
    seen: list[Iterator[str]] = []
    line = ""
    for _ in range(skip + 1):
        blanks, line = next(((n, s) for n, s in enumerate(lines) if s.strip()), (0, ""))
        seen += [repeat("\n", blanks), iter([line] if line else [])]
    return line, chain(*seen, lines)


def _from_json(
    path: Path, first: str, lines: Iterator[str], columns: Sequence[Column], importer: Importer
) -> Iterator[Record]:
    """JSON Lines, or one document. A file's suffix is often wrong about which it holds."""
    if len(first) <= file_limits.MAX_LINE_CHARACTERS:
        value = documents.json_line(first)
        usable = isinstance(value, dict) and not from_object(1, value, columns).problem
        # One object with nothing nested in it can only be a row, however bad.
        usable |= isinstance(value, dict) and not {list, dict} & set(map(type, value.values()))
        if not first or (usable and path.suffix.lower() != ".json"):
            return _from_json_lines(lines, columns)
        second, lines = peek(lines, 1)
        if isinstance(value, list) and second:
            return layouts.from_arrays(path, list(documents.json_lines(lines)), columns)
        opens = first.lstrip().startswith("[") or first.rstrip().endswith(("[", ":"))
        if isinstance(value, NotJson):
            if not opens and isinstance(documents.json_line(second), dict):
                return _from_json_lines(lines, columns)
        elif second:
            return _from_json_lines(lines, columns)
    return importer.from_document(path, documents.parse_json(path, lines), columns)


def _from_json_lines(lines: Iterator[str], columns: Sequence[Column]) -> Iterator[Record]:
    for number, value in documents.json_lines(lines):
        if isinstance(value, dict):
            yield from_object(number, value, columns)
        else:
            problem = value.problem if isinstance(value, NotJson) else "not a JSON object"
            yield Record(number, problem=problem)
