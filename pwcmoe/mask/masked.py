"""A query with the mask's verdict on each token."""

from dataclasses import dataclass, field
from itertools import groupby

from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.gaps import ATTACHED, BETWEEN
from pwcmoe.mask.tokens import Query
from pwcmoe.mask.view import BLANK, PublicView, run_starts

UNLISTED = "UNLISTED"
DOUBTED = "DOUBTED"
POLICY = "POLICY"
NEAR_PASSWORD = "NEAR_PASSWORD"
_REASONS = {
    UNLISTED: "not in the codebook",
    DOUBTED: "the speech recogniser doubts it",
    BETWEEN: "alone between two private words",
    ATTACHED: "joined to a private word, or could be part of one beside it",
    POLICY: "the policy lists it as private",
    NEAR_PASSWORD: "in a sentence that may give a password",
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
    renamed: list["Masked"] = field(default_factory=list, init=False, repr=False, compare=False)
    """Where `Mask.named` leaves its result, which then goes when the query does."""

    @property
    def private(self) -> list[bool]:
        return [kind is not None for kind in self.types]

    @property
    def spans(self) -> list[Span]:
        spans: list[Span] = []
        if not any(self.types):
            return spans
        for kind, group in groupby(zip(self.types, self.query.tokens, strict=True), lambda p: p[0]):
            if kind is not None:
                tokens = [token for _, token in group]
                spans.append(Span(tokens[0].start, tokens[-1].end, kind))
        return spans

    @property
    def redacted(self) -> str:
        parts, position = [], 0
        for span in self.spans:
            only_marks = not any(map(str.isalnum, self.query.text[span.start : span.end]))
            shown = "" if span.type == ATTACHED and only_marks else f"[{span.type}]"
            parts += [self.query.text[position : span.start], shown]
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
