"""A report in a terminal, with the words of its page."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Column
from rich.table import Table as Grid

from pwcmoe.display import printable
from pwcmoe.studies.glossary import Glossary
from pwcmoe.studies.report import Report
from pwcmoe.studies.table import Table

_GAP, _LONGEST_WORD = 3, 30


def print_report(report: Report, width: int | None) -> None:
    console = Console(width=width, markup=False, emoji=False, highlight=False)
    glossary, defined = Glossary(), set[str]()

    def say(words: str, style: str | None = None) -> None:
        if words:
            console.print(printable(words), style=style)

    def define(lines: Iterable[str], words: Iterable[str]) -> None:
        for line in [*lines, *(f"{t.name}: {t.meaning}" for t in glossary.new_in(words))]:
            if line not in defined:
                console.print(Padding(printable(line), (0, 0, 0, 2), expand=False), style="dim")
            defined.add(line)

    say(report.summary, "bold")
    console.print()
    say(report.about)
    define([], [report.summary, report.about])
    for table in report.tables.values():
        if table.shown:
            console.print()
            say(table.title, "bold")
            say(table.finding)
            if table.printed:
                say(table.note)
                console.print(Padding(_grid(table, console.width), (1, 0), expand=False))
                define((f"{c.heading}: {c.meaning}" for c in table.shown.values()), table.words)
            else:
                say("Its figures are in the report's page and CSV files.")
                define([], [table.title, table.finding])
    brief = {k: v for k, v in report.settings.items() if isinstance(v, str | int | float)}
    console.print()
    say("Settings: " + ", ".join(f"{k}={v}" for k, v in brief.items()), "dim")


def _grid(table: Table, width: int) -> Grid:
    """Where the columns do not fit side by side, each row is a list."""
    headings = [printable(column.heading) for column in table.shown.values()]
    rows = [[f"{cell.text} {cell.interval}".rstrip() for cell in row] for row in table.cells]
    columns = [
        Column(
            heading,
            justify="right" if all(not isinstance(r.get(key), str) for r in table.rows) else "left",
            overflow="fold",
        )
        for key, heading in zip(table.shown, headings, strict=True)
    ]
    least = [
        min(max(len(word) for cell in cells for word in ["", *cell.split()]), _LONGEST_WORD)
        for cells in zip(headings, *rows, strict=True)
    ]
    # rich narrows the widest columns first, so each may end as wide as the widest word.
    whole = [max(map(len, cells)) for cells in zip(headings, *rows, strict=True)]
    if sum(min(each, max(least)) + _GAP for each in whole) - _GAP <= width:
        grid = Grid(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in rows:
            grid.add_row(*row)
        return grid
    grid = Grid.grid(Column(overflow="fold"), Column(overflow="fold"), padding=(0, 2))
    for number, row in enumerate(rows):
        for pair in [("", "")] * bool(number) + list(zip(headings, row, strict=True)):
            grid.add_row(*pair)
    return grid
