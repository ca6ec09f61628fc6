"""The station in torch, for a GPU. Its weights are read out of the bundle's ONNX graph."""

import threading
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pwcmoe.basestation.cuda_graphs import Buckets, record_cuda_graph
from pwcmoe.bundle.layout import STATION_GRAPH, StationLayout
from pwcmoe.bundle.store import Bundle
from pwcmoe.model.devices import torch_device
from pwcmoe.model.sides import Encoder, StationSide
from pwcmoe.model.split import SplitModel
from pwcmoe.wire.uplink import MAX_TOKENS


class TorchBackend:
    def __init__(self, bundle: Bundle, device: str, threads: int) -> None:
        self._device = torch_device(device)
        self._dtype = torch.float16 if self._device.type == "cuda" else torch.float32
        torch.set_num_threads(threads)
        layout = StationLayout.load(bundle)
        self._side = _rebuild(bundle, layout).to(self._device, self._dtype).eval()
        self._max_length = layout.pieces.limit if layout.pieces else MAX_TOKENS
        # On a CPU there is nothing to record, but the padding runs the same and so is tested.
        on_gpu = self._device.type == "cuda"
        self._buckets = Buckets(self._forward, record_cuda_graph if on_gpu else lambda f, *_: f)
        self._lock = threading.Lock()

    @torch.inference_mode()
    def __call__(self, *, inputs: NDArray[Any], present: NDArray[np.bool_]) -> list[NDArray[Any]]:
        x = torch.from_numpy(inputs).to(self._device)
        x = x.to(self._dtype) if x.is_floating_point() else x
        with self._lock:
            outputs = self._buckets(x, torch.from_numpy(present).to(self._device), self._max_length)
            return [output.cpu().numpy() for output in outputs]

    def _forward(self, inputs: Tensor, present: Tensor) -> list[Tensor]:
        side = self._side(inputs, present)
        return [side.values.float(), side.log_mass, side.weights, side.choices]


def _rebuild(bundle: Bundle, layout: StationLayout) -> StationSide:
    weights = _read_weights(bundle, layout)
    encoder = None
    if layout.encoder is not None:
        from transformers import AutoConfig, AutoModel

        # The encoder is fed from its pruned table, so its own full one need not exist.
        config = AutoConfig.for_model(**layout.encoder)
        config.vocab_size = (config.pad_token_id or 0) + 1
        backbone = AutoModel.from_config(config)  # type: ignore[no-untyped-call]
        encoder = Encoder(backbone, weights["reader.table.weight"])
    side = SplitModel(bundle.config, layout.embedding_width, len(bundle.labels), encoder).station
    side.expert_layer = layout.expert_layer
    if bundle.config.worlds:
        side.head = None
    if "reader.weight" in weights:
        side.reader = nn.Embedding(*weights["reader.weight"].shape)
    # What the graph lacks is unused, or was all zeros and so dropped by the exporter.
    zeros = {name: torch.zeros_like(parameter) for name, parameter in side.named_parameters()}
    side.load_state_dict(side.state_dict() | zeros | weights)
    return side


def _read_weights(bundle: Bundle, layout: StationLayout) -> dict[str, Tensor]:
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
