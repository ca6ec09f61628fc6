"""What the edge's own experts read: with a gate, the requests above all, and every name alike.

They see the secrets, so they decide nothing that is sent.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from pwcmoe.bundle.evidence import ALONE
from pwcmoe.edge.corrections import Meant
from pwcmoe.edge.local import LocalModel, LocalResult
from pwcmoe.edge.relevance import Relevance
from pwcmoe.edge.requests import Piece, pieces_of
from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.gaps import ATTACHED, BETWEEN
from pwcmoe.mask.mask import Mask
from pwcmoe.mask.masked import NEAR_PASSWORD, UNLISTED, Masked
from pwcmoe.mask.view import BLANK, PublicView, run_starts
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
        weighed: tuple[PublicView, Relevance | None] | None = None,
    ) -> None:
        """`weighed` is a view that the gate has seen already."""
        self._local, meant = local, correct(masked)
        named = _with_names(masked, mask, meant, local.capitalised) if local.gated else masked
        self.meant = meant = meant if named.types == masked.types else correct(named)
        count, kinds = len(meant.words), meant.kinds(named)
        self._spelt = Read(meant.words, kinds, [0.0] * count)
        shown = (None, NEAR_PASSWORD) if local.gated else (None,)
        indices = [
            codebook.index(w) if k in shown else BLANK for w, k, _ in zip(*self._spelt, strict=True)
        ]
        self.starts = run_starts([index == BLANK for index in indices])
        """The token at which each position of the `view` starts."""
        self.view = PublicView(tuple(indices[i] for i in self.starts))
        """With slips corrected, and the words that follow the mention of a password. It is for
        the gate to weigh here, and is never sent."""
        is_known = weighed is not None and weighed[0] == self.view
        relevance = weighed[1] if weighed and is_known else local.relevance(self.view.indices)
        self.relevance = relevance
        self._penalties, self._begins = self._spelt.penalties, list[float]()
        self.tokens = self.clear = list(range(count))
        """Those that are read, and those that clearly belong to a request."""
        if relevance is not None:
            runs = enumerate(map(range, self.starts, [*self.starts[1:], count]))
            positions, by = [position for position, run in runs for _ in run], relevance.thresholds
            self._penalties = penalties = [relevance.penalties[p] for p in positions]
            self._begins = [relevance.begins[p] for p in positions]
            self.tokens = [i for i in self.tokens if penalties[i] <= by.faint]
            self.clear = [i for i in self.tokens if penalties[i] <= by.clear]

    @cached_property
    def whole(self) -> Read:
        return self._of(self.tokens)

    @cached_property
    def own(self) -> LocalResult:
        found = self._local.read(*self.whole)
        if self.relevance is None or found.partial.log_mass <= self.relevance.log_odds:
            return found
        if not self.view.positions and any(self.whole.words):
            # The gate has seen nothing but a blank.
            return found
        # A label fits only if the gate, too, finds a request.
        return replace(found, partial=replace(found.partial, log_mass=self.relevance.log_odds))

    @cached_property
    def tags(self) -> Sequence[int]:
        """Slots are found in all of the text, as it is spelled."""
        return (self.own if self.whole == self._spelt else self._local.read(*self._spelt)).tags

    @cached_property
    def pieces(self) -> list[Piece]:
        """The requests, if there are several."""

        def chances(tokens: Sequence[int]) -> Floats:
            return self._local.merge(self._local.read(*self._of(tokens)).partial, None, ALONE)

        if self.relevance is None or not self.relevance.kept:
            return []
        return pieces_of(self.clear, self._begins, chances, self.relevance.thresholds)

    def _of(self, tokens: Sequence[int]) -> Read:
        if self.relevance is None:
            return self._spelt
        words, kinds, _ = self._spelt
        words, kinds = [words[i] for i in tokens], [kinds[i] for i in tokens]
        return without_names(Read(words, kinds, [self._penalties[i] for i in tokens]))


def _with_names(masked: Masked, mask: Mask, meant: Meant, capitalised: Container[str]) -> Masked:
    """A name must not be corrected, or read, as if it were a word. But the tagger also takes some
    slips for names: any unknown word that stands alone, and a slip in a `capitalised` word."""
    if all(masked.types) or (named := mask.named(masked)) is masked:
        return masked
    tokens, types = masked.query.tokens, list(named.types)
    for i in (i for i, left in enumerate(meant.private) if masked.types[i] and not left):
        is_capital = (cased := tokens[i].cased)[0].isupper()
        if not is_capital or masked.types[i] != UNLISTED or meant.words[i] in capitalised:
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
