"""The links that the page offers, and what each carries at each distance."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from pwcmoe.channel.live import LiveLink
from pwcmoe.channel.profile import LinkProfile
from pwcmoe.channel.regions import DataRate

_LEAST_DEADLINE_MS = 3000
_STEADY = {"fading": "none", "shadowing": False, "line_of_sight": False}


class Capacity(NamedTuple):
    budget_bytes: int
    rate: DataRate | None
    """Only on LoRaWAN."""


class Step(NamedTuple):
    from_m: int
    to_m: int
    capacity: Capacity


class PageLink:
    """Its distances are those of a signal that does not fade."""

    def __init__(self, name: str, typical_bytes: int) -> None:
        self._name, self._typical_bytes = name, typical_bytes
        self._profile = LinkProfile.load(name)
        self._steady = self._profile.replace(**_STEADY)
        self._nearest_m = math.ceil(self._steady.scenario.min_m)
        self.deadline_ms = max(_LEAST_DEADLINE_MS, self._profile.deadline_ms)

    def live(self, distance_m: float, fading: bool) -> LiveLink:
        return LiveLink((self._profile if fading else self._steady).replace(distance_m=distance_m))

    def reach_m(self, payload_bytes: int) -> int | None:
        """The farthest that the budget is this large, if it is anywhere."""
        found = self._last(self._nearest_m, lambda there: there.budget_bytes >= payload_bytes)
        return found if found >= self._nearest_m else None

    def airtime_ms(self, rate: DataRate | None, payload_bytes: int) -> int | None:
        if rate is None or not payload_bytes:
            return None
        return round(1000 * rate.airtime_s(payload_bytes + self._profile.framing_bytes))

    @cached_property
    def slider(self) -> dict[str, Any]:
        """From a whole query, or on LoRaWAN from the fastest rate, to where no word fits."""
        best = self._at(self._nearest_m)
        if best.rate:
            low_m = start_m = round(0.8 * self._last(self._nearest_m, best.__eq__))
        else:
            start_m = self.reach_m(min(self._typical_bytes, best.budget_bytes)) or self._nearest_m
            low_m = math.floor(0.98 * start_m)
        high_m = math.ceil(1.02 * (self.reach_m(1) or start_m))
        return {
            "name": self._name,
            "min_m": max(low_m, self._nearest_m),
            "max_m": min(high_m, math.floor(self._steady.max_distance_m)),
            "start_m": start_m,
        }

    @cached_property
    def steps(self) -> list[Step]:
        """Of the slider's stretch. There are none where the rate falls smoothly."""
        if self._profile.rate == "shannon" and not self._profile.region:
            return []
        found, from_m, high_m = [], self.slider["min_m"], self.slider["max_m"]
        while from_m <= high_m:
            capacity = self._at(from_m)
            found.append(Step(from_m, min(self._last(from_m, capacity.__eq__), high_m), capacity))
            from_m = found[-1].to_m + 1
        return found

    def _at(self, distance_m: int) -> Capacity:
        there = self._steady.replace(distance_m=distance_m)
        snr_db = there.median_snr_db()
        return Capacity(there.budget_bytes(snr_db, self.deadline_ms), there.data_rate(snr_db))

    def _last(self, from_m: int, holds: Callable[[Capacity], bool]) -> int:
        distances_m = range(from_m, math.floor(self._steady.max_distance_m) + 1)
        return from_m - 1 + bisect_left(distances_m, True, key=lambda d: not holds(self._at(d)))
