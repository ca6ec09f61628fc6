"""Keep a graph's large tables and matrix products in int8, with a scale for each token.

ONNX Runtime's dynamic quantiser takes one scale over the whole batch, which would let one
client's query change another's answer. Its block-wise one does not, but runs at half the speed.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper

# Gates, scores and heads are smaller than this. They are cheap, and they feel rounding most.
_MIN_WEIGHTS = 32_768
# With larger weights, a CPU without VNNI overflows the 16-bit sums of its int8 instruction.
_WEIGHT_STEPS = 63
_INPUT_STEPS = 127
FUSED = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""


class Nodes:
    """A graph in the making. A weight NAME is kept as NAME_quantized, with a NAME_scale for each
    column."""

    def __init__(self) -> None:
        self.nodes, self._constants = list[onnx.NodeProto](), dict[str, NDArray[Any]]()
        self._rounded: dict[str, tuple[str, str]] = {}

    @property
    def initializers(self) -> list[onnx.TensorProto]:
        return [numpy_helper.from_array(value, name) for name, value in self._constants.items()]

    def many(self, count: int, operation: str, *inputs: str, **attributes: Any) -> list[str]:
        outputs = [f"n{len(self.nodes)}_{output}" for output in range(count)]
        self.nodes.append(helper.make_node(operation, inputs, outputs, **attributes))
        return outputs

    def add(self, operation: str, *inputs: str, named: str = "", **attributes: Any) -> str:
        outputs = [named or f"n{len(self.nodes)}"]
        self.nodes.append(helper.make_node(operation, inputs, outputs, **attributes))
        return outputs[0]

    def constant(self, value: ArrayLike, name: str = "") -> str:
        self._constants[name := name or f"c{len(self._constants)}"] = np.asarray(value)
        return name

    def rows(self, name: str, table: NDArray[Any], indices: str, named: str = "") -> str:
        steps, scales = self._stored(name, table, _INPUT_STEPS)
        found = self.add("Cast", self.add("Gather", steps, indices), to=onnx.TensorProto.FLOAT)
        return self.add("Mul", found, scales, named=named)

    def product(self, x: str, name: str, weights: NDArray[Any], named: str = "") -> str:
        rounded, peak = self._round(x)
        found = self._multiply(rounded, *self._stored(name, weights, _WEIGHT_STEPS))
        return self.add("Mul", found, peak, named=named)

    def products(
        self, x: str, counts: str, name: str, weights: NDArray[Any], parts: int, axis: int
    ) -> str:
        """Each run of `counts` rows of `x`, times its own part of the weights along `axis`."""
        (rounded, peak), (steps, scales) = (
            self._round(x),
            self._stored(name, weights, _WEIGHT_STEPS),
        )
        each: Sequence[str] = [scales] * parts
        if axis:
            each = self.many(parts, "Split", scales, num_outputs=parts)
        found = map(
            self._multiply,
            self.many(parts, "Split", rounded, counts),
            self.many(parts, "Split", steps, axis=axis, num_outputs=parts),
            each,
        )
        return self.add("Mul", self.add("Concat", *found, axis=0), peak)

    def _round(self, x: str) -> tuple[str, str]:
        if x not in self._rounded:
            peak = self.add("ReduceMax", self.add("Abs", x), self.constant([-1], "int8_axis"))
            # A row of zeros gives any steps at all, which its peak then makes zeros again.
            unit = self.add("Div", x, peak)
            self._rounded[x] = self.add("QuantizeLinear", unit, *self._steps), peak
        return self._rounded[x]

    def _multiply(self, rounded: str, steps: str, scales: str) -> str:
        step, middle = self._steps
        return self.add("MatMulIntegerToFloat", rounded, steps, step, scales, middle, domain=FUSED)

    @property
    def _steps(self) -> tuple[str, str]:
        step = self.constant(np.float32(1 / _INPUT_STEPS), "int8_step")
        return step, self.constant(np.uint8(128), "int8_middle")

    def _stored(self, name: str, weights: NDArray[Any], steps: int) -> tuple[str, str]:
        scales = np.maximum(abs(weights).max(0), 1e-12) / steps
        rounded = np.round(weights / scales).astype(np.int8)
        return self.constant(rounded, f"{name}_quantized"), self.constant(scales, f"{name}_scale")


class FloatNodes(Nodes):
    """The same with nothing rounded."""

    def rows(self, name: str, table: NDArray[Any], indices: str, named: str = "") -> str:
        return self.add("Gather", self.constant(table, name), indices, named=named)

    def product(self, x: str, name: str, weights: NDArray[Any], named: str = "") -> str:
        return self.add("MatMul", x, self.constant(weights, name), named=named)

    def products(
        self, x: str, counts: str, name: str, weights: NDArray[Any], parts: int, axis: int
    ) -> str:
        own = self.many(parts, "Split", self.constant(weights, name), axis=axis, num_outputs=parts)
        pairs = zip(self.many(parts, "Split", x, counts), own, strict=True)
        return self.add("Concat", *(self.add("MatMul", *pair) for pair in pairs), axis=0)


def quantise(model: onnx.ModelProto) -> None:
    """Round each large weight of an exported graph."""
    graph, made = model.graph, Nodes()
    large = {
        w.name: w for w in graph.initializer if len(w.dims) == 2 and np.prod(w.dims) >= _MIN_WEIGHTS
    }
    for node in graph.node:
        if node.op_type == "Gather" and (name := node.input[0]) in large:
            made.rows(name, numpy_helper.to_array(large[name]), node.input[1], *node.output)
        elif node.op_type == "MatMul" and (name := node.input[1]) in large:
            made.product(node.input[0], name, numpy_helper.to_array(large[name]), *node.output)
        else:
            made.nodes.append(node)
    used = {name for node in made.nodes for name in node.input}
    kept = [w for w in graph.initializer if w.name in used] + made.initializers
    graph.CopyFrom(helper.make_graph(made.nodes, graph.name, graph.input, graph.output, kept))
    model.opset_import.append(helper.make_opsetid(FUSED, 1))
