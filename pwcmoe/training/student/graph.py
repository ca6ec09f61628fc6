"""A student's ONNX graph, node by node. `model/shallow.py` is the definition that it must match.

On a few tokens a node costs more than its arithmetic, and torch's exporter makes twice as many.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from pwcmoe.bundle.evidence import NO_MASS
from pwcmoe.model.experts import ExpertGroup
from pwcmoe.model.shallow import Attention, ShallowEncoder, layers_of
from pwcmoe.model.sides import StationSide
from pwcmoe.training.onnx_export import OPSET
from pwcmoe.training.quantise import FUSED, FloatNodes, Nodes

_IR_VERSION = 10
_INPUTS = {"inputs": TensorProto.INT64, "present": TensorProto.BOOL}
_OUTPUTS = {
    "values": (TensorProto.FLOAT, ["batch", "labels"]),
    "log_mass": (TensorProto.FLOAT, ["batch"]),
    "weights": (TensorProto.FLOAT, ["batch", "tokens"]),
    "choices": (TensorProto.INT64, ["batch", "tokens"]),
}


class StudentGraph:
    def __init__(self, side: StationSide, *, int8: bool) -> None:
        self._graph = graph = Nodes() if int8 else FloatNodes()
        self._names = {parameter: name for name, parameter in side.named_parameters()}
        self.weights: dict[str, tuple[str, bool]] = {}
        """As a station's layout has them."""
        encoder = side.reader
        assert isinstance(encoder, ShallowEncoder)
        mask = graph.add("Cast", "present", to=TensorProto.INT32)
        places = graph.add("CumSum", mask, graph.constant(1), exclusive=1)
        x = graph.add(
            "Add",
            graph.rows(*self._named(encoder.table.weight), "inputs"),
            graph.rows(*self._named(encoder.positions.weight), places),
        )
        self._shape = graph.add("Shape", x)
        for attention, experts, norm in layers_of(side):
            x, logits = self._experts(self._attend(x, mask, attention), experts)
            x = x if norm is None else self._norm(x, norm)
        choices = graph.add("ArgMax", logits, axis=1)
        graph.add("Reshape", choices, graph.add("Shape", mask), named="choices")
        self._pool(x, side)

    def serialised(self) -> bytes:
        graph = helper.make_graph(
            self._graph.nodes,
            "student",
            [helper.make_tensor_value_info(*each, ["batch", "tokens"]) for each in _INPUTS.items()],
            [helper.make_tensor_value_info(name, *each) for name, each in _OUTPUTS.items()],
            self._graph.initializers,
        )
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(FUSED, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return bytes(model.SerializeToString())

    def _attend(self, x: str, mask: str, attention: Attention) -> str:
        graph, read, write, norm = self._graph, attention.read, attention.write, attention.norm
        joined = graph.product(x, *self._named(read.weight, transposed=True))
        mixed = graph.add(
            "MultiHeadAttention",
            *graph.many(3, "Split", joined, axis=2, num_outputs=3),
            *(self._kept(read.bias), mask),
            num_heads=attention.heads,
            domain=FUSED,
        )
        written = graph.product(mixed, *self._named(write.weight, transposed=True))
        # ONNX Runtime would fuse an Add and the norm into a node that takes ten times as long.
        return self._norm(graph.add("Sum", x, written, self._kept(write.bias)), norm)

    def _experts(self, x: str, experts: ExpertGroup) -> tuple[str, str]:
        """`x` with its experts' outputs added, and the gate's logits for each token in turn."""
        graph, count, flat = self._graph, experts.count, self._graph.constant([-1])
        add, x = graph.add, graph.add("Flatten", x, axis=2)
        logits = self._linear(x, experts.gate)
        up, down = (self._named(w.weight, transposed=True) for w in (experts.up, experts.down))
        if count == 1:
            hidden = add("Gelu", add("Add", graph.product(x, *up), self._kept(experts.up.bias)))
            found = add("Sum", x, graph.product(hidden, *down), self._kept(experts.down_bias))
            return add("Reshape", found, self._shape), logits

        best, chosen = graph.many(2, "TopK", logits, graph.constant([experts.top_k]))
        chosen = add("Reshape", chosen, flat)
        # A sort brings each expert's tokens together.
        owners, order = graph.many(2, "TopK", chosen, add("Shape", chosen), largest=0)
        owned = add("Equal", owners, graph.constant(np.arange(count)[:, None]))
        counts = add("ReduceSum", add("Cast", owned, to=TensorProto.INT64), flat, keepdims=0)
        rows = order if experts.top_k == 1 else add("Div", order, graph.constant(experts.top_k))

        biases = add("Reshape", self._kept(experts.up.bias), graph.constant([count, -1]))
        hidden = graph.products(add("Gather", x, rows), counts, *up, count, axis=1)
        hidden = add("Gelu", add("Add", hidden, add("Gather", biases, owners)))
        found = graph.products(hidden, counts, *down, count, axis=0)
        found = add("Add", found, add("Gather", self._kept(experts.down_bias), owners))
        if experts.top_k > 1:
            shares = add("Reshape", add("Softmax", best), graph.constant([-1, 1]))
            found = add("Mul", found, add("Gather", shares, order))
        x = add("ScatterND", x, add("Unsqueeze", rows, flat), found, reduction="add")
        return add("Reshape", x, self._shape), logits

    def _pool(self, x: str, side: StationSide) -> None:
        graph, add, head = self._graph, self._graph.add, side.head
        assert head is not None
        first, last = graph.constant([1]), graph.constant([-1])
        score = graph.constant(*self._named(side.aggregation.score.weight, transposed=True)[::-1])
        scores = add("Squeeze", add("MatMul", x, score), last)
        scores = add("Where", "present", scores, graph.constant(np.float32(NO_MASS)))
        add("ReduceLogSumExp", scores, last, keepdims=0, named="log_mass")
        weights = add("Unsqueeze", add("Softmax", scores, named="weights"), first)
        vector = self._norm(add("Flatten", add("MatMul", weights, x)), head[0])
        add("LogSoftmax", self._linear(vector, head[-1]), named="values")

    def _norm(self, x: str, norm: Any) -> str:
        weights = map(self._kept, (norm.weight, norm.bias))
        return self._graph.add("LayerNormalization", x, *weights, epsilon=norm.eps)

    def _linear(self, x: str, layer: Any) -> str:
        """For the gates and the head, which are never rounded."""
        return self._graph.add("Gemm", x, *map(self._kept, (layer.weight, layer.bias)), transB=1)

    def _kept(self, parameter: Any) -> str:
        name, array = self._named(parameter)
        return self._graph.constant(array, name)

    def _named(self, parameter: Any, *, transposed: bool = False) -> tuple[str, NDArray[Any]]:
        name, array = self._names[parameter], parameter.detach().numpy()
        self.weights[name] = name, transposed
        return name, array.T if transposed else array
