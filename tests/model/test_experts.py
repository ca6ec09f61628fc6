import pytest
import torch

from pwcmoe.model.experts import ExpertGroup, SparseExperts


@pytest.mark.parametrize("normalise", [False, True])
@pytest.mark.parametrize("share", [0, 0.6, 1])
@pytest.mark.parametrize("top_k", [1, 3])
def test_sparse_dispatch_gives_what_the_dense_products_do(normalise, share, top_k, monkeypatch):
    torch.manual_seed(0)
    group = ExpertGroup(16, 128, 512, 24, tau=1, normalise=normalise, top_k=top_k).eval()
    torch.nn.init.normal_(group.down_bias)
    x, member = torch.randn(3, 7, 128), torch.rand(3, 7) < share
    dense = group(x, member)
    monkeypatch.delattr(ExpertGroup, "_run")
    with torch.no_grad():
        torch.testing.assert_close(group(x, member), dense)


@torch.no_grad()
def test_a_token_gets_its_best_experts_weighted_by_a_softmax_over_them():
    torch.manual_seed(0)
    group = ExpertGroup(4, 5, 3, 4, tau=1, normalise=False, top_k=2).eval()
    group.down.weight.zero_()
    group.down_bias.copy_(torch.eye(4))
    group.gate.weight.zero_()
    group.gate.bias.copy_(torch.tensor([1.0, 6, 2, 3]).log())
    given = torch.randn(1, 500, 5), torch.ones(1, 500, dtype=torch.bool)
    routed = group(*given)
    torch.testing.assert_close(routed.outputs[0, 0], torch.tensor([0, 2 / 3, 0, 1 / 3]))
    assert routed.choices.unique().tolist() == [1]
    used = group.train()(*given).outputs[0] > 0
    assert used.sum(1).unique().tolist() == [2]
    assert used.sum(0).argsort().tolist() == [0, 2, 3, 1]
    assert used.sum(0).min() > 0


@pytest.mark.parametrize("top_k", [1, 2])
def test_sparse_experts_learn_as_they_would_if_every_expert_ran(top_k, monkeypatch):
    torch.manual_seed(0)
    group = SparseExperts(5, 8, 6, top_k).train()
    x, member = torch.randn(2, 9, 8), torch.ones(2, 9, dtype=torch.bool)

    def learned():
        outputs = group(x, member).outputs
        return outputs, torch.autograd.grad(outputs.square().sum(), list(group.parameters()))

    with monkeypatch.context() as patch:
        patch.delattr(ExpertGroup, "_run")
        sparse = learned()
    monkeypatch.setattr(ExpertGroup, "_dispatch", ExpertGroup._run)
    torch.testing.assert_close(sparse, learned())
    assert all(gradient.abs().max() > 1e-3 for gradient in sparse[1])
    torch.testing.assert_close(group.eval()(x, member).outputs, sparse[0])
