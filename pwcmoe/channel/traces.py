"""Replay a measured link."""

import math
import random
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pwcmoe.channel.links import Link
from pwcmoe.channel.profile import LinkProfile
from pwcmoe.data.columns import Column, Record
from pwcmoe.data.records import from_lines, is_text, open_lines, peek, read_columns
from pwcmoe.errors import PwcmoeError

_PACKET_BITS = 1500 * 8
_BIN_MS = 100
_MAX_CAPACITY_MS = 7 * 24 * 3600 * 1000
_SPREADSHEET_DAYS = (36_526, 73_051)  # the years 2000 to 2099
_EPOCH_SECONDS = (946_684_800, 10**10)  # from the year 2000
_MISSING = ("", "-", "na", "n/a", "nan")
_COLUMNS = (
    Column("time", None, ("timestamp", "time", "times"), flag=False),
    Column("SNR", None, ("snr", "snrdb", "sinr", "sinrdb"), flag=False),
)


@dataclass(frozen=True)
class Trace:
    """Values that hold until the next one. As a link factory, it loops from a random time."""

    times_s: list[float]
    values: list[float]
    duration_s: float
    is_capacity: bool
    """The values are bits a second, not decibels."""

    def fit(self, profile: LinkProfile) -> LinkProfile:
        """A capacity is replayed as the SNR at which Shannon's formula gives it."""
        return profile.replace(rate="shannon") if self.is_capacity else profile

    def __call__(
        self, profile: LinkProfile, distance_m: Callable[[float], float], rng: random.Random
    ) -> Link:
        return _Replay(self, profile.bandwidth_hz, rng.uniform(0, self.duration_s))


@dataclass(frozen=True)
class _Replay:
    trace: Trace
    bandwidth_hz: float
    offset_s: float

    def snr_db(self, time_s: float) -> float:
        trace = self.trace
        value = trace.values[
            bisect_right(trace.times_s, (time_s + self.offset_s) % trace.duration_s) - 1
        ]
        if not trace.is_capacity:
            return value
        snr = math.expm1(min(value / self.bandwidth_hz, 60) * math.log(2))
        return 10 * math.log10(max(snr, 1e-20))


@dataclass(frozen=True, slots=True)
class _Reading:
    row: int
    typed_time: str
    time: float
    typed_snr: str
    snr_db: float


def read_trace(path: str | Path) -> Trace:
    """A table with time and SNR columns, or a Mahimahi file of delivery times."""
    path = Path(path)
    if not is_text(path):
        return _snr_trace(path, read_columns(path, _COLUMNS, None, plain_text=False))
    with open_lines(path, None) as file:
        first, lines = peek(file)
        if first.strip().isdecimal():
            numbered = ((n, line.strip()) for n, line in enumerate(lines, 1) if line.strip())
            return _capacity_trace(path, numbered)
        return _snr_trace(path, from_lines(path, lines, _COLUMNS, plain_text=False))


def _capacity_trace(path: Path, lines: Iterable[tuple[int, str]]) -> Trace:
    packets: Counter[int] = Counter()
    for number, line in lines:
        if not (line.isdecimal() and len(line) < 12 and int(line) <= _MAX_CAPACITY_MS):
            raise PwcmoeError(f"{path}, row {number}: not a count of milliseconds within a week")
        packets[int(line) // _BIN_MS] += 1
    bins = sorted({0, *packets, *(index + 1 for index in packets)})[:-1]
    rates = [packets[index] * _PACKET_BITS * 1000 / _BIN_MS for index in bins]
    return Trace([i * _BIN_MS / 1000 for i in bins], rates, (bins[-1] + 1) * _BIN_MS / 1000, True)


def _snr_trace(path: Path, records: Iterable[Record]) -> Trace:
    rows = []
    for record in records:
        if record.problem:
            raise PwcmoeError(f"{path}, row {record.row}: {record.problem}")
        time, snr = (field.strip() for field in record.fields)
        if snr.lower() not in _MISSING:
            try:
                rows.append(_Reading(record.row, time, _seconds(time), snr, _number(snr)))
            except ValueError:
                raise PwcmoeError(
                    f"{path}, row {record.row}: '{time[:40]}' and '{snr[:40]}' are not a time "
                    "(seconds, or a date with the year first) and an SNR in dB"
                ) from None
    if not rows:
        raise PwcmoeError(f"{path} holds no SNR readings")
    _check_thousands(path, rows)
    per_second = _units_per_second(path, rows)
    readings = defaultdict(list)
    for row in rows:
        readings[row.time].append(row.snr_db)
    times = sorted(readings)
    if _SPREADSHEET_DAYS[0] < times[0] < times[-1] < min(times[0] + 7, _SPREADSHEET_DAYS[1]):
        raise PwcmoeError(f"{path}: the times look like a spreadsheet's days; give them in seconds")
    times_s = [(time - times[0]) / per_second for time in times]
    step_s = times_s[-1] / (len(times) - 1) if len(times) > 1 else 1.0
    values = [sum(readings[time]) / len(readings[time]) for time in times]
    return Trace(times_s, values, step_s * len(times), False)


def _check_thousands(path: Path, rows: Sequence[_Reading]) -> None:
    """`1,000` is one second or a thousand. It is read as one only where the file shows that."""
    for mark in ",.":
        grouped = re.compile(rf"[1-9]\d{{0,2}}[{mark}]\d{{3}}")
        doubtful = next((row for row in rows if grouped.fullmatch(row.typed_time)), None)
        others = [row.typed_time for row in rows if not grouped.fullmatch(row.typed_time)]
        if doubtful is None or any(mark in time for time in others):
            continue
        small = [row.time for row in rows]
        large = [row.time * (1000 if grouped.fullmatch(row.typed_time) else 1) for row in rows]
        if _in_order(small) != _in_order(large):
            decimal = _in_order(small)
        else:
            decimal = mark == "." or any(mark in row.typed_snr for row in rows)
        if not decimal:
            raise PwcmoeError(
                f"{path}, row {doubtful.row}: the '{mark}' in '{doubtful.typed_time}' may mark "
                "thousands; write the times without such marks, and decimals with a point"
            )


def _in_order(times: list[float]) -> bool:
    return times in (sorted(times), sorted(times, reverse=True))


def _units_per_second(path: Path, rows: Sequence[_Reading]) -> int:
    """Loggers count from 1970 in seconds, milliseconds, microseconds or nanoseconds."""
    first, last = min(rows, key=lambda row: row.time), max(rows, key=lambda row: row.time)
    if last.time < _EPOCH_SECONDS[1]:
        return 1
    for units in (10**3, 10**6, 10**9):
        if _EPOCH_SECONDS[0] <= first.time / units <= last.time / units < _EPOCH_SECONDS[1]:
            return units
    raise PwcmoeError(
        f"{path}, row {last.row}: '{last.typed_time[:40]}' is too large for seconds, and the times "
        "are not all milliseconds since 1970; give them in seconds"
    )


def _number(text: str) -> float:
    # No SNR has thousands, so a comma can only be the decimal mark.
    if not math.isfinite(value := float(text.replace(",", ".").replace("\u2212", "-"))):
        raise ValueError
    return value


def _seconds(text: str) -> float:
    try:
        return _number(text)
    except ValueError:
        date, underscore, clock = text.partition("_")
        iso = f"{date.replace('.', '-')}T{clock.replace('.', ':')}" if underscore else text
        iso = iso.replace("/", "-")
        moment = datetime.fromisoformat(iso)
        return (moment - datetime(1970, 1, 1, tzinfo=moment.tzinfo)).total_seconds()
