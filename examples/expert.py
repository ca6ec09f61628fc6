"""An expert of your own: a gated linear unit.

pwcmoe train banking77 --preset paper --expert examples/expert.py:SwiGlu
"""

from torch import Tensor, nn
from torch.nn import functional as F


class SwiGlu(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.value, self.weight = nn.Linear(inputs, hidden), nn.Linear(inputs, hidden)
        self.down = nn.Linear(hidden, outputs)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.down(self.value(tokens) * F.silu(self.weight(tokens)))
