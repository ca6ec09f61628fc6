"""Replay small batches as CUDA graphs, where launching kernels costs more than running them."""

from collections.abc import Callable

import torch
from torch import Tensor

from pwcmoe.progress import log

Forward = Callable[[Tensor, Tensor], list[Tensor]]
Record = Callable[[Forward, Tensor, Tensor], Forward | None]
"""Gives the replay of one shape, or None if `forward` cannot be recorded."""
_MAX_POSITIONS = 512
_MIN_LENGTH = 8


class Buckets:
    """Pads each small batch to powers of two, and keeps one recording of `forward` for each."""

    def __init__(self, forward: Forward, record: Record | None) -> None:
        self._forward, self._record = forward, record
        self._recorded: dict[tuple[int, int], Forward] = {}

    def __call__(self, inputs: Tensor, present: Tensor, max_length: int) -> list[Tensor]:
        rows, length = present.shape
        shape = _power_of_two(rows), _power_of_two(max(length, _MIN_LENGTH))
        if self._record is None or shape[0] * shape[1] > _MAX_POSITIONS or shape[1] > max_length:
            return self._forward(inputs, present)
        padded, mask = inputs.new_zeros(*shape, *inputs.shape[2:]), present.new_zeros(shape)
        padded[:rows, :length], mask[:rows, :length] = inputs, present
        # A row with nothing to attend to would be NaN in half precision.
        mask[rows:, 0] = True
        if shape not in self._recorded:
            if (replay := self._record(self._forward, padded, mask)) is None:
                # What stops a recording is in the model, so it would stop every other shape's.
                log.warning("this encoder cannot be recorded as a CUDA graph, so it runs without")
                self._record = None
                return self._forward(inputs, present)
            self._recorded[shape] = replay
        values, log_mass, weights, choices = self._recorded[shape](padded, mask)
        return [values[:rows], log_mass[:rows], weights[:rows, :length], choices[:rows, :length]]


def record_cuda_graph(forward: Forward, inputs: Tensor, present: Tensor) -> Forward | None:
    """The replay's outputs are overwritten by the next replay."""
    inputs, present, graph = inputs.clone(), present.clone(), torch.cuda.CUDAGraph()
    # The first pass picks kernels and allocates, which a recording may not do.
    forward(inputs, present)
    try:
        # When a capture fails, torch leaves the thread on the capture's stream.
        with (
            torch.cuda.stream(torch.cuda.current_stream()),
            torch.cuda.graph(graph, capture_error_mode="thread_local"),
        ):
            outputs = forward(inputs, present)
    except RuntimeError:
        return None

    def replay(new_inputs: Tensor, new_present: Tensor) -> list[Tensor]:
        inputs.copy_(new_inputs)
        present.copy_(new_present)
        graph.replay()
        return outputs

    return replay


def _power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()
