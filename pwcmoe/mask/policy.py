"""A user's own additions to the mask."""

from pathlib import Path
from typing import Annotated, Self

import regex
from pydantic import Field, PrivateAttr, field_validator, model_validator

from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.pattern_size import check_pattern
from pwcmoe.mask.rules import Sealed, seal
from pwcmoe.mask.tokens import Query
from pwcmoe.settings import Settings, read_toml

TYPES = tuple(
    "PERSON PLACE ADDRESS CARD IBAN ACCOUNT_NUMBER SORT_CODE PHONE EMAIL URL IP_ADDRESS NATIONAL_ID"
    " PIN CVV ONE_TIME_CODE PASSWORD NEAR_PASSWORD USERNAME BIRTH_DATE DATE POSTCODE NUMBER"
    " SPELLED EMPLOYER NUMBER_PLATE".split()
)
"""Those that the built-in detectors give."""
# Inside a character class, an escape means the same to TOML as to a pattern.
_CLASS_OR_ESCAPE = regex.compile(r"\\[\[\]\\]|\[\^?\]?(?:\\.|[^\]\\])*+\]", regex.DOTALL)
_CONTROL = regex.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


class Policy(Settings):
    """What to mask beyond the defaults. docs/privacy.md describes each key."""

    version: Annotated[int, Field(ge=1, le=1)] = 1
    ner: str = "builtin"
    private: tuple[str, ...] = ()
    private_digests: tuple[Sealed, ...] = ()
    """What a bundle stores in place of `private`."""
    allow: tuple[str, ...] = ()
    patterns: dict[str, str] = Field(default_factory=dict)
    types: dict[str, bool] = Field(default_factory=dict)
    _replaces: bool = PrivateAttr(False)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        if not (values := read_toml(path)):
            raise PwcmoeError(
                f"{path} is an empty policy; give it a key such as `private`, or leave it out"
            )
        policy = cls.parse(values, str(path))
        for name, pattern in policy.patterns.items():
            if _CONTROL.search(_CLASS_OR_ESCAPE.sub("", pattern)):
                raise PwcmoeError(
                    f"{path}: patterns: {name} holds a control character, which is what an escape "
                    "such as \\b becomes in double quotes; write the pattern in single quotes"
                )
        return policy

    def replacing(self) -> Self:
        """This policy, to hold in place of the one that a bundle stores and not on top of it."""
        copy = self.model_copy()
        copy._replaces = True
        return copy

    @property
    def replaces(self) -> bool:
        return self._replaces

    def loosens(self, other: "Policy") -> list[str]:
        """The keys by which this would send something that `other` hides."""
        looser = {
            "allow": self.allowed_words - other.allowed_words,
            "types": self.types_off - other.types_off - {*self.patterns}.difference(other.patterns),
            "ner": self.ner == "none" != other.ner,
        }
        return [key for key, loosened in looser.items() if loosened]

    def sealed(self) -> Self:
        """The same mask, with digests in place of its private phrases."""
        digests = tuple(sorted({*self.private_digests, *map(seal, self.private)}))
        return self.model_copy(update={"private": (), "private_digests": digests})

    def without_secrets(self) -> Self:
        """Only what it lets through, and its NER."""
        return self.model_copy(update={"private": (), "private_digests": (), "patterns": {}})

    @property
    def ner_folder(self) -> str | None:
        """Where its own detector from `train-ner` is, if it has one."""
        return self.ner.removeprefix("builtin:") if self.ner.startswith("builtin:") else None

    @property
    def switches(self) -> dict[str, bool]:
        """`types`, in which the words near a password go with the password unless it says."""
        implied = {"NEAR_PASSWORD": self.types["PASSWORD"]} if "PASSWORD" in self.types else {}
        return implied | self.types

    @property
    def types_off(self) -> set[str]:
        return {kind for kind, on in self.switches.items() if not on}

    @property
    def allowed_words(self) -> frozenset[str]:
        return frozenset(token.word for phrase in self.allow for token in Query(phrase).tokens)

    @field_validator("ner")
    @classmethod
    def _ner_is_known(cls, ner: str) -> str:
        if not regex.fullmatch(r"none|builtin|(builtin|spacy|transformers):.+", ner):
            raise ValueError("use builtin, builtin:FOLDER, spacy:NAME, transformers:NAME or none")
        return ner

    @field_validator("private", "allow")
    @classmethod
    def _no_empty_phrase(cls, phrases: tuple[str, ...]) -> tuple[str, ...]:
        if not all(Query(phrase).tokens for phrase in phrases):
            raise ValueError("an entry is empty")
        return phrases

    @field_validator("patterns")
    @classmethod
    def _patterns_compile(cls, patterns: dict[str, str]) -> dict[str, str]:
        for name, pattern in patterns.items():
            check_pattern(name, pattern)
        return patterns

    @model_validator(mode="after")
    def _types_exist(self) -> Self:
        known = {*TYPES, *self.patterns}
        # Another NER brings labels of its own, which cannot be known here.
        if self.ner == "builtin" and (unknown := sorted(set(self.types) - known)):
            raise ValueError(f"unknown type '{unknown[0]}'; choose from {', '.join(sorted(known))}")
        return self


def load_policy(policy: str | Path | Policy | None) -> Policy | None:
    return Policy.load(policy) if isinstance(policy, str | Path) else policy
