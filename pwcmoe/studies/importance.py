"""How well the predictor ranks words, against what the station really makes of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import rel_entr, softmax
from scipy.stats import rankdata

from pwcmoe.basestation.hosted import Result
from pwcmoe.edge.pipeline import LocalQuery
from pwcmoe.edge.selection import ByImportance
from pwcmoe.edge.sender import Plan
from pwcmoe.mask.view import PublicView
from pwcmoe.progress import track
from pwcmoe.studies.statistics import mean
from pwcmoe.studies.table import Row
from pwcmoe.studies.trial import UNLIMITED, Trial
from pwcmoe.wire.downlink import decode_scores


@dataclass(frozen=True)
class ByTrueWeight:
    """Ranks by what the station makes of each word. No edge could: it needs every word sent."""

    weights: dict[PublicView, list[float]]

    def rank(self, view: PublicView, importance: Sequence[float]) -> list[int]:
        return ByImportance().rank(view, self.weights[view])


def true_weights(trial: Trial, queries: Sequence[LocalQuery]) -> ByTrueWeight:
    """The station's aggregation weights or, where it answers in scores, each word's effect."""
    plans = [trial.edge.sender.plan(query.view, UNLIMITED) for query in queries]
    results, weights = trial.results(plans), {}
    pending = zip(track(queries, "Weighing words"), plans, results, strict=True)
    for query, plan, result in pending:
        shares = np.zeros(len(query.view.indices))
        if result is not None and trial.bundle.contract.downlink == "vector":
            shares[list(plan.positions)] = result.weights
        elif result is not None and len(plan.positions) > 1:
            words = [query.view.indices[position] for position in plan.positions]
            shares[list(plan.positions)] = _effects(trial, words, result)
        weights[query.view] = shares.tolist()
    return ByTrueWeight(weights)


def _effects(trial: Trial, words: list[int], whole: Result) -> NDArray[np.float64]:
    """How far the station's scores move when each word is left out, as a KL divergence."""
    codec, labels = trial.edge.sender.codec, len(trial.bundle.labels)
    plans = [Plan(uplink=codec.encode(words[:i] + words[i + 1 :])) for i in range(len(words))]
    results = [whole, *filter(None, trial.results(plans))]
    scores = softmax([decode_scores(result.response.scores, labels) for result in results], axis=1)
    return np.asarray(rel_entr(scores[0], scores[1:]).sum(1))


def rank_correlation(name: str, trial: Trial, queries: Sequence[LocalQuery]) -> Row:
    """The mean of Spearman's correlation over the queries with three or more public words."""
    truth, correlations = true_weights(trial, queries).weights, []
    for view in (query.view for query in queries if len(query.view.positions) > 2):
        pair = np.array([trial.edge.sender.importance(view), truth[view]])[:, view.positions]
        ranks = rankdata(pair, axis=1)
        correlations.append(np.corrcoef(ranks)[0, 1] if ranks.std(1).all() else 0.0)
    score = mean(correlations, signed=True)
    return {
        "queries": name,
        "count": len(correlations),
        "rank_correlation": score.value / 100,
        "margin": score.margin / 100,
        "low": score.low / 100,
        "high": score.high / 100,
    }
