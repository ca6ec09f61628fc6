"""One compute thread behind a bounded queue. A batch is whatever came in during the last one.

A brief request that finds the station at rest is answered on the spot: waking the thread, and then
the event loop, would take about as long as its work.
"""

import asyncio
import queue
import threading
import time
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from pwcmoe.basestation.hosted import HostedModel, Inputs
from pwcmoe.basestation.metrics import Metrics
from pwcmoe.progress import log
from pwcmoe.wire.station import RequestError, Status, failure
from pwcmoe.wire.v1.station_pb2 import ClassifyResponse


@dataclass(frozen=True, slots=True)
class _Job:
    model: HostedModel
    inputs: Inputs
    arrived_s: float
    expires_s: float
    future: asyncio.Future[ClassifyResponse]


_REST_S = 0.0005
"""Requests that follow each other more closely gain more from sharing a batch."""
_Done = list[tuple[_Job, ClassifyResponse]]


class Batcher:
    def __init__(self, max_batch: int, max_queue: int, metrics: Metrics) -> None:
        self._max_batch, self._max_queue, self._metrics = max_batch, max_queue, metrics
        self._loop, self._in_hand, self._rests_at_s = asyncio.get_running_loop(), 0, 0.0
        self._queue: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        metrics.queue_length.set_function(self._queue.qsize)
        self._thread = threading.Thread(target=self._work, name="pwcmoe-compute", daemon=True)
        self._thread.start()

    def submit(
        self, model: HostedModel, inputs: Inputs, timeout_s: float
    ) -> asyncio.Future[ClassifyResponse]:
        if self._queue.qsize() >= self._max_queue:
            raise RequestError(Status.RESOURCE_EXHAUSTED, "the station's queue is full")
        now_s = time.monotonic()
        job = _Job(model, inputs, now_s, now_s + timeout_s, self._loop.create_future())
        at_rest = not self._in_hand and now_s > self._rests_at_s
        self._in_hand += 1
        if at_rest and model.is_brief(inputs):
            self._deliver(self._run([job]))
        else:
            self._queue.put(job)
        return job.future

    def stop(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _work(self) -> None:
        while True:
            taken = [self._queue.get()]
            while len(taken) < self._max_batch and not self._queue.empty():
                taken.append(self._queue.get())
            done = self._run([job for job in taken if job])
            self._loop.call_soon_threadsafe(self._deliver, done)
            if not all(taken):
                return

    def _run(self, jobs: list[_Job]) -> _Done:
        now_s, done = time.monotonic(), []
        by_model: dict[HostedModel, list[_Job]] = defaultdict(list)
        for job in jobs:
            self._metrics.queue_seconds.observe(now_s - job.arrived_s)
            if now_s > job.expires_s or job.future.cancelled():
                done.append((job, failure(Status.DEADLINE_EXCEEDED)))
            else:
                by_model[job.model].append(job)
        for model, batch in by_model.items():
            done += self._compute(model, batch)
        return done

    def _compute(self, model: HostedModel, batch: list[_Job]) -> _Done:
        try:
            with self._metrics.compute_seconds.time():
                results = model.run([job.inputs for job in batch])
        except Exception as error:
            if len(batch) > 1:
                return [pair for job in batch for pair in self._compute(model, [job])]
            # The error's text could quote the request.
            log.error("a request failed with %s", type(error).__name__)
            return [(batch[0], failure(Status.INTERNAL))]
        self._metrics.batch_size.observe(len(batch))
        counts = np.bincount(np.concatenate([result.choices for result in results]))
        self._metrics.count_tokens(model.bundle.contract.fingerprint, counts.tolist())
        return [(job, result.response) for job, result in zip(batch, results, strict=True)]

    def _deliver(self, done: _Done) -> None:
        self._in_hand -= len(done)
        # The clients of a whole batch are likely to be back soon.
        self._rests_at_s = time.monotonic() + _REST_S * len(done)
        for job, response in done:
            if not job.future.done():
                job.future.set_result(response)
