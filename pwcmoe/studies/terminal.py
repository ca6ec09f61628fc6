"""A report in a terminal, with the words of its page."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.padding import Padding
from rich.table import Column
from rich.table import Table as Grid

from pwcmoe.display import printable
from pwcmoe.studies.glossary import Glossary
from pwcmoe.studies.report import Report
from pwcmoe.studies.table import Shown, Table

_GAP, _LONGEST_WORD = 2, 30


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
    rows = table.cells
    if (widths := _widths(headings, rows, width)) is None:
        grid = Grid.grid(Column(overflow="fold"), Column(overflow="fold"), padding=(0, _GAP))
        for number, row in enumerate(rows):
            for pair in [("", "")] * bool(number) + [*zip(headings, map(_line, row), strict=True)]:
                grid.add_row(*pair)
        return grid
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, _GAP - 1, 0, 0), pad_edge=False)
    for key, heading, own in zip(table.shown, headings, widths, strict=True):
        side: JustifyMethod = "left" if table.holds_words(key) else "right"
        grid.add_column(heading, justify=side, overflow="fold", width=own)
    for row in rows:
        grid.add_row(
            *(
                _line(cell, " " if len(_line(cell)) <= own else "\n")
                for cell, own in zip(row, widths, strict=True)
            )
        )
    return grid


def _widths(
    headings: Sequence[str], rows: Sequence[Sequence[Shown]], room: int
) -> list[int] | None:
    """Each column gets its longest word or interval. What is left goes first to the
    columns of words, and then to putting each interval beside its figure."""
    columns = list(zip(*rows, strict=True))
    widths = [
        min(max(cell_len(piece) for piece in pieces), _LONGEST_WORD)
        for heading, cells in zip(headings, columns, strict=True)
        for pieces in [heading.split() + [p for c in cells for p in (*c.text.split(), c.interval)]]
    ]
    if (spare := room - sum(widths) - _GAP * (len(widths) - 1)) < 0:
        return None
    texts = [max(0 if c.is_blank else cell_len(c.text) for c in cells) for cells in columns]
    lines = [max(cell_len(_line(cell)) for cell in cells) for cells in columns]
    for wishes in (texts, lines, [*map(cell_len, headings)]):
        while spare and (short := [i for i, wish in enumerate(wishes) if widths[i] < wish]):
            widths[min(short, key=widths.__getitem__)] += 1
            spare -= 1
    return widths


def _line(cell: Shown, between: str = " ") -> str:
    return cell.text + (cell.interval and between + cell.interval)
