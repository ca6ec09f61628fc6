"""All that the edge learns from: the user's rows, and what the frozen encoder makes of more."""

import random
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from pwcmoe.bundle.integers import kind_number
from pwcmoe.bundle.schema import SlotKind
from pwcmoe.bundle.tags import tags_of
from pwcmoe.data.fakes import with_typos
from pwcmoe.edge.corrections import Corrector
from pwcmoe.edge.reading import Read, without_names
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.languages import Language, load_language
from pwcmoe.mask.masked import UNLISTED, Masked
from pwcmoe.training.backbone import Backbone
from pwcmoe.training.corpus import Numbering, Rows, Scrubbed
from pwcmoe.training.job import Setup
from pwcmoe.training.loop import quick_precision
from pwcmoe.training.small.outliers import Encode, Outliers, labelled, made_up_rows
from pwcmoe.training.small.paraphrases import paraphrases
from pwcmoe.training.small.variants import Labelled, Synonyms, Variants, Words, is_subject, words_of
from pwcmoe.training.vocabulary import label_text
from pwcmoe.wire.uplink import MAX_TOKENS

NO_LABEL = -1
_NEAR = 5
_TYPOS = 30
_MAX_SLOTS = 250
_MAX_MADE_UP_WORDS = 40


class EdgeExample(NamedTuple):
    words: list[int]
    kinds: list[int]
    tags: list[int] | None
    label: int
    vector: int
    """Its row of `EdgeExamples.vectors`."""
    spelt: "EdgeExample | None" = None
    """The same with its names as they were typed, which is how slots are found."""


class Part(NamedTuple):
    """What was made from the training rows, or from the held-out ones."""

    own: list[EdgeExample]
    near: list[EdgeExample]
    """The encoder labels these."""
    outliers: list[EdgeExample]
    """Their label is the one after the last."""

    def joined(self, other: "Part") -> "Part":
        return Part(*(a + b for a, b in zip(self, other, strict=True)))


@dataclass(frozen=True)
class EdgeExamples:
    training: Part
    held_out: Part
    general: list[EdgeExample]
    """They have a meaning to learn, and no label."""
    asides: list[EdgeExample]
    vectors: Tensor
    meanings: Tensor
    """The encoder's vector of each word that gets a row. Those have the first numbers."""
    words: list[str]
    slots: list[SlotKind]
    slips: dict[int, list[tuple[int, int]]]
    """For a word, the word and kind that the edge reads after a typo that it fails to correct."""
    subjects: Container[int] = ()
    """The words that a query in the style of a telegram keeps."""
    log: Sequence[EdgeExample] = ()
    corrected: Sequence[Sequence[EdgeExample]] = ()
    """For each correction, itself and then its paraphrases."""

    def public(self, rows: Sequence[EdgeExample]) -> list[Labelled]:
        """With the empty word for each private one."""
        pairs = (zip(row.words, row.kinds, strict=True) for row in rows)
        words = (["" if kind else self.words[word] for word, kind in each] for each in pairs)
        return [(each, row.label) for each, row in zip(words, rows, strict=True)]


class ExampleWriter:
    """Makes examples, and collects their texts for the encoder."""

    def __init__(self, codebook: Codebook, language: Language, rows: Sequence[Scrubbed]) -> None:
        self._codebook, self.numbering, self.texts = codebook, Numbering(codebook), list[Words]()
        self.numbering.of(language.words)
        self.known = self.numbering.words
        self._correct = Corrector(codebook, set(self.known).__contains__)
        marked = (e for row in rows for e in row.entities or ())
        self.slots = sorted({(entity.type, entity.role) for entity in marked}, key=str)
        if (count := len(self.slots)) > _MAX_SLOTS:
            raise PwcmoeError(f"the rows mark {count:,} kinds of slot; the limit is {_MAX_SLOTS}")

    def made(self, words: Words, label: int = NO_LABEL) -> EdgeExample:
        words, listed = words[:_MAX_MADE_UP_WORDS], self._codebook.index
        kinds = [None if listed(w) else "NUMBER" if w.isdigit() else UNLISTED for w in words]
        return self._example(words, kinds, label, words)

    def typed(self, masked: Masked, label: int = NO_LABEL) -> EdgeExample:
        meant, typed = self._correct(masked), [token.word for token in masked.query.tokens]
        words, kinds, _ = without_names(Read(meant.words, meant.kinds(masked), [0] * len(typed)))
        return self._example(words, kinds, label, typed)

    def own(self, row: Scrubbed) -> EdgeExample:
        query, example = row.masked.query, self.typed(row.masked, row.label)
        if row.entities is None or not self.slots:
            return example
        spans = [
            (query.tokens_in_text(e.start, e.end), self.slots.index((e.type, e.role)))
            for e in row.entities
        ]
        meant, tags = self._correct(row.masked), tags_of(spans, len(query.tokens))[:MAX_TOKENS]
        words, kinds = self._numbered(meant.words, meant.kinds(row.masked))
        spelt = example._replace(words=words, kinds=kinds, tags=tags)
        return spelt if words == example.words else example._replace(spelt=spelt)

    def slips(self, word: str, rng: random.Random) -> list[tuple[int, int]]:
        listed, typos = self._codebook.index, (with_typos(word, rng) for _ in range(_TYPOS))
        read = [t if listed(t) else self._correct.nearest(t) or t for t in typos]
        wrong = [other for other in read if other != word]
        kinds = (kind_number(None if listed(other) else UNLISTED) for other in wrong)
        return list(zip(self.numbering.of(wrong), kinds, strict=True))

    def _example(
        self, words: Words, kinds: Sequence[str | None], label: int, text: Words
    ) -> EdgeExample:
        self.texts.append(text)
        return EdgeExample(*self._numbered(words, kinds), None, label, len(self.texts) - 1)

    def _numbered(self, words: Words, kinds: Sequence[str | None]) -> tuple[list[int], list[int]]:
        return self.numbering.of(words[:MAX_TOKENS]), list(map(kind_number, kinds[:MAX_TOKENS]))


def teacher(backbone: Backbone, processor: torch.device) -> Encode:
    """The backbone as it comes, whatever the station runs. It reads each text once."""
    known: dict[str, Tensor] = {}

    def encode(queries: Sequence[Words]) -> Tensor:
        texts = list(map(" ".join, queries))
        if new := sorted(set(texts).difference(known)):
            with quick_precision(processor):
                vectors = backbone.sentence_vectors(new, None, processor)
            known.update(zip(new, torch.from_numpy(vectors), strict=True))
        return torch.stack([known[text] for text in texts])

    return encode


def make_examples(
    setup: Setup,
    rows: Rows,
    outliers: Outliers,
    labels: Sequence[str],
    codebook: Codebook,
    encode: Encode,
    log: Sequence[Masked] = (),
    corrections: int = 0,
) -> EdgeExamples:
    """The first training rows are the `corrections`."""
    language, total = load_language(setup.config.language), len(rows.training + rows.validation)
    writer, variants = (
        ExampleWriter(codebook, language, rows.training + rows.validation),
        Variants(language, setup.seed),
    )
    meanings = encode([[word] for word in writer.known])
    synonyms = Synonyms(writer.known, meanings)

    def part(own: list[Scrubbed], outside: list[Words]) -> Part:
        count = _NEAR * made_up_rows(setup.config) * len(own) // total
        return Part(
            [writer.own(row) for row in own],
            [writer.made(words) for words in variants.near(labelled(own), count, synonyms)],
            [writer.made(words, len(labels)) for words in outside],
        )

    training = part(rows.training, outliers.training)
    held_out = part(rows.validation, outliers.held_out)
    names = (words_of(label_text(label)) for label in labels)
    training.own.extend(writer.made(words, label) for label, words in enumerate(names) if words)
    general = [writer.made(words) for words in outliers.doubtful + [[w] for w in writer.known[1:]]]
    logged, own = [writer.typed(masked) for masked in log], labelled(rows.training)
    reworded = paraphrases(own, corrections, variants, synonyms, encode)
    corrected = [
        [first, *(writer.made(words, first.label) for words in others)]
        for first, others in zip(training.own, reworded, strict=False)
    ]
    vectors = encode(writer.texts)
    used = {word for row in training.own for word in row.words if word < len(codebook)}
    slips = {word: writer.slips(writer.known[word], variants.rng) for word in sorted(used)}
    return EdgeExamples(
        training=training,
        held_out=held_out,
        general=general,
        asides=[writer.typed(masked) for masked in rows.asides],
        vectors=vectors,
        meanings=meanings,
        words=writer.numbering.words,
        slips={word: found for word, found in slips.items() if found},
        slots=[SlotKind(name=name, role=role) for name, role in writer.slots],
        subjects={word for word in used if is_subject(writer.known[word], language)},
        log=logged,
        corrected=corrected,
    )
