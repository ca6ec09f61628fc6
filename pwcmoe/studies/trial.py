"""Run many queries through the real edge, codec and station, without a network."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from pwcmoe.basestation.hosted import HostedModel, Result
from pwcmoe.bundle.store import Bundle
from pwcmoe.data.datasets import Example
from pwcmoe.edge.answer import Answer
from pwcmoe.edge.models import load_ranker
from pwcmoe.edge.options import Options, Send
from pwcmoe.edge.pipeline import Edge, LocalQuery, PlannedQuery
from pwcmoe.edge.sender import Plan
from pwcmoe.edge.slots import Slot
from pwcmoe.mask.masked import Masked
from pwcmoe.mask.policy import Policy
from pwcmoe.progress import track

_CHUNK = 200
DEFAULT = Options()
OFFLINE = Options(max_tokens=0)
UNLIMITED = Options(send="all")


class _Studied(LocalQuery):
    """Finding values is half the work of an answer, and only learned slots are ever scored."""

    def slots(self, now: datetime | None) -> tuple[Slot, ...]:
        return super().slots(now) if self.edge.bundle.edge.slots else ()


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
        return self.of(track(self.edge.mask.many(texts), "Masking", len(texts)))

    def of(self, masks: Iterable[Masked]) -> list[LocalQuery]:
        return [_Studied(self.edge, masked) for masked in masks]

    def results(self, plans: Sequence[Plan]) -> list[Result | None]:
        """What the station makes of each plan, or None where nothing is sent."""
        new = {p.uplink: p for p in plans if p.uplink and p.uplink not in self._results}
        inputs = [self.station.decode(self.edge.sender.request(plan)) for plan in new.values()]
        self._results.update(zip(new, self.station.run(inputs), strict=True))
        return [self._results.get(plan.uplink) for plan in plans]

    def answers(self, queries: Sequence[LocalQuery], options: Options) -> list[Answer]:
        return self.finish([PlannedQuery(query, options) for query in queries])

    def labels(self, queries: Sequence[LocalQuery], each: Sequence[Options]) -> list[list[str]]:
        """Under `each` of many settings. A query is planned under all of them while the edge still
        remembers its view, and answered once for each choice of tokens."""
        found = [list[str]() for _ in each]
        for start in track(range(0, len(queries), _CHUNK), "Budgets"):
            chunk = queries[start : start + _CHUNK]
            rows = [[PlannedQuery(query, options) for options in each] for query in chunk]
            distinct = {(p.query, p.plan.positions): p for row in rows for p in row}
            answers = dict(zip(distinct, self.finish(list(distinct.values())), strict=True))
            for row in rows:
                for own, planned in zip(found, row, strict=True):
                    own.append(answers[planned.query, planned.plan.positions].label)
        return found

    def finish(self, plans: Sequence[PlannedQuery]) -> list[Answer]:
        results = zip(plans, self.results([e.plan for e in plans]), strict=True)
        return [planned.answer(result.response if result else None) for planned, result in results]

    def forget(self) -> None:
        self._results.clear()


def send_of(bundle: Bundle, asked: Send) -> Send:
    """A bundle with no gate sends all, whatever is asked."""
    return asked if load_ranker(bundle).gated else "all"


def each_send(bundle: Bundle, options: Options) -> dict[Send, Options]:
    """The `options` under each `send` that the bundle has, their own first."""
    sends = (send_of(bundle, asked) for asked in (options.send, *get_args(Send)))
    return {send: replace(options, send=send) for send in sends}


def correct(answers: Sequence[Answer], examples: Sequence[Example]) -> NDArray[np.bool_]:
    return np.array([a.label == e.label for a, e in zip(answers, examples, strict=True)])
