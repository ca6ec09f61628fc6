"""`capacity`: how many devices does one LoRaWAN gateway serve, for each way of sending?"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from pwcmoe.bundle.store import Bundle
from pwcmoe.channel.cell import MAX_DEVICES, CellSettings
from pwcmoe.channel.profile import LinkProfile, link_name
from pwcmoe.channel.regions import LORAWAN_HEADER_BYTES
from pwcmoe.data.records import FileFormat
from pwcmoe.edge.options import Send
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.policy import Policy
from pwcmoe.settings import Settings
from pwcmoe.studies.answers import Ladder, answer_ladders
from pwcmoe.studies.capacity_tables import FEWEST_DEVICES, capacity_report
from pwcmoe.studies.cell_run import CellRun
from pwcmoe.studies.cell_tables import is_answered
from pwcmoe.studies.plots import plot_files
from pwcmoe.studies.queries import load_queries
from pwcmoe.studies.report import Report
from pwcmoe.studies.statistics import gain, mean
from pwcmoe.studies.table import Row
from pwcmoe.studies.trial import send_of
from pwcmoe.studies.workers import Workers

REPORT_FILES = ("capacity.csv", "load.csv", *plot_files("load"))
_SIZES = (FEWEST_DEVICES, 30, 100, 300, 1000, 3000, 10_000, 30_000, MAX_DEVICES)
# A few devices are a poor sample of the cell's places, so each size is run in several cells.
_CELLS = 4
_HALVINGS = 2
_PLOTTED = "answered_percent", "accuracy"
_PLOTTED_BELOW = 10
_MOST_QUERIES_A_CALL = 50
_SENDS: tuple[Send, ...] = ("all", "needed")


class _Goal(Settings):
    answered_percent: Annotated[float, Field(gt=0, lt=100)]
    calls: Annotated[int, Field(ge=1, le=1_000_000)]


def capacity(
    data: str | Path | None = None,
    *,
    out: str | Path | None = None,
    model: str | Path | None = None,
    link: LinkProfile | None = None,
    answered_percent: float = 90,
    query_interval_s: float = 3600,
    deadline_ms: float = 60_000,
    calls: int = 6000,
    rows: int = 1500,
    policy: Policy | None = None,
    form: FileFormat | None = None,
    seed: int = 0,
    workers: int | None = 1,
) -> Report:
    """The most devices for which the station still answers `answered_percent` of the calls.

    Each size of cell is run for about `calls` calls. Finished work is kept under `out`.
    """
    profile = link or LinkProfile.load("lorawan-eu868")
    if profile.region is None:
        raise PwcmoeError("capacity needs a LoRaWAN link; for another, use sweep --over devices")
    goal = _Goal.parse({"answered_percent": answered_percent, "calls": calls}, "capacity")
    timing = {"query_interval_s": query_interval_s, "deadline_ms": deadline_ms}
    cell, bundle = CellSettings.parse(timing, "capacity"), Bundle(model)
    chosen = load_queries(data, bundle, form).sample(rows, seed)
    if bundle.contract.uplink != "indices":
        raise PwcmoeError("this bundle sends embeddings, which no compact frame can hold")
    with Workers(out, workers, None, False) as pool:
        ladders = {
            send: answer_ladders(
                pool,
                chosen.model,
                chosen.examples,
                policy=policy,
                select="importance",
                send=send,
                skip_above=None,
                seed=seed,
            )
            for send in _SENDS
            if send_of(bundle, send) == send
        }
        texts = [example.text for example in chosen.examples]
        plain = plain_text(texts, ladders["all"], len(bundle.labels))
        bare = profile.replace(framing_bytes=LORAWAN_HEADER_BYTES)
        ways = [_Way("text", plain, bare, cell, goal, pool, seed)]
        ways += [
            _Way(send, each, profile, cell, goal, pool, seed) for send, each in ladders.items()
        ]
        most = [way.most_devices() for way in ways]
        points = [
            way.at(devices or FEWEST_DEVICES) for way, devices in zip(ways, most, strict=True)
        ]

    served: list[Row] = [
        {
            "way": way.name,
            "devices": devices,
            "times_text": devices / most[0] if most[0] else None,
            **point.cells,
            "gain_over_text": gain(point.by_row, points[0].by_row),
            "edge_accuracy": 100 * fmean(ladder.correct[0] for ladder in way.ladders),
        }
        for way, devices, point in zip(ways, most, points, strict=True)
    ]
    load: list[Row] = [
        {"way": way.name, "devices": devices, **{key: point.cells[key] for key in _PLOTTED}}
        for way in ways
        for devices, point in sorted(way.points.items())
    ]
    settings = chosen.settings | {
        "model": bundle.manifest.fingerprint,
        "revision": bundle.manifest.revision,
        **goal.model_dump(),
        **timing,
        "seed": seed,
        "link_name": link_name(profile),
        "link": profile.model_dump(),
        "unused_link_keys": ["distance_m", *profile.unused_keys],
    }
    return capacity_report(served, load, settings, profile)


def plain_text(texts: Sequence[str], whole: Sequence[Ladder], labels: int) -> list[Ladder]:
    """The text as typed, to a station that runs both ends of the model and sends back the label.

    Such a station answers as the split model does with every word sent. With no answer, the
    device falls back on the same edge.
    """
    back = [0, math.ceil(max(labels - 1, 1).bit_length() / 8)]
    return [
        Ladder([0, len(text.encode())], back, [each.correct[0], each.correct[-1]], 0.0, back)
        for text, each in zip(texts, whole, strict=True)
    ]


@dataclass(frozen=True)
class _Point:
    answered_percent: float
    by_row: list[float]
    cells: Row


@dataclass(frozen=True)
class _Way:
    name: str
    ladders: Sequence[Ladder]
    profile: LinkProfile
    cell: CellSettings
    goal: _Goal
    pool: Workers
    seed: int
    points: dict[int, _Point] = field(default_factory=dict)

    def most_devices(self) -> int:
        """0 if the smallest cell fails. It also runs the sizes that the plot needs."""
        wanted = self.goal.answered_percent
        for devices in _SIZES:
            if self.at(devices).answered_percent < wanted - _PLOTTED_BELOW:
                break
        if not (passed := [n for n, at in self.points.items() if at.answered_percent >= wanted]):
            return 0
        if (low := max(passed)) == MAX_DEVICES:
            return low
        high = _SIZES[_SIZES.index(low) + 1]
        for _ in range(_HALVINGS):
            middle = _rounded(math.sqrt(low * high))
            enough = self.at(middle).answered_percent >= wanted
            low, high = (middle, high) if enough else (low, middle)
        above, below = self.at(low).answered_percent, self.at(high).answered_percent
        return _rounded(low + (high - low) * (above - wanted) / (above - below))

    def at(self, devices: int) -> _Point:
        if devices not in self.points:
            self.points[devices] = _point(self._run(devices))
        return self.points[devices]

    def _run(self, devices: int) -> list[Any]:
        # Each row is asked equally often, so that every way is scored on the same queries.
        calling = sum(ladder.uplink_bytes[-1] > 0 for ladder in self.ladders)
        calling = max(calling, math.ceil(len(self.ladders) / _MOST_QUERIES_A_CALL))
        asks = math.ceil(self.goal.calls / _CELLS / calling)
        queries = len(self.ladders) * asks
        sized = self.cell.model_copy(update={"devices": devices, "queries": queries})
        runs = [
            CellRun(
                ladders=self.ladders,
                profile=self.profile,
                settings=sized,
                seed=self.seed * _CELLS + number,
                split=self.name == "text",
            )
            for number in range(_CELLS)
        ]
        return self.pool.run(runs, f"{devices:,} devices that send {self.name}")


def _point(results: Sequence[Any]) -> _Point:
    lost, calls = Counter[str](), 0
    for fate in (fate for result in results for fate in result["fates"]):
        calls += fate["calls"]
        lost[fate["fate"]] += 0 if is_answered(fate) else fate["calls"]
    answered_percent = 100 - 100 * lost.total() / max(calls, 1)
    by_row = np.mean([result["accuracy_by_row"] for result in results], axis=0).tolist()
    summaries = [result["summary"] for result in results]
    cells: Row = {
        "answered_percent": answered_percent,
        "accuracy": mean(by_row),
        "calls_percent": 100 - summaries[0]["skipped_percent"],
        "limit": lost.most_common(1)[0][0] if lost.total() else None,
    }
    for key in filter(summaries[0].__contains__, ("drawn_mj", "battery_years")):
        cells[key] = fmean(summary[key] for summary in summaries)
    return _Point(answered_percent, by_row, cells)


def _rounded(devices: float) -> int:
    """To two digits, which is all that the runs can tell."""
    return round(float(f"{devices:.2g}"))
