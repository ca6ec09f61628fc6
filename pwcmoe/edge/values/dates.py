"""The day, the time of day and the length of time that a grammar's fields stand for.

Each function gives None, or raises a ValueError or an OverflowError, where there is no such value.
"""

from calendar import monthrange
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, timedelta
from fractions import Fraction
from typing import Literal

from pwcmoe.edge.values.numerals import Meaning

Fields = Mapping[str, str | Fraction]
Tense = Literal["past", "future"] | None
WORKDAY = "workday"
_DAY_S = 86_400
# A month and a year are as long as Duckling makes them.
_SECONDS = {"second": 1, "minute": 60, "hour": 3_600, "day": _DAY_S, "week": 7 * _DAY_S} | {
    "fortnight": 14 * _DAY_S,
    "month": 30 * _DAY_S,
    "year": 365 * _DAY_S,
}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_RECENT_DAYS = 60
_YEARS_AHEAD = 15
_LAST_LOOSE_HOUR = 6
_SATURDAY = 5


def seconds_of(meaning: Meaning) -> Fraction | None:
    spans = list(_spans(meaning))
    if not spans or any(unit not in _SECONDS for _, unit in spans):
        return None
    return sum((count * _SECONDS[unit] for count, unit in spans), Fraction())


def minute_of(fields: Fields, meaning: Meaning, now: datetime) -> int | None:
    """Counted from midnight."""
    if "sign" in fields:
        seconds = seconds_of(meaning)
        if seconds is None or seconds >= _DAY_S:
            return None
        then = _later(now, int(fields["sign"]) * seconds)
        return 60 * then.hour + then.minute
    hour, minute = int(fields.get("hour", 0)), int(fields.get("minute", 0))
    half = fields.get("half")
    if "clock" in fields:
        hour, minute = divmod(int(fields["clock"]), 100)
    if hour > 24 or minute > 59 or (hour > 12 and half == "am"):
        return None
    if hour == 12 and half in ("am", "night"):
        hour = 0
    elif 0 < hour < 12:
        later = {"pm": True, "night": hour >= _LAST_LOOSE_HOUR, "noon": hour <= _LAST_LOOSE_HOUR}
        loose = half is None and "loose" in fields and hour <= _LAST_LOOSE_HOUR
        hour += 12 * (loose or later.get(str(half), False))
    return (60 * hour + minute + int(fields.get("offset", 0))) % (24 * 60)


def day_of(fields: Fields, meaning: Meaning, now: datetime, tense: Tense) -> date | None:
    day = _anchor(fields, now.date(), tense)
    if day is None or "sign" not in fields:
        return day
    sign = int(fields["sign"])
    for count, unit in _spans(meaning):
        if unit == "hour":
            return _later(now, sign * count * _SECONDS[unit]).date()
        steps = count * (_MONTHS.get(unit) or _SECONDS.get(unit, _DAY_S) // _DAY_S)
        if steps.denominator > 1:
            return None
        move = _add_months if unit in _MONTHS else _add_workdays if unit == WORKDAY else _add_days
        day = move(day, sign * int(steps))
    return day


def period_of(fields: Fields) -> str | None:
    """Where a date is the first day of a week, a month or the like, and stands for all of it."""
    if not {"day", "weekday", "edge", "sign"}.isdisjoint(fields):
        return None
    return "month" if "month" in fields else str(fields["grain"]) if "grain" in fields else None


def _anchor(fields: Fields, today: date, tense: Tense) -> date | None:
    if not {"day", "month", "year", "nth"}.isdisjoint(fields):
        return _on_calendar(fields, today, tense)
    if "grain" in fields:
        first, last = _period(str(fields["grain"]), int(fields["shift"]), today)
        if "weekday" in fields:
            return _add_days(first, int(fields["weekday"]))
        if fields.get("edge") == "last":
            # The end of a week is Friday to some, and Sunday to others.
            return None if fields["grain"] == "week" else last
        is_over = tense == "past" and first > today and not int(fields["shift"])
        return _add_days(first, -7 * is_over)
    if "weekday" in fields:
        way, ahead = fields.get("way"), (int(fields["weekday"]) - today.weekday()) % 7
        if way == "before" or (way != "after" and tense == "past"):
            ahead -= 7 * bool(ahead or way != "this")
        elif way != "this":
            ahead = ahead or 7
        today = _add_days(today, ahead)
    return _add_days(today, int(fields.get("days", 0)))


def _on_calendar(fields: Fields, today: date, tense: Tense) -> date | None:
    if "either" in fields and 12 >= int(fields["day"]) != int(fields["month"]):
        return None
    days = []
    for year, month in _months(fields, today):
        length = monthrange(year, month)[1]
        if "nth" in fields:
            first = 1 + (int(fields["weekday"]) - date(year, month, 1).weekday()) % 7
            alike, nth = range(first, length + 1, 7), int(fields["nth"])
            numbers = alike[-1:] if nth < 0 else alike[nth - 1 : nth]
        else:
            number = int(fields.get("day", length if fields.get("edge") == "last" else 1))
            numbers = range(1, length + 1)[number - 1 : number]
        days += [date(year, month, number) for number in numbers]
    if "weekday" in fields:
        days = [day for day in days if day.weekday() == int(fields["weekday"])]
    if len(days) < 2:
        return days[0] if days else None
    if period_of(fields):
        today = today.replace(day=1)
    if tense == "past":
        return max((day for day in days if day <= today), default=None)
    # With no tense, a day of the last weeks is likelier than the same day in ten months.
    recent = _RECENT_DAYS if tense is None and "month" in fields else 0
    return next((day for day in days if (today - day).days <= recent), None)


def _months(fields: Fields, today: date) -> list[tuple[int, int]]:
    """Those in which the date may lie, in order."""
    if "year" in fields:
        year = int(fields["year"])
        if year < 100:
            year += 100 * ((today.year + _YEARS_AHEAD - year) // 100)
        return [(year, int(fields.get("month", 1)))]
    if fields.get("grain") == "year":
        return [(today.year + int(fields["shift"]), int(fields["month"]))]
    if "month" in fields:
        return [(today.year + shift, int(fields["month"])) for shift in (-1, 0, 1)]
    shifts = [int(fields["shift"])] if "shift" in fields else range(-2, 3)
    return [(day.year, day.month) for day in (_add_months(today, shift) for shift in shifts)]


def _period(grain: str, shift: int, today: date) -> tuple[date, date]:
    if months := _MONTHS.get(grain):
        first = _add_months(today.replace(day=1), shift * months - (today.month - 1) % months)
        return first, _add_days(_add_months(first, months), -1)
    monday = _add_days(today, 7 * shift - today.weekday())
    return _add_days(monday, _SATURDAY * (grain == "weekend")), _add_days(monday, 6)


def _spans(meaning: Meaning) -> Iterator[tuple[Fraction, str]]:
    count, unit = Fraction(), ""
    for name, value in meaning:
        if name == "count":
            count = Fraction(value)
        elif name in ("unit", "same"):
            unit = str(value) or unit
            yield count, unit


def _later(now: datetime, seconds: Fraction) -> datetime:
    """By way of UTC, since the clocks may change in between."""
    step = timedelta(seconds=float(seconds))
    return (now.astimezone(UTC) + step).astimezone(now.tzinfo) if now.tzinfo else now + step


def _add_days(day: date, count: int) -> date:
    return day + timedelta(count)


def _add_months(day: date, count: int) -> date:
    year, month = divmod(12 * day.year + day.month - 1 + count, 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))


def _add_workdays(day: date, count: int) -> date:
    step = 1 if count > 0 else -1
    weeks, rest = divmod(max(abs(count) - 1, 0), 5)
    day = _add_days(day, 7 * weeks * step)
    for _ in range(rest + bool(count)):
        day = _add_days(day, step)
        while day.weekday() >= _SATURDAY:
            day = _add_days(day, step)
    return day
