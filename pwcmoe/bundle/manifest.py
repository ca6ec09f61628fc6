"""How a bundle was made and what was measured. People and studies read this; serving does not."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from pwcmoe.bundle.config import Config
from pwcmoe.bundle.corrected import Corrected
from pwcmoe.bundle.guarantee import Guarantee

# With fewer rows, even a perfect score leaves a true accuracy of 88% possible.
MIN_VERDICT_ROWS = 30


class Verdict(BaseModel):
    """What the station adds on held-out rows. Accuracies and their margins are in percent."""

    model_config = ConfigDict(frozen=True)

    rows: int
    edge_accuracy: float
    accuracy: float
    tfidf_accuracy: float
    frozen_accuracy: float | None = None
    """Of the station's encoder as it comes, with a linear head, on the unmasked text."""
    gain: float
    gain_margin: float
    uplink_bytes: float
    downlink_bytes: float
    calls_percent: float | None = None
    """With `send="needed"`, which the other figures are then for. None if there is no gate."""
    accuracy_sending_all: float | None = None

    def __str__(self) -> str:
        if self.rows < MIN_VERDICT_ROWS:
            return (
                f"{self.rows} held-out rows are too few for a verdict on what the station adds; "
                f"that takes {MIN_VERDICT_ROWS}. Add rows, or run `pwcmoe evaluate` on a test file."
            )
        baselines = {"TF-IDF": self.tfidf_accuracy}
        if self.frozen_accuracy is not None:
            baselines["the frozen encoder on unmasked text"] = self.frozen_accuracy
        others = ", ".join(f"{name} gets {value:.1f}%" for name, value in baselines.items())
        losses = " and ".join(
            f"to {name} by {value - self.accuracy:.1f} points"
            for name, value in baselines.items()
            if value > self.accuracy
        )
        return (
            f"On {self.rows:,} held-out rows the station adds {self.gain:.1f} ± "
            f"{self.gain_margin:.1f} points for {self.uplink_bytes:,.1f} bytes up and "
            f"{self.downlink_bytes:,.0f} down ({self.edge_accuracy:.1f}% on the device alone, "
            f"{self.accuracy:.1f}% with the station; {others})."
            + (
                ""
                if self.calls_percent is None
                else f" That is with the default --send needed, where {self.calls_percent:.0f}% of "
                f"queries call; --send all gets {self.accuracy_sending_all:.1f}%."
            )
            + (losses and f" On these rows the bundle loses {losses}.")
        )


class Source(BaseModel):
    """The training data: a data set's name, or `file`."""

    model_config = ConfigDict(frozen=True)

    name: str
    rows: int | None = None
    rows_mac: str | None = None
    """A digest of the rows under a key that only their trainer has. An ordinary station has one."""
    sha256: str | None = None
    """A plain digest of them, which only older bundles hold."""
    public: str | None = None
    """The public text that gave the codebook and the predictor, if the training data did not."""


class TrainingRecord(BaseModel):
    """How one part was trained."""

    model_config = ConfigDict(frozen=True)

    preset: str
    config: dict[str, Any]
    data: Source
    seed: int
    verdict: Verdict | None = None
    guarantee: Guarantee | None = None
    held_out: tuple[int, ...] | None = None
    """The numbers of the held-out rows, where they do not follow from the seed."""
    files: tuple[Source, ...] | None = None
    """Where the rows came from several files, each one's, with a digest of its texts alone."""
    every_row: bool = False
    """It learned the held-out rows too, after they had given the verdict."""

    @property
    def known_config(self) -> Config:
        """Without the keys of a later version."""
        return Config(**{k: v for k, v in self.config.items() if k in Config.model_fields})


class Manifest(BaseModel):
    """A bundle at a glance. Its training is the station's, or the edge's if it has no station."""

    model_config = ConfigDict(frozen=True)

    format_version: int
    fingerprint: str
    revision: str | None
    """The station's, or None if the folder has none."""
    preset: str
    config: Config
    labels: tuple[str, ...]
    """Those that the edge knows."""
    new_labels: tuple[str, ...]
    """Those that only the station knows."""
    data: Source
    seed: int
    verdict: Verdict | None
    guarantee: Guarantee | None
    checksums: dict[str, str]
    corrected: Corrected | None = Field(default=None, exclude=True, repr=False)
    """What came of `train`'s corrections. It holds users' text, so no bundle stores it."""
