"""What finds slots, as tables: the language's grammar of values, and a team's terms."""

import struct

import numpy as np

from pwcmoe.edge import stretches
from pwcmoe.edge.credentials import names_credential
from pwcmoe.edge.slots import MASK_TYPES, SlotFinder
from pwcmoe.edge.values import nodes, pieces
from pwcmoe.edge.values.finding import BARE
from pwcmoe.edge.values.grammar import NONE, Grammar
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.view import BLANK
from pwcmoe.native import tables
from pwcmoe.native.pattern_syntax import UnsupportedError
from pwcmoe.native.patterns import Patterns

# As in `c/src/model.h`.
VALUE_TYPES = (NONE, "amount", "number", "date", "time", "duration", "name", BARE)
_WORDS, _DIGITS, _ANY, _TEST, _SEQUENCE, _CHOICE = range(6)
_NUMERIC, _ABSENT = 8, 0xFFFF
_MAX_NODES, _MAX_DEPTH, _MAX_TERM_SLOTS = 4096, 40, 1024
_ALL = 2**32 - 1
# Each word is in one of 32 groups, and a node says which of them it may start with. The last is
# for a person or a place, which may start any.
_OTHER, _FIGURES, _INNER, _FIRST_OWN, _FIRST_SHARED, _NAMED = 0, 1, 2, 3, 24, 31
_PASSES, _ANYTHING = " passes", " anything"


def value_tables(
    finder: SlotFinder, codebook: Codebook, patterns: Patterns, types: list[str]
) -> bytes:
    of_types = (MASK_TYPES.get(kind, kind.lower()) for kind in types)
    numbers = [VALUE_TYPES.index(kind) if kind in VALUE_TYPES[:-1] else 0 for kind in of_types]
    return b"".join(
        (
            _Graph(finder.grammar).tables(codebook),
            tables.array([types.index(stretches.NAMES.get(t, "")) for t in VALUE_TYPES], "u2"),
            tables.array(np.array(numbers) | _NUMERIC * np.isin(types, stretches.NUMERIC), "u1"),
            _terms(finder, patterns),
        )
    )


class _Graph:
    """Without meanings, and with one node for all that are alike. Children come first."""

    def __init__(self, grammar: Grammar) -> None:
        self._grammar, self._words = grammar, tables.Words(grammar.words, "the grammar of values")
        self._numbers: dict[tuple[int, ...], int] = {}
        self._seen: dict[nodes.Node, int] = {}
        self._starts: list[frozenset[str]] = []
        """The words that each may start with, at a piece that is no person's or place's."""
        self._depths: list[int] = []

    def tables(self, codebook: Codebook) -> bytes:
        rules = [
            [VALUE_TYPES.index(rule.type), *map(self._number, (rule.before, rule.body, rule.after))]
            for rule in self._grammar.rules
        ]
        link = self._number(self._grammar.link)
        if len(self._numbers) > _MAX_NODES or max(self._depths) > _MAX_DEPTH:
            raise PwcmoeError("the grammar of values is too large for the C runtime")
        groups = self._groups({word for rule in rules for word in self._starts[rule[2]]}, codebook)
        masks = [
            _ALL
            if starts & {_PASSES, _ANYTHING}
            else sum({1 << _NAMED, *(1 << groups[w] for w in starts)})
            for starts in self._starts
        ]
        parts = self._grammar.parts
        return b"".join(
            (
                bytes(self._words),
                tables.array([groups[w] | (w in parts) << 7 for w in self._words.words], "u1"),
                tables.number(len(parts)),
                tables.lists(self._numbers, "u2"),
                tables.array(masks, "u4"),
                tables.array(rules, "u2"),
                tables.number(link),
            )
        )

    def _groups(self, opening: set[str], codebook: Codebook) -> dict[str, int]:
        """The commonest words that open a value, such as "a", have a group each."""

        def rarity(word: str) -> tuple[bool, int, str]:
            index = codebook.index(word)
            return index == BLANK, codebook.code_bits[index], word

        groups = dict.fromkeys(self._words.words, _INNER)
        for n, word in enumerate(sorted(opening & self._grammar.words, key=rarity), _FIRST_OWN):
            groups[word] = n if n < _FIRST_SHARED else _FIRST_SHARED + n % (_NAMED - _FIRST_SHARED)
        return groups | {"": _OTHER, pieces.DIGITS: _FIGURES}

    def _number(self, node: nodes.Node) -> int:
        if node not in self._seen:
            self._seen[node] = self._first_seen(node)
        return self._seen[node]

    def _first_seen(self, node: nodes.Node) -> int:
        match node:
            case nodes.Meant():
                return self._number(node.child)
            case nodes.Words():
                numbers = sorted(self._words.numbers[word] for word in node.words)
                return self._add((_WORDS, *numbers), node.words)
            case nodes.Digits():
                halves = (*divmod(node.least, 2**16), *divmod(node.most, 2**16))
                row = _DIGITS, node.shortest, node.longest, *halves
                return self._add(row, frozenset([pieces.DIGITS]))
            case nodes.Test():
                passes = not (node.wanted and node.flag in (pieces.PERSON, pieces.PLACE))
                return self._add((_TEST, node.flag, node.wanted), frozenset([_PASSES] * passes))
            case nodes.Sequence() | nodes.Choice():
                return self._parent(isinstance(node, nodes.Sequence), *node.children)
        return self._add((_ANY,), frozenset([_ANYTHING]))

    def _parent(self, is_sequence: bool, *children: nodes.Node) -> int:
        numbers = list(map(self._number, children))
        if is_sequence:
            nothing = self._numbers.get((_SEQUENCE,))
            numbers, starts = [n for n in numbers if n != nothing], frozenset([_PASSES])
            for n in numbers:
                starts = starts - {_PASSES} | self._starts[n] if _PASSES in starts else starts
        else:
            numbers = sorted(set(numbers))
            starts = frozenset[str]().union(*(self._starts[n] for n in numbers))
        if len(numbers) == 1:
            return numbers[0]
        depth = 1 + max((self._depths[n] for n in numbers), default=0)
        return self._add((_SEQUENCE if is_sequence else _CHOICE, *numbers), starts, depth)

    def _add(self, row: tuple[int, ...], starts: frozenset[str], depth: int = 1) -> int:
        if row not in self._numbers:
            self._numbers[row] = len(self._numbers)
            self._starts.append(starts)
            self._depths.append(depth)
        return self._numbers[row]


def _terms(finder: SlotFinder, patterns: Patterns) -> bytes:
    terms = finder.terms
    numbers = {name: n for n, name in enumerate(terms.slots)}
    if len(numbers) > _MAX_TERM_SLOTS:
        raise PwcmoeError(f"over {_MAX_TERM_SLOTS:,} slots have terms, which the C runtime lacks")
    phrases = sorted(
        (*struct.unpack("<II", bytes.fromhex(digest)), numbers[name], int(length))
        for sealed, names in terms.phrases.items()
        for length, digest in [sealed.split(":")]
        for name in names
    )
    programs = []
    for name, pattern in terms.patterns:
        try:
            programs.append(patterns.add(pattern))
        except UnsupportedError as error:
            raise PwcmoeError(
                f"the C runtime cannot run a pattern of the slot '{name}', which has {error}; "
                "write it without that, and train again"
            ) from None
    renamed = (finder.name_of_type.get("number" if t == BARE else t, "") for t in VALUE_TYPES)
    return b"".join(
        (
            tables.number(finder.gives_typed),
            tables.names(numbers),
            tables.array(list(map(names_credential, numbers)), "u1"),
            tables.array([numbers.get(name, _ABSENT) for name in renamed], "u2"),
            tables.array([numbers.get(kind.name, _ABSENT) for kind in finder.kinds], "u2"),
            tables.array(
                [VALUE_TYPES.index(terms.type_of(k.name) or NONE) for k in finder.kinds], "u1"
            ),
            tables.array(sorted({phrase[3] for phrase in phrases}), "u2"),
            *(tables.array([phrase[n] for phrase in phrases], "u4") for n in range(2)),
            tables.number(len(programs)),
            tables.array(programs, "u2"),
            tables.array([numbers[name] for name, _ in terms.patterns], "u2"),
            tables.array([phrase[2] for phrase in phrases], "u2"),
        )
    )
