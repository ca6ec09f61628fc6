"""Turn a trained model into the files of a bundle's two ends."""

from collections.abc import Sequence

import safetensors.torch
import torch
from torch import Tensor, nn

from pwcmoe.bundle import layout
from pwcmoe.bundle.config import Config
from pwcmoe.bundle.embeddings import StaticEmbeddings
from pwcmoe.bundle.evidence import EVIDENCE
from pwcmoe.bundle.layout import Pieces, StationLayout
from pwcmoe.bundle.writing import Files
from pwcmoe.model.sides import EdgeSide, Encoder, Side, StationSide
from pwcmoe.privacy.codebook import Codebook
from pwcmoe.progress import log
from pwcmoe.training.context import Context, Ranker
from pwcmoe.training.ending import Exported, NewEdge
from pwcmoe.training.onnx_export import locate_weights, serialise, to_onnx

_SIDE_OUTPUTS = ("values", "log_mass", "weights", "choices")
# A graph is one protocol buffer, which cannot pass 2 GiB, and it starts in float32.
_MAX_GRAPH_BYTES = 1_800_000_000
_PRESENT = torch.arange(3) < torch.tensor([[3], [2]])


def _outputs(side: Side) -> tuple[Tensor, ...]:
    return tuple(getattr(side, name) for name in _SIDE_OUTPUTS)


class _EdgeGraph(nn.Module):
    def __init__(self, side: EdgeSide) -> None:
        super().__init__()
        self.side = side

    def forward(self, vectors: Tensor, private: Tensor, present: Tensor) -> tuple[Tensor, ...]:
        return _outputs(self.side(vectors, private, present))


class _StationGraph(nn.Module):
    def __init__(self, side: StationSide) -> None:
        super().__init__()
        self.side = side

    def forward(self, inputs: Tensor, present: Tensor) -> tuple[Tensor, ...]:
        return _outputs(self.side(inputs, present))


@torch.no_grad()
def export_ranker(ranker: Ranker, embeddings: StaticEmbeddings) -> tuple[Files, StaticEmbeddings]:
    """Its files, and the embeddings as the edge has them."""
    log.info("Exporting")
    if isinstance(ranker.projection, nn.Linear):
        table = ranker.projection.cpu()(torch.from_numpy(embeddings.table)).numpy()
        embeddings = StaticEmbeddings.quantise(embeddings.tokenizer, table)
    inputs = {"vectors": torch.zeros(2, 3, embeddings.width)}
    graph = to_onnx(ranker.predictor.cpu(), inputs, ["logits"], free_axes=(0, 1))
    return {layout.PREDICTOR: serialise(graph)} | embeddings.files(), embeddings


@torch.no_grad()
def export_model(
    context: Context, codebook: Codebook, labels: Sequence[str], embeddings: StaticEmbeddings
) -> Exported:
    model, config = context.model.cpu().eval(), context.config
    files, embeddings = export_ranker(context.ranker, embeddings)
    vectors = torch.zeros(2, 3, embeddings.width)
    edge_inputs = {"vectors": vectors, "private": ~_PRESENT, "present": _PRESENT}
    experts = to_onnx(_EdgeGraph(model.edge), edge_inputs, _SIDE_OUTPUTS, free_axes=(0, 1))
    merge_inputs = {
        "values": torch.zeros(3, 2, model.edge(**edge_inputs).values.shape[1]),
        "log_mass": torch.zeros(3, 2),
        "evidence": torch.zeros(3, EVIDENCE),
    }
    files[layout.EDGE_EXPERTS] = serialise(experts, int8=config.int8)
    files[layout.MERGE] = serialise(to_onnx(model.merge, merge_inputs, ["log_p"], free_axes=(0,)))
    table = torch.from_numpy(embeddings(codebook.words))
    station = export_station(model.station, context.pieces, table, config)
    return Exported(config=config, labels=labels, edge=NewEdge(codebook, files), station=station)


@torch.no_grad()
def export_station(
    side: StationSide, pieces: Pieces | None, table: Tensor, config: Config
) -> Files:
    """`table` has the edge's embedding of each word of the codebook."""
    if side.reader is None and config.uplink == "indices":
        reader = nn.Embedding.from_pretrained(table)  # type: ignore[no-untyped-call]
        side = StationSide(reader, side.experts, side.aggregation, side.head)
    side, files, embedding_width = side.cpu().eval(), Files(), table.shape[1]
    described = StationLayout(
        embedding_width=embedding_width,
        pieces=pieces,
        encoder=None,
        weights={},
        expert_layer=side.expert_layer,
        top_k=side.experts.top_k,
        plugged_in=side.experts.plugged_in,
    )
    weights = dict(side.named_parameters())
    if isinstance(encoder := side.reader, Encoder):
        described.encoder, described.pooling = (
            encoder.backbone.config.to_diff_dict(),
            encoder.pooling,
        )
        unused = encoder.backbone.get_input_embeddings().weight
        weights = {name: weight for name, weight in weights.items() if weight is not unused}
    if sum(weight.nbytes for weight in weights.values()) > _MAX_GRAPH_BYTES:
        log.info("This station is too large for ONNX Runtime, so it will need the 'gpu' extra")
        kind = torch.float16 if config.int8 else torch.float32
        stored = {name: weight.to(kind).contiguous() for name, weight in weights.items()}
        files[layout.STATION_WEIGHTS] = safetensors.torch.save(stored)
    else:
        given = torch.zeros(2, 3, embedding_width) if side.reader is None else _PRESENT.long()
        inputs = {"inputs": given, "present": _PRESENT}
        graph = to_onnx(_StationGraph(side), inputs, _SIDE_OUTPUTS, free_axes=(0, 1))
        described.weights = locate_weights(side, graph)
        files[layout.STATION_GRAPH] = serialise(graph, int8=config.int8)
    return files | {layout.STATION_LAYOUT: described.model_dump_json().encode()}
