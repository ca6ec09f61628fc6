"""The differential privacy of a bundle, as its manifest records it."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

UNITS = "units"
"""The name of the mechanism that counts the units."""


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
    """With noise, unless `count_is_exact`."""
    accountant: str
    training: tuple[Mechanism, ...]
    held_out: tuple[Mechanism, ...]
    """No unit is in both groups, so ε is the larger of the two groups' and not their sum. The
    count of all units is listed in each."""
    public: tuple[str, ...]
    settings: dict[str, Any]
    measured: NoisyAccuracy | None

    @property
    def count_is_exact(self) -> bool:
        """As it is in a run that pwcmoe 0.1 made or began."""
        return all(mechanism.name != UNITS for mechanism in self.training)

    def __str__(self) -> str:
        count = f"{self.units:,}" if self.count_is_exact else f"about {self.units:,}"
        text = (
            f"ε = {self.epsilon:g}, δ = {self.delta:g} for each of {count} {self.unit}s, "
            f"by {self.accountant}. Taken as public: {'; '.join(self.public)}."
        )
        if self.count_is_exact:
            from pwcmoe.bundle.replace_one import replace_one_epsilon

            true = replace_one_epsilon(self.training, self.held_out, self.delta)
            text += (
                f" That count is exact, so it shows whether a {self.unit} was added or removed, "
                f"and the ε above does not hold. What holds is ε of about {true:.1f} for replacing "
                f"one {self.unit} with another. New runs count with noise."
            )
        if self.measured is not None:
            text += (
                f" With noise, held-out accuracy is {self.measured.accuracy:.0f}% with the station "
                f"and {self.measured.edge_accuracy:.0f}% on the device, ± "
                f"{self.measured.margin:.0f}."
            )
        return text
