"""A checkpoint that is written before each noisy step, so that no step can be taken twice."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from pwcmoe.errors import PwcmoeError
from pwcmoe.outputs import write_whole

_VERSION = 2


class Journal:
    """With no path, nothing is kept."""

    def __init__(self, path: Path | None = None, run: str = "", run_in_format_1: str = "") -> None:
        self._path, self._runs = path, {1: run_in_format_1 or run, _VERSION: run}
        self.charged = 0
        """How many steps have been paid for, whether or not their result was kept."""
        self.state: dict[str, Any] | None = None
        self._version = _VERSION
        if path is not None and os.path.lexists(path):
            self._read(path)

    @property
    def has_exact_count(self) -> bool:
        """A run of format 1 used the exact number of units, and must end as it began."""
        return self._version == 1

    def charge(self, steps: int, state: dict[str, Any]) -> None:
        """Record that the first `steps` are spent, and the latest state."""
        self.charged = steps
        if self._path is not None:
            run = self._runs[self._version]
            saved = {"private": self._version, "run": run, "charged": steps, "state": state}
            torch.save(saved, content := io.BytesIO())
            write_whole(self._path, content.getbuffer())

    def _read(self, path: Path) -> None:
        try:
            saved = torch.load(path, map_location="cpu", weights_only=True)
            same = saved["run"] == self._runs[saved["private"]]
            self._version, self.charged = saved["private"], saved["charged"]
            self.state = saved["state"]
        except Exception:
            same = False
        if not same:
            raise PwcmoeError(
                f"{path} is damaged, or from a run with other settings. That run may have spent "
                "a budget, and a new one would add its own: delete the file if you accept that"
            )


@contextmanager
def open_journal(path: Path, run: str, run_in_format_1: str = "") -> Iterator[Journal]:
    """It is removed if the block succeeds. The caller keeps other runs away from it."""
    yield Journal(path, run, run_in_format_1)
    path.unlink(missing_ok=True)
