"""Fit the edge's model of spelling."""

from collections.abc import Sequence, Set

import numpy as np
from scipy.sparse import lil_array
from sklearn.svm import LinearSVC

from pwcmoe.bundle.spelling import Spelling, rows_of
from pwcmoe.errors import PwcmoeError
from pwcmoe.training.corpus import Encoded

# From a margin to a log-probability. Half or twice this does as well.
_SCALE = 12
_MAX_WEIGHTS = 50_000_000


def fit_spelling(
    training: Sequence[Encoded], words: Sequence[str], names: Set[str], rows: int, labels: int
) -> Spelling:
    """`words` spells the rows' numbers. No letter of `names` is learned."""
    if rows * labels > _MAX_WEIGHTS:
        raise PwcmoeError(f"spelling_rows times labels must be at most {_MAX_WEIGHTS:,}")
    features = lil_array((len(training), rows))
    for i, row in enumerate(training):
        if own := rows_of([words[n] for n in row.words if words[n] not in names], rows):
            features[i, own] = len(own) ** -0.5
    model = LinearSVC(random_state=0).fit(features.tocsr(), [row.label for row in training])
    found = np.vstack([model.coef_.T, model.intercept_])
    # A label with no training row keeps the margin of a wrong one.
    both = np.vstack([np.zeros((rows, labels)), np.full(labels, -1)])
    both[:, model.classes_] = np.hstack([-found, found]) if len(model.classes_) == 2 else found
    scaled = (_SCALE * both).astype(np.float32)
    return Spelling.quantise(scaled[:-1], scaled[-1])
