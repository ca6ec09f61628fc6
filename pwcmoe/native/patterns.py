"""Regular expressions as steps for `c/src/patterns.c`, which reads each character once."""

from collections.abc import Sequence

import regex

from pwcmoe.native import tables
from pwcmoe.native.pattern_syntax import (
    Character,
    Either,
    Look,
    Node,
    Repeat,
    Series,
    UnsupportedError,
    Value,
    parse,
)

# As in `c/src/model.h`.
_FAIL, _MATCH, _TAKE, _HIDE, _SPLIT, _PEEK, _FORGET = range(7)
_MAX_STEPS, _REACH = 4096, 32
_MAX_CLASSES = 65_535
_TOO_LARGE = f"over {_MAX_STEPS:,} steps once its repeats are written out"


class Patterns:
    """Programs, and the classes of characters that they share."""

    def __init__(self) -> None:
        self._classes: dict[tuple[int, ...], int] = {}
        self._programs: list[list[list[int]]] = []

    def add(self, pattern: regex.Pattern[str]) -> int:
        """Gives its number, or raises `UnsupportedError`."""
        program = _Program(self._classes)
        written = "(?i)" * bool(pattern.flags & regex.IGNORECASE) + pattern.pattern
        try:
            start = program.match(parse(written), _MATCH, "value" not in pattern.groupindex)
        except RecursionError:
            raise UnsupportedError("groups that nest too deeply") from None
        # The last step is the first to run.
        program.step(_SPLIT, start)
        if len(self._classes) > _MAX_CLASSES:
            raise UnsupportedError(f"over {_MAX_CLASSES:,} classes, with those of the others")
        self._programs.append(program.steps)
        return len(self._programs) - 1

    def __bytes__(self) -> bytes:
        return tables.lists(self._classes, "u4") + tables.lists(self._programs, "u2")


class _Program:
    """Built from its end: each method is told what follows a node, and gives its first step."""

    def __init__(self, classes: dict[tuple[int, ...], int]) -> None:
        self._classes, self._work = classes, 0
        self.steps = [[_FAIL, 0, 0, 0], [_MATCH, 0, 0, 0]]

    def step(
        self, kind: int, then: int, other: int = _FAIL, of: Character | None = None, at: int = 0
    ) -> int:
        if len(self.steps) == _MAX_STEPS:
            raise UnsupportedError(_TOO_LARGE)
        number = self._classes.setdefault(of.bounds, len(self._classes)) if of else 0
        self.steps.append([kind | (at + _REACH) << 8, number, then, other])
        return len(self.steps) - 1

    def match(self, node: Node, then: int, hides: bool) -> int:
        self._count()
        match node:
            case Character():
                return self.step(_HIDE if hides else _TAKE, then, of=node)
            case Series(parts):
                for part in reversed(parts):
                    then = self.match(part, then, hides)
                return then
            case Either(parts):
                other = self.match(parts[-1], then, hides)
                for part in parts[-2::-1]:
                    other = self.step(_SPLIT, self.match(part, then, hides), other)
                return other
            case Repeat():
                return self._repeat(node, then, hides)
            case Value(body):
                if hides:
                    raise UnsupportedError("a group `value` inside another")
                # Of a group that matches twice, the later stretch holds.
                return self.step(_FORGET, self.match(body, then, True))
        return self._test([node], 0, False, then, _FAIL)

    def _repeat(self, node: Repeat, then: int, hides: bool) -> int:
        order, start = -1 if node.lazy else 1, then
        if node.most is None:
            start = self.step(_SPLIT, _FAIL)
            self.steps[start][2:] = [self.match(node.body, start, hides), then][::order]
        for _ in range(node.least, node.most or 0):
            first, second = [self.match(node.body, start, hides), then][::order]
            start = self.step(_SPLIT, first, second)
        for _ in range(node.least):
            start = self.match(node.body, start, hides)
        return start

    def _test(self, nodes: Sequence[Node], at: int, behind: bool, yes: int, no: int) -> int:
        """Whether `nodes` match from `at` characters away, with every way to do so written out."""
        self._count()
        if not nodes:
            return yes
        node, *rest = nodes
        match node:
            case Character():
                if not -_REACH <= at - behind < _REACH:
                    raise UnsupportedError(f"a lookaround that may read over {_REACH} characters")
                then = self._test(rest, at - 1 if behind else at + 1, behind, yes, no)
                return self.step(_PEEK, then, no, node, at - behind)
            case Series(parts):
                return self._test([*parts[:: -1 if behind else 1], *rest], at, behind, yes, no)
            case Either(parts):
                for part in parts:
                    no = self._test([part, *rest], at, behind, yes, no)
                return no
            case Repeat(body, least, most):
                if not least:
                    no = self._test(rest, at, behind, yes, no)
                fewer = Repeat(body, max(least - 1, 0), most and most - 1)
                return no if most == 0 else self._test([body, fewer, *rest], at, behind, yes, no)
            case Look(body, backwards, negated):
                then = self._test(rest, at, behind, yes, no)
                return self._test([body], at, backwards, *((no, then) if negated else (then, no)))
        raise UnsupportedError("its group `value` inside a lookaround")

    def _count(self) -> None:
        """Empty groups make no step, and could still be repeated without end."""
        self._work += 1
        if self._work > 20 * _MAX_STEPS:
            raise UnsupportedError(_TOO_LARGE)
