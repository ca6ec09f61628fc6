import pytest
import torch

from pwcmoe.model.experts import ExpertGroup


@pytest.mark.parametrize("normalise", [False, True])
@pytest.mark.parametrize("share", [0, 0.6, 1])
def test_sparse_dispatch_gives_what_the_dense_products_do(normalise, share, monkeypatch):
    torch.manual_seed(0)
    group = ExpertGroup(16, 128, 512, 24, tau=1, normalise=normalise).eval()
    torch.nn.init.normal_(group.down_bias)
    x, member = torch.randn(3, 7, 128), torch.rand(3, 7) < share
    dense = group(x, member)
    monkeypatch.delattr(ExpertGroup, "_run")
    with torch.no_grad():
        torch.testing.assert_close(group(x, member), dense)
