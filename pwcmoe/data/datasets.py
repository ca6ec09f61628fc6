"""Labelled queries, from a named data set or a user's file."""

import hashlib
import json
import os
import random
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

from pwcmoe.data import named
from pwcmoe.data.columns import Entity, Record
from pwcmoe.data.folders import NoAssistantError, files_of_rows, is_file_of_rows
from pwcmoe.data.importing import Importer
from pwcmoe.data.records import FileFormat, read_records, shared
from pwcmoe.data.sheets import is_sheet, unguarded
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.tokens import MAX_CHARACTERS, Query
from pwcmoe.progress import log

_SPAN = re.compile(r"([0-9]{1,9}):([0-9]{1,9}):(.+)")
_UNKNOWN = "?"


@dataclass(frozen=True, slots=True)
class Example:
    text: str
    label: str
    user: str | None = None
    entities: tuple[Entity, ...] | None = ()
    """None if the file does not know them."""


class Row(NamedTuple):
    file: Path
    number: int
    example: Example
    reviewed: bool = False
    """It is from a sheet that `review` wrote."""


Data = str | Path | Sequence[str | Path]
"""A named data set, a file, a folder or an assistant, or several of them."""


def each_of(data: Data) -> list[str | Path]:
    found = [data] if isinstance(data, str | os.PathLike) else list(data)
    if not found:
        raise PwcmoeError("name a file of rows, or a data set")
    return found


def name_of(data: Data) -> str:
    return " and ".join(Path(each).name for each in each_of(data))


def load_examples(
    data: Data,
    split: Literal["train", "test"],
    form: FileFormat | None = None,
    importer: Importer | None = None,
) -> list[Example]:
    """A split of a named data set, or all of a file or of an assistant."""
    return list(chain(*load_files(data, split, form, importer)))


def load_files(
    data: Data,
    split: Literal["train", "test"],
    form: FileFormat | None = None,
    importer: Importer | None = None,
) -> list[list[Example]]:
    """The same, file by file."""
    return [[row.example for row in rows] for rows in load_rows(data, split, form, importer)]


def load_rows(
    data: Data, split: str, form: FileFormat | None, importer: Importer | None
) -> list[list[Row]]:
    """A label in a sheet from `review` replaces that of the same text in another file."""
    sources, form = each_of(data), form or FileFormat()
    files: dict[str | Path, list[Row]] = {}
    for source in sources:
        files |= _files(source, split, shared(form) if files else form, importer)
    if not any(files.values()):
        raise PwcmoeError(f"{' and '.join(map(str, sources))} has no labelled rows")
    if len(files) > 1:
        sizes = (f"{Path(file).name} ({len(rows):,} rows)" for file, rows in files.items())
        log.info("Read %s", ", ".join(sizes))
    reviewed = (row.example for rows in files.values() for row in rows if row.reviewed)
    labels = {wording(e.text): e.label for e in reviewed} if len(files) > 1 else {}

    def settled(row: Row) -> Row:
        label = None if row.reviewed or not labels else labels.get(wording(row.example.text))
        return row if label is None else row._replace(example=replace(row.example, label=label))

    return [list(map(settled, rows)) for rows in files.values() if rows]


def _files(
    data: str | Path, split: str, form: FileFormat, importer: Importer | None
) -> dict[str | Path, list[Row]]:
    if data in named.NAMES and form.user_column is not None:
        raise PwcmoeError(f"{data} has no column of users")
    if data == "banking77":
        return {data: _from_file(named.locate("banking77", f"{split}.csv"), FileFormat())}
    if data == "clinc150":
        pairs = enumerate(_clinc150(split), 1)
        return {data: [Row(Path(data), n, Example(text, label)) for n, (text, label) in pairs]}
    if not (path := Path(data)).exists():
        raise PwcmoeError(f"{data} is neither a file nor a data set ({', '.join(named.NAMES)})")
    before = None if importer is None else importer.assistant
    try:
        files = {path: _from_file(path, form, importer)}
        beside = sorted(filter(is_file_of_rows, path.iterdir())) if path.is_dir() else []
        files |= {p: _from_file(p, shared(form)) for p in beside if is_sheet(p, "")}
    except NoAssistantError:
        if not (path.is_dir() and (paths := files_of_rows(path))):
            raise
        files = {p: _from_file(p, shared(form) if len(paths) > 1 else form) for p in paths}
    if importer is not None and before is not None:
        if importer.assistant is not None and importer.assistant is not before:
            raise PwcmoeError(
                f"{path} is a second assistant; name one, and files of rows beside it"
            )
        importer.assistant = before
    # A file that is named twice is read once.
    return {file.absolute(): rows for file, rows in files.items()}


def load_corrections(path: Path, form: FileFormat) -> list[Example]:
    """One for each text. They must all come out right, so they may not contradict each other."""
    if not path.exists():
        raise PwcmoeError(f"{path} does not exist")
    first: dict[tuple[str, ...], Row] = {}
    for row in _from_file(path, form):
        earlier = first.setdefault(wording(row.example.text), row)
        if earlier.example.label != row.example.label:
            raise PwcmoeError(
                f"{path}, rows {earlier.number} and {row.number}: one text has two labels, "
                f"'{earlier.example.label}' and '{row.example.label}'"
            )
    if not first:
        log.warning("%s has no labelled rows, so nothing is corrected", path)
    return [row.example for row in first.values()]


def wording(text: str) -> tuple[str, ...]:
    """Equal for texts that a model cannot tell apart by their words."""
    return tuple(token.word for token in Query(text).tokens)


def load_texts(source: str | Path) -> list[str]:
    """The training texts of a named data set, or the texts of a file that need have no labels."""
    if source in named.NAMES:
        return [example.text for example in load_examples(source, "train")]
    if not (Path(source).is_file() or Path(source).is_dir()):
        raise PwcmoeError(f"{source} is neither a file nor a data set ({', '.join(named.NAMES)})")
    records = read_records(Path(source), FileFormat(), labelled=False)
    return [record.fields[0] for record in records if not record.problem]


def digest(examples: Sequence[Example]) -> str:
    return hashlib.sha256(json.dumps([(e.text, e.label) for e in examples]).encode()).hexdigest()


def load_out_of_scope(data: str | Path) -> list[str]:
    """Test queries that fit none of the data set's labels, where it has some."""
    return [text for text, _ in _clinc150("oos_test")] if data == "clinc150" else []


def _clinc150(split: str) -> list[list[str]]:
    path = named.locate("clinc150", "data_full.json")
    try:
        return list(json.loads(path.read_bytes())[split])
    except (ValueError, KeyError):
        raise PwcmoeError(f"{path} is not CLINC150's data_full.json") from None


def _from_file(path: Path, form: FileFormat, importer: Importer | None = None) -> list[Row]:
    examples, unread, unfilled = [], [], 0
    first_rows, first_marks = dict[str, int](), dict[str, int]()
    for record in read_records(path, form, labelled=True, importer=importer):
        reviewed = not record.problem and is_sheet(path, record.fields[-2])
        if reviewed and not record.fields[1].strip():
            unfilled += 1
            continue
        if reviewed:
            record = replace(record, fields=tuple(unguarded(f.strip()) for f in record.fields))
        if problem := record.problem or _unusable(*record.fields[:-2]):
            raise PwcmoeError(f"{record.file or path}, row {record.row}: {problem}")
        text, label, *user, _, spans = map(str.strip, record.fields)
        label = " ".join(label.split())
        first_rows.setdefault(label, record.row)
        entities = _entities(record, text)
        for entity in entities or ():
            first_marks.setdefault(entity.type, record.row)
        if entities is None and spans != _UNKNOWN:
            unread.append(record.row)
        example = Example(text, label, user[0] if user else None, entities)
        examples.append(Row(record.file or path, record.row, example, reviewed))
    if unfilled:
        log.warning("%s: rows that were left with no label, and are skipped: %d", path, unfilled)
    if unread:
        log.warning(
            "%s, row %d: no slots are learned from this row and %d more, whose 'slots' are not "
            "spans of the text as START:END:NAME",
            *(path, unread[0], len(unread) - 1),
        )
    _warn_of_near_names(path, first_rows, "labels")
    _warn_of_near_names(path, first_marks, "slots")
    if len(first_rows) > len({row.example.text for row in examples}):
        log.warning("%s has more labels than texts; are the two columns swapped?", path)
    return examples


def _warn_of_near_names(path: Path, first_rows: dict[str, int], what: str) -> None:
    """They stay apart, since a name is given back as it was typed."""
    seen: dict[str, str] = {}
    for name, row in first_rows.items():
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if (earlier := seen.setdefault(plain, name)) != name:
            log.warning(
                "%s, rows %d and %d: the %s differ only in case, a final point or the form "
                "of a letter, and are read as two",
                *(path, first_rows[earlier], row, what),
            )
            return


def _entities(record: Record, stripped: str) -> tuple[Entity, ...] | None:
    typed, entities = record.fields[0], list(record.entities)
    for written in () if entities else record.fields[-1].split():
        span = _SPAN.fullmatch(written)
        if span is None or not int(span[1]) < int(span[2]) <= len(typed):
            return None
        entities.append(Entity(int(span[1]), int(span[2]), span[3]))
    shift = typed.index(stripped)
    moved = (
        replace(e, start=max(e.start - shift, 0), end=min(e.end - shift, len(stripped)))
        for e in entities
    )
    return tuple(entity for entity in moved if entity.start < entity.end)


def _unusable(text: str, label: str, user: str | None = None) -> str | None:
    if user is not None and not user.strip():
        return "a text with no user"
    if len(text) > MAX_CHARACTERS:
        return f"the text is over {MAX_CHARACTERS:,} characters"
    if not Query(text).tokens:
        return "a label with no text"
    return None if label.strip() else "a text with no label"


def hold_out(
    examples: Sequence[Example], share: float, seed: int
) -> tuple[list[Example], list[Example]]:
    """Split into training and validation rows, label by label.

    Copies of one text stay on one side, and every label keeps a training row.
    """
    rng = random.Random(seed)
    copies: dict[tuple[str, ...], list[Example]] = defaultdict(list)
    for example in examples:
        copies[wording(example.text)].append(example)
    by_label: dict[str, list[list[Example]]] = defaultdict(list)
    for group in copies.values():
        by_label[group[0].label].append(group)
    training, validation, owed = [], [], 0.5
    for _, groups in sorted(by_label.items()):
        rng.shuffle(groups)
        owed += share * len(groups)
        count = min(int(owed), len(groups) - 1)
        owed -= count
        validation += [example for group in groups[:count] for example in group]
        training += [example for group in groups[count:] for example in group]
    return training, validation
