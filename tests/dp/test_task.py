"""The mechanism trains any model that gives it first weights, a unit's update and an export."""

import pytest
import torch

from pwcmoe import PrivateTraining
from pwcmoe.dp.journal import Journal
from pwcmoe.dp.population import populate
from pwcmoe.dp.task import Task, Units
from pwcmoe.dp.trainer import Trainer


class Line(Task):
    pools = ("slope",), ("offset",)

    def first_weights(self):
        return {"slope": torch.zeros(1), "offset": torch.zeros(1)}

    def export(self, weights):
        return float(weights["slope"]), float(weights["offset"])


class Points(Units):
    size = 150

    def update(self, request, unit):
        x, weights = 2 * unit / self.size - 1, request.weights
        error = weights["slope"] * x + weights["offset"] - (2 * x - 1)
        return {"slope": error * x, "offset": error}


@pytest.mark.parametrize("clipping", [None, "flat", "per-layer", "adaptive", "two-pool"])
def test_a_line_is_fitted_within_the_budget(clipping):
    federated = {"federated": True, "clipping": clipping} if clipping else {}
    settings = PrivateTraining(epsilon=8, steps=80, clip=0.5, learning_rate=0.08, **federated)
    trainer = Trainer(task := Line(), populate(Points(), settings), settings, Journal())
    trainer.run()
    assert task.export(trainer.weights) == pytest.approx((2, -1), abs=0.4)
    assert 7.9 < trainer.guarantee("record", ()).epsilon <= 8
