"""One run of the cell with a model's real answers, and its summary."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pwcmoe.channel.cell import CellSettings, Exchange, Offer, simulate_cell
from pwcmoe.channel.energy import battery_years, drawn_mj
from pwcmoe.channel.links import ModelledLink
from pwcmoe.channel.lorawan_cell import simulate_lorawan
from pwcmoe.channel.profile import LinkProfile
from pwcmoe.channel.schedulers import SCHEDULERS, doubt_level
from pwcmoe.channel.traces import Trace
from pwcmoe.plugins import load_plugin, plugin_key
from pwcmoe.studies.answers import Ladder
from pwcmoe.studies.lorawan_run import radio_summary
from pwcmoe.studies.statistics import gain, mean
from pwcmoe.studies.table import Row

_PERCENTILES = (*range(0, 100, 5), 99, 100)


@dataclass(frozen=True, kw_only=True)
class CellRun:
    ladders: Sequence[Ladder]
    profile: LinkProfile
    settings: CellSettings
    scheduler: str = "round-robin"
    """LoRaWAN has none, and passes over it."""
    link: str | Trace | None = None
    """A plug-in's name, a trace, or None for the profile's own model."""
    seed: int
    split: bool = False
    """On LoRaWAN, what does not fit one frame goes in several, and is not cut."""

    def key(self) -> object:
        link = plugin_key(self.link) if isinstance(self.link, str) else repr(self.link)
        inputs = hashlib.sha256(json.dumps([self.ladders, link]).encode()).hexdigest()
        settings = self.profile.model_dump(), self.settings.on(self.profile).model_dump()
        scheduler = None if self.profile.region else plugin_key(self.scheduler)
        return [inputs, settings, scheduler, self.seed, self.split]

    def __call__(self) -> Any:
        def offer(query: int, budget_bytes: int) -> Offer:
            ladder = self._ladder(query)
            rung = self._rung(ladder, budget_bytes)
            back = ladder.answer_frame_bytes if self.profile.region else ladder.downlink_bytes
            return Offer(ladder.uplink_bytes[rung], back[rung], doubt_level(ladder.confidence))

        link = load_plugin(self.link, "link", {}) if isinstance(self.link, str) else self.link
        if self.profile.region:
            calls = simulate_lorawan(
                self.profile, self.settings, offer, seed=self.seed, make_link=link or ModelledLink
            )
            rungs, asked = self._rungs(calls), [self._ladder(call.query) for call in calls]
            return self._summarise(calls, rungs) | radio_summary(self.profile, calls, asked, rungs)
        exchanges = simulate_cell(
            self.profile,
            self.settings,
            offer,
            seed=self.seed,
            scheduler=load_plugin(self.scheduler, "scheduler", SCHEDULERS)(),
            make_link=link or ModelledLink,
        )
        return self._summarise(exchanges, self._rungs(exchanges))

    def _ladder(self, query: int) -> Ladder:
        return self.ladders[query % len(self.ladders)]

    def _rung(self, ladder: Ladder, budget_bytes: int) -> int:
        return ladder.rung(payload_bytes=None if self.split and budget_bytes else budget_bytes)

    def _rungs(self, exchanges: Sequence[Exchange]) -> list[int]:
        return [
            self._rung(self._ladder(e.query), e.budget_bytes) if e.outcome == "station" else 0
            for e in exchanges
        ]

    def _summarise(self, exchanges: Sequence[Exchange], rungs: list[int]) -> dict[str, Any]:
        def column(name: str) -> Any:
            return np.array([getattr(exchange, name) for exchange in exchanges])

        rows, outcome = column("query") % len(self.ladders), column("outcome")
        served, devices = outcome == "station", column("device")
        hits = [self.ladders[row].correct[rung] for row, rung in zip(rows, rungs, strict=True)]
        asked = np.bincount(devices)
        shares = np.bincount(devices, served)[asked > 0] / asked[asked > 0]
        latencies_ms = 1000 * column("latency_s")[served]
        percentiles = np.percentile(latencies_ms, _PERCENTILES).tolist() if served.any() else []
        latency_ms = dict(zip(_PERCENTILES, percentiles, strict=False))
        frames = column("on_air_bytes")
        sent, unsent = column("attempts") > 0, outcome == "unsent"
        skipped = unsent & np.array([not self.ladders[row].uplink_bytes[-1] for row in rows])
        energy_mj = column("airtime_s") * 10 ** (self.profile.power_dbm / 10)
        costs = {"uplink_bytes": column("uplink_bytes"), "on_air_bytes": frames}
        costs["energy_mj"] = energy_mj
        query_mj = drawn_mj(self.profile, column("airtime_s").mean(), column("listening_s").mean())
        battery = {}
        if query_mj is not None:
            years = battery_years(self.profile, query_mj, self.settings.query_interval_s)
            battery = {"drawn_mj": query_mj, "battery_years": years}
        return {
            "accuracy_by_row": (np.bincount(rows, hits) / np.bincount(rows)).tolist(),
            "latency_ms": list(latency_ms.items()),
            "summary": {
                "served_percent": 100 * served.mean(),
                "deadline_missed_percent": 100 * (outcome == "deadline").mean(),
                "no_budget_percent": 100 * (unsent & ~skipped).mean(),
                "skipped_percent": 100 * skipped.mean(),
                "tokens": float(np.mean(rungs)),
                **{f"latency_p{p}_ms": latency_ms.get(p) for p in (50, 95, 99)},
                "uplink_bytes": column("uplink_bytes").mean(),
                "on_air_bytes": frames.mean(),
                "downlink_bytes": column("downlink_bytes").mean(),
                "energy_mj": energy_mj.mean(),
                "sent_percent": 100 * sent.mean(),
                **{f"sent_{k}": v[sent].mean() if sent.any() else None for k, v in costs.items()},
                # Jain's index over each device's share of queries that the station served.
                "fairness": shares.mean() ** 2 / (shares**2).mean() if served.any() else None,
                **battery,
            },
        }


def accuracy_cells(
    by_row: Sequence[float], ladders: Sequence[Ladder], baseline: Sequence[bool] | None
) -> Row:
    """Intervals are over the data's rows: asking one again tells nothing new about the model."""
    count = len(by_row)
    alone = [ladder.correct[0] for ladder in ladders[:count]]
    return {
        "accuracy": mean(by_row),
        "edge_accuracy": 100 * float(np.mean(alone)),
        "tfidf_accuracy": None if baseline is None else 100 * float(np.mean(baseline[:count])),
        "gain_over_edge": gain(by_row, alone),
        "gain_over_tfidf": None if baseline is None else gain(by_row, baseline[:count]),
    }


def check_plugins(schedulers: Sequence[str], link_model: str | None) -> None:
    """Fail on a wrong name before the slow work starts."""
    for scheduler in schedulers:
        load_plugin(scheduler, "scheduler", SCHEDULERS)
    if link_model is not None:
        load_plugin(link_model, "link", {})
