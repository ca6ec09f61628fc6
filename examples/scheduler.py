r"""A scheduler of your own: the transfer with the nearest deadline goes first.

pwcmoe simulate --devices 2000 --send all --out out/edf \
    --scheduler examples/scheduler.py:EarliestDeadline
"""

from collections.abc import Sequence

from pwcmoe import Waiting


class EarliestDeadline:
    def pick(self, waiting: Sequence[Waiting], now_s: float) -> int:
        return min(range(len(waiting)), key=lambda i: waiting[i].deadline_s)
