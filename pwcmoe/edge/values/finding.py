"""Find the stretches of a query that are values. The C edge runs the same rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from pwcmoe.edge.values import pieces
from pwcmoe.edge.values.grammar import NONE, Grammar, Rule
from pwcmoe.edge.values.nodes import Row, starts_of
from pwcmoe.edge.values.numerals import Meaning, with_numbers
from pwcmoe.edge.values.pieces import Piece
from pwcmoe.mask.masked import DOUBTED, UNLISTED, Masked

BARE = "bare"
"""The type of a number with no unit and no other end."""
MAX_PIECES, MAX_BEFORE = 63, 16
"""The longest value, and the longest context before one or link between two."""
_BY_TYPE = {"PERSON": pieces.PERSON, "PLACE": pieces.PLACE} | dict.fromkeys(
    ("ADDRESS", UNLISTED, DOUBTED), pieces.VAGUE
)
_END = Piece("", pieces.END, "", -1)
_Match = tuple[Rule, int]
"""A rule, and the length of its body."""


@dataclass(frozen=True, slots=True)
class Value:
    type: str
    tokens: range
    fields: dict[str, str | Fraction] = field(repr=False)
    """What the grammar says of it. A field that stands twice has its last meaning."""
    meaning: Meaning = field(repr=False)
    link: Meaning | None = None
    """That of a word such as "to" or "or", if no other parts it from the value before it."""

    @property
    def slot_type(self) -> str:
        return "number" if self.type == BARE else self.type


def find_values(
    grammar: Grammar, named: Masked, lines: Sequence[range], expected: str | None = None
) -> list[Value]:
    """In each line, or in a part of one as if there were no more."""
    lines = [line for line in lines if not grammar.keys.isdisjoint(_words(grammar, named, line))]
    if not lines:
        return []
    row = read_row(grammar, named, lines)
    return list(_values(grammar, row, _longest(grammar.rules_for(expected), row)))


def read_row(grammar: Grammar, named: Masked, lines: Sequence[range]) -> Row:
    return Row([piece for line in lines for piece in _pieces(grammar, named, line)])


def _words(grammar: Grammar, named: Masked, line: range) -> set[str]:
    """All that its row would have, at a small part of the cost."""
    words = {"", *[token.word for token in named.query.tokens[line.start : line.stop]]}
    for word in words - grammar.words:
        if grammar.parts or not word.isalpha():
            runs = pieces.cut(word, grammar.words, grammar.parts)
            words.update(pieces.DIGITS if "0" <= run[0] <= "9" else run for run in runs)
    kinds = _BY_TYPE.keys() & named.types[line.start : line.stop]
    return words.union(pieces.MARKERS[_BY_TYPE[kind]] for kind in kinds) if kinds else words


def _pieces(grammar: Grammar, named: Masked, tokens: range) -> list[Piece]:
    row, words, parts, start = [], grammar.words, grammar.parts, pieces.START
    for i in tokens:
        token, kind = named.query.tokens[i], named.types[i]
        word = token.word
        flags = word[0].isalnum() * pieces.WORD | token.cased[0].isupper() * pieces.CAPITAL
        if kind:
            flags |= _BY_TYPE.get(kind, 0)
        first, start = start | token.glued * pieces.GLUED, 0
        if word in words:
            row.append(Piece(word, flags | first | pieces.KNOWN, "", i))
            continue
        for run in pieces.cut(word, words, parts) if parts or not word.isalpha() else (word,):
            if "0" <= run[0] <= "9":
                padded = (len(run) > 1 and run[0] == "0") * pieces.PADDED
                row.append(Piece(pieces.DIGITS, flags | first | padded | pieces.KNOWN, run, i))
            elif run in words:
                row.append(Piece(run, flags | first | pieces.KNOWN, "", i))
            else:
                row.append(Piece("", flags | first, "", i))
            first = pieces.GLUED
    return [*row, _END]


def _values(grammar: Grammar, row: Row, longest: dict[int, _Match]) -> Iterator[Value]:
    end, last = 0, None
    for at, (rule, length) in sorted(longest.items()):
        if at < end:
            continue
        end = at + length
        if rule.type != NONE:
            link = None
            if last is not None and at - last <= MAX_BEFORE:
                link = grammar.link.ends(row, last).get(at)
            tokens = range(row.pieces[at].token, row.pieces[end - 1].token + 1)
            meaning = with_numbers(rule.body.ends(row, at)[end])
            yield Value(rule.type, tokens, dict(meaning), meaning, link)
            last = end


def _longest(rules: Sequence[Rule], row: Row) -> dict[int, _Match]:
    """At each place, the longest match, and of those the first rule's."""
    lacks = row.present.isdisjoint
    possible = (r for r in rules if not lacks(r.body.needs) and not lacks(r.around))
    found = [(rule, *match) for rule in possible for match in _matches(rule, row)]
    longest: dict[int, _Match] = {}
    free = -1
    for rule, length, starts in sorted(found, key=lambda match: -match[1]):
        places = (at for at, bit in enumerate(f"{starts & free:b}"[::-1]) if bit == "1")
        longest |= dict.fromkeys(places, (rule, length))
        free &= ~starts
    return longest


def _matches(rule: Rule, row: Row) -> Iterator[tuple[int, int]]:
    """Each length, and the places at which the rule takes so many pieces, as whole tokens."""
    if not (row[rule.body] and row[rule.before] and row[rule.after]):
        return
    opens, closes = 0, starts_of(row[rule.after]) & row.token_starts
    for length, starts in row[rule.before].items():
        opens |= starts << length if length <= MAX_BEFORE else 0
    for length, starts in row[rule.body].items():
        places = starts & opens & row.token_starts & closes >> length
        if places and 0 < length <= MAX_PIECES:
            yield length, places
