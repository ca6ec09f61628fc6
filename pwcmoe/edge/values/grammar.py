"""Read a language's grammar of values. docs/values.md gives the notation."""

import re
import unicodedata
from collections import Counter, defaultdict, deque
from fractions import Fraction
from functools import cache, cached_property
from typing import NamedTuple

from pwcmoe.edge.values.needs import Needs
from pwcmoe.edge.values.nodes import (
    ANYWHERE,
    MOST,
    Any,
    Choice,
    Digits,
    Meant,
    Node,
    Row,
    Sequence,
    Test,
    Words,
)
from pwcmoe.edge.values.numerals import Meaning
from pwcmoe.edge.values.pieces import DIGITS, FLAGS, KNOWN, WORD, Piece, cut
from pwcmoe.mask.languages import FOLDER
from pwcmoe.mask.tokens import MAX_TOKEN_CHARACTERS, Query

NONE = "none"
"""The type of words that only look like a value."""
VALUES, FOLLOW_UPS = "values.txt", "follow_ups.txt"
_STATEMENT = re.compile(r"^(\w+) ?([=:])(.*(?:\n +.*)*)", re.MULTILINE)
_COMMENT = re.compile(r"^ *# .*\n", re.MULTILINE)
_SYMBOL = re.compile(
    r"'[^\w\s]'|\{[^}]*\}|[a-z_]+:(?=\S)|\d+<|=[^\s()|?>\]]+|[][()|?>~*]|!(?=[A-Z])|[^][\s()|?>=]+"
)
_DIGITS = re.compile(r"#(?:(\d+)-(\d+))?(?::(\d+))?")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_MAX_DIGITS = 15
_NOTHING = Sequence(())
_A_DIGIT, _UNKNOWN = Piece(DIGITS, WORD | KNOWN, "1", 0), Piece("", WORD, "", 0)
# One node for all that are alike, so that a row is searched for it once.
_digits, _test, _words = cache(Digits), cache(Test), cache(Words)


class Rule(NamedTuple):
    type: str
    before: Node
    body: Node
    after: Node
    around: frozenset[str] = ANYWHERE
    """Words of which one stands before or after any match."""


class Grammar:
    def __init__(self, source: str) -> None:
        self.words: set[str] = set()
        self._mentions = Counter[str]()
        self._others: dict[Node, Choice] = {}
        self._written: dict[str, list[str]] = defaultdict(list)
        self._named: dict[str, Node] = {}
        self._if_expected: dict[str | None, list[Rule]] = {}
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
        self._fill_others()
        needs = Needs(set(self._listed("common")), self._mentions)
        for node in self._named.values():
            needs.settle(node)
        self.rules = [r._replace(around=needs.rarest((r.before, r.after))) for r in self.rules]
        needed = [(r.type, needs.rarest((r.before, r.body, r.after))) for r in self.rules]
        self.keys = frozenset[str]().union(*(words for kind, words in needed if kind != NONE))
        """A line has no value unless it has one of these words."""

    @cached_property
    def tenses(self) -> re.Pattern[str]:
        """Its three groups match a word that speaks of the past, of the future, and of neither."""
        lists = ("|".join(self._listed(name)) for name in ("past", "future", "present"))
        return re.compile("|".join(f"({words})" for words in lists))

    def rules_for(self, expected: str | None) -> list[Rule]:
        """Those that need this type to be expected give way only to the type's ordinary rules."""
        if expected not in self._if_expected:
            own = [rule for rule in self.rules if rule.type == expected]
            own += (
                r._replace(type=str(expected)) for r in self.rules if r.type == f"if_{expected}"
            )
            others = (rule for rule in self.rules if not rule.type.startswith("if_"))
            self._if_expected[expected] = [*own, *others]
        return self._if_expected[expected]

    def node(self, name: str) -> Node:
        if name not in self._named:
            if name not in self._written:
                raise ValueError(f"the grammar uses {name}, which it does not define")
            parts = [self._whole(written) for written in self._written[name] if written.strip()]
            self._named[name] = Choice(tuple(c for part in parts for c in _alternatives(part)))
        return self._named[name]

    def _fill_others(self) -> None:
        """Each `!Name` matches any piece that is not by itself a `Name`, now that all are known."""
        words = list(self.words)
        row = Row([_A_DIGIT, _UNKNOWN, *(Piece(word, WORD | KNOWN, "", 0) for word in words)])
        for node, others in self._others.items():
            alone = row[node].get(1, 0)
            rest = frozenset(word for n, word in enumerate(words, 2) if not alone >> n & 1)
            digits = () if alone & 1 else (_digits(0, MOST, 1, MAX_TOKEN_CHARACTERS),)
            others.children = (Words(rest), Sequence((_test(KNOWN, False), Any())), *digits)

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
        if symbol == "!" and symbols[0][0].isupper():
            return self._others.setdefault(self.node(symbols.popleft()), Choice(()))
        if symbol == "*":
            return Any()
        if symbol == "~" or symbol.startswith("@"):
            name = "glued" if symbol == "~" else symbol.lstrip("@-")
            return _test(1 << FLAGS.index(name), not symbol.startswith("@-"))
        if symbol.startswith("{"):
            return Meant(_NOTHING, _meaning(symbol[1:-1]))
        if digits := _DIGITS.fullmatch(symbol):
            least, most, length = digits.groups()
            longest = int(length or (len(most) if most else _MAX_DIGITS))
            return _digits(int(least or 0), int(most or MOST), int(length or 1), longest)
        if symbol[0].isupper():
            return self.node(symbol)
        is_quoted = len(symbol) == 3 and symbol[0] == symbol[2] == "'"
        return self._phrases([symbol[1]] if is_quoted else symbol.split("/"))

    def _phrases(self, phrases: list[str]) -> Node:
        rows = [_pieces(way) for phrase in phrases for way in _spellings(phrase)]
        self.words.update(word for row in rows for word in row)
        self._mentions.update({word for row in rows for word in row})
        single = frozenset(row[0] for row in rows if len(row) == 1)
        longer = [_row([_words(frozenset([word])) for word in row]) for row in rows if len(row) > 1]
        return _one_of([_words(single), *longer] if single else longer)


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
    return node.children if isinstance(node, Choice) and node.children else (node,)


@cache
def load_grammar(language: str, *names: str) -> Grammar:
    """The language's own files, where it has them, and then those that all languages share."""
    paths = (folder / name for name in (VALUES, *names) for folder in (FOLDER / language, FOLDER))
    return Grammar("\n".join(path.read_text("utf-8") for path in paths if path.is_file()))
