"""A PAC bundle's heads: every world votes, and only a label is released."""

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from pwcmoe.bundle.layout import WORLD_HEADS
from pwcmoe.bundle.store import Bundle
from pwcmoe.pac.ledger import Account
from pwcmoe.wire.uplink import Floats
from pwcmoe.wire.v1.station_pb2 import ClassifyResponse


class WorldHeads:
    def __init__(self, bundle: Bundle) -> None:
        stored = safetensors.numpy.load(bundle.read(WORLD_HEADS))
        self._weight, self._bias = stored["weight"], stored["bias"]

    def votes(self, pooled: Floats) -> NDArray[np.intp]:
        """Each world's label, and last the public model's."""
        normalised = (pooled - pooled.mean()) / np.sqrt(pooled.var() + 1e-5)
        labels: NDArray[np.intp] = (self._weight @ normalised + self._bias).argmax(-1)
        return labels

    def respond(self, pooled: Floats, account: Account) -> ClassifyResponse:
        votes = self.votes(pooled)
        if (label := account.answer(votes[:-1])) is None:
            return ClassifyResponse(label=votes[-1], public_model=True)
        return ClassifyResponse(label=label)
