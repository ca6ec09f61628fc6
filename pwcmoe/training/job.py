"""What every kind of training run is given."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import nn

from pwcmoe.bundle.config import Config
from pwcmoe.data import named
from pwcmoe.data.records import FileFormat
from pwcmoe.privacy.policy import Policy
from pwcmoe.training.loop import Loop


@dataclass(frozen=True, kw_only=True)
class Job:
    out: Path
    data: str | Path
    form: FileFormat = field(default_factory=FileFormat)
    public: str | Path = named.PUBLIC
    """Text that is free to use, for a run whose training data must not shape the edge."""
    preset: str = "default"
    config: Config
    policy: Policy = field(default_factory=Policy)
    seed: int = 0
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))

    @property
    def checkpoint(self) -> Path:
        return self.out.with_name(f"{self.out.name}.checkpoint")

    def identity(self, *more: object) -> str:
        """Equal for two runs only if one can take up where the other stopped."""
        values = [*more, self.seed, self.config.model_dump(), self.policy.model_dump()]
        return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()

    def loop(self, model: nn.Module, *more: object) -> Loop:
        self.out.parent.mkdir(parents=True, exist_ok=True)
        return Loop(model, self.checkpoint, self.identity(*more), self.seed, self.config.min_steps)


def source_name(data: str | Path) -> str:
    # A file's name may say more than its owner wants every device to know.
    return str(data) if data in named.NAMES else "file"
