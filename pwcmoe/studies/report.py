"""What every study returns: named tables, their settings and plots, and the files of them."""

import csv
import io
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pwcmoe.display import printable
from pwcmoe.studies.destination import Destination
from pwcmoe.studies.page import Page, Picture
from pwcmoe.studies.plots import Plot, caption, draw
from pwcmoe.studies.statistics import Score
from pwcmoe.studies.table import Row, Table, keys_of

REPORT_VERSION = 1
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_JSON, PAGE = "report.json", "report.html"


@dataclass(frozen=True)
class Report:
    title: str
    settings: dict[str, Any]
    tables: dict[str, Table]
    plots: list[Plot] = field(default_factory=list)
    summary: str = ""
    """The finding, in a sentence or two whose words may change."""
    about: str = ""
    """What ran."""

    def to_json(self) -> dict[str, Any]:
        def plain(row: Row) -> dict[str, Any]:
            return {k: v.to_json() if isinstance(v, Score) else v for k, v in row.items()}

        tables = {name: list(map(plain, table.rows)) for name, table in self.tables.items()}
        stored = {"version": REPORT_VERSION, "settings": self.settings, "tables": tables}
        return stored | {"summary": self.summary, "about": self.about}

    def write(self, folder: str | Path) -> Path:
        """Write a CSV for each table, each plot as PNG, PDF and SVG, and report.html, whose path
        is returned.

        Nothing is written if that would replace a file that pwcmoe did not write.
        """
        stored, files = self.to_json(), {}
        page = Page(self.title, self.summary, self.about)
        for name, table in self.tables.items():
            files[f"{name}.csv"], pictures = _csv(stored["tables"][name]), []
            for plot in self.plots:
                if plot.table == name:
                    files |= {f"{name}.{kind}": file for kind, file in draw(plot, table).items()}
                    keys = (*plot.lines, plot.x, plot.y)
                    drawn = [column for key, column in table.shown.items() if key in keys]
                    pictures.append(Picture(files[f"{name}.png"], caption(plot, table), drawn))
            page.add_table(table, pictures)
        files[_JSON] = json.dumps(stored, indent=1).encode()
        files[PAGE] = page.render(self.settings, {f"{k}.csv": v for k, v in self.tables.items()})
        Destination(Path(folder)).write(files)
        return Path(folder, PAGE)


def check_destination(folder: Path, files: Iterable[str]) -> None:
    """Refuse before the work what `Report.write` would refuse after it."""
    Destination(folder).check([*files, _JSON, PAGE])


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

    flattened, text = [flat(row) for row in rows], io.StringIO()
    writer = csv.DictWriter(text, keys_of(flattened))
    writer.writeheader()
    writer.writerows(flattened)
    return text.getvalue().encode()
