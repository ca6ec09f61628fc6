"""What the bundle and the frozen encoder make of some queries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from pwcmoe.mask.masked import Masked
from pwcmoe.progress import track
from pwcmoe.studies.trial import UNLIMITED, Trial
from pwcmoe.training.backbone import Backbone
from pwcmoe.training.loop import quick_precision
from pwcmoe.wire.uplink import Floats

_CHUNK = 1000
_ENCODED_CHARACTERS = 1000
_FEW = 100


@dataclass(frozen=True)
class Survey:
    vectors: Floats
    """[queries, width], of unit length."""
    chances: Floats
    """[queries, labels]. What a row lacks of 1 is the chance that no label fits."""

    def of(self, rows: Sequence[int]) -> Self:
        return type(self)(self.vectors[list(rows)], self.chances[list(rows)])


def chances_of(trial: Trial, queries: Sequence[Masked], labels: Sequence[str]) -> Floats:
    """With every word sent, which is the best that the bundle can do."""
    other = trial.bundle.edge.out_of_scope
    numbers = {label: number for number, label in enumerate(labels) if label != other}
    chances = np.zeros((len(queries), len(labels)), np.float32)
    for start in track(range(0, len(queries), _CHUNK), "Asking the bundle"):
        answers = trial.answers(trial.of(queries[start : start + _CHUNK]), UNLIMITED)
        for row, answer in enumerate(answers, start):
            for ranked in answer.ranking:
                if ranked.label in numbers:
                    chances[row, numbers[ranked.label]] = ranked.confidence
        trial.forget()
    return chances


def vectors_of(backbone: Backbone, texts: Sequence[str], processor: torch.device) -> Floats:
    """Less what all of a team's queries have in common, which a few queries cannot show."""
    with quick_precision(processor):
        cut = [text[:_ENCODED_CHARACTERS] for text in texts]
        vectors = backbone.sentence_vectors(cut, None, processor)
    vectors = vectors - vectors.sum(0) / (len(vectors) + _FEW)
    unit: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit
