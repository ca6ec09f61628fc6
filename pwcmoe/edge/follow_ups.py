"""Read a text as the answer to a question, such as "How much?" or "Shall I send it?"."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import get_args

from pwcmoe.edge.answer import Answer
from pwcmoe.edge.options import Options
from pwcmoe.edge.slots import MASK_TYPES, TEXT, Slot, SlotFinder, SlotReader, mark_credentials
from pwcmoe.edge.stretches import Stretch
from pwcmoe.edge.terms import type_by_name
from pwcmoe.edge.values.finding import find_values, read_line
from pwcmoe.edge.values.grammar import Grammar
from pwcmoe.edge.values.nodes import Line, Node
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
_NAME_KINDS = ("first", "last", "person")


def with_follow_up(answer: Answer, finder: SlotFinder, masked: Masked, options: Options) -> Answer:
    """A text that is no such answer keeps the edge's own label, and is `unsure`."""
    if options.expect is None:
        return answer
    name, role, kind = expected_slot(finder, options.expect)
    named = finder.mask.named(masked)
    if kind == CONFIRMATION:
        found = _confirmation(finder.lenient_grammar, named)
        label = AFFIRM if found and found[0].resolved else DENY
    else:
        wanted = Stretch(range(0), name, role)
        found, label = _values(finder, named, wanted, kind, answer.slots, options.now), INFORM
        found = list(mark_credentials(found, finder.mask, masked))
    taken = {i for slot in found for i in range(slot.start, slot.end)}
    others = [s for s in answer.slots if s.name != name and taken.isdisjoint(range(s.start, s.end))]
    slots = tuple(sorted([*found, *others], key=lambda slot: slot.start))
    if not found:
        return replace(answer, unsure=True, slots=slots)
    unsure = any(slot.resolved is None for slot in found)
    return replace(answer, label=label, confidence=1.0, unsure=unsure, slots=slots)


def expected_slot(finder: SlotFinder, expect: str) -> tuple[str, str | None, str | None]:
    """Its name, role and type."""
    key = expect.casefold()
    own = [*dict.fromkeys([*(kind.name for kind in finder.kinds), *finder.terms.slots])]
    if key == CONFIRMATION:
        return CONFIRMATION, None, CONFIRMATION
    for name in own:
        if name.casefold() == key:
            return name, None, finder.terms.type_of(name)
    for kind in finder.kinds:
        if kind.role and kind.role.casefold() == key:
            return kind.name, kind.role, finder.terms.type_of(kind.name)
    if expect.upper() in TYPES:
        return expect, None, MASK_TYPES.get(expect.upper(), key)
    if likely := type_by_name(expect):
        return expect, None, likely
    choices = ", ".join(dict.fromkeys([*own, *get_args(ValueType), CONFIRMATION]))
    raise PwcmoeError(f"this bundle cannot expect '{expect}'; choose from {choices}")


def _confirmation(grammar: Grammar, named: Masked) -> list[Slot]:
    """A no holds whatever follows it. A yes holds only if nothing else is said."""
    tokens = named.query.tokens
    line, at, said = read_line(grammar, named, range(len(tokens))), 0, list[str]()
    while at < len(line.pieces) - 1:
        ends = grammar.node("Verdict").ends(line, at)
        if end := max(ends, default=0):
            said += (name for name, _ in ends[end])
        elif (token := tokens[line.pieces[at].token]).is_word or token.word in "?¿":
            said.append("other")
        at = end or at + 1
    first = next((word for word in said if word != "yes"), None)
    if "doubt" in said or not said or first == "other" or (first == "stop" and "yes" in said):
        return []
    if first and said[-1] == "yes" and "other" not in said and said[0] != "yes":
        return []
    start, end = tokens[0].start, tokens[-1].end
    text = named.query.text[start:end]
    # With other words it could hold anything, so it is the first word that stands for it.
    end, text = (tokens[0].end, tokens[0].cased) if "other" in said else (end, text)
    return [
        Slot(
            CONFIRMATION,
            start,
            end,
            named.query.text[start:end],
            None,
            False,
            CONFIRMATION,
            not first,
        )
    ]


def _values(
    finder: SlotFinder,
    named: Masked,
    wanted: Stretch,
    kind: str | None,
    slots: Sequence[Slot],
    now: datetime | None,
) -> list[Slot]:
    grammar, query = finder.lenient_grammar, named.query
    lines = lines_of(query)
    values = [v for line in lines for v in find_values(grammar, named, line, kind)]
    reader = SlotReader(finder, named, values, now)
    whole = read_line(grammar, named, range(len(query.tokens)))
    refused = {
        whole.pieces[end].token
        for at in range(len(whole.pieces) - 1)
        for end in grammar.node("Not").ends(whole, at)
    }
    terms = [t for t, names in finder.terms.find(query, lines) if wanted.name in names]
    bare = _bare(grammar, named, whole) if len(lines) == 1 else range(0)
    if terms and not (kind == "name" and bare):
        found = [reader.own(wanted._replace(tokens=t)) for t in terms if t.start not in refused]
        return found if len(found) == 1 else []
    if kind in get_args(ValueType):
        read = [(v, reader.resolve(v)) for v in values if v.tokens.start not in refused]
        timed = kind in ("date", "time") and not any(r.type == kind for _, r in read)
        read = [
            (value, reading)
            for value, reading in read
            if reading.type == kind
            # Rasa's `time` is a date too, and the mask's NUMBER an amount.
            or (kind, reading.type) == ("number", "amount")
            or (
                timed
                and (kind, reading.type) == ("time", "date")
                and wanted.name in finder.terms.slots
            )
        ]
        # A number with its currency outweighs one that is only said to be an amount.
        read = [pair for pair in read if "guessed" not in pair[0].fields] or read
        if kind == "name" and len(read) < 2 and _is_name(finder.language, named, bare):
            return [reader.own(wanted._replace(tokens=bare))]
        if kind != "name" and any(value.link is None for value, _ in read[1:]):
            return []
        return [reader.slot(wanted._replace(tokens=v.tokens), reading) for v, reading in read]
    typed = [slot for slot in slots if slot.name.casefold() == wanted.name.casefold()]
    if bare and not (kind and typed):
        text = Reading(kind or TEXT, plain_text(query, bare))
        stretch = wanted._replace(tokens=bare)
        listed = finder.terms.slots.get(wanted.name)
        is_closed = listed is not None and bool(listed.patterns)
        if not is_closed and (kind is None or any(named.types[i] for i in bare)):
            return [reader.slot(stretch, text) if kind else reader.own(stretch)]
    return [replace(slot, name=wanted.name, role=wanted.role or slot.role) for slot in typed]


def _bare(grammar: Grammar, named: Masked, line: Line) -> range:
    """The few words that are left between "it's" and "please", unless they make a sentence."""
    row, tokens = line.pieces, named.query.tokens
    start, stop = 0, len(row) - 1
    while end := max(grammar.node("Opening").ends(line, start), default=0):
        start = end
    while (first := _ending_at(grammar.node("Closing"), line, start, stop)) is not None:
        stop = first
    if start >= stop:
        return range(0)
    places = range(row[start].token, row[stop - 1].token + 1)
    if sum(tokens[i].is_word and not tokens[i].glued for i in places) > _MAX_WORDS:
        return range(0)
    said = (grammar.node("Sentence"), grammar.node("Verdict"))
    alone = (at for at in range(start, stop) if not tokens[row[at].token].glued)
    if any(said[0].ends(line, at) for at in alone) or stop in said[1].ends(line, start):
        return range(0)
    return range(0) if tokens[places[-1]].word == "?" else places


def _ending_at(node: Node, line: Line, least: int, stop: int) -> int | None:
    starts = range(max(least, stop - _MAX_WORDS), stop)
    return next((at for at in starts if stop in node.ends(line, at)), None)


def _is_name(language: str, named: Masked, places: range) -> bool:
    """Its first word is a name or unlisted, and each other one is too, or has a capital."""
    words = [i for i in places if named.query.tokens[i].is_word]
    marks = {named.query.tokens[i].word for i in places if i not in words}
    if not words or not marks <= {"-", "."}:
        return False
    kind_of = load_language(language).kind if language in codes() else lambda _: "word"
    particles = []
    for i in words:
        token = named.query.tokens[i]
        kind = kind_of(token.word)
        if any(map(str.isnumeric, token.word)):
            return False
        listed = kind in _NAME_KINDS or named.types[i] == "PERSON"
        particles.append(listed or (kind in (None, "place") and named.types[i] is not None))
        if not particles[-1] and not (token.cased[0].isupper() or len(token.word) <= 3):
            return False
    return particles[0] or (
        len(words) > 1
        and all(named.query.tokens[i].cased[0].isupper() for i in words)
        and particles[-1]
    )
