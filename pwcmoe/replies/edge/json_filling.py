"""Fill the blanks of JSON as it arrives, so that it is still JSON."""

import json
import re
from collections.abc import Mapping

import regex

from pwcmoe.replies.edge.typed_blanks import BEGUN, WRITTEN, ChatFiller, Label, Secrets

ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt])')
_IN_STRING = re.compile(rf'{ESCAPE.pattern}|[^"\\]++|\\(?!(?:u[0-9a-fA-F]{{0,3}})?\Z)')
_OUTSIDE = re.compile(r'[^"{}\[\]]++|.', re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")
_NUMBER = regex.compile(
    r"\+?(-?)\p{Sc}? ?(\d{1,30}|[1-9]\d{0,2}(?:,\d{3}){1,9})(\.\d{1,30})? ?[\p{Sc}%]?"
)


class JsonFiller:
    """`numeric` says of each key that a schema names whether it takes a number. A blank there
    loses its quotes, and one that was written with none gains them unless it is a number."""

    def __init__(self, secrets: Secrets, numeric: Mapping[str, bool]) -> None:
        self._secrets, self._numeric = secrets, numeric
        self._filler, self._pending = ChatFiller(secrets, code=True), ""
        self._depth, self._begun = 0, False
        self._key, self._last_string = "", ""
        self._string: list[str] | None = None
        """The string that is open, decoded."""

    def add(self, piece: str, *, last: bool = False) -> str:
        text, position, shown = self._pending + piece, 0, list[str]()
        while position < len(text):
            step = self._outside if self._string is None else self._inside
            if (end := step(text, position, last, shown)) == position:
                break
            position = end
        self._pending = "" if last else text[position:]
        if last and self._string is not None:
            shown.append(self._end_string("".join(self._string), closed=False))
            self._string = None
        elif last:
            shown.append(self._filler.add("", last=True))
        return "".join(shown)

    @property
    def _holds_string(self) -> bool:
        """Whole, since its quotes may have to go, or it may be a key that was renamed."""
        return self._numeric.get(self._key, False) or bool(self._secrets.names)

    def _outside(self, text: str, position: int, last: bool, shown: list[str]) -> int:
        if text[position] == "[":
            if not last and BEGUN.match(text, position):
                return position
            blank = WRITTEN.match(text, position)
            if blank and Label.of(blank[0]) in self._secrets.values:
                if self._depth:
                    shown.append(self._begin_string() + self._whole(blank[0], bare=True))
                else:
                    shown.append(self._filler.add(blank[0]))
                return blank.end()
        found = _OUTSIDE.match(text, position)
        assert found is not None
        # Outside brackets it is a model's reasoning or remarks, where a quote opens no string.
        if found[0] == '"' and (self._depth or not self._begun):
            shown.append(self._begin_string() + ("" if self._holds_string else '"'))
            self._string = []
        else:
            self._depth = max(self._depth + (found[0] in "{[") - (found[0] in "}]"), 0)
            self._key = self._last_string if ":" in found[0] else self._key
            shown.append(self._filler.add(found[0]))
        self._begun |= not found[0].isspace()
        return found.end()

    def _inside(self, text: str, position: int, _: bool, shown: list[str]) -> int:
        assert self._string is not None
        if text[position] == '"':
            self._last_string = "".join(self._string)
            shown.append(self._end_string(self._last_string, closed=True))
            self._string = None
            return position + 1
        if (found := _IN_STRING.match(text, position)) is None:
            return position
        plain = json.loads(f'"{found[0]}"') if ESCAPE.match(found[0]) else found[0]
        self._string.append(plain)
        if not self._holds_string:
            shown.append(_escaped(self._filler.add(plain)))
        return found.end()

    def _begin_string(self) -> str:
        shown = self._filler.add("", last=True)
        self._filler.guard.mark_string()
        return shown

    def _end_string(self, string: str, *, closed: bool) -> str:
        if self._holds_string:
            shown = self._whole(string, bare=False)
            return shown if closed else shown.removesuffix('"')
        return self._rest_of_string("") + '"' * closed

    def _rest_of_string(self, text: str) -> str:
        shown = _escaped(self._filler.add(text, last=True))
        self._filler.guard.mark_string()
        return shown

    def _whole(self, string: str, *, bare: bool) -> str:
        if string in self._secrets.names:
            return self._rest_of_string("") + json.dumps(self._secrets.names[string])
        filled = self._rest_of_string(string)
        # With no schema, a first zero shows that it is a code.
        wanted = self._numeric.get(self._key, bare and not re.match(r"\+|0\d", filled))
        return (wanted and filled != string and as_number(filled)) or f'"{filled}"'


def as_number(value: str) -> str | None:
    """An amount such as "$1,200.50" as JSON writes it."""
    if (number := _NUMBER.fullmatch(value)) is None:
        return None
    sign, digits, fraction = number.groups("")
    return f"{sign}{int(digits.replace(',', ''))}{fraction}" if fraction.isascii() else None


def _escaped(text: str) -> str:
    """A chunk may end between the halves of a surrogate pair, so those stay escaped."""
    escaped = json.dumps(text, ensure_ascii=False)[1:-1]
    return _SURROGATE.sub(lambda half: f"\\u{ord(half[0]):04x}", escaped)
