"""What the values of a query resolve to. Where that is in doubt, they resolve to nothing."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from pwcmoe.edge.values.dates import WORKDAY, Tense, day_of, minute_of, period_of, seconds_of
from pwcmoe.edge.values.finding import Value
from pwcmoe.edge.values.grammar import Grammar
from pwcmoe.mask.sentences import STOPS, lines_of
from pwcmoe.mask.tokens import Query

Resolved = int | float | str | bool | None
_HALF_DAY = 12 * 60
_NEAR_TOKENS = 3
_EXACT = 2**53


class Reading(NamedTuple):
    type: str
    resolved: Resolved = None
    unit: str | None = None


class Resolver:
    """For the values of one query. Each may take what it lacks from those beside it."""

    def __init__(
        self, grammar: Grammar, query: Query, values: Sequence[Value], now: datetime | None
    ) -> None:
        self._grammar, self._query, self._values, self._given = grammar, query, values, now
        self._places = {value.tokens.start: n for n, value in enumerate(values)}

    def __call__(self, value: Value) -> Reading:
        kind = value.slot_type
        tokens = self._query.tokens
        typed = self._query.text[tokens[value.tokens[0]].start : tokens[value.tokens[-1]].end]
        # A token's normal form has 102 for 10².
        if "doubt" in value.fields or any(c.isdigit() and not c.isdecimal() for c in typed):
            return Reading(kind)
        if kind == "name":
            return Reading(kind, plain_text(self._query, value.tokens, name=True))
        read = {"date": self._date, "time": self._time, "duration": self._duration}
        try:
            return Reading(kind, *read.get(kind, self._quantity)(value))
        except (ValueError, OverflowError):
            return Reading(kind)

    @cached_property
    def _now(self) -> datetime:
        return self._given or datetime.now()

    def _beside(self, value: Value, step: int) -> Value | None:
        n = self._places.get(value.tokens.start)
        if n is None or self._values[n] is not value or not 0 <= n + step < len(self._values):
            return None
        return self._values[n + step]

    def _ends(self, value: Value) -> tuple[Value | None, Value | None]:
        """The other end of its range, if that stands before it, and if it stands after."""
        before, after = self._beside(value, -1), self._beside(value, 1)
        return (
            before if before and value.link is not None and before.type == value.type else None,
            after if after and after.link is not None and after.type == value.type else None,
        )

    def _quantity(self, value: Value) -> tuple[Resolved, str | None]:
        fields, (before, after) = value.fields, self._ends(value)
        number = Fraction(fields.get("n", 0))
        cents = Fraction(fields.get("cents", 0)) / 100
        unit = fields.get("currency")
        if "lacks" in fields and (other := after or before):
            unit = other.fields.get("currency")
            if "n" not in other.fields:
                number /= 100
        scale = Fraction(after.fields.get("scale", 1)) if after else 1
        if (
            after
            and "scale" not in fields
            and 0 < number * scale < Fraction(after.fields.get("n", 0))
        ):
            number *= scale
        # Is "1.250 €" one and a quarter, or over a thousand?
        if value.type == "amount" and "thousandths" in fields and "scale" not in fields:
            return None, None
        return _plain(number - cents if number < 0 else number + cents), str(unit) if unit else None

    def _duration(self, value: Value) -> tuple[Resolved, str | None]:
        meaning = value.meaning
        if "unit" not in value.fields and (after := self._ends(value)[1]):
            meaning += tuple(item for item in after.meaning if item[0] == "unit")[:1]
        working = {unit for name, unit in meaning if name == "unit"} == {WORKDAY}
        if working:
            meaning = tuple((name, "day" if name == "unit" else said) for name, said in meaning)
        seconds = seconds_of(meaning)
        return (None, None) if seconds is None else (_plain(seconds), WORKDAY if working else None)

    def _time(self, value: Value) -> tuple[Resolved, None]:
        minute = self._minute(value)
        if minute is None:
            return None, None
        before, after = self._ends(value)
        other = next((v for v in (after, before) if v and not _is_open(v)), before)
        if other and _is_open(value) and (known := self._minute(other)) is not None:
            # Of the two times that the hour may be, the nearer on its side of the other end.
            ways, sign = (minute, (minute + _HALF_DAY) % (2 * _HALF_DAY)), (other is before) * 2 - 1
            minute = min(ways, key=lambda way: (sign * (way - known) - 1) % (2 * _HALF_DAY))
        seconds = f":{int(value.fields['second']):02}" if value.fields.get("second") else ""
        return f"{minute // 60:02}:{minute % 60:02}{seconds}", None

    def _minute(self, value: Value) -> int | None:
        fields = value.fields
        for day in filter(None, (self._beside(value, -1), self._beside(value, 1))):
            gap = max(day.tokens.start - value.tokens.stop, value.tokens.start - day.tokens.stop)
            if day.type == "date" and "half" in day.fields and gap <= _NEAR_TOKENS:
                fields = {"half": day.fields["half"]} | fields
        return minute_of(fields, value.meaning, self._now)

    def _date(self, value: Value) -> tuple[Resolved, str | None]:
        before, after = self._ends(value)
        if "lacks" in value.fields:
            # As in "two or three weeks ago".
            theirs = after.meaning if after and "sign" in after.fields else ()
            if [name for name, _ in theirs].count("count") != 1:
                return None, None
            meaning = (*value.meaning, *(item for item in theirs if item[0] != "count"))
            value = replace(value, fields=dict(meaning), meaning=meaning)
        day = self._day(value)
        if day and before and (first := self._day(before)) and day < first:
            is_range = "range" in dict(value.link or ())
            if is_range and {"year", "shift", "days", "sign", "way"}.isdisjoint(value.fields):
                start = datetime.combine(first, time())
                day = day_of(self._whole(value).fields, value.meaning, start, "future")
        return (day.isoformat(), period_of(value.fields)) if day else (None, None)

    def _day(self, value: Value) -> date | None:
        fields, (_, after) = self._whole(value).fields, self._ends(value)
        tense = self._tenses[value.tokens.start]
        if "past" in fields or (tense is None and "likely_past" in fields):
            tense = "past"
        day = day_of(fields, value.meaning, self._now, tense)
        if day and after and "year" in after.fields and "year" not in value.fields:
            last = day_of(self._whole(after).fields, after.meaning, self._now, None)
            if last and day > last and "month" in value.fields:
                return day.replace(year=day.year - 1)
        return day

    def _whole(self, value: Value) -> Value:
        """With the month and the year that its range gives once, as in "2 to 6 March 2026"."""
        fields, (before, after) = value.fields, self._ends(value)
        for other in filter(None, (after, before)):
            if fields.keys() & other.fields.keys() & {"day", "month"} and "shift" not in fields:
                if "month" not in fields and other.fields.keys() & {"month", "shift"}:
                    first, last = (value, other) if other is after else (other, value)
                    if int(first.fields["day"]) > int(last.fields["day"]):
                        raise ValueError("the range crosses into a month that it does not name")
                shared = ("year",) if "month" in fields else ("month", "year", "shift", "grain")
                fields = {k: other.fields[k] for k in shared if k in other.fields} | fields
        return replace(value, fields=fields)

    @cached_property
    def _tenses(self) -> list[Tense]:
        """At each token, that of the nearest word before it in its sentence, or else after it."""
        tokens, ways = self._query.tokens, list[Tense](["past", "future", None])
        ends = {line.stop for line in lines_of(self._query)}
        inside = {i for value in self._values for i in value.tokens}
        ends.update(i + 1 for i, t in enumerate(tokens) if t.word in STOPS and i not in inside)
        found: list[Tense] = []
        tense, waiting = ways[-1], True
        start = 0
        for i, token in enumerate(tokens):
            if i not in inside and (cue := self._grammar.tenses.fullmatch(token.word)):
                tense = ways[(cue.lastindex or 0) - 1]
                if waiting:
                    found[start:], waiting = [tense] * (i - start), False
            found.append(tense)
            if i + 1 in ends:
                tense, waiting, start = None, True, i + 1
        return found


def plain_text(query: Query, tokens: range, *, name: bool = False) -> str:
    """As typed, with single spaces, and a name without its possessive."""
    text = query.text[query.tokens[tokens[0]].start : query.tokens[tokens[-1]].end]
    if name and query.tokens[tokens[-1]].word.endswith("'s"):
        text = text[:-2]
    return " ".join(text.split())


def _is_open(value: Value) -> bool:
    """Whether it could be in either half of the day."""
    return (
        "loose" in value.fields and "half" not in value.fields and int(value.fields["hour"]) <= 12
    )


def _plain(number: Fraction) -> int | float | None:
    if abs(number) > _EXACT:
        return None
    return int(number) if number.denominator == 1 else float(number)
