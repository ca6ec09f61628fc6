"""Calibrate a station that was trained after its edge, on held-out rows and across budgets.

The edge's merge is fixed, and knows only the contract's labels. So the station itself says how
likely each new label is, and scales its scores for the old ones to what that merge should be told.
"""

import random
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from torch import Tensor

from pwcmoe.basestation.new_labels import new_shares, old_scores
from pwcmoe.bundle.schema import NewLabelWeights
from pwcmoe.data.datasets import Example
from pwcmoe.edge.options import Options
from pwcmoe.edge.pipeline import Edge, PlannedQuery
from pwcmoe.mask.view import BLANK, PublicView
from pwcmoe.progress import log
from pwcmoe.training.batches import map_by_length
from pwcmoe.training.context import StationModel
from pwcmoe.training.corpus import some
from pwcmoe.wire.downlink import Partial, decode_scores, encode_scores

_MAX_ROWS = 1000
_OLD_SCALES = (0.25, 0.5, 0.75, 1.0, 1.25)
# Keeps the weights near their start when a few held-out rows are all answered rightly.
_PRIOR = 2.0
_MIN_ASKING, _TELLING_SHARE = 0.8, 0.25
_RETRAIN = "train a whole bundle on these rows, without --for-devices, and update the devices"


def fit_weights(
    station: StationModel,
    edge: Edge,
    held_out: Sequence[Example],
    labels: list[str],
    seed: int,
    *,
    unseen: bool,
) -> NewLabelWeights:
    """Unless the rows are `unseen` by the edge, they cannot say how far to trust the station."""
    rng, known = random.Random(seed), len(edge.bundle.labels)
    examples = rng.sample(held_out, min(len(held_out), _MAX_ROWS))
    cases = [
        (planned, labels.index(example.label))
        for query, example in zip(edge.read_all([e.text for e in examples]), examples, strict=True)
        for count in (rng.randint(1, 3), rng.randint(4, 8), None)
        if (planned := PlannedQuery(query, Options(send="all", max_tokens=count))).request
        is not None
    ]
    if not cases:
        return NewLabelWeights()
    messages = [[e.query.view.indices[p] for p in e.plan.positions] for e, _ in cases]
    outputs: list[Tensor] = map_by_length(
        lambda chunk: station(chunk).values[:, : len(labels)].cpu(),
        messages,
        len,
        64,
        "Calibrating",
    )
    scores, truth = np.stack(outputs), np.array([label for _, label in cases])

    def merged_loss(scale: float) -> float:
        loss = _PRIOR * float(np.log(scale)) ** 2
        for (planned, label), row in zip(cases, scores, strict=True):
            if label < known:
                heard = decode_scores(encode_scores(old_scores(row[:known], scale)).scores, known)
                loss -= float(np.log(planned.merge(Partial(heard))[label] + 1e-12))
        return loss

    weights = NewLabelWeights(old_scale=min(_OLD_SCALES, key=merged_loss) if unseen else 1.0)
    if len(labels) == known:
        return weights
    lengths = station.inputs(messages)[1].sum(1).cpu().numpy()

    def with_changes(x: Sequence[float]) -> NewLabelWeights:
        changes = {
            "scale": float(np.exp(x[0])),
            "bias": float(x[1]),
            "bias_when_short": float(x[2]),
        }
        return weights.model_copy(update=changes)

    def loss(x: Sequence[float]) -> float:
        shares = new_shares(scores, known, lengths, with_changes(x))
        right = shares[np.arange(len(truth)), np.maximum(truth - known + 1, 0)]
        return float(_PRIOR * np.square(x).sum() / 10 - np.log(right + 1e-12).sum())

    return with_changes(minimize(loss, np.zeros(3)).x)


def report_asking(edge: Edge, examples: Sequence[Example], new_labels: Sequence[str]) -> None:
    """Log how often the devices would ask for each. Their edge has learned none of its rows."""
    for label in new_labels:
        queries = edge.read_all([e.text for e in examples if e.label == label][:_MAX_ROWS])
        plans = [edge.sender.plan(query.view, Options()) for query in queries]
        asking = sum(bool(plan.uplink) for plan in plans) / len(plans)
        said = f"devices would ask the station for {asking:.0%} of the rows of '{label}'"
        faults = []
        if asking < _MIN_ASKING:
            reasons = Counter(plan.skipped_because for plan in plans if not plan.uplink)
            sure = reasons.most_common(1)[0][0] == "sure"
            faults.append(
                "mostly they are wrongly sure of an old label, which --skip-above 1 on the devices "
                "prevents"
                if sure
                else "mostly they find no word of a request in the others"
            )
        if lacking := _never_sent(edge, [query.view for query in queries]):
            faults.append(f"they never send its common words {some(lacking)}")
        if faults and edge.local.gated:
            log.warning(
                "%s: %s. To mend that, %s. Until then --send all on the devices always asks, but "
                "sends asides too",
                *(said, "; ".join(faults), _RETRAIN),
            )
        else:
            log.info("With default settings, %s", said)


def _never_sent(edge: Edge, views: Sequence[PublicView]) -> list[str]:
    """Public words of many of the views that are none of the old task's."""
    counts = Counter(index for view in views for index in sorted({*view.indices} - {BLANK}))
    common = (i for i, n in counts.most_common() if n >= max(_TELLING_SHARE * len(views), 3))
    return [edge.bundle.codebook.words[i] for i in common if i not in edge.local.task_words]
