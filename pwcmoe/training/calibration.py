"""Fit the paper's merge across budgets on held-out rows, which also calibrates the confidence.

Training rows would not do: both sides have learned them, so neither would seem to need the other.
"""

import random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pwcmoe.bundle import evidence
from pwcmoe.edge.selection import AtRandom, ByImportance, Selector
from pwcmoe.training.batches import Batch, map_by_length, view_of
from pwcmoe.training.context import Context
from pwcmoe.training.corpus import Encoded, LabelledCorpus
from pwcmoe.wire.uplink import MAX_TOKENS, Floats

_MAX_ROWS = 2000
# Keeps the weights near 1 when a few held-out rows are all answered rightly.
_PRIOR = 2.0
_Share = tuple[Tensor, Tensor]
"""A side's values and log-mass for one query."""


class Cases(NamedTuple):
    """What the merge would be given for some rows: with no link, and under several budgets."""

    values: Tensor  # [cases, 2, width]
    log_mass: Tensor  # [cases, 2]
    evidence: Tensor  # [cases, evidence]
    labels: Tensor  # [cases]


def _cases_of(context: Context, rows: list[Encoded], rng: random.Random) -> Cases:
    own = _edge(context, rows)
    public = _edge(context, [Encoded(r.public, [False] * len(r.public), r.label) for r in rows])
    silent = torch.zeros_like(own[0][0]), own[0][1].new_tensor(evidence.NO_MASS)
    cases = [(i, own[i], silent, evidence.ALONE) for i in range(len(rows))]
    cases += [(i, public[i], silent, evidence.PUBLIC_PASS) for i in range(len(rows))]
    exchanges = _exchanges(context, rows, rng)
    heard = _station(context, [message for _, message, _ in exchanges])
    cases += [(i, own[i], h, known) for (i, _, known), h in zip(exchanges, heard, strict=True)]

    values = torch.stack([torch.stack([here[0], there[0]]) for _, here, there, _ in cases])
    log_mass = torch.stack([torch.stack([here[1], there[1]]) for _, here, there, _ in cases])
    known = torch.from_numpy(np.stack([case[3] for case in cases])).to(context.processor)
    labels = torch.tensor([rows[case[0]].label for case in cases], device=context.processor)
    return Cases(values, log_mass, known, labels)


def calibrate(context: Context, corpus: LabelledCorpus) -> None:
    rng = random.Random(context.seed)
    rows = rng.sample(corpus.validation, min(len(corpus.validation), _MAX_ROWS))
    rows = [corpus.with_aside(row, context.config.insert_share / 2, rng) for row in rows]
    fit_trust(context.model.merge, *_cases_of(context, rows, rng))


def fit_trust(
    merge: nn.Module,
    values: Tensor,
    log_mass: Tensor,
    known: Tensor,
    labels: Tensor,
    prior: float = _PRIOR,
    tie: float = 0.0,
) -> None:
    """The `prior` holds the weights near where they start, and `tie` the two sides' difference."""
    trust: list[Tensor] = [weight for name, weight in merge.named_parameters() if "trust" in name]
    start = torch.cat(trust, 1).detach()
    optimizer = torch.optim.LBFGS(trust, max_iter=60, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimizer.zero_grad()
        loss = F.nll_loss(merge(values, log_mass, known), labels)
        moved = torch.cat(trust, 1) - start
        held = prior * moved.square().sum() + tie * moved.diff(dim=1).square().sum()
        loss = loss + held / len(labels)
        loss.backward(inputs=trust)  # type: ignore[no-untyped-call]
        return loss

    optimizer.step(closure)  # type: ignore[no-untyped-call]


def _exchanges(
    context: Context, rows: list[Encoded], rng: random.Random
) -> list[tuple[int, list[int], Floats]]:
    """For each row, what would be sent under four budgets, with the evidence of each."""
    views, exchanges = [view_of(row) for row in rows], []
    for i, (view, importance) in enumerate(zip(views, context.importance(views), strict=True)):
        budgets: list[tuple[Selector, int]] = [
            (ByImportance(), rng.randint(1, 3)),
            (ByImportance(), rng.randint(4, 8)),
            (ByImportance(), MAX_TOKENS),
            (AtRandom(context.seed), rng.randint(1, 8)),
        ]
        for selector, count in budgets:
            if chosen := sorted(selector.rank(view, importance)[:count]):
                coverage = sum(importance[position] for position in chosen)
                known = evidence.exchange(len(chosen), len(rows[i].words), coverage)
                exchanges.append((i, [view.indices[position] for position in chosen], known))
    return exchanges


def _edge(context: Context, rows: list[Encoded]) -> list[_Share]:
    def run(chunk: list[Encoded]) -> list[_Share]:
        side = context.edge(Batch.of(chunk, context.processor))
        return list(zip(side.values, side.log_mass, strict=True))

    return map_by_length(run, rows, lambda row: len(row.words))


def _station(context: Context, messages: list[list[int]]) -> list[_Share]:
    def run(chunk: list[list[int]]) -> list[_Share]:
        side = context.station(chunk)
        return list(zip(side.values, side.log_mass, strict=True))

    return map_by_length(run, messages, len, description="Calibrating")
