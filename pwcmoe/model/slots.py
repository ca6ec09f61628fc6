"""A linear-chain conditional random field over tags (Lafferty, McCallum and Pereira, 2001)."""

import torch
from torch import Tensor, nn


class Crf(nn.Module):
    """A query starts as if after tag 0, which marks no slot."""

    def __init__(self, tags: int) -> None:
        super().__init__()
        self.transitions = nn.Parameter(torch.zeros(tags, tags))

    def forward(self, scores: Tensor, tags: Tensor, present: Tensor) -> Tensor:
        """-log p(tags) for each row. scores: [batch, tokens, tags]."""
        before = nn.functional.pad(tags[:, :-1], (1, 0))
        path = scores.gather(2, tags[..., None])[..., 0] + self.transitions[before, tags]
        # Scaled probabilities make each step of the forward algorithm one matrix product.
        peaks = scores.detach().amax(2)
        emitted, moves = (scores - peaks[..., None]).exp(), self.transitions.exp()
        reached, sums = moves[0].expand(len(scores), -1), []
        for step in emitted.unbind(1):
            reached = reached * step
            sums.append(reached.sum(1))
            reached = (reached / sums[-1][:, None]) @ moves
        return ((torch.stack(sums, 1).log() + peaks - path) * present).sum(1)
