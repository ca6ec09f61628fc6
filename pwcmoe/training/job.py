"""What every kind of training run is given."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Self

import torch
from torch import nn

from pwcmoe.bundle.config import Config
from pwcmoe.data import named
from pwcmoe.data.datasets import Example, load_files, load_texts
from pwcmoe.data.importing import Importer
from pwcmoe.data.records import FileFormat
from pwcmoe.data.scripts import check_text
from pwcmoe.mask.languages import ENGLISH
from pwcmoe.mask.policy import Policy
from pwcmoe.mask.slot_terms import SlotTerms
from pwcmoe.pretrained import commit_of
from pwcmoe.training.imported import take_terms
from pwcmoe.training.loop import Loop
from pwcmoe.training.traffic import Traffic


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What it takes to build a model, whether or not it is then stored."""

    config: Config
    policy: Policy | None = None
    seed: int = 0
    processor: torch.device = field(default_factory=lambda: torch.device("cpu"))


@dataclass(frozen=True, kw_only=True)
class Job(Setup):
    data: str | Path
    more: Sequence[str | Path] = ()
    """Further files of labelled rows."""
    form: FileFormat
    out: Path
    preset: str
    keeps_terms: bool = False
    """The edge stores an assistant's synonyms, lookup tables and patterns. No guarantee covers
    them, so no private run does."""
    traffic: Traffic = field(default_factory=Traffic)

    def examples(self) -> list[Example]:
        return list(chain(*self.files))

    @property
    def files(self) -> Sequence[Sequence[Example]]:
        """The same, file by file."""
        return self._read[0]

    @property
    def terms(self) -> SlotTerms:
        return self._read[1] if self.keeps_terms else SlotTerms()

    @cached_property
    def _read(self) -> tuple[list[list[Example]], SlotTerms]:
        importer = Importer(self.config.language)
        files = load_files([self.data, *self.more], "train", self.form, importer)
        examples = list(chain(*files))
        self.check_text([example.text for example in examples])
        if importer.assistant is None:
            return files, SlotTerms()
        return files, take_terms(importer.assistant, examples, self.keeps_terms)

    def check_text(self, texts: Sequence[str]) -> None:
        is_named = "language" in self.config.model_fields_set
        check_text(texts, self.data, self.config.language, named=is_named)

    @property
    def checkpoint(self) -> Path:
        return self.out.with_name(f"{self.out.name}.checkpoint")

    @property
    def journal(self) -> Path:
        """Not the checkpoint, which a run of other settings writes over."""
        return self.out.with_name(f"{self.out.name}.journal")

    def identity(self, *more: object) -> str:
        """Equal for two runs only if one can take up where the other stopped.

        A key that is added later must be left out at its default, or no older journal could resume.
        """
        later = {"revisions", *(["language"] if self.config.language == ENGLISH else [])}
        config = self.config.model_dump(exclude_none=True, exclude=later)
        policy = self.policy or Policy()
        unused = None if policy.private_digests else {"private_digests"}
        settings = config, policy.model_dump(exclude=unused)
        values = json.dumps([*more, self.seed, *settings], sort_keys=True)
        return hashlib.sha256(values.encode()).hexdigest()

    def pinned(self, begun_with: Mapping[str, str]) -> Self:
        """With the commit of each model, so that all of a run, and the bundle, mean the same."""
        asked = {**begun_with, **self.config.revisions}
        commits = {
            name: commit_of(name, asked.get(name)) for name in sorted(self.config.pretrained)
        }
        revisions = {name: commit for name, commit in commits.items() if commit}
        return replace(self, config=self.config.model_copy(update={"revisions": revisions}))

    def loop(self, model: nn.Module, *more: object) -> Loop:
        run = self.identity(*more, self.config.revisions)
        return Loop(model, self.checkpoint, run, self.seed, self.config.min_steps)


def digest_of(*values: object) -> str:
    """For a checkpoint or a journal, and never for a bundle. Each `repr` must say all."""
    return hashlib.sha256(repr(values).encode()).hexdigest()


def text_digest(public: str | Path | None) -> str | None:
    return None if public is None else digest_of(load_texts(public))


def source_name(data: str | Path) -> str:
    # A file's name may say more than its owner wants every device to know.
    return str(data) if data in named.NAMES else "file"
