"""Queries that fit no label, from which `unsure` is learned."""

from collections.abc import Callable, Sequence
from itertools import chain, compress
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from pwcmoe.bundle.config import Config
from pwcmoe.data.fakes import Fakes
from pwcmoe.training.corpus import Rows, Scrubbed
from pwcmoe.training.job import Setup
from pwcmoe.training.public_text import public_sentences
from pwcmoe.training.small.phrases import Phrases
from pwcmoe.training.small.variants import Labelled, Variants, Words, everyday_queries, words_of

Encode = Callable[[Sequence[Words]], Tensor]
"""From queries to an encoder's unit vectors."""

# A query must be stranger than all but this share of the user's own rows.
_QUANTILE = 0.05
# Rows from a template all have a twin, and then the quantile alone would spare no paraphrase.
_MAX_LIKENESS = 0.5
# Public text is on another subject to begin with, where a swap may have left the subject alone.
_MAX_PUBLIC_LIKENESS = 0.7
_HELD_OUT_SHARE = 0.2
_CHUNK = 1024


class Outliers(NamedTuple):
    training: list[Words]
    held_out: list[Words]
    doubtful: list[Words]
    """Too like the user's rows to be called out of scope."""
    sentences: Sequence[Words] = ()
    """Those for training that are real sentences on other subjects."""
    negations: Sequence[Words] = ()
    """Refusals and denials, for the station. On the edge they are the gate's to find: they cost
    its other parts accuracy, since those read only three words at a time."""


def made_up_rows(config: Config) -> int:
    """The measure of how many to make. A shorter schedule would not get through more."""
    return config.min_steps * min(config.epochs, 30) // 3


def labelled(rows: Sequence[Scrubbed]) -> list[Labelled]:
    return [([token.word for token in row.masked.query.tokens], row.label) for row in rows]


def find_outliers(
    setup: Setup, rows: Rows, encode: Encode, public: str | Path | None = None
) -> Outliers:
    fakes, size = Fakes(setup.seed, setup.config.language), made_up_rows(setup.config)
    variants = Variants(fakes.language, setup.seed)
    # The queries of one frame are alike, so they stay on one side.
    groups = everyday_queries(fakes, size // 75 + 1)
    if public is not None:
        groups += [[s] for s in public_sentences(public, setup.seed, setup.config.language)]
    variants.rng.shuffle(groups)
    held = int(_HELD_OUT_SHARE * len(groups))
    own, found = (
        encode([w for w, _ in labelled(rows.training + rows.validation)]),
        Outliers([], [], []),
    )
    for outliers, source, texts, count in (
        (found.training, labelled(rows.training), groups[held:], size),
        (found.held_out, labelled(rows.validation), groups[:held], size // 10),
    ):
        for far, limit in (
            (variants.far(source, count), _MAX_LIKENESS),
            (list(map(words_of, chain(*texts))), _MAX_PUBLIC_LIKENESS),
        ):
            strange = are_outliers(encode(far), own, limit) if far else []
            outliers += compress(far, strange)
            found.doubtful.extend(w for w, out in zip(far, strange, strict=True) if not out)
    found.held_out.extend(_negations(rows.validation, size // 30, fakes))
    found = found._replace(negations=_negations(rows.training, size // 5, fakes))
    real = set(map(tuple, map(words_of, chain(*groups[held:]))))
    return found._replace(sentences=[words for words in found.training if tuple(words) in real])


def _negations(rows: Sequence[Scrubbed], count: int, fakes: Fakes) -> list[Words]:
    phrases, rng = Phrases([words for words, _ in labelled(rows)], fakes), fakes.rng
    count = count if phrases.can_negate else 0
    return [phrases.negation(rng) + rng.choice(([], ["."])) for _ in range(count)]


def are_strangers(public: Tensor, own: Tensor) -> list[bool]:
    return are_outliers(public, own, _MAX_PUBLIC_LIKENESS)


def are_outliers(candidates: Tensor, own: Tensor, max_likeness: float) -> list[bool]:
    """Likeness runs from 0, for two unrelated queries, to 1."""
    unrelated = candidates.mean(0) @ own.mean(0)
    among_own = _nearest(own, own, 2).quantile(_QUANTILE)
    limit = min(among_own, unrelated + max_likeness * (1 - unrelated))
    return (_nearest(candidates, own, 1) < limit).tolist()


def _nearest(vectors: Tensor, own: Tensor, rank: int) -> Tensor:
    return torch.cat(
        [(chunk @ own.T).topk(rank).values[:, -1] for chunk in torch.split(vectors, _CHUNK)]
    )
