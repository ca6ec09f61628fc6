"""The parts of a grammar. None holds itself or repeats without end, so a match has a greatest
length.

A set of places in a row of pieces is an integer with one bit for each. So a node finds all of its
matches at once, and costs about the same whatever the row's length. What a match means is worked
out only for those that are kept.
"""

from collections import defaultdict
from collections.abc import Sequence as Pieces
from dataclasses import dataclass
from functools import reduce
from operator import or_

from pwcmoe.edge.values.numerals import CLOSE, OPEN, Meaning
from pwcmoe.edge.values.pieces import END, MARKERS, Piece

MOST = 999_999_999
"""Any longer row of digits compares as this."""
Ends = dict[int, Meaning]
"""Each place at which a match can end, and the meaning of the first such match."""
Matches = dict[int, int]
"""Each length that a match has, and the places at which those start."""
ANYWHERE = frozenset([""])
"""Every row has this word."""


class Row(dict["Node", Matches]):
    """The pieces of some lines, each closed by one that stands for its end, and the matches of
    each node that was asked for."""

    def __init__(self, pieces: Pieces[Piece]) -> None:
        self.pieces = pieces
        self.by_word, self.by_digits = defaultdict[str, int](int), defaultdict[str, int](int)
        self.by_flags = defaultdict[int, int](int)
        self.token_starts, last = 0, -1
        for at, (word, flags, digits, token) in enumerate(pieces):
            place = 1 << at
            self.by_word[word] |= place
            self.by_flags[flags] |= place
            if digits:
                self.by_digits[digits] |= place
            if token != last:
                self.token_starts |= place
            last = token
        flags = reduce(or_, self.by_flags, 0)
        self.present = {*self.by_word, *(word for flag, word in MARKERS.items() if flag & flags)}
        self.open: dict[Node, list[tuple[Node, int]]] = {}
        """Each choice's alternatives that match, and where they start."""

    def __missing__(self, node: "Node") -> Matches:
        found = self[node] = {} if self.present.isdisjoint(node.needs) else node.matches(self)
        return found


class Node:
    needs = ANYWHERE
    """Words of which any match has one."""

    def matches(self, row: Row) -> Matches:
        raise NotImplementedError

    def ends(self, row: Row, at: int) -> Ends:
        return {at + length: () for length, starts in row[self].items() if starts >> at & 1}


@dataclass(eq=False)
class Words(Node):
    words: frozenset[str]

    def matches(self, row: Row) -> Matches:
        return _of_length(1, sum(map(row.by_word.__getitem__, row.present & self.words)))

    def ends(self, row: Row, at: int) -> Ends:
        return {at + 1: ()} if row.pieces[at].word in self.words else {}


@dataclass(eq=False)
class Digits(Node):
    least: int
    most: int
    shortest: int
    longest: int

    def matches(self, row: Row) -> Matches:
        return _of_length(1, sum(at for digits, at in row.by_digits.items() if self._fits(digits)))

    def ends(self, row: Row, at: int) -> Ends:
        digits = row.pieces[at].digits
        return {at + 1: (("digits", digits),)} if self._fits(digits) else {}

    def _fits(self, digits: str) -> bool:
        fits = self.shortest <= len(digits) <= self.longest
        return fits and self.least <= min(int(digits), MOST) <= self.most


class Any(Node):
    def matches(self, row: Row) -> Matches:
        return _of_length(1, sum(at for flags, at in row.by_flags.items() if not flags & END))


@dataclass(eq=False)
class Test(Node):
    """Looks at the next piece, and does not take it."""

    flag: int
    wanted: bool

    def matches(self, row: Row) -> Matches:
        each = (at for flags, at in row.by_flags.items() if bool(flags & self.flag) == self.wanted)
        return _of_length(0, sum(each))

    def ends(self, row: Row, at: int) -> Ends:
        return {at: ()} if bool(row.pieces[at].flags & self.flag) == self.wanted else {}


@dataclass(eq=False)
class Sequence(Node):
    children: tuple[Node, ...]

    def matches(self, row: Row) -> Matches:
        for child in self.children:
            if row.present.isdisjoint(child.needs):
                return {}
        reached = {0: -1}
        for child in self.children:
            before, reached, own = reached, {}, row[child].items()
            for length, starts in before.items():
                for more, places in own:
                    if both := starts & places >> length:
                        reached[length + more] = reached.get(length + more, 0) | both
            if not reached:
                break
        return reached

    def ends(self, row: Row, at: int) -> Ends:
        if not self.children:
            return {at: ()}
        reached = self.children[0].ends(row, at)
        for child in self.children[1:]:
            if not reached:
                break
            before, reached = reached, {}
            for place, meaning in before.items():
                for end, more in child.ends(row, place).items():
                    if end not in reached:
                        reached[end] = meaning + more
        return reached


@dataclass(eq=False)
class Choice(Node):
    children: tuple[Node, ...]

    def matches(self, row: Row) -> Matches:
        found: Matches = {}
        lacks = row.present.isdisjoint
        for child in self.children:
            if not lacks(child.needs):
                for length, starts in row[child].items():
                    found[length] = found.get(length, 0) | starts
        return found

    def ends(self, row: Row, at: int) -> Ends:
        if (children := row.open.get(self)) is None:
            each = self.children if row[self] else ()
            children = row.open[self] = [(c, starts_of(row[c])) for c in each if row.get(c)]
        found: Ends = {}
        for child, starts in children:
            if starts >> at & 1:
                for end, meaning in child.ends(row, at).items():
                    found.setdefault(end, meaning)
        return found


@dataclass(eq=False)
class Meant(Node):
    """Matches what its child does. A `label` names the number that the child reads."""

    child: Node
    meaning: Meaning = ()
    label: str = ""

    def matches(self, row: Row) -> Matches:
        return row[self.child]

    def ends(self, row: Row, at: int) -> Ends:
        if not (found := self.child.ends(row, at)):
            return found
        first, last = (((OPEN, ""),), ((CLOSE, self.label),)) if self.label else ((), self.meaning)
        return {end: first + meaning + last for end, meaning in found.items()}


def starts_of(matches: Matches) -> int:
    return reduce(or_, matches.values(), 0)


def _of_length(length: int, starts: int) -> Matches:
    return {length: starts} if starts else {}
