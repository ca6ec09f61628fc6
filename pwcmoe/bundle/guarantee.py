"""The differential privacy of a bundle, as its manifest records it."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class Mechanism(BaseModel):
    """A Gaussian mechanism on a Poisson sample, repeated. Any accountant can check these."""

    model_config = ConfigDict(frozen=True)

    name: str
    noise_multiplier: float
    sample_rate: float
    steps: int


class NoisyAccuracy(BaseModel):
    """In percent, on the held-out units. The margin covers both the sample and the noise."""

    model_config = ConfigDict(frozen=True)

    edge_accuracy: float
    accuracy: float
    margin: float


class Guarantee(BaseModel):
    """(ε, δ) for adding or removing one unit, over everything in the bundle."""

    model_config = ConfigDict(frozen=True)

    epsilon: float
    delta: float
    unit: Literal["record", "user"]
    units: int
    accountant: str
    training: tuple[Mechanism, ...]
    held_out: tuple[Mechanism, ...]
    """No unit is in both groups, so ε is the larger of the two groups' and not their sum."""
    public: tuple[str, ...]
    settings: dict[str, Any]
    measured: NoisyAccuracy | None

    def __str__(self) -> str:
        text = (
            f"ε = {self.epsilon:g}, δ = {self.delta:g} for each of {self.units:,} {self.unit}s, "
            f"by {self.accountant}. Taken as public: {'; '.join(self.public)}."
        )
        if self.measured is not None:
            text += (
                f" With noise, held-out accuracy is {self.measured.accuracy:.0f}% with the station "
                f"and {self.measured.edge_accuracy:.0f}% on the device, ± "
                f"{self.measured.margin:.0f}."
            )
        return text
