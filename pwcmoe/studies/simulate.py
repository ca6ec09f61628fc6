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
from pwcmoe.progress import log
from pwcmoe.studies import cell_tables
from pwcmoe.studies.answers import answer_ladders
from pwcmoe.studies.baseline import baseline_hits
from pwcmoe.studies.cell_run import CellRun, accuracy_cells, check_plugins
from pwcmoe.studies.cell_tables import COSTS
from pwcmoe.studies.columns import SENDING
from pwcmoe.studies.phrases import count
from pwcmoe.studies.plots import Plot, plot_files
from pwcmoe.studies.queries import load_queries
from pwcmoe.studies.report import Report
from pwcmoe.studies.table import Row
from pwcmoe.studies.trial import send_of
from pwcmoe.studies.workers import Workers

_LORAWAN_FILES = "fates.csv", "rates.csv", "air.csv"


def report_files(link: LinkProfile) -> list[str]:
    files = ["service.csv", "costs.csv", "latency.csv", *plot_files("latency")]
    return [*files, *_LORAWAN_FILES] if link.region else files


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
    if profile.region:
        if replay and replay.is_capacity:
            raise PwcmoeError("LoRaWAN's rates follow the SNR, so it needs a trace of the SNR")
        if list(schedulers) != ["round-robin"]:
            log.warning("no one schedules LoRaWAN's uplink, so no scheduler is used")
        schedulers = ["none"]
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
        service.append(key | accuracy | {k: v for k, v in summary.items() if k not in COSTS})
        costs.append(key | {k: v for k, v in summary.items() if k in COSTS})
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
        "unused_link_keys": [
            "distance_m" if cell.roaming else "cell_radius_m",
            *profile.unused_keys,
        ],
    }
    about = _what_ran(settings, cell, profile)
    tables = {"service": cell_tables.service_table(service)}
    summary = cell_tables.cell_summary(service, cell.devices)
    if profile.region:
        (result,) = results.values()
        tables = cell_tables.lorawan_tables(result, profile) | tables
        summary = cell_tables.lorawan_summary(service[0], result["fates"], cell.devices, profile)
        about += " The command pwcmoe capacity finds how many devices the gateway can serve."
    tables["costs"] = cell_tables.costs_table(costs, profile, cell.query_interval_s)
    tables["latency"] = cell_tables.latency_table(latency, service)
    lines = ["scheduler"] * (len(results) > 1)
    plots = [Plot(table="latency", x="percentile", y="latency_ms", lines=lines)] * bool(latency)
    return Report("Cell simulation", settings, tables, plots, summary, about)


def _what_ran(settings: dict[str, Any], cell: CellSettings, profile: LinkProfile) -> str:
    where = f"roaming a cell of radius {profile.cell_radius_m:,.0f} m"
    if not cell.roaming:
        where = f"each {profile.distance_m:,.0f} m from the station"
    if signal := settings["trace"] or settings["link_model"]:
        where = f"with the signal of {signal}"
    return (
        f"{count(cell.devices, 'device')}, {where}, asked {count(cell.queries, 'query')} from "
        f"{settings['data']} over the {settings['link_name']} link. Each asked every "
        f"{cell.query_interval_s:,g} s on average, with a deadline of {cell.deadline_ms:,.0f} ms, "
        f"and sent {SENDING[settings['send']]}, with --send {settings['send']}."
    )
