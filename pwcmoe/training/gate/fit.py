"""Train a relevance gate over a packed edge's table, and round it to integers."""

import random
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pwcmoe.bundle.config import Config
from pwcmoe.bundle.integers import LIMIT, STEPS_PER_NAT, unpack
from pwcmoe.edge.thresholds import Thresholds
from pwcmoe.mask.view import BLANK
from pwcmoe.model.relevance import RelevanceGate
from pwcmoe.training.batches import map_by_length, pad
from pwcmoe.training.gate.messages import Message, Messages, Role
from pwcmoe.training.loop import Loop, Stage, taking_over
from pwcmoe.training.small.packing import Arrays, as_bytes, dense

_BATCH = 64
_PER_REQUEST, _LEAST_PER_STEP, _MOST_PER_STEP = 2, 30, 60
"""An epoch's messages for each of the requests, within bounds for each of `min_steps`."""
_RATE = 0.006
_NOISE = 0.3
_BEGINS_WEIGHT = 4.0
_SAMPLE = 500
_CLIPPED = 1e-4
_FOUND_SHARE, _FOUND_NATS, _MAX_LENIENCE = 0.985, 1.5, 3.0
"""So many of the held-out queries should have a word with so high a score."""
_SOFTENING = 0.6
"""The gate is surer than it should be of wordings that it has not seen."""


def train_gate(
    gate: RelevanceGate,
    arrays: Arrays,
    messages: Messages,
    config: Config,
    loop: Loop,
    start: RelevanceGate | None = None,
) -> None:
    """`arrays` hold the table. From `start`, it takes a shorter schedule."""
    table, _ = _table(gate, arrays)
    steps, wanted = max(config.min_steps, 1), _PER_REQUEST * len(messages.requests)
    count = min(max(wanted, _LEAST_PER_STEP * steps), _MOST_PER_STEP * steps)

    def loss(rows: list[Message]) -> Tensor:
        views, present = pad([row.view for row in rows], table.device)
        roles, vectors = pad([row.roles for row in rows], table.device)[0], table[views]
        logits = gate(vectors + _NOISE * torch.randn_like(vectors), views == BLANK, present)
        truth = torch.stack([roles != Role.ASIDE, roles == Role.BEGINS], -1).float()
        kept, begins = F.binary_cross_entropy_with_logits(logits, truth, reduction="none").unbind(2)
        return (kept + _BEGINS_WEIGHT * begins)[present].mean()

    loop.run(
        Stage(
            name="gate on every row" if start else "gate",
            parameters=[(list(gate.parameters()), _RATE / 3 if start else _RATE)],
            epochs=config.epochs,
            divisor=4 if start else 1,
            stretch=0,
            rows=count,
            batch_size=_BATCH,
            weight_decay=0.05,
            draw=lambda rng: messages.draw(count, rng),
            length=lambda row: len(row.view),
            loss=loss,
            begin=taking_over(gate, start) if start else lambda: None,
        )
    )


def lenience(gate: RelevanceGate, arrays: Arrays, held_out: Sequence[Sequence[int]]) -> float:
    """The nats to add to every score, so that the gate keeps queries that it has not seen."""
    table, _ = _table(gate, arrays)

    def run(views: list[Sequence[int]]) -> list[Tensor]:
        indices, present = pad(views, table.device)
        logits = gate(table[indices], indices == BLANK, present)[..., 0]
        return list(logits.masked_fill(~present, -torch.inf).amax(1))

    if not (held_out := [view for view in held_out if any(view)]):
        return 0.0
    scores = torch.stack(map_by_length(run, held_out, len))
    return float((_FOUND_NATS - scores.quantile(1 - _FOUND_SHARE)).clamp(0, _MAX_LENIENCE))


@torch.no_grad()
def pack_gate(
    gate: RelevanceGate, arrays: Arrays, messages: Messages, lenience: float, caution: float = 0.0
) -> Arrays:
    """`caution` is taken from every score for a further request, in nats."""
    (table, given), seen = _table(gate.cpu().eval(), arrays), list[Tensor]()
    views, present = pad([m.view for m in messages.draw(_SAMPLE, random.Random(0))], table.device)
    hooks = [
        layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][present].flatten()))
        for layer in (*gate.layers, gate.score)
    ]
    gate(table[views], views == BLANK, present)
    for hook in hooks:
        hook.remove()
    # Each layer adds to its input, so all share one unit.
    unit = max(*(float(np.quantile(states, 1 - _CLIPPED)) for states in seen), 1e-3) / LIMIT
    packed = dense("relevance.read", gate.read.weight, gate.read.bias, given, unit)
    for n, (weight, bias) in enumerate(layer.parameters() for layer in gate.layers):
        packed |= dense(f"relevance.layers.{n}", weight, bias, unit, unit)
    scale = torch.tensor([_SOFTENING, 1])
    offset = scale * (gate.score.bias + torch.tensor([lenience, -caution]))
    packed |= dense(
        "relevance.score", scale[:, None] * gate.score.weight, offset, unit, 1 / STEPS_PER_NAT
    )
    return packed | {"relevance.blank": as_bytes(gate.blank / given), **Thresholds().arrays()}


def _table(gate: RelevanceGate, arrays: Arrays) -> tuple[Tensor, float]:
    """Each codebook word's vector exactly as a device has it, and what 1 stands for there."""
    rows = unpack(arrays["table"], arrays["steps"], len(gate.blank))[arrays["listed_rows"]]
    unit = 1 / max(float(rows.std()), 1)
    return torch.from_numpy(rows).to(gate.blank) * unit, unit
