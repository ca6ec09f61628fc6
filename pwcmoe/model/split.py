"""The whole model, put together from a config."""

from torch import Tensor, nn

from pwcmoe.bundle.config import Config
from pwcmoe.bundle.evidence import EVIDENCE
from pwcmoe.model.aggregation import Aggregation, Head, ScoreMerge, VectorMerge
from pwcmoe.model.experts import ExpertGroup
from pwcmoe.model.predictor import Predictor
from pwcmoe.model.sides import EdgeSide, Encoder, StationSide


def projection(config: Config, inputs: int) -> tuple[nn.Module, int]:
    """From the backbone's embeddings to the edge's, and their width.

    Export folds it into the edge's table, which makes the table smaller.
    """
    if not config.projection_width:
        return nn.Identity(), inputs
    return nn.Linear(inputs, config.projection_width, bias=False), config.projection_width


def encoder_experts(config: Config, encoder: Encoder) -> ExpertGroup:
    """They start as a zero correction to the pretrained encoder."""
    sizes = config.station_experts, encoder.width, config.expert_width, encoder.width
    experts = ExpertGroup(*sizes, tau=config.tau, normalise=False)
    nn.init.zeros_(experts.down.weight)
    return experts


def scoring_station(config: Config, reader: Encoder | int, labels: int) -> StationSide:
    """Over an encoder, or over static embeddings of that width. Its last output is for no label."""
    if isinstance(reader, Encoder):
        head = Head(reader.width, labels + 1, 0.0)
        return StationSide(reader, encoder_experts(config, reader), Aggregation(reader.width), head)
    width = config.width
    sizes = config.station_experts, reader, config.expert_width, width
    experts = ExpertGroup(*sizes, tau=config.tau, normalise=False)
    return StationSide(None, experts, Aggregation(width), Head(width, labels + 1, config.dropout))


class SplitModel(nn.Module):
    """The paper's model, or the one that private training starts from."""

    def __init__(self, config: Config, inputs: int, labels: int, encoder: Encoder | None) -> None:
        """`inputs` is the width of the backbone's word-piece embeddings."""
        super().__init__()
        self.projection, inputs = projection(config, inputs)

        def experts(count: int, inputs: int, outputs: int) -> ExpertGroup:
            sizes = count, inputs, config.expert_width, outputs
            return ExpertGroup(*sizes, tau=config.tau, normalise=not config.local_expert)

        width = config.width
        privacy_experts = experts(config.privacy_experts, inputs, width)
        aggregation, head = Aggregation(width), Head(width, labels, config.dropout)
        self.predictor = Predictor(inputs)
        if encoder is None:
            station_experts = experts(config.station_experts, inputs, width)
        else:
            station_experts = encoder_experts(config, encoder)

        self.merge: VectorMerge | ScoreMerge
        if config.downlink == "vector":
            self.edge = EdgeSide(privacy_experts, None, aggregation, None)
            self.station = StationSide(None, station_experts, aggregation, None)
            self.merge = VectorMerge(head, EVIDENCE)
        else:
            self.edge = EdgeSide(privacy_experts, nn.Identity(), aggregation, head)
            width = station_experts.down.out_features
            self.station = StationSide(
                encoder, station_experts, Aggregation(width), Head(width, labels, config.dropout)
            )
            self.merge = ScoreMerge(EVIDENCE)

    def route(self, vectors: Tensor, private: Tensor, sent: Tensor) -> tuple[Tensor, Tensor]:
        """The paper's model on one machine: each token's expert output, and the balance loss."""
        here, there = self.edge.experts(vectors, private), self.station.experts(vectors, sent)
        return here.outputs + there.outputs, here.imbalance + there.imbalance

    def unsplit(self, outputs: Tensor, pooled: Tensor) -> tuple[Tensor, Tensor]:
        """One pool over the outputs of both groups. Gives the logits and α."""
        assert isinstance(self.merge, VectorMerge)
        vector, _, weights = self.edge.aggregation(outputs, pooled)
        return self.merge.head(vector), weights
