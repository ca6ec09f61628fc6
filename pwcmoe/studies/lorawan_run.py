"""What became of the calls in one run of a LoRaWAN cell."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any, get_args

from pwcmoe.channel.energy import drawn_mj
from pwcmoe.channel.lorawan import Loss
from pwcmoe.channel.lorawan_cell import LorawanExchange
from pwcmoe.channel.profile import LinkProfile
from pwcmoe.studies.answers import Ladder

_FATES = ("whole", "cut", "cut_by_dwell_time", *get_args(Loss))
_OF_DWELL_TIME = "cut_by_dwell_time", "dwell_time"
_OF_DUTY_CYCLE = "device_duty_cycle", "gateway_duty_cycle"


def radio_summary(
    profile: LinkProfile,
    exchanges: Sequence[LorawanExchange],
    ladders: Sequence[Ladder],
    rungs: Sequence[int],
) -> dict[str, Any]:
    """`ladders` and `rungs` hold, for each exchange, its query and the answer that it got."""
    counts, mistakes = Counter[str](), Counter[str]()
    for exchange, ladder, rung in zip(exchanges, ladders, rungs, strict=True):
        if ladder.uplink_bytes[-1]:
            counts[fate := _fate(profile, exchange, ladder.uplink_bytes[-1])] += 1
            mistakes[fate] += ladder.correct[-1] - ladder.correct[rung]
    calls = counts.total()
    always = "collision", *(_OF_DWELL_TIME if profile.lorawan.dwell_s else _OF_DUTY_CYCLE)
    return {
        "fates": [
            {
                "fate": fate,
                "calls": counts[fate],
                "calls_percent": 100 * counts[fate] / calls,
                "accuracy_lost": 100 * mistakes[fate] / len(exchanges),
            }
            for fate in _FATES
            if counts[fate] or (calls and fate in always)
        ],
        "rates": _rates(profile, exchanges, calls),
        "air": _air(profile, exchanges),
    }


def _fate(profile: LinkProfile, exchange: LorawanExchange, wanted_bytes: int) -> str:
    if exchange.loss:
        return exchange.loss
    if exchange.uplink_bytes == wanted_bytes:
        return "whole"
    # Where there is a dwell time, it sets the payload limits. A short deadline can be tighter.
    is_full = exchange.rate and exchange.budget_bytes == profile.room_bytes(exchange.rate)
    return "cut_by_dwell_time" if is_full and profile.lorawan.dwell_s else "cut"


def _rates(
    profile: LinkProfile, exchanges: Sequence[LorawanExchange], calls: int
) -> list[dict[str, Any]]:
    by_rate = defaultdict(list)
    for exchange in exchanges:
        by_rate[exchange.rate].append(exchange)
    rows = []
    for rate in filter(by_rate.__contains__, reversed(profile.data_rates)):
        row: dict[str, Any] = {
            "data_rate": f"SF{rate.spreading_factor}",
            "max_payload_bytes": rate.max_payload_bytes,
            "calls_percent": 100 * len(by_rate[rate]) / calls,
            "answered_percent": 100 * fmean(not each.loss for each in by_rate[rate]),
            "airtime_ms": None,
            "drawn_mj": None,
        }
        if sent := [each for each in by_rate[rate] if each.attempts]:
            sending_s = fmean(each.airtime_s for each in sent)
            row["airtime_ms"] = 1000 * sending_s
            row["drawn_mj"] = drawn_mj(profile, sending_s, fmean(e.listening_s for e in sent))
        rows.append(row)
    return rows


def _air(profile: LinkProfile, exchanges: Sequence[LorawanExchange]) -> dict[str, Any] | None:
    frames = [frame for exchange in exchanges for frame in exchange.frames]
    if not (uplinks := [frame for frame in frames if not frame.downlink]):
        return None
    lasted_s = max(exchanges[-1].asked_s, *(frame.end_s for frame in frames))
    channel_s = lasted_s * profile.channels
    return {
        "frames": len(uplinks),
        "collided_percent": 100 * fmean(frame.loss == "collision" for frame in uplinks),
        "load_percent": 100 * sum(frame.airtime_s for frame in uplinks) / channel_s,
        "throughput_percent": 100 * sum(f.airtime_s for f in uplinks if not f.loss) / channel_s,
        "gateway_sending_percent": 100 * sum(f.airtime_s for f in frames if f.downlink) / lasted_s,
        "longest_frame_ms": 1000 * max(frame.airtime_s for frame in uplinks),
    }
