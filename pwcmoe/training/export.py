"""Write a trained model as a bundle."""

import hashlib
from pathlib import Path

import torch
from torch import Tensor, nn

from pwcmoe.bundle.embeddings import StaticEmbeddings
from pwcmoe.bundle.evidence import EVIDENCE
from pwcmoe.bundle.layout import STATION_GRAPH, STATION_LAYOUT, StationLayout
from pwcmoe.bundle.manifest import MANIFEST, Manifest, Source, fingerprint
from pwcmoe.bundle.store import CODEBOOK
from pwcmoe.model.sides import EdgeSide, Encoder, Side, StationSide
from pwcmoe.training.context import Context
from pwcmoe.training.onnx_export import locate_weights, serialise, to_onnx

_SIDE_OUTPUTS = ("values", "log_mass", "weights", "choices")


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
def export_ranking(
    context: Context, embeddings: StaticEmbeddings
) -> tuple[dict[str, bytes], StaticEmbeddings]:
    """What any edge needs to choose the words to send, and the embeddings as it has them."""
    model = context.model.cpu().eval()
    if context.config.projection_width:
        table = model.projection(torch.from_numpy(embeddings.table)).numpy()
        embeddings = StaticEmbeddings.quantise(embeddings.tokenizer, table)
    inputs = {"vectors": torch.zeros(2, 3, embeddings.width)}
    predictor = serialise(to_onnx(model.predictor, inputs, ["logits"], free_axes=(0, 1)))
    files = {CODEBOOK: context.corpus.codebook.to_json(), "edge/predictor.onnx": predictor}
    return files | embeddings.files(), embeddings


@torch.no_grad()
def export_files(context: Context, embeddings: StaticEmbeddings) -> dict[str, bytes]:
    files, embeddings = export_ranking(context, embeddings)
    model, config, corpus = context.model, context.config, context.corpus
    vectors = torch.zeros(2, 3, embeddings.width)
    present = torch.arange(3) < torch.tensor([[3], [2]])
    edge_inputs = {"vectors": vectors, "private": ~present, "present": present}
    experts = to_onnx(_EdgeGraph(model.edge), edge_inputs, _SIDE_OUTPUTS, free_axes=(0, 1))
    merge_inputs = {
        "values": torch.zeros(3, 2, model.edge(**edge_inputs).values.shape[1]),
        "log_mass": torch.zeros(3, 2),
        "evidence": torch.zeros(3, EVIDENCE),
    }
    merge = to_onnx(model.merge, merge_inputs, ["log_p"], free_axes=(0,))
    files["edge/experts.onnx"] = serialise(experts, int8=config.int8)
    files["edge/merge.onnx"] = serialise(merge)

    station, encoder_config = model.station, None
    if isinstance(station.reader, Encoder):
        encoder_config = station.reader.backbone.config.to_diff_dict()
    elif config.uplink == "indices":
        table = torch.from_numpy(embeddings(corpus.codebook.words))
        reader = nn.Embedding.from_pretrained(table)  # type: ignore[no-untyped-call]
        station = StationSide(reader, station.experts, station.aggregation, station.head)
    inputs = {"inputs": vectors if station.reader is None else present.long(), "present": present}
    graph = to_onnx(_StationGraph(station), inputs, _SIDE_OUTPUTS, free_axes=(0, 1))
    layout = StationLayout(
        embedding_width=embeddings.width,
        pieces=context.pieces,
        encoder=encoder_config,
        weights=locate_weights(station, graph),
        expert_layer=station.expert_layer,
    )
    files[STATION_LAYOUT] = layout.model_dump_json().encode()
    files[STATION_GRAPH] = serialise(graph, int8=config.int8)
    return files


def write_bundle(
    folder: Path, files: dict[str, bytes], context: Context, preset: str, data: Source
) -> Manifest:
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    manifest = Manifest(
        fingerprint="",
        preset=preset,
        config=context.config,
        labels=tuple(context.corpus.labels),
        data=data,
        seed=context.seed,
        checksums={name: hashlib.sha256(files[name]).hexdigest() for name in sorted(files)},
    )
    stored = manifest.model_dump(mode="json")
    manifest = manifest.model_copy(update={"fingerprint": fingerprint(stored)})
    write_manifest(folder, manifest)
    return manifest


def write_manifest(folder: Path, manifest: Manifest) -> None:
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
