"""A table of a report. It cannot be made with an undefined column, or a blank with no reason."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

from pwcmoe.display import printable
from pwcmoe.studies.statistics import NOTHING, Score

Cell = str | int | float | Score | None
Row = dict[str, Cell]


class Shown(NamedTuple):
    text: str
    interval: str = ""
    is_blank: bool = False


@dataclass(frozen=True)
class Column:
    heading: str
    meaning: str
    unit: str = ""
    """It follows each figure, so any but "%" starts with a space."""
    digits: int | None = 1
    """After the point. None is for a setting, which is shown as it was given."""
    signed: bool = False
    blank: str = ""
    """Why a cell may be empty, in a few words that are shown in its place."""
    names: Mapping[Cell, str] = field(default_factory=dict)
    """Plain words for stored values, which programs rely on."""
    shown: Literal["always", "if_varied", "never"] = "always"
    """The CSV and the JSON have the column in any case."""

    def show(self, cell: Cell) -> Shown:
        if cell in self.names:
            return Shown(printable(self.names[cell]))
        if cell is None or cell == "" or cell == NOTHING:
            return Shown(self.blank or "nothing to count", is_blank=True)
        if isinstance(cell, str):
            return Shown(printable(cell))
        if isinstance(cell, Score):
            digits = cell.digits(self.digits or 1)
            low, high = (self._number(end, digits) for end in (cell.low, cell.high))
            interval = "" if low == high else f"[{low}, {high}]"
            return Shown(self._number(cell.value, digits) + self.unit, interval)
        if self.digits is None:
            return Shown(f"{cell:,.12g}{self.unit}")
        digits = 0 if isinstance(cell, int) or abs(cell) >= 1000 else self.digits
        # In a count of leaks, a small figure is not the same as none.
        text = self._number(cell, digits) if round(cell, digits) or not cell else f"{cell:.1g}"
        return Shown(text + self.unit)

    def _number(self, value: float, digits: int) -> str:
        sign = "+" if self.signed and round(value, digits) > 0 else ""
        return f"{sign}{value:z,.{digits}f}"


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[Row]
    columns: Mapping[str, Column]
    """One for each key of the rows, in the order in which they are shown."""
    finding: str = ""
    """What its figures say."""
    note: str = ""
    """How they were measured."""
    printed: bool = True
    """False for a long table that a terminal leaves out."""

    def __post_init__(self) -> None:
        for key in keys_of(self.rows):
            if not (column := self.columns.get(key)) or not (column.heading and column.meaning):
                raise ValueError(f"the column '{key}' of '{self.title}' has no definition")
        for key, column in self.shown.items():
            if not column.blank and any(row.get(key) in (None, "") for row in self.rows):
                raise ValueError(f"the column '{key}' of '{self.title}' has a blank with no reason")

    def without(self, *keys: str) -> Self:
        """Those columns do not apply, and stay only in the CSV and the JSON."""
        unshown = {key: replace(self.columns[key], shown="never") for key in keys}
        return replace(self, columns={**self.columns, **unshown})

    @property
    def shown(self) -> dict[str, Column]:
        """The columns that have something to tell. With no rows there is none."""

        def tells(key: str, column: Column) -> bool:
            cells = {row.get(key) for row in self.rows}
            if column.shown == "never" or cells <= {None, "", NOTHING}:
                return False
            return column.shown == "always" or len(cells) > 1

        return {key: column for key, column in self.columns.items() if tells(key, column)}

    @property
    def cells(self) -> list[list[Shown]]:
        shown = self.shown.items()
        return [[column.show(row.get(key)) for key, column in shown] for row in self.rows]

    def holds_words(self, key: str) -> bool:
        return all(isinstance(row.get(key), str | None) for row in self.rows)

    @property
    def words(self) -> list[str]:
        """All that it says in its own words, which a user's labels and queries are not."""
        words = [self.title, self.finding, self.note]
        for key, column in self.shown.items():
            named = (
                column.names[cell] for row in self.rows if (cell := row.get(key)) in column.names
            )
            words += [column.heading, column.meaning, *named]
        blanks = (cell.text for row in self.cells for cell in row if cell.is_blank)
        has_intervals = any(cell.interval for row in self.cells for cell in row)
        return [*words, *blanks, *["95% interval"] * has_intervals]


def keys_of(rows: Iterable[Mapping[str, object]]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))
