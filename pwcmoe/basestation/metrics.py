"""Prometheus metrics. They count requests and never hold a word of one."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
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
        self.expert_tokens = Counter(
            "pwcmoe_expert_tokens",
            "Positions routed to each expert.",
            ["model", "expert"],
            registry=registry,
        )
