"""Train a station twice: without the held-out rows, to measure it, and then on with every row."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from pwcmoe.bundle.config import Config
from pwcmoe.edge.pipeline import Edge
from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.languages import load_language
from pwcmoe.model.custom_parts import BUILT_IN_PARTS, Parts
from pwcmoe.training.context import StationModel
from pwcmoe.training.corpus import Encoded, Numbering, Rows, numbered
from pwcmoe.training.loop import Loop, taking_over
from pwcmoe.training.small.outliers import Outliers
from pwcmoe.training.small.variants import Words, words_of
from pwcmoe.training.station import Anchor, StationTrainer
from pwcmoe.training.student.distilling import distil
from pwcmoe.training.student.messages import made_up_count, made_up_messages
from pwcmoe.training.student.teacher import Target, Teacher
from pwcmoe.training.vocabulary import label_text


def train_stations(
    stations: Sequence[StationModel],
    edge: Edge,
    rows: Rows,
    outliers: Outliers,
    labels: Sequence[str],
    config: Config,
    loop: Loop,
    *,
    parts: Parts = BUILT_IN_PARTS,
    anchor: Anchor | None = None,
    teacher: StationModel | None = None,
    added: Sequence[Sequence[Encoded]] = ((), ()),
) -> None:
    """`stations` are the twin and the final one, and each has its own `added` rows. With a
    `teacher`, that learns the twin's rows, and the twin is distilled from it."""
    (twin, final), codebook = stations, edge.bundle.codebook
    corpus = numbered(rows, Numbering(codebook), len(labels), twin.processor)
    named = listed_words([words_of(label_text(label)) for label in labels], codebook)
    strangers = [*outliers.training, *outliers.negations]
    trainer = StationTrainer(
        model=twin,
        importance=cache(edge.sender.importance.uncached),
        corpus=corpus.with_rows(added[0]),
        names=[(words, label) for label, words in enumerate(named) if words],
        outliers=list(filter(None, listed_words(strangers, codebook))),
        config=config,
        parts=parts,
        loop=loop,
        anchor=anchor,
    )
    if teacher is None:
        trainer.train()
    else:
        (first := replace(trainer, model=teacher)).train()
        _teach(first, twin, codebook)
        trainer.refit_head()
    every_row = corpus.with_rows([*corpus.validation, *added[1]])
    replace(trainer, model=final, corpus=every_row).train(taking_over(final.side, twin.side))


def _teach(trained: StationTrainer, student: StationModel, codebook: Codebook) -> None:
    teacher, config, rows = Teacher(trained.model), trained.config, trained.corpus.training
    given = [message for message, _ in trained.fixed_messages()]
    count, language = made_up_count(len(rows), config.min_steps), load_language(config.language)

    @cache
    def targets() -> list[Target]:
        rng = random.Random(0)
        mixed = (trained.corpus.with_aside(row, config.insert_share, rng) for row in rows)
        public = [(row.public, row.label) for row in mixed]
        made = made_up_messages(public, count, teacher, codebook, language)
        return teacher.targets(given + made)

    distil(teacher, student, targets, len(given) + count, config, trained.loop)


def listed_words(queries: Sequence[Words], codebook: Codebook) -> list[list[int]]:
    return [list(filter(None, map(codebook.index, words))) for words in queries]
