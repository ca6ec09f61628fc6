"""Decide which tokens are private. Whatever is in doubt is."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from typing import NamedTuple, TypeVar, TypeVarTuple

import regex

from pwcmoe.errors import DetectorError
from pwcmoe.mask.built_in import BuiltIn, built_in
from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.cues import Cues
from pwcmoe.mask.detector import Case, Detector, Finding
from pwcmoe.mask.forms import CERTAIN_FORMS, LIKELY_FORMS
from pwcmoe.mask.gaps import ATTACHED, BETWEEN, chunks, close_gaps
from pwcmoe.mask.languages import ENGLISH
from pwcmoe.mask.masked import DOUBTED, NEAR_PASSWORD, POLICY, UNLISTED, Masked
from pwcmoe.mask.ner import Ner, load_ner
from pwcmoe.mask.policy import Policy
from pwcmoe.mask.rules import PhraseList, Rule
from pwcmoe.mask.sentences import Breaks
from pwcmoe.mask.tagger import Tagger
from pwcmoe.mask.tokens import Query, Token
from pwcmoe.mask.transcript import doubted_tokens
from pwcmoe.mask.view import BLANK

_T = TypeVar("_T")
_Ts = TypeVarTuple("_Ts")
_Types = list[str | None]
_BATCH = 128
_VAGUE = frozenset((UNLISTED, DOUBTED, BETWEEN, ATTACHED))
_BROAD = ("NUMBER", "SPELLED", "ADDRESS", NEAR_PASSWORD)
"""A cue rule's types that give way to a number's form."""


class _Draft(NamedTuple):
    query: Query
    breaks: Breaks
    types: _Types
    """What is private so far."""
    names: _Types
    """What the rules would call each token."""


class Mask:
    """The policy, the codebook, the cue rules, and then the tagger over what is left.

    Without a codebook it is a plain redactor that leaks whatever the detectors miss: good for
    experiments and for reading training data, never for sending.
    """

    def __init__(
        self,
        codebook: Codebook | None,
        policy: Policy | None = None,
        detectors: Sequence[Detector] = (),
        added: Policy | None = None,
        *,
        language: str | BuiltIn = ENGLISH,
    ) -> None:
        """`added` is a second policy, which can only make more private."""
        policy = policy or Policy()
        both = [policy] if added is None else [policy, added]
        self._codebook = codebook
        self.off = {k for k in policy.types_off if not (added and added.switches.get(k))}
        self.allowed = policy.allowed_words
        self.rules: list[tuple[Detector, Set[str]]] = [
            *((rule, self.off) for rule in own_rules(policy)),
            *((rule, added.types_off) for added in both[1:] for rule in own_rules(added)),
            *((rule, self.off) for rule in detectors),
        ]
        own = built_in(language) if isinstance(language, str) else language
        self.cues = own.cues
        self.one_letter_words = frozenset(self.cues.words("one_letter_word"))
        self.never_repeated = {*self.cues.words("particle"), *self.allowed}
        self.ners: dict[str, Ner] = {
            ner: own.tagger if ner == "builtin" else load_ner(ner)
            for ner in (each.ner for each in both)
            if ner != "none"
        }

    def __call__(self, text: str) -> Masked:
        return self._together([text])[0]

    def many(self, texts: Sequence[str]) -> Iterator[Masked]:
        """For training and measuring: a spaCy pipeline is several times faster on a batch."""
        for start in range(0, len(texts), _BATCH):
            yield from self._together(texts[start : start + _BATCH])

    def explain(self, text: str) -> Masked:
        return self.named(self(text))

    def named(self, masked: Masked) -> Masked:
        """The same private tokens, with better names.

        The NER decides without seeing the words that are private already, so it reads the whole
        text once more to say which of those are names, places and addresses.
        """
        if _VAGUE.isdisjoint(masked.types):
            return masked
        if not masked.renamed:
            query, names = masked.query, list[str | None]([None] * len(masked.types))
            self._tag([_Draft(query, self.cues.breaks(query), names, [])], hide=False)
            pairs = zip(masked.types, names, strict=True)
            types = [(name or kind) if kind in _VAGUE else kind for kind, name in pairs]
            masked.renamed.append(_finished(query, types))
        return masked.renamed[0]

    def _together(self, texts: Sequence[str]) -> list[Masked]:
        drafts = [self._by_rules(query) for query in map(Query, texts)]
        self._tag(drafts, hide=self._codebook is not None)
        for query, breaks, types, names in drafts:
            self._repeat_names(query.tokens, types)
            for i in doubted_tokens(query):
                types[i] = types[i] or DOUBTED
            close_gaps(query.tokens, types, self.one_letter_words)
            if any(types) and self._codebook is not None and self.cues.last_rules:
                self._attach(query.tokens, breaks, types)
            for i, name in enumerate(names):
                if types[i] in _VAGUE:
                    types[i] = name or types[i]
        return [_finished(draft.query, draft.types) for draft in drafts]

    def by_policy(self, query: Query) -> _Types:
        """What the policy's phrases and patterns, and the user's own detectors, hide."""
        types: _Types = [None] * len(query.tokens)
        for rule, off in self.rules:
            name = rule.type if isinstance(rule, Rule) else type(rule).__name__
            guarded(name, _run_rule, rule, off, query, types)
        return types

    def _by_rules(self, query: Query) -> _Draft:
        tokens, breaks, types = query.tokens, self.cues.breaks(query), self.by_policy(query)
        cued = [found for found in self.cues.find(tokens, breaks) if found[0] not in self.off]
        names = self._names(query, cued)
        if self._codebook is None:
            types = [kind or name for kind, name in zip(types, names, strict=True)]
            return _Draft(query, breaks, types, names)
        for i, token in enumerate(tokens):
            if types[i] is None and self._codebook.index(token.word) == BLANK:
                types[i] = UNLISTED
        if any(types):
            cued = list(self.cues.find(tokens, breaks, _unreadable(self.cues, tokens, types)))
        for kind, places in cued:
            for i in () if kind in self.off else places:
                if types[i] is None:
                    types[i] = names[i] or (kind if kind == NEAR_PASSWORD else ATTACHED)
        close_gaps(tokens, types, self.one_letter_words)
        return _Draft(query, breaks, types, names)

    def _attach(self, tokens: Sequence[Token], breaks: Breaks, types: _Types) -> None:
        """The last rules see every secret as a placeholder, whichever detector found it."""
        for _, places in self.cues.find(tokens, breaks, _hidden(types), last=True):
            for i in places:
                types[i] = types[i] or ATTACHED
        close_gaps(tokens, types, self.one_letter_words)

    def _names(self, query: Query, cued: list[tuple[str, list[int]]]) -> _Types:
        """From the whole text, secrets included. So these may name a token, but never hide it."""
        names: _Types = [None] * len(query.tokens)
        if not cued and not any(map(str.isnumeric, set("".join(t.word for t in query.tokens)))):
            return names
        numbers = [i for i, t in enumerate(query.tokens) if any(map(str.isnumeric, t.word))]

        def by_form(rules: Sequence[Rule]) -> list[tuple[str, range]]:
            return [(f.type, f.tokens) for rule in rules if numbers for f in rule.find(query, ())]

        for kind, places in (
            *by_form(CERTAIN_FORMS),
            *(found for found in cued if found[0] not in _BROAD),
            *by_form(LIKELY_FORMS),
            *(found for found in cued if found[0] in _BROAD),
            ("NUMBER", numbers),
        ):
            for i in () if kind in self.off else places:
                names[i] = names[i] or kind
        return names

    def _tag(self, drafts: Sequence[_Draft], *, hide: bool) -> None:
        cases = [(d.query, _hidden(d.types) if hide else [False] * len(d.types)) for d in drafts]
        for ner in self.ners.values():
            found = guarded("NER", _run_ner, ner, cases, drafts)
            for draft, findings in zip(drafts, found, strict=True):
                flag(findings, self.off, draft.query, draft.types, self.allowed)

    def _repeat_names(self, tokens: Sequence[Token], types: _Types) -> None:
        """A name that was found once is private wherever it recurs."""
        if "PERSON" in types:
            stems = [token.word.removesuffix("'s") for token in tokens]
            named = (stem for stem, kind in zip(stems, types, strict=True) if kind == "PERSON")
            found = {stem for stem in named if len(stem) > 1} - self.never_repeated
            for i, stem in enumerate(stems):
                # German writes a possessive with no apostrophe.
                if types[i] is None and not found.isdisjoint((stem, stem.removesuffix("s"))):
                    types[i] = "PERSON"


def _unreadable(cues: Cues, tokens: Sequence[Token], types: _Types) -> list[bool]:
    """Each secret and the marks joined to it, so that its spelling does not move its neighbours.

    A cue stays readable even if it is private, and so does a comma that ends the clause.
    """
    hidden = [False] * len(tokens)
    for chunk in chunks(tokens):
        others = [i for i in chunk if not cues.reads(tokens[i])]
        if any(types[i] and tokens[i].is_word for i in others):
            for i in others:
                hidden[i] = i != chunk[-1] or tokens[i].word not in cues.clause_ends
    return hidden


def _run_ner(ner: Ner, cases: Sequence[Case], drafts: Sequence[_Draft]) -> list[list[Finding]]:
    if not isinstance(ner, Tagger):
        return ner.find_all(cases)
    pairs = zip(drafts, cases, strict=True)
    return [list(ner.find(query.tokens, hidden, draft.breaks)) for draft, (query, hidden) in pairs]


def _finished(query: Query, types: _Types) -> Masked:
    """A mark inside one value, as in 1,200 or Jean-Luc, takes that value's type."""
    tokens = query.tokens
    for i in range(1, len(tokens) - 1):
        inside = types[i] == ATTACHED and tokens[i].glued and tokens[i + 1].glued
        if inside and not tokens[i].is_word and types[i - 1] == types[i + 1]:
            types[i] = types[i - 1]
    return Masked(query, tuple(types))


def own_rules(policy: Policy) -> list[Detector]:
    patterns = (Rule(k, regex.compile(p), from_policy=True) for k, p in policy.patterns.items())
    phrases = policy.sealed().private_digests
    return [*([PhraseList(POLICY, phrases)] if phrases else []), *patterns]


def _run_rule(rule: Detector, off: Set[str], query: Query, types: _Types) -> None:
    flag(rule.find(query, _hidden(types)), off, query, types, frozenset())


def flag(
    findings: Iterable[Finding], off: Set[str], query: Query, types: _Types, spared: Set[str]
) -> None:
    for finding in findings:
        for i in () if finding.type in off else finding.tokens:
            if types[i] is None and query.tokens[i].word not in spared:
                types[i] = finding.type or POLICY


def _hidden(types: _Types) -> list[bool]:
    return [kind is not None for kind in types]


def guarded(name: str, detect: Callable[[*_Ts], _T], *arguments: *_Ts) -> _T:
    try:
        return detect(*arguments)
    except Exception as error:
        failure = type(error).__name__
    # Raised outside the handler: the detector's own error may quote the query.
    raise DetectorError(f"the detector {name} failed with {failure}; nothing was sent")
