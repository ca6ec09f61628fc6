"""What the edge's own experts read: with a gate, the requests above all, and every name alike.

They see the secrets, so they decide nothing that is sent.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from pwcmoe.bundle.evidence import ALONE
from pwcmoe.edge.corrections import Meant
from pwcmoe.edge.local import LocalModel, LocalResult
from pwcmoe.edge.relevance import CLEAR, FAINT, Relevance
from pwcmoe.edge.requests import Piece, pieces_of
from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.gaps import ATTACHED, BETWEEN
from pwcmoe.mask.mask import Mask
from pwcmoe.mask.masked import UNLISTED, Masked
from pwcmoe.wire.uplink import Floats

NAMES = ("PERSON", "PLACE", "ADDRESS", "EMPLOYER", "EMAIL", "URL", "USERNAME", "PASSWORD")
PARTS = (*NAMES, ATTACHED, BETWEEN)


class Read(NamedTuple):
    words: list[str]
    kinds: list[str | None]
    """Why each is private."""
    penalties: list[float]


class Reading:
    def __init__(
        self,
        local: LocalModel,
        mask: Mask,
        codebook: Codebook,
        correct: Callable[[Masked], Meant],
        masked: Masked,
        relevance: Relevance | None,
    ) -> None:
        meant = correct(masked)
        named = masked if relevance is None else _with_names(masked, mask, meant)
        self.meant = meant = meant if named.types == masked.types else correct(named)
        self._local, self._relevance = local, relevance
        self._spelt = Read(meant.words, meant.kinds(named), [0.0] * len(meant.words))
        self._masked, self._codebook = masked, codebook
        self._penalties, self._begins = self._spelt.penalties, list[float]()
        if relevance is not None:
            self._penalties, self._begins = relevance.penalties, list(relevance.begins)
            if len(starts := masked.view_tokens) < (count := len(meant.words)):
                runs = list(enumerate(map(range, starts, [*starts[1:], count])))
                self._penalties = [relevance.penalties[p] for p, run in runs for _ in run]
                self._begins = [relevance.begins[p] for p, run in runs for _ in run]
        self.tokens = [i for i, penalty in enumerate(self._penalties) if penalty <= FAINT]
        """Those that are read."""

    @cached_property
    def whole(self) -> Read:
        return self._of(self.tokens)

    @cached_property
    def own(self) -> LocalResult:
        found = self._local.read(*self.whole)
        if self._relevance is None or found.partial.log_mass <= self._relevance.log_odds:
            return found
        if all(self._masked.types) and any(self.whole.words):
            # The gate has seen nothing but a blank.
            return found
        # A label fits only if the gate, too, finds a request. Typos may have hidden one from it.
        odds = self._relevance.log_odds
        if self.meant.private != self._masked.private:
            corrected = self._local.relevance(self.meant.view(self._codebook).indices)
            odds = max(odds, (corrected or self._relevance).log_odds)
        inside = min(found.partial.log_mass, odds)
        return LocalResult(replace(found.partial, log_mass=inside), found.choices, found.tags)

    @cached_property
    def tags(self) -> Sequence[int]:
        """Slots are found in all of the text, as it is spelled."""
        return (self.own if self.whole == self._spelt else self._local.read(*self._spelt)).tags

    @cached_property
    def clear(self) -> list[int]:
        """The tokens that clearly belong to a request."""
        return [i for i in self.tokens if self._penalties[i] <= CLEAR]

    @cached_property
    def pieces(self) -> list[Piece]:
        """The requests, if there are several."""

        def chances(tokens: Sequence[int]) -> Floats:
            return self._local.merge(self._local.read(*self._of(tokens)).partial, None, ALONE)

        has_request = self._relevance is not None and self._relevance.kept
        return pieces_of(self.clear, self._begins, chances) if has_request else []

    def _of(self, tokens: Sequence[int]) -> Read:
        if self._relevance is None:
            return self._spelt
        words, kinds, _ = self._spelt
        words, kinds = [words[i] for i in tokens], [kinds[i] for i in tokens]
        return without_names(Read(words, kinds, [self._penalties[i] for i in tokens]))


def _with_names(masked: Masked, mask: Mask, meant: Meant) -> Masked:
    """A name must not be corrected, or read, as if it were a word. But the tagger also takes some
    slips for names, and any unknown word that stands alone."""
    if all(masked.types) or (named := mask.named(masked)) is masked:
        return masked
    tokens, types = masked.query.tokens, list(named.types)
    for i in (i for i, left in enumerate(meant.private) if masked.types[i] and not left):
        if not (cased := tokens[i].cased)[0].isupper():
            types[i] = masked.types[i]
        elif types[i] == UNLISTED and i and tokens[i - 1].is_word and cased[1:2].islower():
            # Inside a sentence, a capital marks a name that the tagger has missed.
            types[i] = NAMES[0]
    return replace(masked, types=tuple(types))


def without_names(read: Read) -> Read:
    """A row of names, with whatever is hidden only for touching them, becomes one empty word.

    The tagger tells a person from a place by spelling too, so they all get one kind.
    """
    if not any(read.kinds):
        return read
    found = Read([], [], [])
    for _, group in groupby(zip(*read, strict=True), lambda token: token[1] in PARTS):
        row = list(group)
        is_name = any(kind in NAMES for _, kind, _ in row)
        for word, kind, penalty in [("", NAMES[0], row[0][2])] if is_name else row:
            found.words.append(word)
            found.kinds.append(kind)
            found.penalties.append(penalty)
    return found
