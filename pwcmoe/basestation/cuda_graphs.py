"""Replay small batches as CUDA graphs, where launching kernels costs more than running them."""

from collections.abc import Callable
from itertools import product

import torch
from torch import Tensor

from pwcmoe.progress import log

Forward = Callable[[Tensor, Tensor], list[Tensor]]
Record = Callable[[Forward, Tensor, Tensor], Forward | None]
"""Gives the replay of one shape, or None if `forward` cannot be recorded."""
_MAX_POSITIONS = 512
_MIN_LENGTH = 8


class Buckets:
    """Pads each small batch to powers of two, and keeps one recording of `forward` for each.

    All are made at the start, so that no request waits for a recording or a choice of kernels.
    `position` is what the inputs hold at one position.
    """

    def __init__(
        self, forward: Forward, record: Record | None, position: Tensor, max_length: int
    ) -> None:
        self._forward, self._recorded = forward, dict[tuple[int, int], Forward]()
        sizes = [1 << power for power in range(_MAX_POSITIONS.bit_length())]
        for rows, length in product(sizes, repeat=2):
            if not (_MIN_LENGTH <= length <= max_length and rows * length <= _MAX_POSITIONS):
                continue
            inputs = position.expand(rows, length, *position.shape).contiguous()
            present = inputs.new_ones(rows, length, dtype=torch.bool)
            if record is None:
                forward(inputs, present)
            elif (replay := record(forward, inputs, present)) is not None:
                self._recorded[rows, length] = replay
            else:
                # What stops a recording is in the model, so it would stop every other shape's.
                log.warning("this encoder cannot be recorded as a CUDA graph, so it runs without")
                record = None

    def __call__(self, inputs: Tensor, present: Tensor) -> list[Tensor]:
        rows, length = present.shape
        shape = _power_of_two(rows), _power_of_two(max(length, _MIN_LENGTH))
        if shape not in self._recorded:
            return self._forward(inputs, present)
        padded, mask = inputs.new_zeros(*shape, *inputs.shape[2:]), present.new_zeros(shape)
        padded[:rows, :length], mask[:rows, :length] = inputs, present
        # A row with nothing to attend to would be NaN in half precision.
        mask[rows:, 0] = True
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
