"""`sweep`: accuracy against a budget, the link or the load of a cell."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from pwcmoe import extras
from pwcmoe.bundle.store import Bundle
from pwcmoe.channel.cell import CellSettings
from pwcmoe.channel.profile import LinkProfile, link_name
from pwcmoe.data.records import FileFormat
from pwcmoe.edge.options import Send
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.policy import Policy
from pwcmoe.studies.answers import Ladder, answer_ladders
from pwcmoe.studies.axes import COLUMNS, SIMULATED, cell_at, check_axes, span
from pwcmoe.studies.baseline import TFIDF, baseline_hits
from pwcmoe.studies.cell_run import CellRun, accuracy_cells, check_plugins
from pwcmoe.studies.plots import Plot, plot_files
from pwcmoe.studies.queries import load_queries
from pwcmoe.studies.report import Report, Row, Table, figure
from pwcmoe.studies.statistics import Score
from pwcmoe.studies.trial import send_of
from pwcmoe.studies.workers import Workers, cache_folder

_SHOWN = (
    *("served_percent", "deadline_missed_percent", "no_budget_percent", "skipped_percent"),
    *("tokens", "uplink_bytes"),
)
_MOST_ON_A_LINE = 300
_LIMITED = ("distance", "devices")


def report_files(axes: Collection[str]) -> list[str]:
    files = [name for axis in axes for name in (f"{axis}.csv", *plot_files(axis))]
    return [*files, "limits.csv"] if any(axis in axes for axis in _LIMITED) else files


def sweep(
    data: str | Path | None = None,
    *,
    out: str | Path | None = None,
    models: Sequence[str | Path | None] = (None,),
    over: Sequence[str] | Mapping[str, Sequence[float] | None] = ("tokens", "distance"),
    select: Sequence[str] = ("importance", "random"),
    send: Send = "all",
    link: LinkProfile | None = None,
    link_model: str | None = None,
    scheduler: str = "round-robin",
    cell: CellSettings | None = None,
    skip_above: float | None = None,
    rows: int = 1500,
    policy: Policy | None = None,
    form: FileFormat | None = None,
    training: str | Path | None = None,
    seed: int = 0,
    workers: int | None = 1,
    cluster: str | None = None,
    run_parts: bool = False,
    allow_plaintext: bool = False,
) -> Report:
    """`over` names axes, or maps each to its values. Finished work is kept under `out`.

    A budget shows what it costs only where every query calls, so `send` is `all` by default.
    """
    axes = dict(over) if isinstance(over, Mapping) else dict.fromkeys(over)
    link, cell = link or LinkProfile(), cell or CellSettings()
    check_axes(axes, link, cell)
    check_plugins([scheduler], link_model)
    cache_folder(out)
    bundles = [Bundle(model) for model in models]
    first, *others = (load_queries(data, bundle, form, training=training) for bundle in bundles)
    if any(other.examples != first.examples for other in others):
        raise PwcmoeError("the models hold out different rows; name a separate test file")
    chosen = first.sample(rows, seed)
    presets = [bundle.manifest.preset for bundle in bundles]
    names = presets if len(set(presets)) == len(presets) else [str(m or "built-in") for m in models]
    tables, plots = {}, []
    if "lambda" in axes:
        extras.require("train", "a sweep over lambda")
        from pwcmoe.studies.balance import sweep_balance

        source = training or data or bundles[0].manifest.data.name
        tables["lambda"] = sweep_balance(
            source, axes["lambda"], bundles[0], form, policy, out, seed, run_parts
        )
        plots.append(Plot(table="lambda", x="lambda_lb", y="station_entropy_bits", log_x=True))
    if link_axes := [axis for axis in axes if axis != "lambda"]:
        with Workers(out, workers, cluster, allow_plaintext) as pool:
            series = {
                (name, selector): answer_ladders(
                    pool,
                    each.model,
                    chosen.examples,
                    policy=policy,
                    select=selector,
                    send=send,
                    skip_above=skip_above,
                    seed=seed,
                )
                for name, each in zip(names, [first, *others], strict=True)
                for selector in select
            }
            hits = baseline_hits(pool, chosen)
            study = _Study(pool, series, hits, link, cell, scheduler, link_model, seed)
            ladders = [ladder for answers in series.values() for ladder in answers]
            for axis in link_axes:
                tables[axis] = study.table(axis, sorted(axes[axis] or span(axis, ladders, link)))
                plots.append(study.plot(axis, tables[axis]))
        limited = [axis for axis in _LIMITED if axis in axes]
        if limits := [row for axis in limited for row in _limits(axis, tables[axis])]:
            note = "The first value at which the gain's interval reaches zero; empty if none does."
            tables["limits"] = Table("Where the station stops helping", limits, note)
    settings = chosen.settings | {
        "seed": seed,
        "models": {n: b.manifest.fingerprint for n, b in zip(names, bundles, strict=True)},
        "revisions": {n: b.manifest.revision for n, b in zip(names, bundles, strict=True)},
        "scheduler": scheduler,
        "send": send,
        "skip_above": skip_above,
        "link_model": link_model,
        "link_name": link_name(link),
        "link": link.model_dump(),
        "cell": cell.model_dump(exclude={"devices", "queries", "roaming"}),
    }
    opening = (
        f"This varied {' and '.join(axes)} for {' and '.join(names)}, on {len(chosen.examples):,} "
        f"queries from {chosen.name} and the {settings['link_name']} link, with --send {send}."
    )
    if ungated := [n for n, b in zip(names, bundles, strict=True) if send_of(b, send) != send]:
        opening += f" With no gate, {' and '.join(ungated)} sent all."
    spans = (_span_of(axis, tables[axis]) for axis in link_axes)
    return Report("Sweep", settings, tables, plots, " ".join([opening, *spans]))


def _span_of(axis: str, table: Table) -> str:
    first, column = table.rows[0], COLUMNS[axis]
    last = [r for r in table.rows if all(r[k] == first[k] for k in ("model", "selector"))][-1]
    return (
        f"For {first['model']} by {first['selector']}, accuracy goes from "
        f"{figure(first['accuracy'])}% to {figure(last['accuracy'])}% as "
        f"{column.replace('_', ' ')} goes from {first[column]:,} to {last[column]:,}; "
        f"the device alone gets {figure(first['edge_accuracy'])}%."
    )


@dataclass(frozen=True)
class _Study:
    pool: Workers
    series: dict[tuple[str, str], list[Ladder]]
    baseline: list[bool] | None
    link: LinkProfile
    cell: CellSettings
    scheduler: str
    link_model: str | None
    seed: int

    def table(self, axis: str, values: Sequence[float]) -> Table:
        points = [(key, value) for key in self.series for value in values]
        measure = self._simulate if axis in SIMULATED else self._look_up
        rows = [
            {"model": key[0], "selector": key[1], COLUMNS[axis]: int(x) if x == int(x) else x}
            | accuracy_cells(by_row, self.series[key], self.baseline)
            | cells
            for (key, x), (by_row, cells) in zip(points, measure(axis, points), strict=True)
        ]
        return Table(f"Accuracy in % against {axis.replace('snr', 'SNR')}", rows)

    def plot(self, axis: str, table: Table) -> Plot:
        # A count is linear, unless it spans so much that the small values could not be seen.
        wide = any(
            isinstance(x := r[COLUMNS[axis]], int) and x > _MOST_ON_A_LINE for r in table.rows
        )
        return Plot(
            table=axis,
            x=COLUMNS[axis],
            y="accuracy",
            lines=["model", "selector"],
            log_x=axis in ("distance", "bandwidth") or (wide and axis in ("bytes", "devices")),
            baseline=(TFIDF, 100 * fmean(self.baseline)) if self.baseline else None,
        )

    def _look_up(
        self, axis: str, points: Sequence[tuple[tuple[str, str], float]]
    ) -> list[tuple[list[float], Row]]:
        results = []
        for key, value in points:
            budget = (
                self.link.budget_bytes(value, self.cell.deadline_ms) if axis == "snr" else value
            )
            limit = {"tokens" if axis == "tokens" else "payload_bytes": budget}
            chosen = [(ladder, ladder.rung(**limit)) for ladder in self.series[key]]
            cells: Row = {
                "tokens": fmean(rung for _, rung in chosen),
                "uplink_bytes": fmean(ladder.uplink_bytes[rung] for ladder, rung in chosen),
            }
            results.append(([float(ladder.correct[rung]) for ladder, rung in chosen], cells))
        return results

    def _simulate(
        self, axis: str, points: Sequence[tuple[tuple[str, str], float]]
    ) -> list[tuple[list[float], Row]]:
        runs = []
        for key, value in points:
            profile, settings = cell_at(axis, value, self.link, self.cell, len(self.series[key]))
            runs.append(
                CellRun(
                    ladders=self.series[key],
                    profile=profile,
                    settings=settings,
                    scheduler=self.scheduler,
                    link=self.link_model,
                    seed=self.seed,
                )
            )
        return [
            (result["accuracy_by_row"], {name: result["summary"][name] for name in _SHOWN})
            for result in self.pool.run(runs, f"Sweeping {axis}")
        ]


def _limits(axis: str, table: Table) -> list[Row]:
    limits: dict[tuple[object, object], Row] = {}
    for row in reversed(table.rows):
        named: Row = {"model": row["model"], "selector": row["selector"], "axis": COLUMNS[axis]}
        limit = limits.setdefault((row["model"], row["selector"]), named)
        for rival in ("edge", "tfidf"):
            added = row[f"gain_over_{rival}"]
            if isinstance(added, Score):
                limit.setdefault(f"stops_beating_{rival}", None)
                if added.low <= 0:
                    limit[f"stops_beating_{rival}"] = row[COLUMNS[axis]]
    return list(reversed(limits.values()))
