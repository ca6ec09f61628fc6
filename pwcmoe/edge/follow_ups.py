"""Read a text as the answer to a question, such as "How much?" or "Shall I send it?"."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple, get_args

from pwcmoe.edge.answer import Answer
from pwcmoe.edge.options import Options
from pwcmoe.edge.requests import Ranked, Request
from pwcmoe.edge.slots import MASK_TYPES, Slot, SlotFinder, SlotReader, mark_credentials
from pwcmoe.edge.stretches import Stretch
from pwcmoe.edge.terms import type_by_name
from pwcmoe.edge.values.finding import find_values, read_row
from pwcmoe.edge.values.grammar import Grammar
from pwcmoe.edge.values.nodes import Row
from pwcmoe.edge.values.pieces import GLUED
from pwcmoe.edge.values.resolving import Reading, plain_text
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.languages import codes, load_language
from pwcmoe.mask.masked import Masked
from pwcmoe.mask.policy import TYPES
from pwcmoe.mask.sentences import lines_of
from pwcmoe.mask.slot_terms import ValueType

CONFIRMATION = "confirmation"
AFFIRM, DENY, INFORM = "affirm", "deny", "inform"
"""The labels of a follow-up, as Rasa's assistants name them."""
_MAX_WORDS = 6
_PARTICLE_LETTERS = 3
_NAME_KINDS = ("first", "last", "person")


class _Expected(NamedTuple):
    name: str
    role: str | None
    type: str | None


def with_follow_up(answer: Answer, finder: SlotFinder, masked: Masked, options: Options) -> Answer:
    """A text that is no such answer keeps the edge's own label, and is `unsure`."""
    if options.expect is None:
        return answer
    name, _, kind = expected = _expected(finder, options.expect)
    named = finder.mask.named(masked)
    if kind == CONFIRMATION:
        found = _confirmation(finder.lenient_grammar, named)
        label = AFFIRM if found and found[0].resolved else DENY
    else:
        found = _Reply(finder, named, expected, options.now).slots(answer.slots)
        found, label = list(mark_credentials(found, finder.mask, masked)), INFORM
    taken = {i for slot in found for i in range(slot.start, slot.end)}
    others = [s for s in answer.slots if s.name != name and taken.isdisjoint(range(s.start, s.end))]
    slots = tuple(sorted([*found, *others], key=lambda slot: slot.start))
    if not found:
        return replace(answer, unsure=True, slots=slots, requests=())
    unsure = any(slot.resolved is None for slot in found)
    requests = () if unsure else (Request(label, 1.0, found[0].start, found[-1].end),)
    answer = replace(answer, label=label, confidence=1.0, ranking=(Ranked(label, 1.0),))
    return replace(answer, unsure=unsure, slots=slots, requests=requests)


def _expected(finder: SlotFinder, expect: str) -> _Expected:
    key = expect.casefold()
    own = [*dict.fromkeys([*(kind.name for kind in finder.kinds), *finder.terms.slots])]
    if key == CONFIRMATION:
        return _Expected(CONFIRMATION, None, CONFIRMATION)
    for name in own:
        if name.casefold() == key:
            return _Expected(name, None, finder.terms.type_of(name))
    for kind in finder.kinds:
        if kind.role and kind.role.casefold() == key:
            return _Expected(kind.name, kind.role, finder.terms.type_of(kind.name))
    if expect.upper() in TYPES:
        return _Expected(expect, None, MASK_TYPES.get(expect.upper(), key))
    if likely := type_by_name(expect):
        return _Expected(expect, None, likely)
    choices = ", ".join(dict.fromkeys([*own, *get_args(ValueType), CONFIRMATION]))
    raise PwcmoeError(f"this bundle cannot expect '{expect}'; choose from {choices}")


def _confirmation(grammar: Grammar, named: Masked) -> list[Slot]:
    """A no holds whatever follows it. A yes holds only if nothing else is said."""
    tokens = named.query.tokens
    line, at, said = read_row(grammar, named, [range(len(tokens))]), 0, list[str]()
    end = 0
    while at < len(line.pieces) - 1:
        ends, token = grammar.node("Verdict").ends(line, at), tokens[line.pieces[at].token]
        if longest := max(ends, default=0):
            said += (name for name, _ in ends[longest])
            # The slot stops before any other word, which could be a secret.
            end = end if "other" in said else tokens[line.pieces[longest - 1].token].end
        elif token.is_word or token.word in "?¿":
            said.append("other")
        at = longest or at + 1
    against = next((word for word in said if word != "yes"), None)
    # "Yes, cancel" may be either, and so may "no, go ahead".
    mixed = "yes" in said and (against == "stop" or (against == said[0] and "other" not in said))
    if not said or "doubt" in said or against == "other" or mixed:
        return []
    start, text = tokens[0].start, named.query.text
    slot = Slot(CONFIRMATION, start, end, text[start:end], type=CONFIRMATION, resolved=not against)
    return [slot]


class _Reply:
    """A text that is read for one slot."""

    def __init__(
        self, finder: SlotFinder, named: Masked, expected: _Expected, now: datetime | None
    ) -> None:
        self._finder, self._named, self._expected = finder, named, expected
        grammar, self._lines = finder.lenient_grammar, lines_of(named.query)
        self._values = find_values(grammar, named, self._lines, expected.type)
        self._reader = SlotReader(finder, named, self._values, now)
        whole = read_row(grammar, named, [range(len(named.query.tokens))])
        ends = (grammar.node("Not").ends(whole, at) for at in range(len(whole.pieces) - 1))
        self._refused = {whole.pieces[end].token for each in ends for end in each}
        first = {piece.token: at for at, piece in reversed(list(enumerate(whole.pieces)))}
        self._refused.update(
            one.tokens.start
            for one, other in pairwise(self._values)
            if first[other.tokens.start]
            in grammar.node("Rather").ends(whole, first[one.tokens.stop])
        )
        self._bare = _bare(grammar, named, whole) if len(self._lines) == 1 else range(0)

    def slots(self, found: Sequence[Slot]) -> list[Slot]:
        """`found` are those that the text has as an ordinary query."""
        name, role, kind = self._expected
        terms = self._finder.terms.find(self._named.query, self._lines)
        listed = [tokens for tokens, names in terms if name in names]
        if kind == "name" and self._is_bare_name() and len(self._of_type()) < 2:
            return self._reader.own([self._stretch(self._bare)])
        if listed:
            meant = [tokens for tokens in listed if tokens.start not in self._refused]
            return self._reader.own([self._stretch(tokens) for tokens in meant if len(meant) == 1])
        if kind in get_args(ValueType):
            return self._of_type()
        same = [slot for slot in found if slot.name.casefold() == name.casefold()]
        own = self._finder.terms.slots.get(name)
        if self._bare and kind is None and not (own and (own.patterns or own.synonyms)):
            return self._reader.own([self._stretch(self._bare)])
        if kind and not same and any(self._named.types[i] for i in self._bare):
            text = Reading(kind, plain_text(self._named.query, self._bare))
            return [self._reader.slot(self._stretch(self._bare), text)]
        return [replace(slot, name=name, role=role or slot.role) for slot in same]

    def _stretch(self, tokens: range) -> Stretch:
        return Stretch(tokens, self._expected.name, self._expected.role)

    def _of_type(self) -> list[Slot]:
        """One value, a range, or any number of names. Of two others, either could be meant."""
        name, _, kind = self._expected
        each = [value for value in self._values if value.tokens.start not in self._refused]
        # Rasa's `time` holds days too, and the mask's NUMBER amounts.
        also = {"number": "amount"}.get(name.casefold())
        also = "time" if self._finder.name_of_type.get("time") == name else also
        fitting = (
            [v for v in each if v.slot_type == kind and "guessed" not in v.fields]
            or [v for v in each if v.slot_type == kind]
            or [v for v in each if v.slot_type == also]
        )
        if kind != "name" and any(value.link is None for value in fitting[1:]):
            return []
        reader = self._reader
        return [reader.slot(self._stretch(v.tokens), reader.resolve(v)) for v in fitting]

    def _is_bare_name(self) -> bool:
        """One word is a name or in no list, and each other has a capital or is as short as "de"."""
        tokens, types = self._named.query.tokens, self._named.types
        language = self._finder.language
        kind_of = load_language(language).kind if language in codes() else lambda _: None
        names = 0
        for i in self._bare:
            token, kind = tokens[i], kind_of(tokens[i].word)
            if any(map(str.isnumeric, token.word)) or not (token.is_word or token.word in "-."):
                return False
            rare = kind in (None, "place") and token.word not in self._finder.grammar.words
            is_name = kind in _NAME_KINDS or types[i] == "PERSON" or (rare and types[i] is not None)
            if not (is_name or token.cased[0].isupper() or len(token.word) <= _PARTICLE_LETTERS):
                return False
            names += is_name and token.is_word
        return names > 0


def _bare(grammar: Grammar, named: Masked, line: Row) -> range:
    """The few words that are left between "it's" and "please", unless they make a sentence."""
    row, tokens = line.pieces, named.query.tokens
    start, stop = 0, len(row) - 1
    while (end := max(grammar.node("Opening").ends(line, start), default=0)) and _opens(line, end):
        start = end
    while (first := _closing(grammar, line, start, stop)) is not None:
        stop = first
    if start >= stop or stop in grammar.node("Verdict").ends(line, start):
        return range(0)
    words = [at for at in range(start, stop) if at == start or not row[at].flags & GLUED]
    if len(words) > _MAX_WORDS or any(grammar.node("Sentence").ends(line, at) for at in words):
        return range(0)
    places = range(row[start].token, row[stop - 1].token + 1)
    return range(0) if tokens[places[-1]].word == "?" else places


def _closing(grammar: Grammar, line: Row, least: int, stop: int) -> int | None:
    starts = (at for at in range(max(least + 1, stop - _MAX_WORDS), stop) if _opens(line, at))
    return next((at for at in starts if stop in grammar.node("Closing").ends(line, at)), None)


def _opens(line: Row, at: int) -> bool:
    """Whether a token starts here, and no hyphen joins it to the last, as in "Al-Amin"."""
    piece, last = line.pieces[at], line.pieces[at - 1]
    is_joined = bool(piece.flags & GLUED) and "-" in (piece.word, last.word)
    return piece.token != last.token and not is_joined
