"""An extra loss of your own: the router z-loss keeps a gate's logits small.

pwcmoe train banking77 --preset paper --loss examples/loss.py:z_loss
"""

from collections.abc import Sequence

from torch import Tensor


def z_loss(log_p: Tensor, labels: Tensor, gates: Sequence[Tensor]) -> Tensor:
    squares = (logits.logsumexp(1).square().mean() for logits in gates)
    return 0.001 * sum(squares, log_p.new_zeros(()))
