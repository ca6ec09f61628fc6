"""A gate of your own: each expert has a direction, and a token goes to the nearest.

pwcmoe train banking77 --preset paper --gate examples/gate.py:CosineGate --top-k 2
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class CosineGate(nn.Module):
    def __init__(self, inputs: int, experts: int) -> None:
        super().__init__()
        self.directions = nn.Parameter(torch.randn(inputs, experts))

    def forward(self, tokens: Tensor) -> Tensor:
        return 10 * F.normalize(tokens, dim=1) @ F.normalize(self.directions, dim=0)
