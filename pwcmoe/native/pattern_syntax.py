"""A regular expression as a tree. What a machine with no backtracking cannot do is refused.

Only the structure is read here. Which characters a class holds is asked of the `regex` library.
"""

from dataclasses import dataclass
from functools import cache

import regex

from pwcmoe.native.unicode import every_character


class UnsupportedError(Exception):
    """Its text completes "the pattern has ..."."""


@dataclass(frozen=True, slots=True)
class Character:
    bounds: tuple[int, ...]
    """Where each run of its code points starts and ends."""


@dataclass(frozen=True, slots=True)
class Series:
    parts: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Either:
    parts: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Repeat:
    body: "Node"
    least: int
    most: int | None
    lazy: bool = False


@dataclass(frozen=True, slots=True)
class Look:
    body: "Node"
    behind: bool
    negated: bool


@dataclass(frozen=True, slots=True)
class Value:
    body: "Node"


Node = Character | Series | Either | Repeat | Look | Value

_FLAGS = regex.compile(r"(?:\(\?[aimsux]+\))*")
_COMMENT = regex.compile(r"(?:\(\?#[^)\\]*\))*")
_SPACE = regex.compile(r"(?:[\s\x1c-\x1f]|#.*|\(\?#[^)\\]*\))*")
_GROUP = regex.compile(
    r"\((?:\?(?:P?<(?P<name>\w+)>|(?P<look><?[=!])|(?P<on>[imsx]*)(?:-(?P<off>[imsx]+))?:)|(?![?*]))"
)
_REPEAT = regex.compile(r"[*+?]|\{(?P<least>[0-9]+)\}|\{(?P<least>[0-9]*),(?P<most>[0-9]*)\}")
_SUFFIX = regex.compile(r"[?+]?")
_ANCHOR = regex.compile(r"[$^]|\\[AZzbBmM]")
_CHARACTER = regex.compile(
    r"\[\^?+\]?+(?:\[:\^?[A-Za-z0-9 &_.=-]*:\]|\\.|[^\]\\])*+\]"
    r"|\\(?:[dDwWsShtnrfva]|x\w{2}|u\w{4}|U\w{8}|[NpP]\{[^}]*\}|[pP][CLMNPSZ]|[^A-Za-z0-9])"
    # Other braces may ask for a match with errors.
    r"|\{(?![\s\d,#deis])|[^\\(\[{*+?]",
    regex.DOTALL,
)
_BEHIND = "<"
"""Stands among the flags inside a lookbehind."""
_END = r"(?![\s\S])"
_ANCHORS = {
    "^": r"(?<![\s\S])",
    "$": rf"(?=\n?{_END})",
    "m^": r"(?<![^\n])",
    "m$": r"(?![^\n])",
    r"\A": r"(?<![\s\S])",
    r"\Z": _END,
    r"\z": _END,
    r"\b": r"(?=(?<=\w)(?!\w)|(?<!\w)\w)",
    r"\B": r"(?!(?<=\w)(?!\w)|(?<!\w)\w)",
    r"\m": r"(?<!\w)(?=\w)",
    r"\M": r"(?<=\w)(?!\w)",
}
_NAMED = {
    r"\\[1-9g]|\(\?P=": "a backreference",
    r"\(\?>": "an atomic group",
    r"\(\?\(": "a conditional group",
    r"\(\?[\w-]+\)": "flags past its start, or a flag other than a, i, m, s, u and x",
    r"\{": "a brace that is no plain count (write a literal one as \\{)",
}


def parse(pattern: str) -> Node:
    reader = _Reader(pattern)
    flags = reader.take(_FLAGS)
    return reader.either(frozenset(flags[0] if flags else "") & frozenset("aimsx"))


def may_be_empty(node: Node) -> bool:
    match node:
        case Series(parts):
            return all(map(may_be_empty, parts))
        case Either(parts):
            return any(map(may_be_empty, parts))
        case Repeat(body, least):
            return not least or may_be_empty(body)
        case Value(body):
            return may_be_empty(body)
    return isinstance(node, Look)


class _Reader:
    """Of a pattern that the `regex` library has accepted."""

    def __init__(self, pattern: str) -> None:
        self._pattern, self._at = pattern, 0

    def take(self, piece: regex.Pattern[str]) -> regex.Match[str] | None:
        if found := piece.match(self._pattern, self._at):
            self._at = found.end()
        return found

    def either(self, flags: frozenset[str]) -> Node:
        """Up to the end of its group, and past that."""
        alternatives: list[list[Node]] = [[]]
        while self._next(flags) not in ("", ")"):
            if self._next(flags) == "|":
                self._at += 1
                alternatives.append([])
            else:
                alternatives[-1].append(self._repeated(self._item(flags), flags))
        self._at += 1
        parts = [each[0] if len(each) == 1 else Series(tuple(each)) for each in alternatives]
        return parts[0] if len(parts) == 1 else Either(tuple(parts))

    def _next(self, flags: frozenset[str]) -> str:
        self.take(_SPACE if "x" in flags else _COMMENT)
        return self._pattern[self._at : self._at + 1]

    def _item(self, flags: frozenset[str]) -> Node:
        if group := self.take(_GROUP):
            look, inner = group["look"], flags.union(group["on"] or "") - set(group["off"] or "")
            if look and look.startswith(_BEHIND):
                return Look(self.either(inner | {_BEHIND}), True, look.endswith("!"))
            body = self.either(inner)
            if look:
                return Look(body, False, look == "!")
            return Value(body) if group["name"] == "value" else body
        if anchor := self.take(_ANCHOR):
            written = _ANCHORS.get("m" * ("m" in flags) + anchor[0], _ANCHORS[anchor[0]])
            return _Reader(written).either(flags & {"a"})
        if character := self.take(_CHARACTER):
            return Character(_bounds(character[0], "".join(sorted(flags & set("ais")))))
        rest = self._pattern[self._at :]
        names = (name for start, name in _NAMED.items() if regex.match(start, rest))
        raise UnsupportedError(next(names, f"'{rest[: 3 if rest[0] == '(' else 2]}'"))

    def _repeated(self, body: Node, flags: frozenset[str]) -> Node:
        self._next(flags)
        if not (count := self.take(_REPEAT)):
            return body
        least = int(count["least"] or count[0] == "+")
        most = None if count[0] in "*+" or count["most"] == "" else int(count["most"] or least)
        most = 1 if count[0] == "?" else most
        if most not in (1, least) and may_be_empty(body):
            raise UnsupportedError("a repeat of something that may be empty")
        self._next(flags)
        suffix = self.take(_SUFFIX)
        if suffix and suffix[0] == "+":
            if _BEHIND in flags or not isinstance(body, Character):
                raise UnsupportedError("a possessive repeat of a group, or in a lookbehind")
            return _possessive(body, least, most)
        return Repeat(body, least, most, lazy=bool(suffix and suffix[0]))


def _possessive(body: Character, least: int, most: int | None) -> Node:
    all_there_are = Series((Repeat(body, least, most), Look(body, behind=False, negated=True)))
    return all_there_are if most is None else Either((Repeat(body, most, most), all_there_are))


@cache
def _bounds(written: str, flags: str) -> tuple[int, ...]:
    if len(written) == 1 and written != "." and "i" not in flags:
        return ord(written), ord(written) + 1
    runs = regex.finditer(f"(?{flags or 'u'})(?:{written})+", every_character())
    return tuple(bound for run in runs for bound in run.span())
