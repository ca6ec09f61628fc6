"""A group of experts with its gate."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pwcmoe.model.custom_parts import BUILT_IN_PARTS, Parts, TokenByToken

# A group with fewer weights in its first layer costs little beside the encoder, and stays dense.
_SPARSE_WEIGHTS = 1 << 20


class Routed(NamedTuple):
    outputs: Tensor  # [batch, tokens, width], zero for tokens outside the group
    choices: Tensor  # [batch, tokens]
    gate_logits: Tensor  # [members, count] in training, and otherwise empty

    @property
    def imbalance(self) -> Tensor:
        """The group's term of the balance loss."""
        return imbalance(self.gate_logits)


class ExpertGroup(nn.Module):
    """Two-layer feed-forward experts, or a researcher's own, of which each token uses `top_k`.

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
        top_k: int | None = None,
        parts: Parts = BUILT_IN_PARTS,
    ) -> None:
        super().__init__()
        self.activation = activation
        # Where the experts alone feed the pool, an output's length would compete with α as a
        # word's weight, and α would no longer say which words to send.
        self.norm: Any = (
            nn.LayerNorm(outputs, elementwise_affine=False) if normalise else nn.Identity()
        )
        self.count, self.hidden, self.tau = count, hidden, tau
        self.width, self.top_k = outputs, min(top_k or 1, count)
        self.plugged_in = parts.gate is not None or parts.expert is not None
        self.gate: Any = (
            nn.Linear(inputs, count)
            if parts.gate is None
            else TokenByToken(parts.gate(inputs, count))
        )
        self.own: nn.ModuleList | None = None
        if parts.expert is not None:
            made = (parts.expert(inputs, hidden, outputs) for _ in range(count))
            self.own = nn.ModuleList(map(TokenByToken, made))
            return
        # The experts' weights lie side by side, so the group is two matrix products.
        self.up = nn.Linear(inputs, count * hidden)
        self.down = nn.Linear(count * hidden, outputs, bias=False)
        self.down_bias = nn.Parameter(torch.zeros(count, outputs))

    def start_at_zero(self) -> None:
        """For experts whose output is added to their input."""
        if self.own is not None:
            # Nothing says which of a researcher's weights are the last, so one matrix follows.
            self.norm = nn.Linear(self.width, self.width, bias=False)
        nn.init.zeros_((self.down if self.own is None else self.norm).weight)

    @torch.no_grad()
    def route_to_nearest(self, centres: Tensor, sharpness: float = 1.0) -> None:
        self.gate.weight.copy_(sharpness * centres)
        self.gate.bias.copy_(-sharpness * centres.square().sum(1) / 2)

    def forward(self, x: Tensor, member: Tensor) -> Routed:
        """x: [batch, tokens, inputs]; member: [batch, tokens], true for this group's tokens."""
        if not self.training:
            x = x * member[..., None]
            chosen = self._choose(logits := self.gate(x), logits)
            run = self._dispatch if self._dispatches(x) else self._run
            outputs = run(x, chosen * member[..., None]) * member[..., None]
            return Routed(outputs, logits.argmax(-1), x.new_zeros(0, self.count))

        logits = self.gate(x[member]).float()  # [members, count]
        if self.top_k == 1:
            chosen = F.gumbel_softmax(logits, self.tau, hard=True)
        else:
            chosen = self._choose(logits, logits - torch.empty_like(logits).exponential_().log())
        outputs = x.new_zeros(*member.shape, self.width)
        outputs[member] = self._run(x[member], chosen)
        choices = torch.zeros_like(member, dtype=torch.long)
        choices[member] = chosen.argmax(-1)
        return Routed(outputs, choices, logits)

    def _choose(self, logits: Tensor, ranks: Tensor) -> Tensor:
        """Each expert's weight: a softmax over those that rank highest, and 0 for the rest."""
        experts = torch.arange(self.count, device=logits.device)
        if self.top_k == 1:
            return (ranks.argmax(-1)[..., None] == experts).to(logits.dtype)
        best = ranks.topk(self.top_k).indices
        weights = logits.gather(-1, best).softmax(-1)
        return (weights[..., None] * (best[..., None] == experts)).sum(-2)

    def _dispatches(self, x: Tensor) -> bool:
        """A gate's gradient needs every expert's output, and a recorded graph fixed shapes."""
        recording = torch.compiler.is_exporting() or (
            x.is_cuda and torch.cuda.is_current_stream_capturing()
        )
        wide = self.own is None and self.count > 1 and self.up.weight.numel() >= _SPARSE_WEIGHTS
        return wide and not (recording or torch.is_grad_enabled())

    def _dispatch(self, x: Tensor, chosen: Tensor) -> Tensor:
        """Each expert runs on its own tokens alone, which a sort brings together."""
        shares, experts = chosen.flatten(0, -2).topk(self.top_k)
        order, counts = (
            experts.flatten().argsort(),
            experts.flatten().bincount(minlength=self.count),
        )
        groups = torch.split(x.flatten(0, -2)[order // self.top_k], counts.tolist())
        weights = self.up.weight.chunk(self.count), self.up.bias.chunk(self.count)
        downs = self.down.weight.chunk(self.count, 1)
        found = torch.cat(
            [
                F.linear(self.activation(F.linear(tokens, up, bias)), down)
                for tokens, up, bias, down in zip(groups, *weights, downs, strict=True)
            ]
        )
        each = found[order.argsort()].reshape(*shares.shape, self.width) + self.down_bias[experts]
        outputs = (each * shares[..., None]).sum(1)
        return self.norm(outputs.reshape(*x.shape[:-1], self.width))  # type: ignore[no-any-return]

    def _run(self, x: Tensor, chosen: Tensor) -> Tensor:
        if self.own is not None:
            each = torch.stack([expert(x) for expert in self.own], -2)
            return self.norm((each * chosen[..., None]).sum(-2))  # type: ignore[no-any-return]
        hidden = torch.unflatten(self.activation(self.up(x)), -1, (self.count, self.hidden))
        hidden = hidden * chosen[..., None]
        outputs: Tensor = self.norm(self.down(hidden.flatten(-2)) + chosen @ self.down_bias)
        return outputs


class SparseExperts(ExpertGroup):
    """A feed-forward layer in which a token pays only for its own experts, in training too.

    Padding gets outputs like any token, which the attention and the pool then pass over.
    """

    def __init__(self, count: int, width: int, hidden: int, top_k: int | None) -> None:
        super().__init__(count, width, hidden, width, tau=1.0, normalise=False, top_k=top_k)

    def forward(self, x: Tensor, member: Tensor) -> Routed:
        chosen = self._choose(logits := self.gate(x), logits)
        if self.training and self.top_k == 1:
            # Worth 1, with the gradient of the expert's probability, from which the gate learns.
            chosen = chosen * (1 + (shares := logits.softmax(-1)) - shares.detach())
        # A CUDA graph needs fixed shapes, so there every expert runs, in two products.
        run = self._run if x.is_cuda or self.count == 1 else self._dispatch
        gate_logits = logits[member] if self.training else x.new_zeros(0, self.count)
        return Routed(run(x, chosen), logits.argmax(-1), gate_logits)


def imbalance(logits: Tensor) -> Tensor:
    """Σ_j (u_j - 1/|G|)², with u_j the mean gate probability of expert j. logits: [tokens, |G|]."""
    if not len(logits):
        return logits.new_zeros(())
    return (logits.softmax(-1).mean(0) - 1 / logits.shape[-1]).square().sum()
