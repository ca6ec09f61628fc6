"""A text as the mask reads it, and the way back to the text as it is sent."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress

from pwcmoe.mask.masked import Span
from pwcmoe.replies.edge.json_filling import ESCAPE

_SCALAR = re.compile(r'"(?P<string>(?:[^"\\]++|\\.)*+)"(?P<key>\s*+:)?|-?\d[\d.eE+-]*+', re.DOTALL)
_PAIR_OR_ESCAPE = re.compile(rf"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|{ESCAPE.pattern}")


class Readable:
    """JSON is read with its keys, which say what a value is, and without its escapes. Its blanks
    lie within its strings and numbers, so that it stays JSON."""

    def __init__(self, typed: str) -> None:
        self._typed = self.text = typed
        self._escapes: list[int] = []
        self._shifts = [0]
        """Where each escape is in `text`, and how much longer the typed text is after it."""
        self._scalars: list[Span] | None = None
        if _is_json(typed):
            self.text = _PAIR_OR_ESCAPE.sub(self._decoded, typed)
            self._scalars = list(self._find_scalars())

    def key_spans(self) -> Iterator[Span]:
        return (scalar for scalar in self._scalars or () if scalar.type == "key")

    def clipped(self, spans: Iterable[Span]) -> list[Span]:
        """The parts of sorted spans that may become blanks. A number does so whole."""
        if self._scalars is None:
            return list(spans)
        kept: list[Span] = []
        for span in spans:
            i = bisect_right(self._scalars, span.start, key=lambda scalar: scalar.end)
            while i < len(self._scalars) and (scalar := self._scalars[i]).start < span.end:
                start, end, i = max(span.start, scalar.start), min(span.end, scalar.end), i + 1
                if scalar.type == "number":
                    start, end = scalar.start, scalar.end
                if self.text[start:end].strip() and not (kept and start < kept[-1].end):
                    kept.append(Span(start, end, span.type))
        return kept

    def rewritten(self, blanks: Iterable[tuple[Span, str]], *, quote_numbers: bool = True) -> str:
        numbers = {scalar.start for scalar in self._scalars or () if scalar.type == "number"}
        parts, position = list[str](), 0
        for span, blank in blanks:
            before = self._typed[position : self._as_typed(span.start)]
            parts += before, f'"{blank}"' if quote_numbers and span.start in numbers else blank
            position = self._as_typed(span.end)
        return "".join([*parts, self._typed[position:]])

    def _decoded(self, escape: re.Match[str]) -> str:
        self._escapes.append(escape.start() - self._shifts[-1])
        self._shifts.append(self._shifts[-1] + len(escape[0]) - 1)
        return str(json.loads(f'"{escape[0]}"'))

    def _as_typed(self, position: int) -> int:
        return position + self._shifts[bisect_left(self._escapes, position)]

    def _find_scalars(self) -> Iterator[Span]:
        typed = [at + shift for at, shift in zip(self._escapes, self._shifts, strict=False)]
        for found in _SCALAR.finditer(self._typed):
            kind = "number" if found["string"] is None else "key" if found["key"] else "string"
            ends = found.span(0 if kind == "number" else "string")
            start, end = (at - self._shifts[bisect_left(typed, at)] for at in ends)
            yield Span(start, end, kind)


def _is_json(text: str) -> bool:
    if text.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            json.loads(text, parse_int=len, parse_float=len, strict=False)
            return True
    return False
