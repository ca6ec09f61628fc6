"""The station's distilled encoder: a table by codebook index, and a few layers of experts.

A word's row is what the teacher's lower layers make of it, so those run once for each index.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pwcmoe.bundle.layout import Pieces, ShallowShape
from pwcmoe.model.aggregation import Aggregation, Head
from pwcmoe.model.experts import ExpertGroup, SparseExperts
from pwcmoe.model.sides import Encoder, StationSide
from pwcmoe.wire.uplink import MAX_TOKENS

_POSITIONS = MAX_TOKENS + 1
# Finite in half precision too.
_UNSEEN = -1e4


def attend(read: Tensor, hiding: Tensor, heads: int) -> Tensor:
    """read: [batch, tokens, queries | keys | values]; hiding: [batch, 1, 1, tokens]."""
    queries, keys, values = torch.unflatten(read, -1, (3 * heads, -1)).transpose(1, 2).chunk(3, 1)
    scores = queries @ keys.transpose(2, 3) * keys.shape[-1] ** -0.5
    return (F.softmax(scores + hiding, -1) @ values).transpose(1, 2).flatten(2)


class Attention(nn.Module):
    def __init__(self, shape: ShallowShape) -> None:
        super().__init__()
        self.heads, self.norm, inner = shape.heads, nn.LayerNorm(shape.width), shape.inner_width
        self.read, self.write = nn.Linear(shape.width, 3 * inner), nn.Linear(inner, shape.width)

    def forward(self, x: Tensor, hiding: Tensor) -> Tensor:
        outputs: Tensor = self.norm(x + self.write(attend(self.read(x), hiding, self.heads)))
        return outputs


class ShallowEncoder(Encoder):
    """It ends with an attention, since the last layer's experts are the station's own."""

    def __init__(self, shape: ShallowShape, experts: list[SparseExperts]) -> None:
        super().__init__(nn.Embedding(shape.words + 1, shape.width), "mean")
        self.shape, self.positions = shape, nn.Embedding(_POSITIONS, shape.width)
        self.attentions = nn.ModuleList(Attention(shape) for _ in range(shape.layers))
        self.experts = nn.ModuleList(experts)
        self.norms = nn.ModuleList(nn.LayerNorm(shape.width) for _ in experts)

    def thaw(self) -> None:
        self.requires_grad_()

    def embed(self, indices: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """The first layer's input, and what hides the padding from every attention."""
        places = torch.arange(indices.shape[1], device=indices.device)
        x = self.table(indices) + self.positions(places)
        return x, (~present[:, None, None]).to(x.dtype) * _UNSEEN

    def route(self, indices: Tensor, present: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The output, and each gate's logits."""
        (x, hiding), gates = self.embed(indices, present), []
        x = self.attentions[0](x, hiding)
        for experts, norm, attention in zip(
            self.experts, self.norms, self.attentions[1:], strict=True
        ):
            routed = experts(x, present)
            x = attention(norm(x + routed.outputs), hiding)
            gates.append(routed.gate_logits)
        return x, gates

    def forward(self, pieces: Tensor, present: Tensor) -> Tensor:
        return self.route(pieces, present)[0]


def shallow_station(
    shape: ShallowShape, experts: int, expert_width: int, top_k: int | None, outputs: int
) -> StationSide:
    *inner, last = (
        SparseExperts(experts, shape.width, expert_width, top_k) for _ in range(shape.layers)
    )
    head = Head(shape.width, outputs, 0.0)
    return StationSide(ShallowEncoder(shape, inner), last, Aggregation(shape.width), head)


def layers_of(side: StationSide) -> list[tuple[Attention, ExpertGroup, nn.LayerNorm | None]]:
    """The last has no norm of its own, since the head's follows the pool."""
    encoder = side.reader
    assert isinstance(encoder, ShallowEncoder)
    parts: Any = encoder.attentions, [*encoder.experts, side.experts], [*encoder.norms, None]
    return list(zip(*parts, strict=True))


def by_index(words: int) -> Pieces:
    """Each word is its own piece. The table's last row opens a message."""
    return Pieces([[index] for index in range(words)], [words], [], _POSITIONS)
