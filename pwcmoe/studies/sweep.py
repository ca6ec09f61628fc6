"""`sweep`: accuracy against a budget, the link or the load of a cell."""

import math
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
from pwcmoe.studies import columns, phrases
from pwcmoe.studies import sweep_tables as words
from pwcmoe.studies.answers import Ladder, answer_ladders
from pwcmoe.studies.axes import COLUMNS, SIMULATED, cell_at, check_axes, span
from pwcmoe.studies.baseline import TFIDF, baseline_hits
from pwcmoe.studies.cell_run import CellRun, accuracy_cells, check_plugins
from pwcmoe.studies.plots import Plot, plot_files
from pwcmoe.studies.queries import load_queries
from pwcmoe.studies.report import Report
from pwcmoe.studies.table import Row, Table
from pwcmoe.studies.trial import send_of
from pwcmoe.studies.workers import Workers, cache_folder

_SHOWN = (
    *("served_percent", "deadline_missed_percent", "no_budget_percent", "skipped_percent"),
    *("tokens", "uplink_bytes"),
)
_MOST_ON_A_LINE = {"tokens": 30, "bytes": 300, "devices": 300}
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
    link = link or LinkProfile()
    cell = (cell or CellSettings()).on(link)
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
        if limited := {axis: tables[axis] for axis in _LIMITED if axis in axes}:
            tables["limits"] = words.limits(limited)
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
    if not link_axes:
        about = "The model was trained again for each balance weight."
        return Report("Sweep", settings, tables, plots, tables["lambda"].finding, about)
    about = (
        "A sweep asks the same queries again and again, while one setting changes. This one used "
        f"{chosen.described}. "
    )
    sends = {send_of(bundle, send) for bundle in bundles}
    if skip_above is None:
        about += columns.HOW_IT_SENDS[max(sends)]
    else:
        about += f"The device makes no call when it is {skip_above:.0%} confident."
    if len(sends) > 1:
        about += " A model that cannot tell which words are needed sends every public word."
    if set(link_axes) - {"tokens", "bytes"}:
        about += f" The link is simulated, as “{settings['link_name']}” in the settings below."
    summary = words.summary({axis: tables[axis] for axis in link_axes})
    return Report("Sweep", settings, tables, plots, summary, about)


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
        return words.against(axis, rows, self.cell)

    def plot(self, axis: str, table: Table) -> Plot:
        # A count is linear, unless it spans so much that the small values could not be seen.
        largest = max(phrases.value(row[COLUMNS[axis]]) for row in table.rows)
        is_wide = largest > _MOST_ON_A_LINE.get(axis, math.inf)
        alone = {row["model"]: phrases.value(row["edge_accuracy"]) for row in table.rows}
        levels = {
            f"{columns.MODEL.show(model).text}, " * (len(alone) > 1) + "device alone": level
            for model, level in alone.items()
        }
        return Plot(
            table=axis,
            x=COLUMNS[axis],
            y="accuracy",
            lines=["model", "selector"],
            log_x=axis in ("distance", "bandwidth") or is_wide,
            levels=levels | ({TFIDF: 100 * fmean(self.baseline)} if self.baseline else {}),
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
