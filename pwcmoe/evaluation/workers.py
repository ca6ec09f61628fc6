"""Run a study's tasks on local cores or a Dask cluster, and keep each result for a resume."""

import hashlib
import json
import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, Protocol, Self

from pwcmoe import extras
from pwcmoe.cores import cores
from pwcmoe.errors import PwcmoeError
from pwcmoe.progress import track
from pwcmoe.wire.addresses import Address

_CONNECT_S = 10


class Task(Protocol):
    def key(self) -> object:
        """Everything that decides the result, as JSON."""

    def __call__(self) -> Any:
        """The result, as JSON."""


class Workers:
    """Each task carries its own seed, so results do not depend on who runs it."""

    def __init__(self, out: str | Path | None, count: int | None, cluster: str | None) -> None:
        if count is not None and not 1 <= count <= 1024:
            raise PwcmoeError("workers must be from 1 to 1,024")
        self._cache = None if out is None else Path(out, "cache")
        self._count, self._cluster = count or cores(), cluster
        self._stack = ExitStack()
        self._executor: Executor | None = None
        if self._cache is not None:
            self._cache.mkdir(parents=True, exist_ok=True)
        if cluster is not None:
            self._executor = self._connect(cluster)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(self, tasks: Sequence[Task], description: str) -> list[Any]:
        paths = [self._path(task) for task in tasks]
        results = {i: found for i, p in enumerate(paths) if p and (found := _load(p)) is not None}
        pending = {i: task for i, task in enumerate(tasks) if i not in results}
        for i, result in track(self._finished(pending), description, len(pending)):
            text = json.dumps(result)
            results[i] = json.loads(text)
            if path := paths[i]:
                path.write_text(text)
        return [results[i] for i in range(len(tasks))]

    def _finished(self, tasks: dict[int, Task]) -> Iterator[tuple[int, Any]]:
        if self._executor is None and self._count > 1 and len(tasks) > 1:
            # A forked worker would inherit ONNX Runtime's and gRPC's threads in a broken state.
            self._executor = ProcessPoolExecutor(self._count, multiprocessing.get_context("spawn"))
            self._stack.callback(self._executor.shutdown, cancel_futures=True)
        if self._executor is None:
            return ((i, task()) for i, task in tasks.items())
        futures = {self._executor.submit(_call, task): i for i, task in tasks.items()}
        return ((futures[future], future.result()) for future in as_completed(futures))

    def _connect(self, address: str) -> Executor:
        extras.require("dask", "--cluster")
        from distributed import Client

        # Dask takes any other address, and then fails slowly with a traceback.
        Address.parse(address.removeprefix("tcp://").removeprefix("tls://"))
        try:
            client = Client(address, timeout=_CONNECT_S, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError):
            raise PwcmoeError(f"no Dask scheduler answers at {address}") from None
        executor: Executor = self._stack.enter_context(client).get_executor(pure=False)
        return executor

    def _path(self, task: Task) -> Path | None:
        key = json.dumps([_code_digest(), type(task).__name__, task.key()], sort_keys=True)
        return self._cache and self._cache / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"


@cache
def _code_digest() -> str:
    """Any edit to the package may change a result, with or without a new version."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()


def _call(task: Task) -> Any:
    return task()


def _load(path: Path) -> Any:
    """None if the task has not run, or its run was cut off while writing."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
