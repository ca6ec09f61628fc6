"""`simulate`: how well does a model work in this cell, with this many devices?"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pwcmoe.bundle.store import Bundle
from pwcmoe.channel.cell import CellSettings
from pwcmoe.channel.profile import LinkProfile, link_name
from pwcmoe.channel.traces import read_trace
from pwcmoe.data.records import FileFormat
from pwcmoe.edge.options import Send
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.policy import Policy
from pwcmoe.studies import columns
from pwcmoe.studies.answers import answer_ladders
from pwcmoe.studies.baseline import baseline_hits
from pwcmoe.studies.cell_run import CellRun, accuracy_cells, check_plugins
from pwcmoe.studies.phrases import figure
from pwcmoe.studies.plots import Plot, plot_files
from pwcmoe.studies.queries import load_queries
from pwcmoe.studies.report import Report
from pwcmoe.studies.table import Column, Row, Table
from pwcmoe.studies.trial import send_of
from pwcmoe.studies.workers import Workers

REPORT_FILES = ("service.csv", "costs.csv", "latency.csv", *plot_files("latency"))
_COSTS = (
    *("uplink_bytes", "on_air_bytes", "downlink_bytes", "energy_mj", "fairness"),
    *("sent_percent", "sent_uplink_bytes", "sent_on_air_bytes", "sent_energy_mj"),
)
_UNSERVED, _UNSENT = "none was served", "none was sent"
_COLUMNS = {
    "scheduler": Column("Scheduler", "The one that this run used.", shown="if_varied"),
    **columns.OF_A_CELL,
    **{
        f"latency_p{p}_ms": Column(
            f"Wait, {p}%", f"{p}% of the served queries waited no longer.", " ms", blank=_UNSERVED
        )
        for p in (50, 95, 99)
    },
    "on_air_bytes": Column("Bytes on air", "The bytes sent, with the link's headers and retries."),
    "downlink_bytes": columns.BYTES_BACK,
    "energy_mj": Column("Energy", "What the antenna radiates, on average over all queries.", " mJ"),
    "fairness": Column(
        "Fairness",
        "Jain's index over each device's share of served queries; 1 is even.",
        digits=2,
        blank=_UNSERVED,
    ),
    "sent_percent": Column("Sent", "The share of queries that got on the air.", "%"),
    "sent_uplink_bytes": Column("Bytes, if sent", "The bytes sent by one of those.", blank=_UNSENT),
    "sent_on_air_bytes": Column("On air, if sent", "Its bytes on air.", blank=_UNSENT),
    "sent_energy_mj": Column("Energy, if sent", "Its energy.", " mJ", blank=_UNSENT),
    "percentile": Column("Share of served queries", "Those that waited no longer.", "%"),
    "latency_ms": Column("Wait", "From the query to the station's answer.", " ms"),
}


def simulate(
    data: str | Path | None = None,
    *,
    out: str | Path | None = None,
    model: str | Path | None = None,
    link: LinkProfile | None = None,
    trace: str | Path | None = None,
    link_model: str | None = None,
    cell: CellSettings | None = None,
    schedulers: Sequence[str] = ("round-robin",),
    select: str = "importance",
    send: Send = "needed",
    skip_above: float | None = None,
    rows: int = 1500,
    policy: Policy | None = None,
    form: FileFormat | None = None,
    training: str | Path | None = None,
    seed: int = 0,
    workers: int | None = 1,
    cluster: str | None = None,
    allow_plaintext: bool = False,
) -> Report:
    """Run the cell once for each scheduler. The model's answers are cached under `out`."""
    if trace is not None and link_model is not None:
        raise PwcmoeError("give a trace or a link model, not both")
    check_plugins(schedulers, link_model)
    profile = link or LinkProfile()
    cell = (cell or CellSettings()).on(profile)
    replay = None if trace is None else read_trace(trace)
    profile = replay.fit(profile) if replay else profile
    bundle = Bundle(model)
    chosen = load_queries(data, bundle, form, training=training).sample(
        min(rows, cell.queries), seed
    )
    with Workers(out, workers, cluster, allow_plaintext) as pool:
        ladders = answer_ladders(
            pool,
            chosen.model,
            chosen.examples,
            policy=policy,
            select=select,
            send=send,
            skip_above=skip_above,
            seed=seed,
        )
        baseline = baseline_hits(pool, chosen)
        runs = [
            CellRun(
                ladders=ladders,
                profile=profile,
                settings=cell,
                scheduler=scheduler,
                link=replay or link_model,
                seed=seed,
            )
            for scheduler in schedulers
        ]
        results = dict(zip(schedulers, pool.run(runs, "Simulating"), strict=True))

    service: list[Row] = []
    costs: list[Row] = []
    latency: list[Row] = []
    for name, result in results.items():
        key: Row = {"scheduler": name}
        summary = result["summary"]
        accuracy = accuracy_cells(result["accuracy_by_row"], ladders, baseline)
        service.append(key | accuracy | {k: v for k, v in summary.items() if k not in _COSTS})
        costs.append(key | {k: summary[k] for k in _COSTS})
        latency += [key | {"percentile": p, "latency_ms": ms} for p, ms in result["latency_ms"]]
    settings = {
        "data": chosen.name,
        "rows": len(chosen.examples),
        "model": bundle.manifest.fingerprint,
        "revision": bundle.manifest.revision,
        **cell.model_dump(),
        "select": select,
        "send": send_of(bundle, send),
        "skip_above": skip_above,
        "trace": trace and Path(trace).name,
        "link_model": link_model,
        "seed": seed,
        "link_name": link_name(link or LinkProfile()),
        "link": profile.model_dump(),
        "unused_link_keys": ["distance_m" if cell.roaming else "cell_radius_m"],
    }
    tables = {
        "service": Table("Accuracy and delay", service, _COLUMNS),
        "costs": Table("Cost of a query, and fairness", costs, _COLUMNS),
        "latency": Table("Latency of the served queries", latency, _COLUMNS, printed=False),
    }
    plot = Plot(table="latency", x="percentile", y="latency_ms", lines=["scheduler"])
    opening = _what_ran(settings, cell, profile), *map(_what_happened, service)
    return Report("Cell simulation", settings, tables, [plot] if latency else [], " ".join(opening))


def _what_ran(settings: dict[str, Any], cell: CellSettings, profile: LinkProfile) -> str:
    where = f"roaming a cell of radius {profile.cell_radius_m:,.0f} m"
    if not cell.roaming:
        where = f"each {profile.distance_m:,.0f} m from the station"
    if signal := settings["trace"] or settings["link_model"]:
        where = f"with the signal of {signal}"
    return (
        f"{cell.devices:,} devices, {where}, asked {cell.queries:,} queries from "
        f"{settings['data']} over the {settings['link_name']} link, each due in "
        f"{cell.deadline_ms:,.0f} ms, with --send {settings['send']}."
    )


def _what_happened(row: Row) -> str:
    tfidf = row["tfidf_accuracy"]
    return (
        f"Under {row['scheduler']}, the station answered {figure(row['served_percent'])}%. The "
        f"devices answered the rest alone: {figure(row['no_budget_percent'])}% for which the link "
        f"could not carry a word, {figure(row['deadline_missed_percent'])}% after missing the "
        f"deadline, and {figure(row['skipped_percent'])}% by choice. Accuracy was "
        f"{figure(row['accuracy'])}%, against {figure(row['edge_accuracy'])}% with no station"
        + ("." if tfidf is None else f" and {figure(tfidf)}% for TF-IDF.")
    )
