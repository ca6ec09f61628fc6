"""What an attacker's scores prove about membership."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.stats import beta
from sklearn.metrics import roc_auc_score, roc_curve

from pwcmoe.evaluation.statistics import Score

Scores = NDArray[np.floating]
_GUESS_SHARES = (0.05, 0.1, 0.25, 0.5)
_DOUBT = 0.05


def auc(scores: Scores, members: NDArray[np.bool_]) -> Score:
    """In percent, with the 95% margin that it would have if the scores knew nothing."""
    inside, outside = int(members.sum()), int((~members).sum())
    spread = math.sqrt((inside + outside + 1) / (12 * inside * outside))
    return Score(100 * float(roc_auc_score(members, scores)), 196 * spread)


def found_at_one_percent(scores: Scores, members: NDArray[np.bool_]) -> float:
    """The percentage of members found while at most 1% of the others are accused."""
    false, true, _ = roc_curve(members, scores)
    return 100 * float(true[false <= 0.01].max())


def epsilon_at_least(scores: Scores, members: NDArray[np.bool_]) -> float:
    """With 95% confidence, from one run in which each canary was planted by a fair coin.

    Under ε-DP no guess is right with a chance over e^ε / (1 + e^ε), even given the other guesses
    (Steinke, Nasr and Jagielski 2023). δ is left out, which is negligible while δ times the
    number of canaries is.
    """
    ranked, best = members[np.argsort(scores, kind="stable")], 0.0
    for share in _GUESS_SHARES:
        each = int(share * len(ranked))
        right = int((~ranked[:each]).sum() + ranked[len(ranked) - each :].sum())
        if right > each:
            chance = beta.ppf(_DOUBT / len(_GUESS_SHARES), right, 2 * each - right + 1)
            best = max(best, math.log(chance / (1 - chance)))
    return best
