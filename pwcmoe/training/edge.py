"""Train an edge that has a local expert, and so its own answer."""

import random

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pwcmoe.training.batches import Batch
from pwcmoe.training.context import Context
from pwcmoe.training.corpus import Encoded, LabelledCorpus
from pwcmoe.training.loop import Loop, Stage

_WORD_DROPOUT = 0.1


def train_edge(
    context: Context, corpus: LabelledCorpus, loop: Loop, teacher: Tensor | None, student: nn.Linear
) -> None:
    """`teacher` holds the frozen encoder's vector of each row. `student` learns to imitate it
    from the edge's pool, which teaches the edge more about the words than the labels can."""
    model, config = context.model, context.config

    def draw(rng: random.Random) -> list[tuple[int, Encoded]]:
        rows = [corpus.with_aside(row, config.insert_share, rng) for row in corpus.training]
        return list(enumerate(rows))

    def loss(numbered: list[tuple[int, Encoded]]) -> Tensor:
        batch = Batch.of([row for _, row in numbered], context.device)
        kept = torch.rand(batch.words.shape, device=context.device) > _WORD_DROPOUT
        vectors = torch.dropout(context.embed(batch.words), config.dropout, True)
        side = model.edge(vectors, batch.private, batch.present & kept)
        total: Tensor = corpus.loss(side.values, batch.labels)
        if teacher is not None:
            target = teacher[[number for number, _ in numbered]]
            distance = 1 - F.cosine_similarity(student(side.vector), target)
            total = total + config.distillation * distance.mean()
        return total + config.lambda_lb * side.imbalance  # type: ignore[no-any-return]

    parts = nn.ModuleList([model.projection, model.edge, student])
    loop.run(
        Stage(
            name="edge",
            parameters=[(parts.parameters(), config.learning_rate)],
            epochs=config.epochs,
            rows=len(corpus.training),
            batch_size=64,
            weight_decay=0.05,
            draw=draw,
            length=lambda numbered: len(numbered[1].words),
            loss=loss,
        )
    )
