"""Decide which tokens are private. Whatever is in doubt is."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import groupby
from typing import TypeVar, TypeVarTuple

import regex

from pwcmoe.errors import DetectorError
from pwcmoe.privacy.codebook import Codebook
from pwcmoe.privacy.detector import Detector, Finding
from pwcmoe.privacy.gaps import ATTACHED, BETWEEN, close_gaps
from pwcmoe.privacy.ner import load_ner
from pwcmoe.privacy.policy import Policy
from pwcmoe.privacy.rules import BUILT_IN_RULES, PhraseList, Rule
from pwcmoe.privacy.tokens import Query
from pwcmoe.privacy.view import BLANK, PublicView, run_starts

_T = TypeVar("_T")
_Ts = TypeVarTuple("_Ts")
_Types = list[str | None]
_BATCH = 128

UNLISTED = "UNLISTED"
POLICY = "POLICY"
_REASONS = {
    UNLISTED: "not in the codebook",
    BETWEEN: "alone between two private words",
    ATTACHED: "joined to a private word, or a single letter beside one",
    POLICY: "the policy lists it as private",
    "PERSON": "reads as a person's name",
    "PLACE": "reads as a place",
    "ADDRESS": "reads as a street address",
}


@dataclass(frozen=True, slots=True)
class Span:
    """A private stretch of a query, in code points of the text as typed."""

    start: int
    end: int
    type: str

    @property
    def reason(self) -> str:
        return _REASONS.get(self.type, f"matches the {self.type} rule")


@dataclass(frozen=True, slots=True)
class Masked:
    """A query with the verdict on each token. It holds the secrets, so it stays on the device."""

    query: Query
    types: tuple[str | None, ...]
    """Why each token is private, or None if it is public."""

    @property
    def private(self) -> list[bool]:
        return [kind is not None for kind in self.types]

    @property
    def spans(self) -> list[Span]:
        spans = []
        for kind, group in groupby(zip(self.types, self.query.tokens, strict=True), lambda p: p[0]):
            if kind is not None:
                tokens = [token for _, token in group]
                spans.append(Span(tokens[0].start, tokens[-1].end, kind))
        return spans

    @property
    def redacted(self) -> str:
        parts, position = [], 0
        for span in self.spans:
            parts += [self.query.text[position : span.start], f"[{span.type}]"]
            position = span.end
        return "".join([*parts, self.query.text[position:]])

    @property
    def view_tokens(self) -> list[int]:
        """The token at which each position of the public view starts."""
        return run_starts(self.private)

    def view(self, codebook: Codebook) -> PublicView:
        tokens = self.query.tokens
        return PublicView(
            tuple(
                BLANK if self.types[i] else codebook.index(tokens[i].word) for i in self.view_tokens
            )
        )


class Mask:
    """Rules, then the codebook, then the NER over what is left.

    Without a codebook it is a plain redactor that leaks whatever the detectors miss: good for
    experiments and for reading training data, never for sending.
    """

    def __init__(
        self,
        codebook: Codebook | None,
        policy: Policy | None = None,
        detectors: Sequence[Detector] = (),
        added: Policy | None = None,
    ) -> None:
        """`added` is a second policy, which can only make more private."""
        policy = policy or Policy()
        both = [policy] if added is None else [policy, added]
        self._codebook = codebook
        self._off = {kind for kind in policy.types_off if not (added and added.types.get(kind))}
        self._allowed = policy.allowed_words
        self._rules: list[tuple[Detector, Set[str]]] = [
            *((rule, self._off) for rule in _own_rules(policy)),
            *((rule, added.types_off) for added in both[1:] for rule in _own_rules(added)),
            *((rule, self._off) for rule in (*detectors, *BUILT_IN_RULES)),
        ]
        self._ners = [load_ner(ner) for ner in dict.fromkeys(each.ner for each in both)]

    def __call__(self, text: str) -> Masked:
        return self._together([text])[0]

    def many(self, texts: Sequence[str]) -> Iterator[Masked]:
        """For training and measuring: the NER is several times faster on a batch."""
        for start in range(0, len(texts), _BATCH):
            yield from self._together(texts[start : start + _BATCH])

    def explain(self, text: str) -> Masked:
        """The same private tokens, with better names.

        The NER decides without seeing the words that are private already, so it reads the whole
        text once more to say which of those are names, places and addresses.
        """
        masked = self(text)
        names: _Types = [None] * len(masked.types)
        self._name([(masked.query, names)], hide=False)
        vague = (UNLISTED, BETWEEN, ATTACHED)
        pairs = zip(masked.types, names, strict=True)
        return Masked(masked.query, tuple((n or k) if k in vague else k for k, n in pairs))

    def _together(self, texts: Sequence[str]) -> list[Masked]:
        drafts = [(query, self._by_rules(query)) for query in map(Query, texts)]
        self._name(drafts, hide=self._codebook is not None)
        for query, types in drafts:
            close_gaps(query.tokens, types)
        return [Masked(query, tuple(types)) for query, types in drafts]

    def _by_rules(self, query: Query) -> _Types:
        types: _Types = [None] * len(query.tokens)
        hidden = _hidden(types)
        for rule, off in self._rules:
            name = rule.type if isinstance(rule, Rule) else type(rule).__name__
            if _guarded(name, _run_rule, rule, off, query, hidden, types):
                hidden = _hidden(types)
        if self._codebook is not None:
            for i, token in enumerate(query.tokens):
                if types[i] is None and self._codebook.index(token.word) == BLANK:
                    types[i] = UNLISTED
            close_gaps(query.tokens, types)
        return types

    def _name(self, drafts: Sequence[tuple[Query, _Types]], *, hide: bool) -> None:
        cases = [(q, _hidden(types) if hide else [False] * len(types)) for q, types in drafts]
        for ner in self._ners:
            found = _guarded("NER", ner.find_all, cases)
            for (query, types), findings in zip(drafts, found, strict=True):
                _flag(findings, self._off, query, types, self._allowed)


def _own_rules(policy: Policy) -> list[Detector]:
    patterns = (Rule(k, regex.compile(p), from_policy=True) for k, p in policy.patterns.items())
    return [PhraseList(POLICY, policy.private), *patterns]


def _run_rule(
    rule: Detector, off: Set[str], query: Query, hidden: list[bool], types: _Types
) -> bool:
    return _flag(rule.find(query, hidden), off, query, types, frozenset())


def _flag(
    findings: Iterable[Finding], off: Set[str], query: Query, types: _Types, spared: Set[str]
) -> bool:
    """Mark the findings' tokens, and say whether any was new."""
    changed = False
    for finding in findings:
        for i in () if finding.type in off else finding.tokens:
            if types[i] is None and query.tokens[i].word not in spared:
                types[i], changed = finding.type or POLICY, True
    return changed


def _hidden(types: _Types) -> list[bool]:
    return [kind is not None for kind in types]


def _guarded(name: str, detect: Callable[[*_Ts], _T], *arguments: *_Ts) -> _T:
    try:
        return detect(*arguments)
    except Exception as error:
        failure = type(error).__name__
    # Raised outside the handler: the detector's own error may quote the query.
    raise DetectorError(f"the detector {name} failed with {failure}; nothing was sent")
