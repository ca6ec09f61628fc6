"""A group of experts dispatched sparsely, beside every expert run on every token."""

from statistics import median
from unittest import mock

import torch

from benchmarks.common import check, print_table, times_ms
from pwcmoe.model.experts import ExpertGroup


@torch.inference_mode()
def measure(count, width):
    """For a batch of 32 queries of 16 tokens."""
    group = ExpertGroup(count, 384, width, 384, tau=1, normalise=False).eval()
    x, member = torch.randn(32, 16, 384), torch.ones(32, 16, dtype=torch.bool)
    row = {"experts": count, "width": width}
    for name, sparse in {"dense ms": False, "sparse ms": True}.items():
        with mock.patch.object(group, "_dispatches", return_value=sparse):
            row[name] = median(times_ms(lambda _: group(x, member), range(5)))
    return row


if __name__ == "__main__":
    torch.manual_seed(0)
    print_table(rows := [measure(*size) for size in ((6, 128), (8, 384), (64, 1024))])
    check(
        [("the share of the dense time", rows[-1]["sparse ms"] / rows[-1]["dense ms"], "<=", 0.25)]
    )
