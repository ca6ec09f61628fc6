"""Run many queries through the real edge, codec and station, without a network."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pwcmoe.basestation.hosted import HostedModel, Result
from pwcmoe.bundle.store import Bundle
from pwcmoe.data.datasets import Example
from pwcmoe.edge.answer import Answer
from pwcmoe.edge.options import Options
from pwcmoe.edge.pipeline import Edge, LocalQuery, PlannedQuery
from pwcmoe.edge.sender import Plan
from pwcmoe.mask.policy import Policy

OFFLINE = Options(max_tokens=0)
UNLIMITED = Options(send="all")


class Trial:
    """Both ends of one bundle. The station's results are remembered by payload."""

    def __init__(
        self, model: str | Path | None, policy: Policy | None = None, threads: int = 1
    ) -> None:
        self.bundle = Bundle(model)
        self.edge = Edge(self.bundle, policy)
        self.station = HostedModel(self.bundle, threads=threads)
        self._results: dict[bytes, Result] = {}

    def read(self, texts: Sequence[str]) -> list[LocalQuery]:
        return self.edge.read_all(texts)

    def results(self, plans: Sequence[Plan]) -> list[Result | None]:
        """What the station makes of each plan, or None where nothing is sent."""
        new = {p.uplink: p for p in plans if p.uplink and p.uplink not in self._results}
        inputs = [self.station.decode(self.edge.sender.request(plan)) for plan in new.values()]
        self._results.update(zip(new, self.station.run(inputs), strict=True))
        return [self._results.get(plan.uplink) for plan in plans]

    def answers(self, queries: Sequence[LocalQuery], options: Options) -> list[Answer]:
        return self.finish([PlannedQuery(query, options) for query in queries])

    def finish(self, plans: Sequence[PlannedQuery]) -> list[Answer]:
        results = zip(plans, self.results([e.plan for e in plans]), strict=True)
        return [planned.answer(result.response if result else None) for planned, result in results]

    def forget(self) -> None:
        self._results.clear()


def correct(answers: Sequence[Answer], examples: Sequence[Example]) -> NDArray[np.bool_]:
    return np.array([a.label == e.label for a, e in zip(answers, examples, strict=True)])
