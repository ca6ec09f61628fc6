"""From labelled queries to masked rows of numbers."""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from pwcmoe.bundle.config import Config
from pwcmoe.bundle.embeddings import StaticEmbeddings
from pwcmoe.data.datasets import Example
from pwcmoe.data.fakes import Fakes
from pwcmoe.errors import PwcmoeError
from pwcmoe.privacy.codebook import Codebook
from pwcmoe.privacy.mask import Mask, Masked
from pwcmoe.privacy.policy import Policy
from pwcmoe.privacy.tokens import MAX_CHARACTERS, Query
from pwcmoe.progress import track
from pwcmoe.training.scrub import scrub
from pwcmoe.training.vocabulary import build_codebook
from pwcmoe.wire.uplink import MAX_TOKENS

log = logging.getLogger("pwcmoe")
_RARE_LABEL_ROWS = 10
MAX_LABELS = 10_000
_ASIDES = 1000


@dataclass(frozen=True, slots=True)
class Row:
    words: list[int]
    """Each token's row of `Corpus.vectors`. Codebook words come first there, by index."""
    private: list[bool]
    label: int

    @property
    def public(self) -> list[int]:
        return [word for word, private in zip(self.words, self.private, strict=True) if not private]


class Numbering:
    """Turns masked queries into rows. A word outside the codebook gets the next free number."""

    def __init__(self, codebook: Codebook) -> None:
        self._numbers = {word: index for index, word in enumerate(codebook.words)}

    def __call__(self, masked: Masked, label: int = 0) -> Row:
        tokens = masked.query.tokens[:MAX_TOKENS]
        words = [self._numbers.setdefault(token.word, len(self._numbers)) for token in tokens]
        return Row(words, masked.private[:MAX_TOKENS], label)

    def vectors(self, embeddings: StaticEmbeddings) -> Tensor:
        return torch.from_numpy(embeddings(list(self._numbers)))


@dataclass(frozen=True, slots=True)
class Corpus:
    labels: list[str]
    codebook: Codebook
    vectors: Tensor
    training: list[Row]
    validation: list[Row]
    asides: list[Row]
    """Phrases with generated personal data, which give the privacy experts something to learn."""
    log_prior: Tensor

    def with_aside(self, row: Row, share: float, rng: random.Random) -> Row:
        if rng.random() >= share:
            return row
        first, second = rng.sample([row, rng.choice(self.asides)], 2)
        return Row(first.words + second.words, first.private + second.private, row.label)


def check_labels(examples: Sequence[Example]) -> list[str]:
    """The sorted labels, with warnings about those that are likely mistakes."""
    counts = Counter(example.label for example in examples)
    if not 2 <= len(counts) <= MAX_LABELS:
        raise PwcmoeError(f"training needs 2 to {MAX_LABELS:,} labels; found {len(counts):,}")
    if max(counts.values()) == 1:
        raise PwcmoeError("every row has a label of its own; is --label-column the right one?")
    if rare := [f"{k} ({n})" for k, n in sorted(counts.items()) if n < _RARE_LABEL_ROWS]:
        log.warning("rare labels, with under %d rows: %s", _RARE_LABEL_ROWS, _some(rare))
    spellings = defaultdict(list)
    for label in sorted(counts):
        spellings["".join(filter(str.isalnum, label.casefold())) or label].append(label)
    if alike := [" / ".join(group) for group in spellings.values() if len(group) > 1]:
        log.warning("labels that look like duplicates, kept apart: %s", _some(alike))
    labels_of = defaultdict(set)
    for example in examples:
        labels_of[tuple(token.word for token in Query(example.text).tokens)].add(example.label)
    if clashes := [" / ".join(sorted(group)) for group in labels_of.values() if len(group) > 1]:
        log.warning("%d duplicate texts have different labels: %s", len(clashes), _some(clashes))
    return sorted(counts)


def _some(items: list[str]) -> str:
    return ", ".join(items[:8]) + (f" and {len(items) - 8} more" if len(items) > 8 else "")


def prepare(
    training: Sequence[Example],
    validation: Sequence[Example],
    labels: list[str],
    embeddings: StaticEmbeddings,
    config: Config,
    policy: Policy,
    seed: int,
    device: torch.device,
) -> Corpus:
    fakes, detect = Fakes(seed), Mask(None, policy)
    examples = [*training, *validation]
    texts = [example.text for example in examples]
    detected = list(track(detect.many(texts), "Finding personal data", len(texts)))
    codebook = build_codebook(detected[: len(training)], config.codebook_min_queries, policy)
    mask = Mask(codebook, policy)
    row = Numbering(codebook)
    numbers = {label: number for number, label in enumerate(labels)}
    scrubbed = mask.many([scrub(found, fakes)[:MAX_CHARACTERS] for found in detected])
    rows = [
        row(masked, numbers[example.label])
        for masked, example in zip(track(scrubbed, "Masking", len(texts)), examples, strict=True)
    ]
    phrases = [fakes.training_aside() for _ in range(min(_ASIDES, len(rows)))]
    asides = [row(masked) for masked in mask.many(phrases)]
    counts = Counter(example.label for example in training)
    sizes = torch.tensor([max(counts[label], 1) for label in labels]).float()
    return Corpus(
        labels=labels,
        codebook=codebook,
        vectors=row.vectors(embeddings).to(device),
        training=rows[: len(training)],
        validation=rows[len(training) :],
        asides=asides,
        log_prior=(sizes / sizes.mean()).log().to(device),
    )
