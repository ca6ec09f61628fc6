"""What every study returns: named tables, their settings and plots, and the files of them."""

import base64
import csv
import io
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

from pwcmoe.display import printable
from pwcmoe.studies.destination import Destination
from pwcmoe.studies.glossary import definitions
from pwcmoe.studies.plots import Plot, draw
from pwcmoe.studies.statistics import Score

REPORT_VERSION = 1
INTERVALS = "Square brackets hold the ends of a 95% interval."
Cell = str | int | float | Score | None
Row = dict[str, Cell]

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; display: block;
  overflow-x: auto }
th, td { padding: .2rem .7rem; border-bottom: 1px solid #ccc; text-align: right }
td { white-space: nowrap } img { max-width: 100%; max-height: 27rem } ul { font-size: .9rem }
 pre { overflow-x: auto }
"""
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_JSON, _PAGE = "report.json", "report.html"
HEAD = (
    '<!doctype html><html lang="en"><meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
)


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[Row]
    note: str = ""
    printed: bool = True
    """False for a long table that belongs only in files."""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row))

    def text(self) -> list[list[str]]:
        """The header and the rows, as people read them."""
        columns = self.columns
        body = [[_shown(row.get(column)) for column in columns] for row in self.rows]
        header = [column.replace("_", " ") for column in columns]
        return [list(map(printable, row)) for row in (header, *body)]


@dataclass(frozen=True)
class Report:
    title: str
    settings: dict[str, Any]
    tables: dict[str, Table]
    plots: list[Plot] = field(default_factory=list)
    summary: str = ""
    """What ran and what happened, in words that may change."""

    def to_json(self) -> dict[str, Any]:
        def plain(row: Row) -> dict[str, Any]:
            return {k: v.to_json() if isinstance(v, Score) else v for k, v in row.items()}

        tables = {name: list(map(plain, table.rows)) for name, table in self.tables.items()}
        stored = {"version": REPORT_VERSION, "settings": self.settings, "tables": tables}
        return stored | {"summary": self.summary}

    def write(self, folder: str | Path) -> Path:
        """Write a CSV for each table, each plot as PNG, PDF and SVG, and report.html, whose path
        is returned.

        Nothing is written if that would replace a file that pwcmoe did not write.
        """
        stored, files = self.to_json(), {}
        page = [f"<h1>{_text(self.title)}</h1><p>{_text(self.summary)}</p><p>{INTERVALS}</p>"]
        for name, table in self.tables.items():
            files[f"{name}.csv"] = _csv(stored["tables"][name])
            page.append(f"<h2>{_text(table.title)}</h2><p>{_text(table.note)}</p>")
            for plot in self.plots:
                if plot.table == name:
                    drawn = draw(plot, table.title, table.rows)
                    files |= {f"{name}.{kind}": file for kind, file in drawn.items()}
                    png = files[f"{name}.png"]
                    page.append(f'<img alt="{_text(table.title)}" src="{_source(png)}">')
            meanings = "".join(f"<li>{_text(line)}</li>" for line in definitions(table.columns))
            page.append(_html(table) + (meanings and f"<ul>{meanings}</ul>"))
        head = f"{HEAD}<title>{_text(self.title)}</title><style>{_STYLE}</style>"
        files[_JSON] = json.dumps(stored, indent=1).encode()
        files[_PAGE] = f"{head}{''.join(page)}{_foot(_used(self.settings))}".encode()
        Destination(Path(folder)).write(files)
        return Path(folder, _PAGE)


def check_destination(folder: Path, files: Iterable[str]) -> None:
    """Refuse before the work what `Report.write` would refuse after it."""
    Destination(folder).check([*files, _JSON, _PAGE])


def figure(cell: Cell) -> str:
    """For a sentence: one decimal, and no interval."""
    return f"{cell.value if isinstance(cell, Score) else cell:,.1f}"


def _shown(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 1000 else f"{cell:.3g}"
    return "" if cell is None else f"{cell:,}" if isinstance(cell, int) else str(cell)


def _text(text: str) -> str:
    return escape(printable(text))


def _source(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def _used(settings: dict[str, Any]) -> dict[str, Any]:
    """The JSON keeps the whole link, since programs read it."""
    shown = dict(settings)
    if unused := shown.pop("unused_link_keys", None):
        shown["link"] = {k: v for k, v in shown["link"].items() if k not in unused}
    return shown


def _foot(settings: dict[str, Any]) -> str:
    return f"<h2>Settings</h2><pre>{escape(json.dumps(settings, indent=1))}</pre></html>"


def _csv(rows: list[dict[str, Any]]) -> bytes:
    """`rows` are as in the JSON, where a score is an object."""

    def flat(row: dict[str, Any]) -> Row:
        cells: Row = {}
        for column, cell in row.items():
            if isinstance(cell, dict):
                for part, number in cell.items():
                    cells[column if part == "value" else f"{column}_{part}"] = round(number, 3)
            elif isinstance(cell, str):
                # A spreadsheet would run a label that starts like a formula.
                is_formula = printable(cell).lstrip(" ").startswith(_FORMULA_STARTS)
                cells[column] = "'" * is_formula + printable(cell)
            else:
                cells[column] = round(cell, 6) if isinstance(cell, float) else cell
        return {printable(column): cell for column, cell in cells.items()}

    flattened, text = Table("", [flat(row) for row in rows]), io.StringIO()
    writer = csv.DictWriter(text, flattened.columns)
    writer.writeheader()
    writer.writerows(flattened.rows)
    return text.getvalue().encode()


def _html(table: Table) -> str:
    header, *body = table.text()
    rows = ["".join(f"<th>{escape(cell)}</th>" for cell in header)]
    rows += ["".join(f"<td>{escape(cell)}</td>" for cell in row) for row in body]
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"
