"""From labelled queries to masked rows of numbers."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from pwcmoe.bundle.config import Config
from pwcmoe.bundle.embeddings import StaticEmbeddings
from pwcmoe.data.columns import Entity
from pwcmoe.data.datasets import Example
from pwcmoe.data.fakes import Fakes
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.mask import Mask
from pwcmoe.mask.masked import Masked
from pwcmoe.mask.tokens import MAX_CHARACTERS, Query
from pwcmoe.progress import log, track
from pwcmoe.training.job import Setup, digest_of
from pwcmoe.training.scrub import scrub
from pwcmoe.training.split import Split
from pwcmoe.wire.uplink import MAX_TOKENS

_RARE_LABEL_ROWS = 10
_MAX_LABELS = 10_000
_LABEL_SMOOTHING = 0.1
_ASIDES = 1000


@dataclass(frozen=True, slots=True)
class Encoded:
    """A masked query as numbers."""

    words: list[int]
    """Each token's row of `Numbering.vectors`. Codebook words come first there, by index."""
    private: list[bool]
    label: int

    @property
    def public(self) -> list[int]:
        return [word for word, private in zip(self.words, self.private, strict=True) if not private]


class Numbering:
    """Turns masked queries into rows. A word outside the codebook gets the next free number."""

    def __init__(self, codebook: Codebook) -> None:
        self._numbers = {word: index for index, word in enumerate(codebook.words)}

    def __call__(self, masked: Masked, label: int = 0) -> Encoded:
        words = self.of(token.word for token in masked.query.tokens[:MAX_TOKENS])
        return Encoded(words, masked.private[:MAX_TOKENS], label)

    def of(self, words: Iterable[str]) -> list[int]:
        return [self._numbers.setdefault(word, len(self._numbers)) for word in words]

    @property
    def words(self) -> list[str]:
        return list(self._numbers)

    def vectors(self, embeddings: StaticEmbeddings) -> Tensor:
        return torch.from_numpy(embeddings(self.words))


@dataclass(frozen=True)
class LabelledCorpus:
    training: list[Encoded]
    validation: list[Encoded]
    log_prior: Tensor
    asides: list[Encoded]
    """Phrases with generated personal data, which give the privacy experts something to learn."""

    def with_aside(self, row: Encoded, share: float, rng: random.Random) -> Encoded:
        if rng.random() >= share:
            return row
        first, second = rng.sample([row, rng.choice(self.asides)], 2)
        return Encoded(first.words + second.words, first.private + second.private, row.label)

    def with_rows(self, added: Sequence[Encoded]) -> Self:
        rows = [*self.training, *added]
        prior = _log_prior(rows, len(self.log_prior)).to(self.log_prior)
        return replace(self, training=rows, log_prior=prior)

    def loss(self, logits: Tensor, labels: Tensor, *, smooth: bool = True) -> Tensor:
        # Adding the prior here takes it out of the model, so rare labels are not drowned.
        log_prior = F.pad(self.log_prior, (0, logits.shape[1] - len(self.log_prior)))
        return F.cross_entropy(
            logits + log_prior, labels, label_smoothing=_LABEL_SMOOTHING * smooth
        )


def check_label_count(count: int) -> None:
    if not 2 <= count <= _MAX_LABELS:
        raise PwcmoeError(f"training needs 2 to {_MAX_LABELS:,} labels; found {count:,}")


def check_labels(examples: Sequence[Example]) -> list[str]:
    """The sorted labels, with warnings about those that are likely mistakes."""
    counts = Counter(example.label for example in examples)
    check_label_count(len(counts))
    if max(counts.values()) == 1:
        raise PwcmoeError("every row has a label of its own; is --label-column the right one?")
    if rare := [f"{k} ({n})" for k, n in sorted(counts.items()) if n < _RARE_LABEL_ROWS]:
        log.warning("rare labels, with under %d rows: %s", _RARE_LABEL_ROWS, some(rare))
    spellings = defaultdict(list)
    for label in sorted(counts):
        spellings["".join(filter(str.isalnum, label.casefold())) or label].append(label)
    if alike := [" / ".join(group) for group in spellings.values() if len(group) > 1]:
        log.warning("labels that look like duplicates, kept apart: %s", some(alike))
    labels_of = defaultdict(set)
    for example in examples:
        labels_of[tuple(token.word for token in Query(example.text).tokens)].add(example.label)
    if clashes := [" / ".join(sorted(group)) for group in labels_of.values() if len(group) > 1]:
        log.warning("%d duplicate texts have different labels: %s", len(clashes), some(clashes))
    return sorted(counts)


def check_out_of_scope(config: Config, labels: list[str]) -> None:
    if config.out_of_scope not in (None, *labels):
        raise PwcmoeError(f"no row has the label '{config.out_of_scope}'; they have {some(labels)}")


def some(items: list[str]) -> str:
    return ", ".join(items[:8]) + (f" and {len(items) - 8} more" if len(items) > 8 else "")


def detect(detectors: Mask, examples: Sequence[Example]) -> list[Masked]:
    texts = [example.text for example in examples]
    return list(track(detectors.many(texts), "Finding personal data", len(texts)))


class Scrubbed(NamedTuple):
    """A row with generated values in place of its personal data, as the edge would mask it."""

    masked: Masked
    entities: Sequence[Entity] | None
    label: int


class Rows(NamedTuple):
    training: list[Scrubbed]
    validation: list[Scrubbed]
    asides: list[Masked]

    @property
    def digest(self) -> str:
        """Of all that is learned from them: texts, masks, slot marks and labels."""
        rows = [*self.training, *self.validation]
        masks = masks_digest([*(row.masked for row in rows), *self.asides])
        return digest_of(masks, len(self.training), [(row.entities, row.label) for row in rows])


def masks_digest(masks: Iterable[Masked]) -> str:
    return digest_of([(masked.query.text, masked.types) for masked in masks])


def prepare(
    setup: Setup, split: Split, detected: Sequence[Masked], labels: list[str], mask: Mask
) -> Rows:
    """`detected` is what the detectors found in the training rows, and then in the held-out."""
    fakes, examples = Fakes(setup.seed, setup.config.language), [*split[0], *split[1]]
    numbers = {label: number for number, label in enumerate(labels)}
    scrubbed = [scrub(d, fakes, e.entities or ()) for d, e in zip(detected, examples, strict=True)]
    texts = [text[:MAX_CHARACTERS] for text, _ in scrubbed]
    masks = track(map(mask.named, mask.many(texts)), "Masking", len(examples))
    rows = [
        Scrubbed(masked, None if example.entities is None else entities, numbers[example.label])
        for masked, (_, entities), example in zip(masks, scrubbed, examples, strict=True)
    ]
    phrases = [fakes.training_aside() for _ in range(min(_ASIDES, len(rows)))]
    asides = list(map(mask.named, mask.many(phrases)))
    return Rows(rows[: len(split[0])], rows[len(split[0]) :], asides)


def numbered(
    rows: Rows, numbering: Numbering, labels: int, processor: torch.device
) -> LabelledCorpus:
    training, validation = ([numbering(r.masked, r.label) for r in part] for part in rows[:2])
    return LabelledCorpus(
        training=training,
        asides=[numbering(masked) for masked in rows.asides],
        validation=validation,
        log_prior=_log_prior(training, labels).to(processor),
    )


def _log_prior(rows: Sequence[Encoded], labels: int) -> Tensor:
    counts = Counter(row.label for row in rows)
    sizes = torch.tensor([max(counts[label], 1) for label in range(labels)]).float()
    return (sizes / sizes.mean()).log()
