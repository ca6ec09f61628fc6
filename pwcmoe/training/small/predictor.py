"""Train the small edge's predictor: a word matters as far as leaving it out moves the edge."""

import random
from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from pwcmoe.bundle.config import Config
from pwcmoe.mask.view import PublicView
from pwcmoe.model.small_edge import SmallEdge
from pwcmoe.progress import track
from pwcmoe.training.batches import view_of
from pwcmoe.training.corpus import Encoded
from pwcmoe.training.importance import (
    MAX_POSITIONS,
    ROWS_PER_EPOCH,
    Target,
    occlusion,
    predictor_stage,
)
from pwcmoe.training.loop import Loop
from pwcmoe.training.small.examples import EdgeExample, Part

_ASIDE_SHARE = 0.3


def train_predictor(
    edge: SmallEdge, part: Part, asides: Sequence[PublicView], config: Config, loop: Loop
) -> None:
    processor, enough = edge.head.weight.device, ROWS_PER_EPOCH * config.epochs // 3
    rows = (random.Random(0).sample(part.own, len(part.own)) + part.near)[:enough]

    def read(words: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        vectors = edge.table(words).expand(len(present), -1, -1)
        reading = edge(vectors, torch.zeros_like(present, dtype=torch.long), present)
        return reading.logits[:, :-1].log_softmax(1), reading.vector

    @cache
    def targets() -> list[Target]:
        rng, found = random.Random(0), []
        for view in track(list(map(view_of_example, rows)), "Weighing words"):
            weights, aside = occlusion(read, view, processor), rng.choice(asides).indices
            if view.indices and rng.random() < _ASIDE_SHARE:
                before, after = rng.sample([aside, ()], 2)
                weights = F.pad(weights, (len(before), len(after)))
                found.append((PublicView(before + view.indices + after), weights))
            else:
                found.append((view, weights))
        return found

    def predict(words: Tensor, present: Tensor) -> Tensor:
        with torch.no_grad():
            vectors = edge.table(words) * present[..., None]
        logits: Tensor = edge.predictor(vectors)
        return logits

    parameters = list(edge.predictor.parameters())
    loop.run(predictor_stage(predict, parameters, targets, len(rows), config))


def view_of_example(row: EdgeExample) -> PublicView:
    whole = view_of(Encoded(row.words, [kind > 0 for kind in row.kinds], 0))
    return PublicView(whole.indices[:MAX_POSITIONS])
