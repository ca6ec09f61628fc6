"""Keep a graph's large tables and matrix products in int8, with a scale for each token.

ONNX Runtime's dynamic quantiser takes one scale over the whole batch, which would let one
client's query change another's answer. Its block-wise one does not, but runs at half the speed.
"""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

# Gates, scores and heads are smaller than this. They are cheap, and they feel rounding most.
_MIN_WEIGHTS = 32_768
# With larger weights, a CPU without VNNI overflows the 16-bit sums of its int8 instruction.
_WEIGHT_STEPS = 63
_INPUT_STEPS = 127


def quantise(model: onnx.ModelProto) -> None:
    """Replace each large weight NAME with NAME_quantized and a NAME_scale for each column."""
    graph = model.graph
    large = {
        w.name: w for w in graph.initializer if len(w.dims) == 2 and np.prod(w.dims) >= _MIN_WEIGHTS
    }
    nodes: list[onnx.NodeProto] = []
    made = {name for node in graph.node for name in node.output}
    constants: dict[str, NDArray[Any]] = {}

    def add(operation: str, inputs: list[str], output: str, **attributes: Any) -> str:
        if output not in made:
            made.add(output)
            nodes.append(helper.make_node(operation, inputs, [output], **attributes))
        return output

    def constant(name: str, value: NDArray[Any]) -> str:
        constants[name] = value
        return name

    for node in graph.node:
        if node.op_type == "Gather" and node.input[0] in large:
            (name, rows), (y,) = node.input, node.output
            table, scales = _rounded(numpy_helper.to_array(large[name]), _INPUT_STEPS)
            found = add("Gather", [constant(f"{name}_quantized", table), rows], f"{y}_steps")
            found = add("Cast", [found], f"{y}_floats", to=onnx.TensorProto.FLOAT)
            nodes.append(helper.make_node("Mul", [found, constant(f"{name}_scale", scales)], [y]))
            continue
        if node.op_type != "MatMul" or node.input[1] not in large:
            nodes.append(node)
            continue
        (x, name), (y,) = node.input, node.output
        weights, scales = _rounded(numpy_helper.to_array(large[name]), _WEIGHT_STEPS)
        steps = constant(f"{name}_quantized", weights)
        step = constant("int8_step", np.array(1 / _INPUT_STEPS, np.float32))
        middle = constant("int8_middle", np.array(128, np.uint8))
        floor = constant("int8_floor", np.array(1e-6, np.float32))
        last = constant("int8_axis", np.array([-1]))
        peak = add("ReduceMax", [add("Abs", [x], f"{x}_abs"), last], f"{x}_max")
        peak = add("Add", [peak, floor], f"{x}_peak")
        unit = add("Div", [x, peak], f"{x}_unit")
        rounded = add("QuantizeLinear", [unit, step, middle], f"{x}_rounded")
        inputs = [rounded, steps, step, constant(f"{name}_scale", scales), middle]
        product = add("MatMulIntegerToFloat", inputs, f"{y}_unit", domain="com.microsoft")
        nodes.append(helper.make_node("Mul", [product, peak], [y]))

    used = {name for node in nodes for name in node.input}
    kept = [w for w in graph.initializer if w.name in used]
    kept += [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))


def _rounded(weights: NDArray[Any], steps: int) -> tuple[NDArray[Any], NDArray[Any]]:
    scales = np.maximum(abs(weights).max(0), 1e-12) / steps
    return np.round(weights / scales).astype(np.int8), scales
