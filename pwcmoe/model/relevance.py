"""The relevance gate: dilated convolutions that tell a request from what is said beside it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pwcmoe.model.small_edge import windows

CHANNELS = 48
DEPTH = 5
"""Layer n looks 2^n positions each way, so a word is judged by the 31 on either side."""


class RelevanceGate(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.blank = nn.Parameter(0.3 * torch.randn(inputs))
        self.read = nn.Linear(inputs, CHANNELS)
        self.layers = nn.ModuleList(nn.Linear(3 * CHANNELS, CHANNELS) for _ in range(DEPTH))
        self.score = nn.Linear(CHANNELS, 2)

    def forward(self, vectors: Tensor, blanks: Tensor, present: Tensor) -> Tensor:
        """vectors: [batch, view, inputs]. Gives [batch, view, 2]: the logits that a position
        belongs to a request, and that a further request begins there."""
        here = present[..., None].to(vectors.dtype)
        states = F.relu(self.read(torch.where(blanks[..., None], self.blank, vectors))) * here
        for n, layer in enumerate(self.layers):
            states = F.relu(states + layer(windows(states, 1 << n))) * here
        logits: Tensor = self.score(states)
        return logits
