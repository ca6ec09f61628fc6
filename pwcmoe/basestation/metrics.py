"""Prometheus metrics. They count requests and never hold a word of one."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from pwcmoe.bundle.store import Bundle

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)


class _Revisions(Collector):
    def __init__(self, bundles: Callable[[], Sequence[Bundle]]) -> None:
        self._bundles = bundles

    def collect(self) -> Iterator[GaugeMetricFamily]:
        help_text = "1 for the station revision that serves each contract."
        hosted = GaugeMetricFamily("pwcmoe_model_info", help_text, labels=["model", "revision"])
        for bundle in self._bundles():
            hosted.add_metric([bundle.contract.fingerprint, bundle.station.revision], 1)
        yield hosted


class Metrics:
    def __init__(self, bundles: Callable[[], Sequence[Bundle]]) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(_Revisions(bundles))
        self.requests = Counter(
            "pwcmoe_requests", "Requests by gRPC status.", ["status"], registry=registry
        )
        self.queue_length = Gauge("pwcmoe_queue_length", "Requests waiting.", registry=registry)
        self.pac_answers_left = Gauge(
            "pwcmoe_pac_answers_left", "Answers left in the ledger.", ["model"], registry=registry
        )
        self.queue_seconds = Histogram(
            "pwcmoe_queue_seconds", "A request's wait.", buckets=_SECONDS, registry=registry
        )
        self.compute_seconds = Histogram(
            "pwcmoe_compute_seconds", "A batch's time.", buckets=_SECONDS, registry=registry
        )
        self.batch_size = Histogram(
            "pwcmoe_batch_size",
            "Requests in a batch.",
            buckets=(1, 2, 4, 8, 16, 32, 64, 128),
            registry=registry,
        )
        expert_tokens = Counter(
            "pwcmoe_expert_tokens",
            "Positions routed to each expert.",
            ["model", "expert"],
            registry=registry,
        )
        self._expert_tokens = cache(expert_tokens.labels)

    def count_tokens(self, fingerprint: str, by_expert: Sequence[int]) -> None:
        for expert, count in enumerate(by_expert):
            self._expert_tokens(fingerprint, expert).inc(count)
