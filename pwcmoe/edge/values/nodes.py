"""The parts of a grammar. None holds itself or repeats without end, so a match has a greatest
length, and the time to read a text grows with its length alone."""

from collections.abc import Sequence as Row
from dataclasses import dataclass, field

from pwcmoe.edge.values.numerals import CLOSE, OPEN, Meaning
from pwcmoe.edge.values.pieces import DIGITS, END, Piece

MOST = 999_999_999
"""Any longer row of digits compares as this."""
Ends = dict[int, Meaning]
"""Each place at which a match can end, and the meaning of the first such match."""
_Key = tuple[str, int]


class Line:
    """Its last piece stands for its end."""

    def __init__(self, pieces: Row[Piece]) -> None:
        self.pieces = pieces
        self.known: dict[tuple[Node, int], Ends] = {}


class Node:
    def ends(self, line: Line, at: int) -> Ends:
        raise NotImplementedError

    def opens(self, key: _Key) -> tuple[bool, bool]:
        """Before a piece of this word and flags: whether it may take it, and may take nothing."""
        raise NotImplementedError


@dataclass(eq=False)
class Words(Node):
    words: frozenset[str]

    def ends(self, line: Line, at: int) -> Ends:
        return {at + 1: ()} if line.pieces[at].word in self.words else {}

    def opens(self, key: _Key) -> tuple[bool, bool]:
        return key[0] in self.words, False


@dataclass(eq=False)
class Digits(Node):
    least: int
    most: int
    shortest: int
    longest: int

    def ends(self, line: Line, at: int) -> Ends:
        digits = line.pieces[at].digits
        fits = self.shortest <= len(digits) <= self.longest
        if fits and self.least <= min(int(digits), MOST) <= self.most:
            return {at + 1: (("digits", digits),)}
        return {}

    def opens(self, key: _Key) -> tuple[bool, bool]:
        return key[0] == DIGITS, False


class Any(Node):
    def ends(self, line: Line, at: int) -> Ends:
        return {} if line.pieces[at].flags & END else {at + 1: ()}

    def opens(self, key: _Key) -> tuple[bool, bool]:
        return True, False


@dataclass(eq=False)
class Test(Node):
    """Looks at the next piece, and does not take it."""

    flag: int
    wanted: bool

    def ends(self, line: Line, at: int) -> Ends:
        return {at: ()} if bool(line.pieces[at].flags & self.flag) == self.wanted else {}

    def opens(self, key: _Key) -> tuple[bool, bool]:
        return False, bool(key[1] & self.flag) == self.wanted


@dataclass(eq=False)
class Sequence(Node):
    children: tuple[Node, ...]

    def ends(self, line: Line, at: int) -> Ends:
        if not self.children:
            return {at: ()}
        reached = self.children[0].ends(line, at)
        for child in self.children[1:]:
            if not reached:
                break
            before, reached = reached, {}
            for place, meaning in before.items():
                for end, more in child.ends(line, place).items():
                    if end not in reached:
                        reached[end] = meaning + more
        return reached

    def opens(self, key: _Key) -> tuple[bool, bool]:
        may_take = False
        for child in self.children:
            takes, passes = child.opens(key)
            may_take = may_take or takes
            if not passes:
                return may_take, False
        return may_take, True


@dataclass(eq=False)
class Choice(Node):
    children: tuple[Node, ...]
    _open: dict[_Key, tuple[tuple[Node, ...], tuple[bool, bool]]] = field(default_factory=dict)

    def ends(self, line: Line, at: int) -> Ends:
        key = line.pieces[at][:2]
        children = (self._open.get(key) or self._sift(key))[0]
        if not children:
            return {}
        if (found := line.known.get((self, at))) is None:
            found = {}
            for child in children:
                for end, meaning in child.ends(line, at).items():
                    found.setdefault(end, meaning)
            line.known[self, at] = found
        return found

    def opens(self, key: _Key) -> tuple[bool, bool]:
        return (self._open.get(key) or self._sift(key))[1]

    def _sift(self, key: _Key) -> tuple[tuple[Node, ...], tuple[bool, bool]]:
        each = {child: ways for child in self.children if any(ways := child.opens(key))}
        takes, passes = (any(ways[n] for ways in each.values()) for n in range(2))
        return self._open.setdefault(key, (tuple(each), (takes, passes)))


@dataclass(eq=False)
class Meant(Node):
    """Matches what its child does. A `label` names the number that the child reads."""

    child: Node
    meaning: Meaning = ()
    label: str = ""

    def ends(self, line: Line, at: int) -> Ends:
        if not (found := self.child.ends(line, at)):
            return found
        first, last = (((OPEN, ""),), ((CLOSE, self.label),)) if self.label else ((), self.meaning)
        return {end: first + meaning + last for end, meaning in found.items()}

    def opens(self, key: _Key) -> tuple[bool, bool]:
        return self.child.opens(key)
