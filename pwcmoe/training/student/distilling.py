"""Teach a student to read messages as its teacher does."""

import random
from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from pwcmoe.bundle.config import Config
from pwcmoe.model.experts import imbalance
from pwcmoe.model.shallow import ShallowEncoder
from pwcmoe.training.context import StationModel
from pwcmoe.training.loop import Loop, Stage
from pwcmoe.training.student.pruning import start_from
from pwcmoe.training.student.teacher import Target, Teacher

_PRUNING_MESSAGES, _PRUNING_WORDS = 600, 32
_EPOCHS, _LEARNING_RATE = 3, 8e-4
_SCORES = 0.1
"""The weight of the labels' scores. The vectors say far more."""


def distil(
    teacher: Teacher,
    student: StationModel,
    targets: Callable[[], Sequence[Target]],
    count: int,
    config: Config,
    loop: Loop,
) -> None:
    """`targets` gives `count` of them, and is not called by a run that resumes after this."""
    side, encoder = student.side, student.side.reader
    assert isinstance(encoder, ShallowEncoder)
    assert side.head is not None
    norm, scores = side.head[0], side.head[-1]

    def begin() -> None:
        some = random.Random(torch.initial_seed()).choices(targets(), k=_PRUNING_MESSAGES)
        start_from(teacher, student, [target.message[:_PRUNING_WORDS] for target in some])

    @cache
    def variances() -> tuple[Tensor, Tensor]:
        some = targets()[:: count // _PRUNING_MESSAGES + 1]
        states, vectors = torch.cat([t.states for t in some]), torch.stack([t.vector for t in some])
        return states.float().var(0).mean(), vectors.float().var(0).mean()

    def loss(batch: list[Target]) -> Tensor:
        indices, present = student.inputs([target.message for target in batch])
        hidden, gates = encoder.route(indices, present)
        routed = side.experts(hidden, present)
        outputs = hidden + routed.outputs
        vectors = norm(side.aggregation(outputs, present).vector)
        states = torch.cat([target.states for target in batch]).to(vectors)
        wanted = torch.stack([target.vector for target in batch]).to(vectors)
        own, taught = (scores(each).log_softmax(1) for each in (vectors, wanted))
        total: Tensor = (
            F.mse_loss(outputs[present], states) / variances()[0]
            + F.mse_loss(vectors, wanted) / variances()[1]
            + _SCORES * F.kl_div(own, taught, reduction="batchmean", log_target=True)
        )
        return total + config.lambda_lb * sum(map(imbalance, [*gates, routed.gate_logits]))

    learning = [p for name, p in side.named_parameters() if not name.startswith("head.")]
    loop.run(
        Stage(
            name="station's student",
            parameters=[(learning, _LEARNING_RATE)],
            epochs=config.student_epochs or _EPOCHS,
            rows=count,
            batch_size=32,
            weight_decay=0.0,
            begin=begin,
            draw=lambda _: list(targets()),
            length=lambda target: len(target.message),
            loss=loss,
        )
    )
