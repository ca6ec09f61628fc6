"""Cut a text into passages that can be left out one by one, and put together those that stay.

No cut falls inside a blank. A block of code keeps its fences, and JSON stays JSON.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

GAP = "\u2026 "
BLANK = r"\[[^\[\]\n]{1,60} \d{1,9}\]"
_LONGEST = 240
"""In characters. A longer clause, line or JSON value is cut further."""
_SHORTEST_CLAUSE = 45
_DEEPEST = 8
_FENCED = re.compile(
    r"(?P<opening>(?:\A|\n) {0,3}(?:```|~~~).*)(?P<code>(?:\n.*)*?)"
    r"(?P<closing>\n {0,3}(?:```|~~~)[ \t\r]*+(?![^\n])|\Z)"
)
# A label, as in "Context:", stays for as long as any of its paragraph does.
_LINE = re.compile(r"(?P<opening>\s*+(?:[^\W\d][\w ]{0,24}:(?!\S)\s*+)?)(?P<rest>.*)")
_SENTENCE_END = re.compile(
    r"(?<![ .(][A-Za-z])(?<!\b(?:vs|Mr|Dr|St|No|al))(?<!\bMrs)[.?!][\"')\u201d\u2019]? ++(?![a-z])"
    r"|\? ++|[\u3002\uff1f\uff01\n]\s*+"
)
_CLAUSE_END = re.compile(r"[,;:)\u2014] ++| (?=\(|(?:but|which|while|where|although|whereas) )")
_WORD = re.compile(rf"\s*+(?:{BLANK}|[^\s\[]{{1,60}}+|\[)\s*+|\s++")


@dataclass(slots=True, eq=False)
class Passage:
    """Its `text`, then those of its parts that are kept, then its `closing`."""

    text: str = ""
    parts: list["Passage"] = field(default_factory=list)
    closing: str = ""
    gap: str = GAP
    """What stands where parts were left out. In JSON nothing does, and commas part the others."""
    sentence: int = -1
    """Clauses of one sentence of prose share this. It is where the sentence starts."""
    kept: bool = False

    def written(self) -> str:
        if not self.gap:
            inner = ",".join(part.written() for part in self.parts if part.kept)
        else:
            befores = [True, *(part.kept for part in self.parts)]
            inner = "".join(
                part.written() if part.kept else self.gap * before
                for part, before in zip(self.parts, befores, strict=False)
            )
        return self.text + inner + self.closing


def cut(text: str) -> Passage:
    if text.lstrip().startswith(("{", "[")):
        try:
            numbers: dict[str, Any] = dict.fromkeys(("parse_int", "parse_float"), _Number)
            return Passage(parts=[_json("", json.loads(text, **numbers), 0)], gap="")
        except (ValueError, RecursionError):
            pass
    parts, position = list[Passage](), 0
    for block in _FENCED.finditer(text):
        lines = [Passage(p) for line in re.findall(r"\n.*", block["code"]) for p in _pieces(line)]
        parts += _paragraphs(text, position, block.start())
        parts.append(Passage(block["opening"], lines, block["closing"], "\n\u2026"))
        position = block.end()
    return Passage(parts=[*parts, *_paragraphs(text, position, len(text))])


def part_of(text: str, fits: Callable[[str], bool], *, from_end: bool) -> str:
    """As many whole words from one end as fit."""
    cuts = [word.end() for word in _WORD.finditer(text)][:-1]
    parts = [text[at:] for at in cuts] if from_end else [text[:at] for at in reversed(cuts)]
    return next(filter(fits, parts), "")


def _paragraphs(text: str, start: int, end: int) -> Iterator[Passage]:
    for line in _LINE.finditer(text, start, end):
        if line["rest"]:
            yield Passage(line["opening"], list(_prose(text, *line.span("rest"))))
        elif line["opening"]:
            yield Passage(line["opening"], sentence=line.start())


def _prose(text: str, start: int, end: int) -> Iterator[Passage]:
    for stop in [*(found.end() for found in _SENTENCE_END.finditer(text, start, end)), end]:
        first = start
        for found in _CLAUSE_END.finditer(text, start, stop):
            if min(found.end() - start, stop - found.end()) >= _SHORTEST_CLAUSE:
                yield from (Passage(p, sentence=first) for p in _pieces(text[start : found.end()]))
                start = found.end()
        yield from (Passage(piece, sentence=first) for piece in _pieces(text[start:stop]))
        start = stop


def _pieces(text: str) -> Iterator[str]:
    start = 0
    for word in _WORD.finditer(text) if len(text) > _LONGEST else ():
        if word.end() - start > _LONGEST // 2 and word.start() > start:
            yield text[start : word.start()]
            start = word.start()
    if start < len(text):
        yield text[start:]


class _Number(str):
    """As it was written."""


def _compact(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_compact(k)}:{_compact(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_compact, value)) + "]"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)


def _json(key: str, value: Any, depth: int) -> Passage:
    """A short record stays whole, since its fields mean little apart."""
    whole = _compact(value)
    if len(whole) <= _LONGEST or depth == _DEEPEST or isinstance(value, _Number):
        return Passage(key + whole)
    if isinstance(value, str):
        clauses = (_compact(clause.text)[1:-1] for clause in _prose(value, 0, len(value)))
        return Passage(f'{key}"', list(map(Passage, clauses)), '"')
    if isinstance(value, dict):
        parts = [_json(f"{_compact(k)}:", v, depth + 1) for k, v in value.items()]
    else:
        parts = [_json("", item, depth + 1) for item in value]
    return Passage(key + whole[0], parts, whole[-1], gap="")
