"""The overlapping halves of a data set, one of which will be the secret."""

import numpy as np
from numpy.typing import NDArray

from pwcmoe.errors import PwcmoeError


def memberships(records: int, worlds: int, seed: int) -> NDArray[np.bool_]:
    """[worlds, records]. Each record is in exactly half of the worlds. None of this is secret."""
    column = np.arange(worlds) < worlds // 2
    inside = np.random.default_rng(seed).permuted(np.tile(column[:, None], records), axis=0)
    if not inside.any(1).all():
        raise PwcmoeError(f"{records:,} records are too few for {worlds} worlds; add more")
    return inside
