"""Cue rules: patterns over tokens, read from a language's `cues.toml`.

docs/languages.md gives the notation. A set of tokens is an integer with one bit for each, so a
rule costs two passes over its steps, whatever the query holds. Every match counts, not only the
first or the longest.
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import NamedTuple

from pwcmoe.errors import DetectorError
from pwcmoe.mask.gaps import ATTACHED
from pwcmoe.mask.sentences import STOPS, Break, Breaks, find_breaks
from pwcmoe.mask.tokens import PLACEHOLDER, Query, Token

_VERSION = 2
_DIGITS = {"digits": 1, "digits3": 3, "digits6": 6}
BUILT_IN_NAMES = (*"any edge word mark letter capital glued joins private".split(), *_DIGITS)
SENTENCE_NAMES = ("line_break", "pause", "uppercase")
"""More built-in names, for rules that know where sentences end."""
_BREAK_NAMES = {
    Break.SENTENCE: ("edge",),
    Break.PAUSE: ("edge", "pause"),
    Break.LINE: ("edge", "line_break"),
}
_MAX_GROUPS = 8
_STEP = re.compile(r"(\[?)([a-z][a-z\d_|&-]*)(?:(\?)|\{(\d+),(\d+)\})?(\]?)")

_Class = tuple[tuple[tuple[str, bool], ...], ...]
"""Alternatives, each the names that a token must have (True) or lack (False)."""


class _Step(NamedTuple):
    name: str
    optional: bool
    hides: bool


@dataclass(frozen=True, slots=True)
class _Rule:
    type: str
    steps: tuple[_Step, ...]
    needs: frozenset[str]
    """Names without which it cannot match."""
    needs_one_of: tuple[frozenset[str], ...]


class _Index:
    """Finds the rules that lack none of their needs, without asking each."""

    def __init__(self, rules: Sequence[_Rule]) -> None:
        # A rule has a bit for each need, and above them one that adding 1 reaches if all are set.
        self._meets: dict[str, int] = defaultdict(int)
        self._rule_at: dict[int, _Rule] = {}
        self._firsts = self._lasts = bit = 0
        for rule in rules:
            self._firsts |= 1 << bit
            for group in (*([name] for name in rule.needs), *rule.needs_one_of):
                for name in group:
                    self._meets[name] |= 1 << bit
                bit += 1
            self._lasts |= 1 << bit
            bit += 1
            self._rule_at[bit] = rule

    def possible(self, names: Iterable[str]) -> list[_Rule]:
        met, rules = 0, []
        for name in names:
            met |= self._meets.get(name, 0)
        whole = (met + self._firsts) & self._lasts
        while bit := whole.bit_length():
            rules.append(self._rule_at[bit])
            whole ^= 1 << (bit - 1)
        return rules[::-1]


class _Members(dict[str, int]):
    """The tokens that have each name. A class's are worked out when a rule first asks."""

    def __init__(self, known: dict[str, int], classes: dict[str, _Class]) -> None:
        super().__init__(known)
        self.classes = classes

    def __missing__(self, name: str) -> int:
        members = 0
        for alternative in self.classes.get(name, ()):
            bits = -1
            for part, wanted in alternative:
                bits &= self[part] if wanted else ~self[part]
            members |= bits
        self[name] = members
        return members


class Cues:
    def __init__(self, source: bytes) -> None:
        stored = tomllib.loads(source.decode())
        if stored["version"] not in (1, _VERSION):
            raise DetectorError(f"the cue rules have format {stored['version']}; upgrade pwcmoe")
        # Rules of format 1 were written to read a query as one row of tokens.
        self.knows_sentences: bool = stored["version"] > 1
        self.built_in_names = BUILT_IN_NAMES + SENTENCE_NAMES * self.knows_sentences
        self.sets = {name: _phrases(listed) for name, listed in stored["words"].items()}
        self._sets_of: dict[str, list[str]] = defaultdict(list)
        self._starting: dict[tuple[str, ...], list[tuple[tuple[str, ...], str]]] = defaultdict(list)
        for name, phrases in self.sets.items():
            for phrase in phrases:
                if len(phrase) == 1:
                    self._sets_of[phrase[0]].append(name)
                else:
                    self._starting[phrase[:2]].append((phrase, name))
        self.known = {word for phrases in self.sets.values() for p in phrases for word in p}
        self.classes: dict[str, _Class] = {}
        for name, written in stored["classes"].items():
            self.classes[name] = self._class(written)
        self.rules = [self._rule(kind, written) for kind, written in stored["rules"]]
        self.last_rules = [self._rule(ATTACHED, rule) for rule in stored.get("last_rules", ())]
        self._indices = _Index(self.rules), _Index(self.last_rules)
        self.runs_on, self.shortened, self.clause_ends = (
            frozenset(self.words(name) if self.knows_sentences else ())
            for name in ("runs_on", "shortened", "comma")
        )

    def words(self, name: str) -> list[str]:
        """The single words of a set."""
        return [phrase[0] for phrase in self.sets.get(name, ()) if len(phrase) == 1]

    def reads(self, token: Token) -> bool:
        """Whether it is a word that a rule could know as more than a secret."""
        is_letter = len(token.word) == 1 and token.word.isalpha()
        return is_letter or (token.is_word and token.word in self.known)

    def breaks(self, query: Query) -> Breaks:
        return find_breaks(query, self.runs_on, self.shortened) if self.knows_sentences else {}

    def find(
        self,
        tokens: Sequence[Token],
        breaks: Breaks,
        hidden: Sequence[bool] | None = None,
        *,
        last: bool = False,
    ) -> Iterator[tuple[str, list[int]]]:
        """Each rule that matches, in the file's order: its type, and the tokens that it hides.

        The rules read one placeholder for each `hidden` run.
        """
        shown, starts = _shown(tokens, breaks, hidden)
        having = _Members(self._having(shown), self.classes)
        for rule in self._indices[last].possible(having):
            if found := _match(rule.steps, having) & having["any"]:
                bits = f"{found >> 1:b}"[::-1]
                yield rule.type, [starts[i] for i, bit in enumerate(bits) if bit == "1"]

    def _having(self, shown: Sequence[Token | Break]) -> dict[str, int]:
        """Position i is bit i + 1. The bits on either side stand for the query's two edges."""
        having: dict[str, int] = defaultdict(int)
        words, opens = tuple(getattr(token, "word", "") for token in shown), True
        for i, token in enumerate(shown):
            bit = 2 << i
            if isinstance(token, Break):
                opens = True
                for name in _BREAK_NAMES[token]:
                    having[name] |= bit
                continue
            word = token.word
            if len(word) > 1 and word == token.cased and word.isascii() and word.isalpha():
                # As most are, it is a plain word in lower case.
                opens = False
                having["word"] |= bit
                if token.glued:
                    having["glued"] |= bit
            else:
                names = _classes_of(token, opens)
                opens = word in STOPS or (opens and "mark" in names)
                if self.knows_sentences and token.cased[0].isupper():
                    names.append("uppercase")
                for name in names:
                    having[name] |= bit
            for name in self._sets_of.get(word, ()):
                having[name] |= bit
            for phrase, name in self._starting.get(words[i : i + 2], ()):
                if words[i : i + len(phrase)] == phrase:
                    having[name] |= ((2 << len(phrase)) - 2) << i
        having["any"] = (2 << len(words)) - 2 - having["edge"]
        having["edge"] |= (2 << len(words)) + 1
        having["joins"] = having["glued"] >> 1
        return having

    def _class(self, written: str) -> _Class:
        parsed = tuple(
            tuple((name, sign != "-") for sign, name in re.findall(r"([&-]?)(\w+)", alternative))
            for alternative in written.split("|")
        )
        for name, _ in sum(parsed, ()):
            if name not in (*self.built_in_names, *self.sets, *self.classes):
                raise DetectorError(f"the cue rules use '{name}', which they do not define")
        return parsed

    def _rule(self, kind: str, written: str) -> _Rule:
        steps, hides = list[_Step](), False
        for part in written.split():
            if (found := _STEP.fullmatch(part)) is None:
                raise DetectorError(f"the cue rule '{written}' has a bad step, '{part}'")
            opens, name, optional, least, most, closes = found.groups()
            if not name.isidentifier():
                self.classes[name] = self._class(name)
            self._class(name)
            hides = hides or bool(opens)
            needed = int(least or not optional)
            steps += [_Step(name, n >= needed, hides) for n in range(int(most or 1))]
            hides = hides and not closes
        groups = {group for step in steps if not step.optional for group in self._needs(step.name)}
        alone = frozenset(name for group in groups if len(group) == 1 for name in group)
        return _Rule(kind, tuple(steps), alone, tuple(g for g in groups if g.isdisjoint(alone)))

    def _needs(self, name: str) -> list[frozenset[str]]:
        """Groups of sets and built-in names. A token of this name has one of each group."""
        if name not in self.classes:
            return [frozenset([name])]
        each = (
            [group for part, wanted in alternative if wanted for group in self._needs(part)]
            for alternative in self.classes[name]
        )
        return [frozenset().union(*groups) for groups in islice(product(*each), _MAX_GROUPS)]


def _shown(
    tokens: Sequence[Token], breaks: Breaks, hidden: Sequence[bool] | None
) -> tuple[Sequence[Token | Break], Sequence[int]]:
    """What the rules read, and the token at which each position starts."""
    if hidden is None and not breaks:
        return tokens, range(len(tokens))
    shown, starts = list[Token | Break](), list[int]()
    for i, token in enumerate(tokens):
        if i in breaks:
            shown.append(breaks[i])
            starts.append(i)
        elif hidden and i and hidden[i] and hidden[i - 1]:
            continue
        hides = hidden and hidden[i]
        shown.append(Token(0, 0, PLACEHOLDER, PLACEHOLDER, token.glued) if hides else token)
        starts.append(i)
    return shown, starts


def _phrases(listed: str | list[str]) -> list[tuple[str, ...]]:
    entries = listed.split(",") if isinstance(listed, str) else listed
    return [words for entry in entries if (words := tuple(t.word for t in Query(entry).tokens))]


def _classes_of(token: Token, opens_a_sentence: bool) -> list[str]:
    names = ["glued"] if token.glued else []
    if token.word == PLACEHOLDER:
        return [*names, "private", "word", *_DIGITS]
    if not token.word[0].isalnum():
        return [*names, "mark"]
    if not token.word.isalpha():
        count = sum(character.isnumeric() for character in token.word)
        names += [name for name, least in _DIGITS.items() if count >= least]
    elif len(token.word) == 1:
        names.append("letter")
    if token.cased[0].isupper() and token.cased[1:2].islower() and not opens_a_sentence:
        names.append("capital")
    return [*names, "word"]


def _match(steps: Sequence[_Step], having: _Members) -> int:
    """The tokens that a hiding step takes in any match. A bit is the place before its token."""
    reached, places = [], -1
    for name, optional, _ in steps:
        reached.append(places)
        if not (places := (places & having[name]) << 1 | (places if optional else 0)):
            return 0
    hidden, finishing = 0, -1
    for (name, optional, hides), before in zip(reversed(steps), reversed(reached), strict=True):
        taken = finishing >> 1 & having[name]
        hidden |= taken & before if hides else 0
        finishing = taken | (finishing if optional else 0)
    return hidden
