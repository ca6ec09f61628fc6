"""The settings of a private run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from pwcmoe.errors import PwcmoeError
from pwcmoe.settings import Settings
from pwcmoe.wire.addresses import Address
from pwcmoe.wire.security import Security

_MAX_DEVICES = 990
"""Flower serves 1,000 connections at most."""
_Fraction = Annotated[float, Field(gt=0, lt=1)]


class PrivateTraining(Settings):
    """docs/private-training.md describes each key."""

    epsilon: Annotated[float, Field(ge=0.1, le=100)] | None = None
    noise_multiplier: Annotated[float, Field(ge=0.05, le=100)] | None = None
    delta: Annotated[float, Field(ge=1e-10, le=0.01)] = 1e-5
    method: Literal["heads", "adam", "role-aware"] = "heads"
    steps: Annotated[int, Field(ge=1, le=10_000)] = 60
    sample_rate: Annotated[float, Field(ge=0.001, le=1)] = 0.5
    clip: PositiveFloat = 0.1
    learning_rate: PositiveFloat = 0.2
    expert_learning_rate: PositiveFloat = 0.05
    edge_alone: NonNegativeFloat = 0.3
    shared_share: _Fraction = 0.9
    held_out_share: Annotated[float, Field(gt=0, le=0.5)] = 0.03
    rows_per_step: Annotated[int, Field(ge=1, le=64)] | None = None

    federated: bool = False
    clipping: Literal["flat", "per-layer", "adaptive", "two-pool"] = "flat"
    alpha: _Fraction = 0.35
    local_steps: Annotated[int, Field(ge=1, le=100)] = 1
    local_learning_rate: PositiveFloat = 5.0

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if (self.epsilon is None) == (self.noise_multiplier is None):
            raise ValueError("private training needs --epsilon, or else --noise-multiplier")
        if not self.federated and (self.clipping != "flat" or self.local_steps > 1):
            raise ValueError("clipping and local_steps are for --federated training")
        return self

    @property
    def stored(self) -> dict[str, Any]:
        """Keys that are not used are left out, so that an older journal knows its run."""
        return self.model_dump(exclude_none=True)

    def over(self, defaults: Mapping[str, Any]) -> Self:
        """With a task's own defaults for the keys that were not given."""
        return self.parse({**defaults, **self.model_dump(exclude_unset=True)}, "train")


@dataclass(frozen=True)
class RemoteDevices:
    """Federated training waits at `listen` until `count` devices have joined."""

    listen: str
    count: int
    security: Security = field(default_factory=Security)
    """The trainer's certificate and key."""
    allow_plaintext: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.count <= _MAX_DEVICES:
            raise PwcmoeError(f"the number of devices must be from 1 to {_MAX_DEVICES:,}")
        if self.security.token or self.security.tls_ca:
            raise PwcmoeError("Flower cannot check a device's token or certificate")
        protected = bool(self.security.tls_cert) or self.allow_plaintext
        Address.parse(self.listen).check_protected(protected, "--tls-cert and --tls-key")
