"""Each query's answer under every budget, worked out once by the real edge, codec and station.

An edge always sends a prefix of its ranking, so a query has one answer for each prefix, and a
link decides only which of them it gets.
"""

import json
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pwcmoe.bundle.store import Bundle
from pwcmoe.data.datasets import Example
from pwcmoe.edge.options import Options, Send
from pwcmoe.edge.pipeline import PlannedQuery
from pwcmoe.edge.selection import load_selector
from pwcmoe.errors import BundleError
from pwcmoe.mask.policy import Policy
from pwcmoe.plugins import plugin_key
from pwcmoe.studies.trial import Trial
from pwcmoe.studies.workers import Workers
from pwcmoe.training.split import rows_mac
from pwcmoe.wire.frame import answer_bytes

_SHARD = 100


class Ladder(NamedTuple):
    """One query. Entry k of each list is for the first k tokens of its ranking."""

    uplink_bytes: list[int]
    downlink_bytes: list[int]
    correct: list[bool]
    confidence: float
    """The edge's, from the public words alone."""
    answer_frame_bytes: list[int]
    """The downlink as a compact frame, which is how LoRaWAN carries it."""

    def rung(self, *, tokens: float | None = None, payload_bytes: float | None = None) -> int:
        sizes = self.uplink_bytes
        rung = len(sizes) - 1 if payload_bytes is None else bisect_right(sizes, payload_bytes) - 1
        return rung if tokens is None else min(rung, int(tokens))


@dataclass(frozen=True, kw_only=True)
class _Shard:
    model: Path | None
    revisions: tuple[str, str]
    policy: str
    examples: Sequence[Example]
    select: str
    send: Send
    skip_above: float | None
    seed: int

    def key(self) -> object:
        rows = rows_mac(self.examples)
        choice = [plugin_key(self.select), self.send, self.skip_above, self.seed]
        return [self.revisions, self.policy, rows, *choice]

    def __call__(self) -> Any:
        trial = _trial(self.model, self.policy, self.revisions)
        sender, selector = trial.edge.sender, load_selector(self.select, self.seed)
        options = Options(select=selector, send=self.send, skip_above=self.skip_above)
        queries = trial.read([example.text for example in self.examples])
        ladders = [Ladder([], [], [], sender.confidence(query.view), []) for query in queries]
        owners, plans = [], []
        for i, query in enumerate(queries):
            longest = len(sender.plan(query.view, options).positions)
            for count in range(longest + 1):
                owners.append(i)
                plans.append(PlannedQuery(query, replace(options, max_tokens=count)))
        for i, answer in zip(owners, trial.finish(plans), strict=True):
            ladders[i].uplink_bytes.append(len(answer.uplink))
            ladders[i].downlink_bytes.append(answer.downlink_bytes)
            ladders[i].correct.append(answer.label == self.examples[i].label)
        labels, compact = len(trial.bundle.labels), trial.bundle.contract.uplink == "indices"
        for i, result in zip(owners, trial.results([each.plan for each in plans]), strict=True):
            size = result.response.ByteSize() if result else 0
            size = answer_bytes(result.response, labels) if result and compact else size
            ladders[i].answer_frame_bytes.append(size)
        trial.forget()
        return ladders


@lru_cache(4)
def _trial(model: Path | None, policy: str, revisions: tuple[str, str]) -> Trial:
    keys, replaces = json.loads(policy)
    given = Policy(**keys)
    trial = Trial(model, given.replacing() if replaces else given)
    if _revisions(trial.bundle) != revisions:
        raise BundleError(f"a worker finds another bundle at {trial.bundle.path}")
    return trial


def _revisions(bundle: Bundle) -> tuple[str, str]:
    """Two bundles with one fingerprint can answer differently."""
    return bundle.edge.revision, bundle.station.revision


def answer_ladders(
    workers: Workers,
    model: str | Path | None,
    examples: Sequence[Example],
    *,
    policy: Policy | None,
    select: str,
    send: Send,
    skip_above: float | None,
    seed: int,
) -> list[Ladder]:
    # A wrong setting is refused here, and not by each worker.
    Options(select=load_selector(select, seed), send=send, skip_above=skip_above)
    revisions, policy = _revisions(Bundle(model)), policy or Policy()
    shards = [
        _Shard(
            model=None if model is None else Path(model).resolve(),
            revisions=revisions,
            policy=json.dumps([policy.model_dump(exclude_unset=True), policy.replaces]),
            examples=examples[start : start + _SHARD],
            select=select,
            send=send,
            skip_above=skip_above,
            seed=seed,
        )
        for start in range(0, len(examples), _SHARD)
    ]
    results = workers.run(shards, f"Answering under every budget ({select})")
    return [Ladder(*stored) for shard in results for stored in shard]
