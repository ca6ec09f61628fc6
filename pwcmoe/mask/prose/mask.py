"""Decide which stretches of prose are private. A word that no list knows is."""

from collections.abc import Sequence

from pwcmoe.mask.languages import ENGLISH
from pwcmoe.mask.mask import Mask, flag, guarded
from pwcmoe.mask.masked import Span
from pwcmoe.mask.prose.capitals import hide_capitals
from pwcmoe.mask.prose.cued import ProseCues, hide_cued
from pwcmoe.mask.prose.echoes import hide_echoes, parted
from pwcmoe.mask.prose.joins import join_neighbours
from pwcmoe.mask.prose.links import hide_links
from pwcmoe.mask.prose.lower_case import hide_lower_case
from pwcmoe.mask.prose.numbers import hide_numbers
from pwcmoe.mask.prose.page import NAME, NAMES, NUMBER, ORGANIZATION, WORD, Page
from pwcmoe.mask.prose.postal import hide_postal
from pwcmoe.mask.prose.spans import Secret, secrets_of, span_of
from pwcmoe.mask.prose.tagged import hide_tagged
from pwcmoe.mask.prose.vocabulary import Kind, vocabulary
from pwcmoe.mask.tagger import Tagger

_RELEASABLE = frozenset((*NAMES, NUMBER))
"""The types that a policy's `allow` lifts. A word inside an address or a password stays hidden."""


class ProseMask:
    """A mask's policy, cue rules and NER, with a dictionary in place of its codebook."""

    def __init__(self, mask: Mask, language: str = ENGLISH) -> None:
        self._mask, self._cues = mask, ProseCues(mask.cues)
        self._vocabulary = vocabulary(language)

    def secrets(self, text: str) -> list[Span]:
        """In order, and not overlapping. The text may be of any length."""
        page = Page(text, self._vocabulary, self._mask.cues)
        by_policy = self._mask.by_policy(page.query)
        self._detect(page, by_policy)
        secrets = self._secrets(page, by_policy)
        if hide_echoes(page, secrets):
            secrets = self._secrets(page, by_policy)
        return [span_of(page, secret) for secret in parted(page, secrets)]

    def is_common(self, word: str) -> bool:
        """Whether a word in lower case may be sent, where nothing around it makes it a secret."""
        return word in self._vocabulary.kinds or word in self._mask.allowed

    def _detect(self, page: Page, by_policy: Sequence[str | None]) -> None:
        page.types[:] = by_policy
        hide_links(page)
        hide_numbers(page)
        hide_capitals(page, self._vocabulary.capital_nouns)
        for i in [i for i, kind in enumerate(page.kinds) if kind == Kind.UNLISTED]:
            page.hide(i, i + 1, NAME if page.is_capital(i) else WORD)
        hide_lower_case(page)
        self._release(page, by_policy)
        found = self._cues.find(page)
        # Where two rules find one word, a type that is turned off must not name it.
        hide_cued(page, sorted(found, key=lambda finding: self._is_off(finding[0])))
        for ner in self._mask.ners.values():
            if isinstance(ner, Tagger):
                guarded("NER", hide_tagged, page, ner)
            else:
                hidden = [kind is not None for kind in page.types]
                [findings] = guarded("NER", ner.find_all, [(page.query, hidden)])
                flag(findings, self._mask.off, page.query, page.types, self._mask.allowed)
        self._release(page, by_policy)
        join_neighbours(page)
        hide_postal(page)

    def _release(self, page: Page, by_policy: Sequence[str | None]) -> None:
        allowed = self._mask.allowed
        for i in page.private() if allowed else ():
            is_allowed = page.words[i] in allowed or page.tokens[i].word in allowed
            if is_allowed and page.types[i] in _RELEASABLE and not by_policy[i]:
                page.types[i] = None

    def _secrets(self, page: Page, by_policy: Sequence[str | None]) -> list[Secret]:
        self._release(page, by_policy)
        kept = []
        for secret in secrets_of(page, self._vocabulary):
            tokens = secret.tokens
            is_off = self._is_off(secret.type) and not any(by_policy[tokens.start : tokens.stop])
            if is_off and all(self._may_go(page.types[i]) for i in tokens):
                page.types[tokens.start : tokens.stop] = [None] * len(tokens)
            else:
                kept.append(secret)
        return kept

    def _is_off(self, kind: str) -> bool:
        return ("EMPLOYER" if kind == ORGANIZATION else kind) in self._mask.off

    def _may_go(self, kind: str | None) -> bool:
        return kind is None or kind in (NAME, WORD, NUMBER) or self._is_off(kind)
