"""A student's first weights: its teacher's top layers, cut down.

Each layer keeps the heads that add most, and each expert the neurons that add most on its own
tokens. Least squares then makes what is kept stand in for the rest.
"""

from collections.abc import Sequence
from typing import Any

import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn
from torch.nn import functional as F

from pwcmoe.model.experts import ExpertGroup
from pwcmoe.model.shallow import Attention, ShallowEncoder, attend, layers_of
from pwcmoe.training.batches import pad_vectors
from pwcmoe.training.context import StationModel
from pwcmoe.training.student.teacher import Teacher

_RIDGE, _TABLE_RIDGE = 0.01, 0.1
# An expert is also fitted a little to the others' tokens, since it may have few of its own.
_OTHERS = 0.05
_RARE_POSITION = 10
_SHARPNESS = 20.0


@torch.no_grad()
def start_from(teacher: Teacher, student: StationModel, messages: Sequence[list[int]]) -> None:
    side, encoder = student.side, student.side.reader
    assert isinstance(encoder, ShallowEncoder)
    skipped = len(teacher.layers) - encoder.shape.layers
    indices, present = student.inputs(messages)
    states, _ = pad_vectors(teacher.states(messages, skipped), student.processor)
    _fit_tables(encoder, teacher.word_states(skipped).to(states), indices, present, states)
    x, hiding = encoder.embed(indices, present)
    for layer, (attention, experts, norm) in zip(
        teacher.layers[skipped:], layers_of(side), strict=True
    ):
        _keep_heads(attention, layer.attention, x, hiding, present)
        x = attention(x, hiding)
        _keep_neurons(experts, layer, x[present])
        if norm is not None:
            norm.load_state_dict(layer.output.LayerNorm.state_dict())
            x = norm(x + experts(x, present).outputs)
    assert side.head is not None
    side.head.load_state_dict(teacher.head.state_dict())


def _fit_tables(
    encoder: ShallowEncoder, alone: Tensor, indices: Tensor, present: Tensor, states: Tensor
) -> None:
    """A word's row is its state when alone, moved as context moves such words."""
    words, found = indices[:, 1:][present[:, 1:]], states[:, 1:][present[:, 1:]]
    weight, bias = _ridge(alone[words], found - alone[words], penalty=_TABLE_RIDGE)
    rows = alone + F.linear(alone, weight, bias)
    encoder.table.weight.copy_(torch.cat([rows, states[:, :1].mean(0)]))
    left = (states - encoder.table(indices)) * present[..., None]
    places = left.sum(0) / (present.sum(0)[:, None] + _RARE_POSITION)
    encoder.positions.weight.zero_()[: len(places)] = places


def _keep_heads(own: Attention, whole: Any, x: Tensor, hiding: Tensor, present: Tensor) -> None:
    reads, write = (whole.self.query, whole.self.key, whole.self.value), whole.output.dense
    heads = whole.self.num_attention_heads
    mixed = attend(torch.cat([read(x) for read in reads], -1), hiding, heads)[present]
    parts = zip(mixed.chunk(heads, 1), write.weight.chunk(heads, 1), strict=True)
    added = torch.stack([(values @ weight.T).var(0).sum() for values, weight in parts])
    kept = torch.arange(mixed.shape[1]).view(heads, -1)[added.topk(own.heads).indices.cpu()]
    kept = kept.flatten()
    _set(own.read, *(torch.cat([getattr(r, n)[kept] for r in reads]) for n in ("weight", "bias")))
    _set(own.write, *_ridge(mixed[:, kept], write(mixed)))
    own.norm.load_state_dict(whole.output.LayerNorm.state_dict())


def _keep_neurons(experts: ExpertGroup, layer: Any, x: Tensor) -> None:
    up, down = layer.intermediate.dense, layer.output.dense
    centres = KMeans(experts.count, n_init=1, random_state=0).fit(x.cpu()).cluster_centers_
    # A gate that is sure from the start could not learn to share the tokens evenly.
    experts.route_to_nearest(x.new_tensor(centres), _SHARPNESS / float(x.var(0).sum() + 1e-8))
    active, owners = experts.activation(up(x)), experts.gate(x).argmax(1)
    wanted, count = down(active), min(experts.hidden, active.shape[1])
    experts.down.weight.zero_()
    for expert in range(experts.count):
        shares = torch.where(owners == expert, 1.0, _OTHERS)
        spread = (shares @ (active - shares @ active / shares.sum()).square()).sqrt()
        kept = (spread * down.weight.norm(dim=0)).topk(count).indices
        own = slice(expert * experts.hidden, expert * experts.hidden + count)
        experts.up.weight[own], experts.up.bias[own] = up.weight[kept], up.bias[kept]
        fitted = _ridge(active[:, kept], wanted, shares)
        experts.down.weight[:, own], experts.down_bias[expert] = fitted


def _ridge(
    x: Tensor, y: Tensor, shares: Tensor | None = None, penalty: float = _RIDGE
) -> tuple[Tensor, Tensor]:
    """The weight and bias of the linear layer that best gives `y` from `x`."""
    shares = F.normalize(x.new_ones(len(x)) if shares is None else shares, p=1, dim=0)
    x_mean, y_mean = shares @ x, shares @ y
    weighted = ((x - x_mean) * shares[:, None]).T
    gram = weighted @ (x - x_mean)
    gram.diagonal().add_(penalty * gram.diagonal().mean() + 1e-8)
    weight = torch.linalg.solve(gram, weighted @ (y - y_mean)).T
    return weight, y_mean - weight @ x_mean


def _set(layer: nn.Linear, weight: Tensor, bias: Tensor) -> None:
    layer.load_state_dict({"weight": weight, "bias": bias})
