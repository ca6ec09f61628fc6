"""An importance predictor of your own: it scores each word beside the mean of its query.

pwcmoe train banking77 --preset paper --predictor examples/predictor.py:BesideTheMean
"""

from torch import Tensor, nn


class BesideTheMean(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.word, self.query = nn.Linear(inputs, 64), nn.Linear(inputs, 64)
        self.score = nn.Linear(64, 1)

    def forward(self, vectors: Tensor, present: Tensor) -> Tensor:
        weights = present[..., None].float()
        mean = (weights * vectors).sum(1, keepdim=True) / weights.sum(1, keepdim=True)
        return self.score((self.word(vectors) + self.query(mean)).relu()).squeeze(-1)
