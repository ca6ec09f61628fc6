"""A table's plot, at the size of a column in print."""

import io
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import TYPE_CHECKING, Any

from pwcmoe.display import printable
from pwcmoe.studies.statistics import Score
from pwcmoe.studies.table import Column, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_Lines = dict[str, list[tuple[float, Score]]]
_COLUMN_IN, _PANEL_IN, _LEGEND_LINE_IN, _TITLE_CHARACTERS = 3.5, 2.3, 0.15, 44
_LINEAR_BELOW = 10
_ZOOM_POINTS = 8
# Publishers refuse the Type 3 fonts that matplotlib embeds by default.
_STYLE: Any = {"font.size": 8, "lines.linewidth": 1, "pdf.fonttype": 42, "svg.hashsalt": "pwcmoe"}
_STYLE |= {"lines.markersize": 4, "lines.markeredgewidth": 0.7, "text.parse_math": False}
_UNDATED = {"png": {"Software": None}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}


@dataclass(frozen=True, kw_only=True)
class Plot:
    """Column `y` of a table against column `x`, with a line for each value of `lines`."""

    table: str
    x: str
    y: str
    lines: Sequence[str] = ()
    log_x: bool = False
    levels: Mapping[str, float] = field(default_factory=dict)
    """Horizontal lines to compare with, by name."""
    marks: tuple[str, Sequence[tuple[float, float]]] | None = None
    """Points from elsewhere, with their name."""


def plot_files(table: str) -> list[str]:
    return [f"{table}.{kind}" for kind in _UNDATED]


def draw(plot: Plot, table: Table) -> dict[str, bytes]:
    """The same bytes for the same rows, in each format."""
    from matplotlib import rc_context

    files = {kind: io.BytesIO() for kind in _UNDATED}
    with rc_context(_STYLE):
        figure = _figure(plot, table)
        for kind, file in files.items():
            figure.savefig(file, format=kind, metadata=_UNDATED[kind])
    return {kind: file.getvalue() for kind, file in files.items()}


def caption(plot: Plot, table: Table) -> str:
    """How to read it."""
    lines, said = _lines(plot, table), []
    if _is_log(plot, xs := _xs(lines)):
        start = _from(xs)
        said.append(
            f"The horizontal axis is logarithmic{start}: equal steps along it multiply the value."
        )
    if any(score.margin for points in lines.values() for _, score in points):
        said.append("A shaded band is its line's 95% interval.")
    if _enlarged(plot, lines):
        said.append("The lower plot is the top of the upper one, enlarged, with no bands.")
    return " ".join(said)


def _lines(plot: Plot, table: Table) -> _Lines:
    naming = [key for key in plot.lines if key in table.shown]
    lines: _Lines = defaultdict(list)
    for row in table.rows:
        if isinstance(x := row[plot.x], int | float) and isinstance(
            y := row[plot.y], Score | int | float
        ):
            name = ", ".join(table.columns[key].show(row[key]).text for key in naming)
            lines[name or printable(table.columns[plot.y].heading)].append((x, _score(y)))
    return lines


def _xs(lines: _Lines) -> list[float]:
    return [x for points in lines.values() for x, _ in points]


def _is_log(plot: Plot, xs: Sequence[float]) -> bool:
    return plot.log_x and (min(xs) > 0 or max(xs) > _LINEAR_BELOW)


def _from(xs: Sequence[float]) -> str:
    """Zero has no logarithm, so an axis that has it starts out linear."""
    return f" above {_LINEAR_BELOW}" * (min(xs) <= 0)


def _enlarged(plot: Plot, lines: _Lines) -> tuple[float, float] | None:
    """One line far below would flatten the few points that matter, near the highest level."""
    if not plot.levels:
        return None
    values = [score.value for points in lines.values() for _, score in points]
    level, everything = max(plot.levels.values()), [*values, *plot.levels.values()]
    if min(everything) < level - _ZOOM_POINTS and abs(max(values) - level) < _ZOOM_POINTS:
        return min(level, max(values)) - _ZOOM_POINTS / 2, max(everything) + 1
    return None


def _label(column: Column) -> str:
    return printable(column.heading + (column.unit and f" ({column.unit.strip()})"))


def _figure(plot: Plot, table: Table) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

    lines = _lines(plot, table)
    xs, top = _xs(lines), _enlarged(plot, lines)
    named = len(lines) + len(plot.levels) + bool(plot.marks)
    height_in = _PANEL_IN * (1.8 if top else 1) + _LEGEND_LINE_IN * (named + 2)
    figure = Figure((_COLUMN_IN, height_in), dpi=250, layout="constrained")
    figure.suptitle(textwrap.fill(printable(table.title), _TITLE_CHARACTERS), size="medium")
    panels = figure.subplots(2 if top else 1, squeeze=False)[:, 0]
    for axes in panels:
        for (name, points), marker in zip(lines.items(), cycle("ox^Dvs"), strict=False):
            own = [x for x, _ in points]
            axes.plot(
                own, [y.value for _, y in points], marker=marker, fillstyle="none", label=name
            )
            if axes is panels[0]:
                low, high = [y.low for _, y in points], [y.high for _, y in points]
                axes.fill_between(own, low, high, alpha=0.15)
        for (name, level), dashes in zip(plot.levels.items(), cycle(("--", ":", "-."))):
            axes.axhline(level, color="black", linestyle=dashes, label=printable(name))
        if plot.marks:
            name, marks = plot.marks
            axes.plot(*zip(*marks, strict=True), "k*", markersize=7, label=printable(name))
        if plot.log_x and min(xs) > 0:
            axes.set_xscale("log")
            if max(xs) < 100 * min(xs):
                axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        elif _is_log(plot, xs):
            axes.set_xscale("symlog", linthresh=_LINEAR_BELOW)
            axes.set_xlim(-0.5, 1.2 * max(xs))
            if max(xs) < 10 * _LINEAR_BELOW:
                axes.set_xticks([x for x in (0, 2, 4, 6, 8, 10, 20, 30, 50) if x <= max(xs)])
        elif all(isinstance(x, int) for x in xs):
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: _tick(x)))
        axes.xaxis.set_minor_formatter(NullFormatter())
        scale = f", logarithmic scale{_from(xs)}" * _is_log(plot, xs)
        axes.set(xlabel=_label(table.columns[plot.x]) + scale, ylabel=_label(table.columns[plot.y]))
        axes.grid(alpha=0.3)
    if top:
        panels[1].set_ylim(top)
        panels[1].set_title("The top, enlarged", size="medium")
    if named > 1:
        entries = panels[0].get_legend_handles_labels()
        figure.legend(*entries, loc="outside lower center", frameon=False)
    return figure


def _tick(x: float) -> str:
    return f"{x / 1e6:g}M" if x >= 1e6 else f"{x:,g}"


def _score(cell: Score | float) -> Score:
    if isinstance(cell, Score):
        return cell
    value = float(cell)
    return Score(value, value, value)
