"""Which stretches of a query are slots. The C edge finds the same ones, and resolves none."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from pwcmoe.bundle.schema import SlotKind
from pwcmoe.bundle.tags import spans_of
from pwcmoe.edge.credentials import names_credential
from pwcmoe.edge.values.finding import BARE, Value
from pwcmoe.mask.gaps import ATTACHED, BETWEEN
from pwcmoe.mask.masked import DOUBTED, NEAR_PASSWORD, UNLISTED, Masked
from pwcmoe.mask.tokens import Token

_UNTYPED = (UNLISTED, DOUBTED, ATTACHED, BETWEEN)
NUMERIC = ("NUMBER", "DATE", "BIRTH_DATE")
_LOOSE = (*NUMERIC, "PERSON")
"""The mask's types that the grammar may cut up."""
NAMES = {"amount": "NUMBER", "number": "NUMBER", BARE: "NUMBER", "name": "PERSON"} | {
    kind: kind.upper() for kind in ("date", "time", "duration")
}


class Stretch(NamedTuple):
    tokens: range
    name: str
    role: str | None = None
    value: Value | None = None
    """The value that it is, if the grammar and not the mask or a team's data gave it."""


def typed_stretches(named: Masked, lines: list[range], values: Sequence[Value]) -> list[Stretch]:
    """The values, and what they leave of the mask's typed runs.

    A run such as a phone number or an address holds against the values in it, unless they account
    for all its words but those that link them. A credential always holds.
    """
    tokens, runs = named.query.tokens, list(_runs(named, lines))
    covered = _tokens(value for value in values if value.type != BARE)
    for one, other in pairwise(values):
        covered.update(range(one.tokens.stop, other.tokens.start) if other.link is not None else ())
    bare = {i: value for value in values if value.type == BARE for i in value.tokens}
    held: set[int] = set()
    for places, kind in runs:
        left = [i for i in places if tokens[i].is_word and i not in covered]
        alone = bool(left) and left[0] in bare and left[-1] in bare[left[0]].tokens
        if kind in _LOOSE:
            held.update(() if alone else left)
        elif names_credential(kind) or (left and not (alone and kind == "PLACE")):
            held.update(places)
    kept = [value for value in values if held.isdisjoint(value.tokens)]
    found, taken = [Stretch(v.tokens, _name(named, v), value=v) for v in kept], _tokens(kept)
    for places, kind in runs:
        # The tagger may take a value for a house number, and the word beside it for its street.
        beside = kind == "ADDRESS" and not taken.isdisjoint((places.start - 1, places.stop))
        if kind == NEAR_PASSWORD or (beside and not any(_has_digit(tokens[i]) for i in places)):
            continue
        for is_taken, group in groupby(places, taken.__contains__):
            rest = list(group)
            if len(rest) < len(places):
                rest = [i for i in rest if _has_digit(tokens[i])]
            if rest and not is_taken:
                found.append(Stretch(range(rest[0], rest[-1] + 1), kind))
    return sorted(found, key=lambda stretch: stretch.tokens.start)


def learned_stretches(
    masked: Masked, tags: Sequence[int], kinds: Sequence[SlotKind], lines: list[range]
) -> list[Stretch]:
    """What a slot takes of a later line is a slot only if it starts with a private word."""
    return [
        Stretch(range(line.start + places.start, line.start + places.stop), kind.name, kind.role)
        for line in lines
        for places, number in spans_of(tags[line.start : line.stop])
        for kind in [kinds[number]]
        if places.start or not line.start or tags[line.start] % 2 or masked.types[line.start]
    ]


def completed(
    learned: Sequence[Stretch], values: Sequence[Value], type_of: Callable[[str], str | None]
) -> list[Stretch]:
    """A tagger with few rows may mark only the "tomorrow" of "the day after tomorrow". Where the
    slots in a value are of one kind, which is for its type, the whole value is that slot."""
    at = {i: stretch for stretch in learned for i in stretch.tokens}
    for value in values:
        places, under = value.tokens, [at[i] for i in value.tokens if i in at]
        if (
            len({(stretch.name, stretch.role) for stretch in under}) == 1
            and type_of(under[0].name) == value.type
            and under[0].tokens[0] in places
            and under[-1].tokens[-1] in places
        ):
            at |= dict.fromkeys(places, under[0]._replace(tokens=places))
    return _in_order(at)


def mended(
    tokens: Sequence[Token],
    learned: Sequence[Stretch],
    values: Sequence[Value],
    holds_names: Callable[[str], bool],
) -> Iterator[Stretch]:
    """A hyphenated name is whole, and two names or a range's two ends are two slots."""
    value_at, end = {i: value for value in values for i in value.tokens}, 0
    for stretch in learned:
        start, stop = max(stretch.tokens.start, end), stretch.tokens.stop
        if start >= stop:
            continue
        if (first := value_at.get(start)) and first.type == "name":
            while start > max(first.tokens.start, end) and tokens[start].glued:
                start -= 1
        if (last := value_at.get(stop - 1)) and last.type == "name":
            while stop < last.tokens.stop and tokens[stop].glued:
                stop += 1
        end = stop
        inside = [v for i in range(start, stop) if (v := value_at.get(i)) and v.tokens[0] == i]
        kinds = {value.type for value in inside}
        if (
            len(inside) > 1
            and len(kinds) == 1
            and inside[-1].tokens.stop == stop
            and all(value.link is not None for value in inside[1:])
            and (kinds != {"name"} or holds_names(stretch.name))
        ):
            yield from (stretch._replace(tokens=value.tokens) for value in inside)
        else:
            yield stretch._replace(tokens=range(start, stop))


def with_terms(
    learned: Sequence[Stretch], terms: Sequence[tuple[range, list[str]]], values: Sequence[Value]
) -> list[Stretch]:
    """A term widens the learned slots of its name that lie in it, and else stands where there is
    none. It takes no part of a longer value, as a pattern for five digits would of "10000 euros".
    """
    at = {i: stretch for stretch in learned for i in stretch.tokens}
    value_at = {i: value.tokens for value in values if value.type != "name" for i in value.tokens}
    for places, names in terms:
        under = [at[i] for i in places if i in at]
        wider = [s.tokens for s in under] + [value_at[i] for i in places if i in value_at]
        if any(other.start < places.start or other.stop > places.stop for other in wider):
            continue
        if under and all(stretch.name in names for stretch in under):
            at |= dict.fromkeys(places, under[0]._replace(tokens=places))
        elif not under and len(names) == 1:
            at |= dict.fromkeys(places, Stretch(places, names[0]))
    return _in_order(at)


def _in_order(at: dict[int, Stretch]) -> list[Stretch]:
    return [stretch for i, stretch in sorted(at.items()) if i == stretch.tokens.start]


def _runs(named: Masked, lines: list[range]) -> Iterator[tuple[range, str]]:
    for line in lines:
        for kind, group in groupby(line, named.types.__getitem__):
            if kind is not None and kind not in _UNTYPED:
                places = list(group)
                yield range(places[0], places[-1] + 1), kind


def _name(named: Masked, value: Value) -> str:
    """The mask's own, where it gives one."""
    kinds = (named.types[i] for i in value.tokens if value.type != "name")
    return next((kind for kind in kinds if kind and kind in NUMERIC), NAMES[value.type])


def _has_digit(token: Token) -> bool:
    return any(map(str.isnumeric, token.word))


def _tokens(values: Iterable[Value]) -> set[int]:
    return {i for value in values for i in value.tokens}
