"""A group of experts with its top-1 gate."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# A group with fewer weights in its first layer costs little beside the encoder, and stays dense.
_SPARSE_WEIGHTS = 1 << 20


class Routed(NamedTuple):
    outputs: Tensor  # [batch, tokens, width], zero for tokens outside the group
    choices: Tensor  # [batch, tokens]
    imbalance: Tensor  # [], the group's term of the balance loss


class ExpertGroup(nn.Module):
    """Two-layer feed-forward experts, of which each token uses one.

    A gate over all experts whose logits for the other group are -inf is the same as one gate for
    each group, and two gates can live on two machines.
    """

    def __init__(
        self,
        count: int,
        inputs: int,
        hidden: int,
        outputs: int,
        *,
        tau: float,
        normalise: bool,
        activation: Callable[[Tensor], Tensor] = F.gelu,
    ) -> None:
        super().__init__()
        self.activation = activation
        # Where the experts alone feed the pool, an output's length would compete with α as a
        # word's weight, and α would no longer say which words to send.
        self.norm = nn.LayerNorm(outputs, elementwise_affine=False) if normalise else nn.Identity()
        self.count, self.hidden, self.tau = count, hidden, tau
        self.gate = nn.Linear(inputs, count)
        # The experts' weights lie side by side, so the group is two matrix products.
        self.up = nn.Linear(inputs, count * hidden)
        self.down = nn.Linear(count * hidden, outputs, bias=False)
        self.down_bias = nn.Parameter(torch.zeros(count, outputs))

    def forward(self, x: Tensor, member: Tensor) -> Routed:
        """x: [batch, tokens, inputs]; member: [batch, tokens], true for this group's tokens."""
        if not self.training:
            x = x * member[..., None]
            choices = self.gate(x).argmax(-1)
            if self._dispatches(x):
                return Routed(self._dispatch(x, choices, member), choices, x.new_zeros(()))
            chosen = (choices[..., None] == torch.arange(self.count, device=x.device)).to(x.dtype)
            return Routed(self._run(x, chosen) * member[..., None], choices, x.new_zeros(()))

        logits = self.gate(x[member]).float()  # [members, count]
        chosen = F.gumbel_softmax(logits, self.tau, hard=True)
        outputs = x.new_zeros(*member.shape, self.down.out_features)
        outputs[member] = self._run(x[member], chosen)
        choices = torch.zeros_like(member, dtype=torch.long)
        choices[member] = chosen.argmax(-1)
        return Routed(outputs, choices, imbalance(logits))

    def _dispatches(self, x: Tensor) -> bool:
        """A gate's gradient needs every expert's output, and a recorded graph fixed shapes."""
        recording = torch.compiler.is_exporting() or (
            x.is_cuda and torch.cuda.is_current_stream_capturing()
        )
        wide = self.count > 1 and self.up.weight.numel() >= _SPARSE_WEIGHTS
        return wide and not (recording or torch.is_grad_enabled())

    def _dispatch(self, x: Tensor, choices: Tensor, member: Tensor) -> Tensor:
        """Each expert runs on its own tokens alone."""
        outputs = x.new_zeros(*member.shape, self.down.out_features)
        for expert in sorted(set(choices[member].tolist())):
            own = slice(expert * self.hidden, (expert + 1) * self.hidden)
            tokens = member & (choices == expert)
            hidden = self.activation(F.linear(x[tokens], self.up.weight[own], self.up.bias[own]))
            found = self.norm(hidden @ self.down.weight[:, own].T + self.down_bias[expert])
            outputs[tokens] = found.to(outputs.dtype)
        return outputs

    def _run(self, x: Tensor, chosen: Tensor) -> Tensor:
        hidden = torch.unflatten(self.activation(self.up(x)), -1, (self.count, self.hidden))
        hidden = hidden * chosen[..., None]
        outputs: Tensor = self.norm(self.down(hidden.flatten(-2)) + chosen @ self.down_bias)
        return outputs


def imbalance(logits: Tensor) -> Tensor:
    """Σ_j (u_j - 1/|G|)², with u_j the mean gate probability of expert j. logits: [tokens, |G|]."""
    if not len(logits):
        return logits.new_zeros(())
    return (logits.softmax(-1).mean(0) - 1 / logits.shape[-1]).square().sum()
