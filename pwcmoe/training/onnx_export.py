"""Turn a torch module into a small, self-contained ONNX graph."""

import hashlib
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import onnx
import torch
from numpy.typing import NDArray
from onnxscript import ir
from torch import Tensor, nn

from pwcmoe.training.quantise import quantise

OPSET = 20


@contextmanager
def _quiet() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(logging.NOTSET)


def to_onnx(
    module: nn.Module,
    inputs: dict[str, Tensor],
    outputs: Sequence[str],
    *,
    free_axes: Sequence[int],
) -> onnx.ModelProto:
    return next(each_to_onnx([module], inputs, outputs, free_axes=free_axes))


def each_to_onnx(
    modules: Sequence[nn.Module],
    inputs: dict[str, Tensor],
    outputs: Sequence[str],
    *,
    free_axes: Sequence[int],
) -> Iterator[onnx.ModelProto]:
    """For modules that differ only in their weights. Tracing is slow, so it is done once."""
    axes = dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC)
    with _quiet():
        program = torch.onnx.export(
            modules[-1].eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes=[axes] * len(inputs),
            opset_version=OPSET,
            # Optimising folds weights into others, so it comes after each module's are put in.
            optimize=False,
            verbose=False,
        )
    assert program is not None
    traced = program.model_proto
    for module in modules:
        with _quiet():
            program.model = ir.from_proto(traced)
            program.apply_weights(module.state_dict())
            program.optimize()
            model: onnx.ModelProto = program.model_proto
        _strip(model)
        yield model


def serialise(model: onnx.ModelProto, *, int8: bool = False) -> bytes:
    if int8:
        quantise(model)
    return bytes(model.SerializeToString())


def locate_weights(module: nn.Module, model: onnx.ModelProto) -> dict[str, tuple[str, bool]]:
    """The initializer that holds each parameter, and whether it is transposed there.

    The exporter renames, transposes and merges tensors, so they are matched by value. Parameters
    that the graph does not use are left out.
    """

    def key(array: NDArray[Any]) -> tuple[tuple[int, ...], bytes]:
        return array.shape, hashlib.sha256(array.tobytes()).digest()

    stored = {key(onnx.numpy_helper.to_array(w)): w.name for w in model.graph.initializer}
    found = {}
    for name, parameter in module.named_parameters():
        array = parameter.detach().numpy()
        for transposed, form in ((True, array.T), (False, array)):
            if key(form) in stored:
                found[name] = stored[key(form)], transposed
    return found


def _strip(model: onnx.ModelProto) -> None:
    """Remove the exporter's notes, which hold stack traces with the trainer's file paths."""
    graph = model.graph
    for item in [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]:
        item.ClearField("metadata_props")
    graph.ClearField("value_info")
