import numpy as np
import onnxruntime
import torch
from torch import nn

from pwcmoe.training.onnx_export import each_to_onnx


def test_modules_that_share_a_trace_keep_their_own_weights():
    torch.manual_seed(0)
    modules = [
        nn.Sequential(nn.Embedding(5, 4), nn.Linear(4, 4), nn.LayerNorm(4), nn.Linear(4, 4))
        for _ in range(2)
    ]
    # The exporter merges equal tensors and drops a zero, which is right for the last module alone.
    modules[1][3].load_state_dict(modules[1][1].state_dict())
    nn.init.normal_(modules[0][2].bias)
    words = torch.tensor([[0, 1, 2], [4, 3, 3]])
    graphs = each_to_onnx(modules, {"words": words}, ["out"], free_axes=(0, 1))
    for module, graph in zip(modules, graphs, strict=True):
        session = onnxruntime.InferenceSession(graph.SerializeToString())
        (out,) = session.run(None, {"words": words.numpy()})
        np.testing.assert_allclose(out, module(words).detach(), atol=1e-5)
