"""What runs on the edge, and what runs on the station."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn

from pwcmoe.bundle.config import Pooling
from pwcmoe.model.aggregation import Aggregation, Head
from pwcmoe.model.experts import ExpertGroup, Routed

if TYPE_CHECKING:
    from transformers import PreTrainedModel


class Side(NamedTuple):
    values: Tensor  # [batch, width or labels]: the pooled vector, or log p if the side has a head
    vector: Tensor  # [batch, width]
    log_mass: Tensor  # [batch]
    weights: Tensor  # [batch, tokens]
    choices: Tensor  # [batch, tokens]
    gate_logits: Tensor  # [tokens, experts] in training


class Encoder(nn.Module, ABC):
    """Reads each piece of a message in the light of the others."""

    def __init__(self, table: nn.Embedding, pooling: Pooling) -> None:
        super().__init__()
        self.table, self.pooling, self.width = table, pooling, table.embedding_dim

    @abstractmethod
    def thaw(self) -> None:
        """Let it learn. What stays frozen stays out of the checkpoints too."""

    def pooled(self, present: Tensor) -> Tensor:
        """The positions that the encoder was trained to make a sentence's vector of."""
        if self.pooling == "mean":
            return present
        positions = torch.arange(present.shape[1], device=present.device)
        chosen = 0 if self.pooling == "cls" else present.long().sum(1, keepdim=True) - 1
        return present & (positions == chosen)


class WholeEncoder(Encoder):
    """A pretrained encoder whose table holds only the codebook's word pieces."""

    def __init__(self, backbone: "PreTrainedModel", table: Tensor, pooling: Pooling) -> None:
        super().__init__(nn.Embedding.from_pretrained(table), pooling)  # type: ignore[no-untyped-call]
        self.backbone, self.width = backbone, backbone.config.hidden_size

    def thaw(self) -> None:
        self.backbone.requires_grad_().get_input_embeddings().requires_grad_(False)

    def layers(self, pieces: Tensor, present: Tensor) -> tuple[Tensor, ...]:
        """The embeddings, and then each layer's output."""
        output = self.backbone(
            inputs_embeds=self.table(pieces),
            attention_mask=present.long(),
            output_hidden_states=True,
        )
        return *output.hidden_states[:-1], output.last_hidden_state

    def forward(self, pieces: Tensor, present: Tensor) -> Tensor:
        hidden: Tensor = self.backbone(
            inputs_embeds=self.table(pieces), attention_mask=present.long()
        ).last_hidden_state
        return hidden


class EdgeSide(nn.Module):
    """The paper's edge, which reads only the private tokens."""

    def __init__(self, experts: ExpertGroup, aggregation: Aggregation) -> None:
        super().__init__()
        self.experts, self.aggregation = experts, aggregation

    def forward(self, vectors: Tensor, private: Tensor, present: Tensor) -> Side:
        pooled = private & present
        return _pool(self.experts(vectors, pooled), pooled, self.aggregation, None)


class StationSide(nn.Module):
    def __init__(
        self,
        reader: Encoder | nn.Embedding | None,
        experts: ExpertGroup,
        aggregation: Aggregation,
        head: Head | None,
    ) -> None:
        super().__init__()
        self.reader, self.experts, self.aggregation, self.head = reader, experts, aggregation, head
        self.expert_layer: int | None = None
        """The encoder's layer that the experts read, if it is not simply the last."""

    def forward(self, inputs: Tensor, present: Tensor) -> Side:
        """inputs: word pieces for an encoder, codebook indices for a table, or else embeddings."""
        if isinstance(self.reader, WholeEncoder) and self.expert_layer is not None:
            layers = self.reader.layers(inputs, present)
            return self.run_experts(layers[-1], present, layers[self.expert_layer])
        if isinstance(self.reader, Encoder):
            return self.run_experts(self.reader(inputs, present), present)
        return self.run_experts(inputs if self.reader is None else self.reader(inputs), present)

    def run_experts(self, hidden: Tensor, present: Tensor, tapped: Tensor | None = None) -> Side:
        """The experts and their aggregation, over what the reader made of the words."""
        routed = self.experts(hidden if tapped is None else tapped, present)
        if isinstance(self.reader, Encoder):
            routed = routed._replace(outputs=hidden + routed.outputs)
            present = self.reader.pooled(present)
        return _pool(routed, present, self.aggregation, self.head)


def _pool(routed: Routed, pooled: Tensor, aggregation: Aggregation, head: Head | None) -> Side:
    vector, log_mass, weights = aggregation(routed.outputs, pooled)
    values = vector if head is None else head(vector).float().log_softmax(-1)
    return Side(values, vector, log_mass, weights, routed.choices, routed.gate_logits)
