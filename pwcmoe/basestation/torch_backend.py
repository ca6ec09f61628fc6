"""The station in torch, for a GPU or for an encoder too large for ONNX Runtime."""

import threading
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pwcmoe.basestation.cuda_graphs import Buckets, record_cuda_graph
from pwcmoe.bundle.layout import StationLayout
from pwcmoe.bundle.store import Bundle
from pwcmoe.hardware import torch_device
from pwcmoe.model.stored import load_station
from pwcmoe.wire.uplink import MAX_TOKENS


class TorchBackend:
    def __init__(self, bundle: Bundle, processor: str, threads: int) -> None:
        self._processor = torch_device(processor)
        self._dtype = torch.float16 if self._processor.type == "cuda" else torch.float32
        torch.set_num_threads(threads)
        layout = StationLayout.load(bundle)
        self._side = load_station(bundle, layout).to(self._processor, self._dtype).eval()
        position = torch.zeros((), dtype=torch.long, device=self._processor)
        if self._side.reader is None:
            position = position.new_zeros(layout.embedding_width, dtype=self._dtype)
        longest = layout.pieces.limit if layout.pieces else MAX_TOKENS
        # On a CPU there is nothing to record, but the padding runs the same and so is tested.
        record = record_cuda_graph if self._processor.type == "cuda" else lambda f, *_: f
        with torch.inference_mode():
            self._buckets = Buckets(self._forward, record, position, longest)
        self._lock = threading.Lock()

    @torch.inference_mode()
    def __call__(self, *, inputs: NDArray[Any], present: NDArray[np.bool_]) -> list[NDArray[Any]]:
        x = torch.from_numpy(inputs).to(self._processor)
        x = x.to(self._dtype) if x.is_floating_point() else x
        with self._lock:
            outputs = self._buckets(x, torch.from_numpy(present).to(self._processor))
            return [output.cpu().numpy() for output in outputs]

    def _forward(self, inputs: Tensor, present: Tensor) -> list[Tensor]:
        side = self._side(inputs, present)
        return [side.values.float(), side.log_mass, side.weights, side.choices]
