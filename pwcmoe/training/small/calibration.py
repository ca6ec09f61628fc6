"""Fit the small edge's merge on held-out rows, across budgets. That also calibrates it.

Training rows would not do: both sides have learned them, so neither would seem to need the other.
"""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from pwcmoe.bundle import evidence
from pwcmoe.data.datasets import Example
from pwcmoe.data.fakes import with_typos
from pwcmoe.edge.merge import Merge
from pwcmoe.edge.options import Options
from pwcmoe.edge.pipeline import Edge, PlannedQuery
from pwcmoe.model.aggregation import ScoreMerge
from pwcmoe.training.batches import map_by_length
from pwcmoe.training.calibration import fit_trust
from pwcmoe.training.context import StationModel
from pwcmoe.training.job import Setup
from pwcmoe.training.small.packing import Arrays
from pwcmoe.wire.downlink import Partial, decode_scores, encode_scores
from pwcmoe.wire.uplink import Floats

_MAX_ROWS, _MAX_OUTLIERS = 1500, 400
OUTLIER_SHARE = 0.1
"""The share of queries that the confidence expects to be out of scope."""
_SCOPE_START = np.array([2.0, 0.5, 0, 0, 0])
_SELECTORS: tuple[Literal["importance", "random"], ...] = ("importance", "random")
_PRIOR = 2.0
# A row gives several cases, so a few dozen rows would seem to say more than they do.
_TRUST_PRIOR = 10.0
_TIE = 300.0
"""The log loss counts the station's few sure mistakes for more than accuracy does, so held-out
rows may say how sure to be, but only slowly whom to believe."""
_USUAL_TRUST = torch.tensor(
    [
        [[0.3, 0, 0.2, 0.0, -0.3, 0.1], [0, 0, -3.7, 2.1, 1.3, -0.6]],
        [[0.3, 0, 0.9, -0.4, -0.5, -0.2], [0, 0, -2.3, 1.4, 1.2, -0.4]],
    ]
)
"""The edge's and the station's, with many rows and with few, as thousands of held-out rows have
them. The station is worth little on scraps of a query, and with few rows more than the edge on the
whole of one."""


class _Case(NamedTuple):
    own: Partial
    heard: Partial | None
    known: Floats
    label: int


def calibrate(
    edge: Edge,
    station: StationModel,
    held_out: Sequence[Example],
    outliers: Sequence[str],
    asides: Sequence[str],
    setup: Setup,
    scarcity: float,
    outlier_share: float,
) -> Arrays:
    rng, labels = random.Random(setup.seed), edge.bundle.labels
    examples = rng.sample(held_out, min(len(held_out), _MAX_ROWS))
    rows = [(example.text, labels.index(example.label)) for example in examples]
    rows += [(with_typos(text, rng), label) for text, label in rows[::4]] + [
        (f"{text[:1000]} {rng.choice(asides)}", label)
        for text, label in rows
        if rng.random() < setup.config.insert_share
    ]
    rows += [(text, -1) for text in rng.sample(outliers, min(len(outliers), _MAX_OUTLIERS))]
    cases = _cases(edge, station, rows, rng)
    trust = _trust([case for case in cases if case.label >= 0], scarcity)
    merge = Merge(trust, np.zeros(0, np.float32))
    scope = [
        _scope(merge, [c for c in cases if (c.heard is None) == alone], outlier_share)
        for alone in (True, False)
    ]
    return {
        "trust": trust,
        "scope": np.array(scope, np.float32),
        "sharpness": np.array(round(256 * np.exp(evidence.ALONE @ trust)[0]), np.int32),
    }


def _cases(
    edge: Edge, station: StationModel, rows: list[tuple[str, int]], rng: random.Random
) -> list[_Case]:
    """Each row with no link, and under three budgets."""
    queries, count = edge.read_all([text for text, _ in rows]), len(edge.bundle.labels)
    pairs = list(zip(queries, (label for _, label in rows), strict=True))
    everything, needed = Options(send="all"), Options(skip_above=1)
    sent = [
        (planned, label)
        for query, label in pairs
        for options in (
            replace(everything, max_tokens=rng.randint(1, 4), select=rng.choice(_SELECTORS)),
            replace(rng.choice((everything, needed)), max_tokens=rng.randint(5, 9)),
            rng.choice((everything, needed)),
        )
        if (planned := PlannedQuery(query, options)).request is not None
    ]
    messages = [[p.query.view.indices[i] for i in p.plan.positions] for p, _ in sent]
    scores: list[Tensor] = map_by_length(
        lambda chunk: station(chunk).values[:, :count].cpu(), messages, len, 64, "Calibrating"
    )
    # The merge must learn from the few rounded scores that the wire carries.
    heard = (Partial(decode_scores(encode_scores(row.numpy()).scores, count)) for row in scores)
    return [_Case(query.own.partial, None, evidence.ALONE, label) for query, label in pairs] + [
        _Case(planned.query.own.partial, partial, planned.exchange, label)
        for (planned, label), partial in zip(sent, heard, strict=True)
    ]


def _trust(cases: list[_Case], scarcity: float) -> Floats:
    merge, (here, there) = (
        ScoreMerge(evidence.EVIDENCE),
        _USUAL_TRUST[0].lerp(_USUAL_TRUST[1], scarcity)[..., None],
    )
    merge.load_state_dict({"edge_trust.weight": here, "station_trust.weight": there})
    values = np.array([[c.own.values, (c.heard or c.own).values] for c in cases])
    log_mass = [[0, 0 if c.heard else evidence.NO_MASS] for c in cases]
    known, labels = np.array([c.known for c in cases]), [c.label for c in cases]
    given = torch.tensor(values), torch.tensor(log_mass), torch.tensor(known), torch.tensor(labels)
    fit_trust(merge, *given, _TRUST_PRIOR, _TIE)
    return torch.cat([merge.edge_trust.weight, merge.station_trust.weight], 1).detach().numpy()


def _scope(merge: Merge, cases: list[_Case], outlier_share: float) -> list[float]:
    """Logistic regression on the clues."""
    inside = np.array([case.label >= 0 for case in cases])
    if inside.all() or not inside.any():
        return list(_SCOPE_START)
    clues = np.array([merge.among_labels(*case[:3])[1] for case in cases])
    shares = np.where(inside, (1 - outlier_share) / inside.mean(), outlier_share / (~inside).mean())

    def loss(weights: Floats) -> float:
        wrong = np.logaddexp(0, np.where(inside, -1, 1) * (clues @ weights))
        return float(shares @ wrong + _PRIOR * np.square(weights - _SCOPE_START).sum())

    return list(minimize(loss, _SCOPE_START).x)
