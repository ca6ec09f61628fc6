"""Rebuild a bundle's station in torch, to serve it or to train it further."""

import onnx
import safetensors.torch
import torch
from torch import Tensor, nn

from pwcmoe.bundle.layout import STATION_GRAPH, STATION_WEIGHTS, StationLayout
from pwcmoe.bundle.schema import Downlink, Experts
from pwcmoe.bundle.store import Bundle
from pwcmoe.errors import PwcmoeError
from pwcmoe.model.aggregation import Aggregation, Head
from pwcmoe.model.experts import ExpertGroup
from pwcmoe.model.shallow import shallow_station
from pwcmoe.model.sides import Encoder, StationSide, WholeEncoder


def load_station(bundle: Bundle, layout: StationLayout) -> StationSide:
    if layout.plugged_in:
        raise PwcmoeError(
            f"the station of {bundle.path} has a plugged-in gate or expert, which only its ONNX "
            "graph holds; it runs with --device cpu"
        )
    part, weights = bundle.station, _weights(bundle, layout)
    assert isinstance(part, Experts)
    rows = len(weights.get("head.2.weight", part.labels))
    if layout.shallow is None:
        side = _over_a_reader(part, layout, weights, bundle.contract.downlink, rows)
    else:
        side = shallow_station(layout.shallow, part.experts, part.expert_width, layout.top_k, rows)
    with torch.no_grad():
        for name, parameter in side.named_parameters():
            # What the bundle lacks is unused, or was all zeros and so dropped by the exporter.
            parameter.copy_(weights.pop(name, parameter.new_zeros(())))
    return side


def _over_a_reader(
    part: Experts, layout: StationLayout, weights: dict[str, Tensor], downlink: Downlink, rows: int
) -> StationSide:
    reader: Encoder | nn.Embedding | None = None
    inputs, outputs = layout.embedding_width, part.width
    if layout.encoder is not None:
        from transformers import AutoConfig, AutoModel

        # The encoder is fed from its pruned table, so its own full one need not exist.
        config = AutoConfig.for_model(**layout.encoder)
        config.vocab_size = (config.pad_token_id or 0) + 1
        backbone = AutoModel.from_config(config)  # type: ignore[no-untyped-call]
        table = weights["reader.table.weight"].float()
        reader = WholeEncoder(backbone.float(), table, layout.pooling)
        inputs = outputs = reader.width
    elif "reader.weight" in weights:
        reader = nn.Embedding(*weights["reader.weight"].shape)
    sizes = part.experts, inputs, part.expert_width, outputs
    experts = ExpertGroup(*sizes, tau=1.0, normalise=downlink == "vector", top_k=layout.top_k)
    head = Head(outputs, rows, 0.0) if downlink == "scores" else None
    side = StationSide(reader, experts, Aggregation(outputs), head)
    side.expert_layer = layout.expert_layer
    return side


def _weights(bundle: Bundle, layout: StationLayout) -> dict[str, Tensor]:
    if STATION_WEIGHTS in bundle.station.checksums:
        return safetensors.torch.load(bundle.read(STATION_WEIGHTS))
    graph = onnx.load_from_string(bundle.read(STATION_GRAPH)).graph
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    weights = {}
    for parameter, (name, transposed) in layout.weights.items():
        if name in stored:
            array = stored[name]
        else:
            array = stored[f"{name}_quantized"] * stored[f"{name}_scale"]
        weights[parameter] = torch.tensor(array.T if transposed else array)
    return weights
