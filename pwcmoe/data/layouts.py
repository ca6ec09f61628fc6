"""Find the list of queries in a JSON or YAML document."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pwcmoe.data import headers
from pwcmoe.data.columns import LABEL_NAMES, TEXT_NAMES, Column, Record, from_object, key
from pwcmoe.data.tables import TableRow, cell_text
from pwcmoe.errors import PwcmoeError

_LISTS = Column("text", None, (*TEXT_NAMES, "pattern", "queries", "sample", "trainingphrase"))
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation", "dev", "eval"}
_WRAPPERS = {"data", "intents"}
_PARTS_OF_A_ROW = {"entities", "spans", "tokens", "annotations"}


@dataclass(frozen=True, slots=True)
class _Candidate:
    name: str
    rows: list[Any]
    """Objects, texts, or arrays of cells."""
    labelled: bool = False
    """The rows are objects that hold their own labels."""


def read(path: Path, document: Any, columns: Sequence[Column]) -> Iterator[Record]:
    if document in ([], {}):
        raise PwcmoeError(f"{path} is empty")
    found = list(_candidates(document, "", columns))
    what = "readings" if columns[0].numeric else "queries"
    if not found:
        raise PwcmoeError(f"{path} holds no list of {what}: {columns[0].missing}")
    # Labelled objects come before a list of counter-examples or of authors, but not of tests.
    best = [c for c in found if c.labelled or key(c.name) in _SPLITS]
    best = best if any(candidate.labelled for candidate in best) else found
    if len(best) > 1:
        names = ", ".join(f"'{candidate.name[:40]}'" for candidate in best[:6])
        raise PwcmoeError(
            f"{path} holds {len(best)} lists of {what} ({names}); save each in a file of its own"
        )
    rows = best[0].rows
    if isinstance(rows[0], list):
        return from_arrays(path, list(enumerate(rows, 1)), columns)
    return (from_value(number, row, columns) for number, row in enumerate(rows, 1))


def from_value(number: int, value: Any, columns: Sequence[Column]) -> Record:
    if isinstance(value, dict):
        return from_object(number, value, columns)
    if isinstance(value, str) and len(columns) > 1:
        return Record(number, problem=f"a text with no {columns[1].role}")
    if isinstance(value, str):
        return from_object(number, {columns[0].given or "text": value}, columns)
    return Record(number, problem="not a text or an object")


def from_arrays(
    path: Path, arrays: Sequence[tuple[int, Any]], columns: Sequence[Column]
) -> Iterator[Record]:
    """A table with a header, or else pairs with the text first."""
    width = len(arrays[0][1])
    rows = [_row(number, array, width) for number, array in arrays]
    header = headers.find_header(rows[:1], columns)
    if header is None and width <= 2 and all(c.given is None or c.optional for c in columns):
        pairs = [row.cells for row in rows if len(row.cells) == 2]
        # Labels repeat, and are shorter than texts.
        first, second = (sum(map(len, {pair[i] for pair in pairs})) for i in (0, 1))
        if first < second and all(column.role != "reply" for column in columns):
            flags = "--text-column 2" + " --label-column 1" * (len(columns) > 1)
            raise PwcmoeError(
                f"{path}: the pairs seem to have the label first; if so, give {flags}"
            )
        columns = [c if c.optional else replace(c, given=str(n)) for n, c in enumerate(columns, 1)]
    if header is None and not headers.by_number(columns):
        raise headers.no_header(path, rows[:1], columns)
    header = header or headers.NO_HEADER
    return headers.from_rows(header, rows, columns, headers.positions(path, header, width, columns))


def _row(number: int, array: Any, width: int) -> TableRow:
    if not isinstance(array, list) or len(array) != width:
        return TableRow(number, [], f"not an array of {width} values, as the first row is")
    cells = [cell[0] if isinstance(cell, list) and len(cell) == 1 else cell for cell in array]
    if any(isinstance(cell, list | dict) for cell in cells):
        return TableRow(number, [], "a value is an object or a list, such as several labels")
    return TableRow(number, [cell_text(cell) for cell in cells])


def _candidates(value: Any, name: str, columns: Sequence[Column]) -> Iterator[_Candidate]:
    if isinstance(value, dict):
        # A file of one row, or a wrapper with a "message" of its own.
        row = not name and _has_text(value, columns)
        if row and _labelled([value], columns):
            yield _Candidate(name, [value], True)
        elif rows := _by_column(value, columns):
            yield _Candidate(name, rows, _labelled(rows, columns))
        elif rows := _by_label(value, columns):
            yield _Candidate(name, rows)
        else:
            members = ((k, member) for k, member in value.items() if key(k) not in _PARTS_OF_A_ROW)
            inner = [c for k, member in members for c in _candidates(member, k, columns)]
            if row and not any(_has_text(candidate.rows[0], columns) for candidate in inner):
                inner = [_Candidate(name, [value])]
            yield from inner
    elif isinstance(value, list) and value:
        rows = [row for member in value for row in _spread(member, columns)]
        texts = not name or _LISTS.is_usual(name) or key(name) in _SPLITS | {"data"}
        if any(_has_text(row, columns) for row in rows) or (texts and _all_texts(value)):
            yield _Candidate(name, rows, _labelled(rows, columns))
        elif isinstance(value[0], list) and any(isinstance(cell, str) for cell in value[0]):
            yield _Candidate(name, value)
        else:
            for member in value:
                yield from _candidates(member, name or "a list", columns)


def _has_text(value: Any, columns: Sequence[Column]) -> bool:
    if not isinstance(value, dict):
        return False
    keys, kinds = list(value), (str, int, float) if columns[0].numeric else str
    return any(isinstance(value[keys[i]], kinds) for i in columns[0].find(keys))


def _all_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(member, str) for member in value)


def _spread(member: Any, columns: Sequence[Column]) -> list[Any]:
    """`{"tag": ..., "patterns": [...]}` is a row for each of its patterns."""
    if not isinstance(member, dict):
        return [member]
    text = columns[0]
    keys = list(member)
    listed = [keys[i] for i in (text if text.given else _LISTS).matches(keys)]
    listed = [name for name in listed if isinstance(member[name], list)]
    if len(listed) != 1 or _has_text(member, columns):
        return [member]
    shared = {name: value for name, value in member.items() if name != listed[0]}
    if "name" in shared and not _label(columns).matches(list(shared)):
        shared["label"] = shared["name"]
    return [_with(shared, example, columns) for example in member[listed[0]] if example != ""]


def _with(shared: dict[str, Any], example: Any, columns: Sequence[Column]) -> dict[str, Any]:
    return shared | (
        example if isinstance(example, dict) else {columns[0].given or "text": example}
    )


def _by_column(value: dict[str, Any], columns: Sequence[Column]) -> list[Any]:
    """`{"text": [...], "label": [...]}`, and the mappings by index that pandas writes."""
    if len(value) > 1 and all(_has_text(member, columns) for member in value.values()):
        return list(value.values())
    keys = list(value)
    found = columns[0].find(keys) or (_LISTS.find(keys) if columns[0].given is None else [])
    texts = value[keys[found[0]]] if found else None
    if isinstance(texts, dict) and all(index.isdecimal() for index in texts):
        tables = {name: cells for name, cells in value.items() if isinstance(cells, dict)}
        return [{name: cells.get(index) for name, cells in tables.items()} for index in texts]
    readings = columns[0].numeric and isinstance(texts, list)
    if not (texts and (readings or (_all_texts(texts) and _label(columns).find(keys)))):
        return []
    lists = {k: v for k, v in value.items() if isinstance(v, list) and len(v) == len(texts)}
    lists[columns[0].given or "text"] = texts
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def _by_label(value: dict[str, Any], columns: Sequence[Column]) -> list[Any]:
    """`{"refund": [...], "lost_card": [...]}`, or with `{"examples": [...]}` for each list."""
    names = {key(name) for name in value}
    if names <= _SPLITS | _WRAPPERS or {"train", "test"} <= names or names & {"labels", "y"}:
        return []
    if all(_LISTS.is_usual(n) or _label(columns).is_usual(n) for n in value):
        return []
    label, rows = _label(columns), []
    for name, member in value.items():
        examples = _spread(member, columns) if isinstance(member, dict) else member
        if not isinstance(examples, list):
            return []
        for example in examples:
            unlabelled = _has_text(example, columns) and not label.find(list(example))
            if not (isinstance(example, str) or (unlabelled and len(value) > 1)):
                return []
            rows.append(_with({label.given or "label": name}, example, columns))
    return rows


def _label(columns: Sequence[Column]) -> Column:
    return next((c for c in columns if c.role == "label"), Column("label", None, LABEL_NAMES))


def _labelled(rows: list[Any], columns: Sequence[Column]) -> bool:
    needed = [column for column in columns[1:] if not column.optional] or [_label(columns)]
    objects = (list(row) for row in rows if isinstance(row, dict))
    return any(all(column.find(keys) for column in needed) for keys in objects)
