"""Find the stretches of a query that are values. The C edge runs the same rules."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction

from pwcmoe.edge.values import pieces
from pwcmoe.edge.values.grammar import NONE, Grammar, Rule
from pwcmoe.edge.values.nodes import Line, Node, Sequence
from pwcmoe.edge.values.numerals import Meaning, with_numbers
from pwcmoe.edge.values.pieces import Piece
from pwcmoe.mask.masked import DOUBTED, UNLISTED, Masked

BARE = "bare"
"""The type of a number with no unit and no other end."""
MAX_PIECES, MAX_BEFORE = 63, 16
"""The longest value, and the longest context before one or link between two."""
_MAX_KNOWN = 10_000
_BY_TYPE = {"PERSON": pieces.PERSON, "PLACE": pieces.PLACE} | dict.fromkeys(
    ("ADDRESS", UNLISTED, DOUBTED), pieces.VAGUE
)
_END = Piece("", pieces.END, "", -1)


@dataclass(frozen=True, slots=True)
class Value:
    type: str
    tokens: range
    fields: dict[str, str | Fraction] = field(repr=False)
    """What the grammar says of it. A field that stands twice has its last meaning."""
    meaning: Meaning = field(repr=False)
    link: Meaning | None = None
    """That of a word such as "to" or "or", if no other parts it from the value before it."""


def find_values(
    grammar: Grammar, named: Masked, tokens: range, expected: str | None = None
) -> list[Value]:
    """In a line, or in a part of one as if there were no more."""
    line = read_line(grammar, named, tokens)
    may_have = any(
        piece.word in grammar.keys or piece.flags & pieces.NAMED for piece in line.pieces
    )
    return list(_in_line(grammar, line, expected)) if may_have else []


def read_line(grammar: Grammar, named: Masked, tokens: range) -> Line:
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
    return Line([*row, _END])


def _in_line(grammar: Grammar, line: Line, expected: str | None) -> Iterator[Value]:
    row, at, last = line.pieces, 0, None
    while at < len(row) - 1:
        opens_token = row[at].token != row[at - 1].token
        # Nearly all of it is of places that lie behind.
        if len(line.known) > _MAX_KNOWN:
            line.known.clear()
        rules = grammar.rules_at(row[at][:2], expected) if opens_token else ()
        if not rules or (best := _longest(rules, line, at)) is None:
            at += 1
            continue
        kind, end, meaning = best
        if kind != NONE:
            is_near = last is not None and at - last <= MAX_BEFORE
            link = grammar.link.ends(line, last or 0).get(at) if is_near else None
            tokens = range(row[at].token, row[end - 1].token + 1)
            meaning = with_numbers(meaning)
            yield Value(kind, tokens, dict(meaning), meaning, link)
            last = end
        at = end


def _longest(rules: tuple[Rule, ...], line: Line, at: int) -> tuple[str, int, Meaning] | None:
    best, row = None, line.pieces
    for rule in rules:
        for end, meaning in rule.body.ends(line, at).items():
            if (
                (best[1] if best else at) < end <= at + MAX_PIECES
                and row[end].token != row[end - 1].token
                and rule.after.ends(line, end)
                and _follows(rule.before, line, at)
            ):
                best = rule.type, end, meaning
    return best


def _follows(before: Node, line: Line, at: int) -> bool:
    if isinstance(before, Sequence) and not before.children:
        return True
    return any(at in before.ends(line, i) for i in range(at, max(at - MAX_BEFORE, 0) - 1, -1))
