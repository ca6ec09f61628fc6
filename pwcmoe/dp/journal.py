"""A checkpoint that is written before each noisy step, so that no step can be taken twice."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import torch

from pwcmoe.errors import PwcmoeError

_VERSION = 1


class Journal:
    """With no path, nothing is kept."""

    def __init__(self, path: Path | None = None, run: str = "") -> None:
        self._path, self._run = path, run
        self.charged = 0
        """How many steps have been paid for, whether or not their result was kept."""
        self.state: dict[str, Any] | None = None
        if path is not None and path.exists():
            self._read(path)

    def charge(self, steps: int, state: dict[str, Any]) -> None:
        """Record that the first `steps` are spent, and the latest state."""
        self.charged = steps
        if self._path is None:
            return
        scratch = self._path.with_name(f"{self._path.name}.new")
        with scratch.open("wb") as file:
            torch.save(
                {"private": _VERSION, "run": self._run, "charged": steps, "state": state}, file
            )
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(self._path)
        folder = os.open(self._path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def _read(self, path: Path) -> None:
        try:
            saved = torch.load(path, map_location="cpu", weights_only=True)
            same = saved["private"] == _VERSION and saved["run"] == self._run
            self.charged, self.state = saved["charged"], saved["state"]
        except Exception:
            same = False
        if not same:
            raise PwcmoeError(
                f"{path} is damaged, or from a run with other settings. That run may have spent "
                "a budget, and a new one would add its own: delete the file if you accept that"
            )


@contextmanager
def open_journal(path: Path, run: str) -> Iterator[Journal]:
    """Only one process can hold it. It is removed if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path.with_name(f"{path.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise PwcmoeError(f"another run is using {path}") from None
    try:
        yield Journal(path, run)
        path.unlink(missing_ok=True)
    finally:
        if not path.exists():
            Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()
