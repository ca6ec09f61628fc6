"""Turn a trained model into the files of a bundle's two ends."""

from collections.abc import Iterator, Sequence

import safetensors.torch
import torch
from torch import Tensor, nn

from pwcmoe.bundle import layout
from pwcmoe.bundle.config import Config
from pwcmoe.bundle.embeddings import StaticEmbeddings
from pwcmoe.bundle.evidence import EVIDENCE
from pwcmoe.bundle.layout import Pieces, StationLayout
from pwcmoe.bundle.writing import Files
from pwcmoe.mask.codebook import Codebook
from pwcmoe.model.shallow import ShallowEncoder
from pwcmoe.model.sides import EdgeSide, Side, StationSide, WholeEncoder
from pwcmoe.progress import log
from pwcmoe.training.bundling import Exported, NewEdge
from pwcmoe.training.context import Context
from pwcmoe.training.onnx_export import each_to_onnx, locate_weights, serialise, to_onnx
from pwcmoe.training.student.graph import StudentGraph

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
def export_model(
    context: Context, codebook: Codebook, labels: Sequence[str], embeddings: StaticEmbeddings
) -> Exported:
    """The paper's model, as graphs."""
    log.info("Exporting")
    model, config = context.model.cpu().eval(), context.config
    if isinstance(model.projection, nn.Linear):
        narrow = model.projection(torch.from_numpy(embeddings.table)).numpy()
        embeddings = StaticEmbeddings.quantise(embeddings.tokenizer, narrow)
    vectors = torch.zeros(2, 3, embeddings.width)
    predictor = to_onnx(model.predictor, {"vectors": vectors}, ["logits"], free_axes=(0, 1))
    files = {layout.PREDICTOR: serialise(predictor)} | embeddings.files()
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
    (station,) = export_stations([model.station], None, [table], config)
    return Exported(config=config, labels=labels, edge=NewEdge(codebook, files), station=station)


@torch.no_grad()
def export_stations(
    sides: Sequence[StationSide], pieces: Pieces | None, tables: Sequence[Tensor], config: Config
) -> list[Files]:
    """The sides differ only in their weights. A table has its edge's vector of each listed word."""
    sides = [_reading(side, table, config) for side, table in zip(sides, tables, strict=True)]
    described = _describe(sides[0], pieces, tables[0].shape[1])
    if sum(weight.nbytes for weight in _weights(sides[0]).values()) > _MAX_GRAPH_BYTES:
        log.info("This station is too large for ONNX Runtime, so it will need the 'gpu' extra")
        kind = torch.float16 if config.int8 else torch.float32
        return [_for_torch(side, described, kind) for side in sides]
    if described.shallow is None:
        graphs = _traced(sides, described.embedding_width, config)
    else:
        written = (StudentGraph(side, int8=config.int8) for side in sides)
        graphs = ((graph.weights, graph.serialised()) for graph in written)
    stations = []
    for weights, graph in graphs:
        stored = described.model_copy(update={"weights": weights}).model_dump_json().encode()
        stations.append({layout.STATION_GRAPH: graph, layout.STATION_LAYOUT: stored})
    return stations


def _traced(
    sides: Sequence[StationSide], embedding_width: int, config: Config
) -> Iterator[tuple[dict[str, tuple[str, bool]], bytes]]:
    """For each, where its weights are, and its graph."""
    vectors = torch.zeros(2, 3, embedding_width)
    inputs = {
        "inputs": vectors if sides[0].reader is None else _PRESENT.long(),
        "present": _PRESENT,
    }
    graphs = each_to_onnx(list(map(_StationGraph, sides)), inputs, _SIDE_OUTPUTS, free_axes=(0, 1))
    for side, graph in zip(sides, graphs, strict=True):
        yield locate_weights(side, graph), serialise(graph, int8=config.int8)


def _reading(side: StationSide, table: Tensor, config: Config) -> StationSide:
    """A station with no encoder looks up the indices that it is sent in the edge's table."""
    if side.reader is None and config.uplink == "indices":
        reader = nn.Embedding.from_pretrained(table)  # type: ignore[no-untyped-call]
        side = StationSide(reader, side.experts, side.aggregation, side.head)
    return side.cpu().eval()


def _describe(side: StationSide, pieces: Pieces | None, embedding_width: int) -> StationLayout:
    described = StationLayout(
        embedding_width=embedding_width,
        pieces=pieces,
        encoder=None,
        weights={},
        expert_layer=side.expert_layer,
        top_k=side.experts.top_k,
        plugged_in=side.experts.plugged_in,
    )
    if isinstance(side.reader, ShallowEncoder):
        described.shallow = side.reader.shape
    if isinstance(encoder := side.reader, WholeEncoder):
        described.encoder = encoder.backbone.config.to_diff_dict()
        described.pooling = encoder.pooling
    return described


def _weights(side: StationSide) -> dict[str, nn.Parameter]:
    encoder = side.reader if isinstance(side.reader, WholeEncoder) else None
    unused = encoder.backbone.get_input_embeddings().weight if encoder else None
    return {name: weight for name, weight in side.named_parameters() if weight is not unused}


def _for_torch(side: StationSide, described: StationLayout, kind: torch.dtype) -> Files:
    stored = {name: weight.to(kind).contiguous() for name, weight in _weights(side).items()}
    return {
        layout.STATION_WEIGHTS: safetensors.torch.save(stored),
        layout.STATION_LAYOUT: described.model_dump_json().encode(),
    }


def expert_facts(side: StationSide) -> dict[str, int]:
    """For a station's part, since a student's experts are not those of its teacher's config."""
    return {"experts": side.experts.count, "expert_width": side.experts.hidden}
