"""Read a language's grammar of values. docs/values.md gives the notation."""

import re
import unicodedata
from collections import Counter, defaultdict, deque
from fractions import Fraction
from functools import cache, cached_property
from typing import NamedTuple

from pwcmoe.edge.values.nodes import (
    MOST,
    Any,
    Choice,
    Digits,
    Meant,
    Node,
    Sequence,
    Test,
    Words,
)
from pwcmoe.edge.values.numerals import Meaning
from pwcmoe.edge.values.pieces import DIGITS, FLAGS, NAMED, cut
from pwcmoe.mask.languages import FOLDER
from pwcmoe.mask.tokens import Query

NONE = "none"
"""The type of words that only look like a value."""
VALUES, FOLLOW_UPS = "values.txt", "follow_ups.txt"
_STATEMENT = re.compile(r"^(\w+) ?([=:])(.*(?:\n +.*)*)", re.MULTILINE)
_COMMENT = re.compile(r"^ *# .*\n", re.MULTILINE)
_SYMBOL = re.compile(
    r"'[^\w\s]'|\{[^}]*\}|[a-z_]+:(?=\S)|\d+<|=[^\s()|?>\]]+|[][()|?>~*]|[^][\s()|?>=]+"
)
_DIGITS = re.compile(r"#(?:(\d+)-(\d+))?(?::(\d+))?")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_MAX_DIGITS = 15
_A_NAME = "@name"
_NOTHING = Sequence(())


class Rule(NamedTuple):
    type: str
    before: Node
    body: Node
    after: Node


class Grammar:
    def __init__(self, source: str) -> None:
        self.words: set[str] = set()
        self._mentions = Counter[str]()
        self._needed: dict[Node, frozenset[str] | None] = {}
        self._written: dict[str, list[str]] = defaultdict(list)
        self._named: dict[str, Node] = {}
        self._open: dict[tuple[tuple[str, int], str | None], tuple[Rule, ...]] = {}
        rules = []
        for name, sign, written in _STATEMENT.findall(_COMMENT.sub("", source)):
            if sign == "=":
                self._written[name].append(written)
            else:
                rules.append((name, written))
        self.rules = [self._rule(kind, written) for kind, written in rules]
        # Each is read now, since reading one adds to `words`.
        for name in self._written:
            if name[0].isupper():
                self.node(name)
        self.parts = frozenset(way for word in self._listed("parts") for way in _spellings(word))
        self.words |= self.parts
        self.link = self.node("Link")
        everything = (*self.words, DIGITS, "")
        needed = (self._needs(rule.body) for rule in self.rules if rule.type != NONE)
        self.keys = frozenset(
            word for each in needed for word in (everything if each is None else each)
        )
        """A line has no value unless it has one of these words, or a word that may be a name."""

    @cached_property
    def tenses(self) -> re.Pattern[str]:
        """Its three groups match a word that speaks of the past, of the future, and of neither."""
        lists = ("|".join(self._listed(name)) for name in ("past", "future", "present"))
        return re.compile("|".join(f"({words})" for words in lists))

    def rules_at(self, key: tuple[str, int], expected: str | None) -> tuple[Rule, ...]:
        """Those that may start at a piece of this word and flags."""
        if (rules := self._open.get((key, expected))) is None:
            each = _if_expected(self.rules, expected)
            rules = self._open[key, expected] = tuple(r for r in each if r.body.opens(key)[0])
        return rules

    def node(self, name: str) -> Node:
        if name not in self._named:
            if name not in self._written:
                raise ValueError(f"the grammar uses {name}, which it does not define")
            parts = [self._whole(written) for written in self._written[name] if written.strip()]
            self._named[name] = Choice(tuple(c for part in parts for c in _alternatives(part)))
        return self._named[name]

    def _needs(self, node: Node) -> frozenset[str] | None:
        """Words of which any match has one, chosen for being rare in the grammar, or None."""
        if node in self._needed:
            return self._needed[node]
        found: frozenset[str] | None = None
        match node:
            case Words(words):
                found = words
            case Digits():
                found = frozenset([DIGITS])
            case Test(flag, True) if flag & NAMED:
                found = frozenset([_A_NAME])
            case Meant(child):
                found = self._needs(child)
            case Choice(children) if None not in (each := list(map(self._needs, children))):
                found = frozenset().union(*filter(None, each))
            case Sequence(children):
                known = [words for words in map(self._needs, children) if words is not None]
                found = min(known, key=self._commonest, default=None)
        self._needed[node] = found
        return found

    def _commonest(self, words: frozenset[str]) -> int:
        return max(map(self._mentions.__getitem__, words), default=0)

    def _listed(self, name: str) -> list[str]:
        return " ".join(self._written.get(name, ())).split()

    def _rule(self, kind: str, written: str) -> Rule:
        before, body, after = map(self._whole, re.split(r"[][]", written))
        return Rule(kind, before, body, after)

    def _whole(self, written: str) -> Node:
        symbols = deque([*_SYMBOL.findall(written), ")"])
        node = _one_of(self._rows(symbols))
        if symbols:
            raise ValueError(f"the grammar has a stray bracket in: {written.strip()}")
        return node

    def _rows(self, symbols: deque[str]) -> list[Node]:
        """The alternatives up to the closing bracket."""
        rows: list[list[Node]] = [[]]
        while (symbol := symbols.popleft()) not in (")", ">"):
            if symbol == "|":
                rows.append([])
            else:
                rows[-1].append(self._item(symbol, symbols))
        return [_row(row) for row in rows]

    def _item(self, symbol: str, symbols: deque[str]) -> Node:
        if symbol.endswith(":") and len(symbol) > 1:
            node: Node = Meant(self._atom(symbols.popleft(), symbols), label=symbol[:-1])
        else:
            node = self._atom(symbol, symbols)
        while symbols[0] == "?" or symbols[0].startswith("="):
            if (mark := symbols.popleft()) == "?":
                node = Choice((node, _NOTHING))
            else:
                step = "times" if mark.startswith("=x") else "add"
                node = Meant(node, ((step, Fraction(mark.lstrip("=x"))),))
        return node

    def _atom(self, symbol: str, symbols: deque[str]) -> Node:
        if symbol == "(":
            return _one_of(self._rows(symbols))
        if symbol.endswith("<"):
            rows = enumerate(self._rows(symbols), int(symbol[:-1]))
            return Choice(tuple(Meant(row, (("add", Fraction(n)),)) for n, row in rows))
        if symbol == "*":
            return Any()
        if symbol == "~" or symbol.startswith("@"):
            name = "glued" if symbol == "~" else symbol.lstrip("@-")
            return Test(1 << FLAGS.index(name), not symbol.startswith("@-"))
        if symbol.startswith("{"):
            return Meant(_NOTHING, _meaning(symbol[1:-1]))
        if digits := _DIGITS.fullmatch(symbol):
            least, most, length = digits.groups()
            longest = int(length or (len(most) if most else _MAX_DIGITS))
            return Digits(int(least or 0), int(most or MOST), int(length or 1), longest)
        if symbol[0].isupper():
            return self.node(symbol)
        is_quoted = len(symbol) == 3 and symbol[0] == symbol[2] == "'"
        return self._phrases([symbol[1]] if is_quoted else symbol.split("/"))

    def _phrases(self, phrases: list[str]) -> Node:
        rows = [_pieces(way) for phrase in phrases for way in _spellings(phrase)]
        self.words.update(word for row in rows for word in row)
        self._mentions.update({word for row in rows for word in row})
        single = frozenset(row[0] for row in rows if len(row) == 1)
        longer = [_row([Words(frozenset([word])) for word in row]) for row in rows if len(row) > 1]
        return _one_of([Words(single), *longer] if single else longer)


def _if_expected(rules: list[Rule], expected: str | None) -> list[Rule]:
    """The rules that need this type to be expected give way only to the type's ordinary rules."""
    own = [rule for rule in rules if rule.type == expected]
    own += (rule._replace(type=str(expected)) for rule in rules if rule.type == f"if_{expected}")
    return [*own, *(rule for rule in rules if not rule.type.startswith("if_"))]


def _pieces(phrase: str) -> list[str]:
    if phrase.isalpha():
        return [phrase]
    return [p for token in Query(phrase.replace("_", " ")).tokens for p in cut(token.word, (), ())]


def _spellings(phrase: str) -> list[str]:
    """As it is, and as people type it with no accents or apostrophes."""
    folded = phrase.casefold()
    if folded.isascii():
        return list(dict.fromkeys([folded, folded.replace("'", "")]))
    letters = unicodedata.normalize("NFD", folded)
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return list(dict.fromkeys([folded, folded.translate(_UMLAUTS), plain]))


def _meaning(written: str) -> Meaning:
    return tuple(item.partition("=")[::2] for item in written.split())


def _row(nodes: list[Node]) -> Node:
    return nodes[0] if len(nodes) == 1 else Sequence(tuple(nodes)) if nodes else _NOTHING


def _one_of(nodes: list[Node]) -> Node:
    return nodes[0] if len(nodes) == 1 else Choice(tuple(nodes))


def _alternatives(node: Node) -> tuple[Node, ...]:
    return node.children if isinstance(node, Choice) else (node,)


@cache
def load_grammar(language: str, *names: str) -> Grammar:
    """The language's own files, where it has them, and then those that all languages share."""
    paths = (folder / name for name in (VALUES, *names) for folder in (FOLDER / language, FOLDER))
    return Grammar("\n".join(path.read_text("utf-8") for path in paths if path.is_file()))
