"""The manifest: what a bundle holds, how it was made and what was measured."""

import hashlib
import json
from typing import Any

from pydantic import BaseModel, ConfigDict

from pwcmoe.bundle.config import Config
from pwcmoe.bundle.guarantee import Guarantee

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


class Verdict(BaseModel):
    """What the station adds on held-out rows. Accuracies and their margins are in percent."""

    model_config = ConfigDict(frozen=True)

    rows: int
    edge_accuracy: float
    accuracy: float
    tfidf_accuracy: float
    gain: float
    gain_margin: float
    uplink_bytes: float
    downlink_bytes: float

    def __str__(self) -> str:
        return (
            f"On {self.rows:,} held-out rows the station adds {self.gain:.1f} ± "
            f"{self.gain_margin:.1f} points for {self.uplink_bytes:,.1f} bytes up and "
            f"{self.downlink_bytes:,.0f} down ({self.edge_accuracy:.1f}% on the device alone, "
            f"{self.accuracy:.1f}% with the station; TF-IDF gets {self.tfidf_accuracy:.1f}%)."
        )


class Source(BaseModel):
    """The training data: a data set's name, or `file`, and a digest of its rows.

    Under a privacy guarantee there is no digest, which would tell two data sets apart.
    """

    model_config = ConfigDict(frozen=True)

    name: str
    rows: int | None = None
    sha256: str | None = None
    public: str | None = None
    """The public text that gave the codebook and the predictor, if the training data did not."""


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    fingerprint: str
    preset: str
    config: Config
    labels: tuple[str, ...]
    data: Source
    seed: int
    verdict: Verdict | None = None
    guarantee: Guarantee | None = None
    checksums: dict[str, str]


def fingerprint(stored: dict[str, Any]) -> str:
    """Eight hex digits over all that decides an answer.

    It reads the manifest as stored, so a config key added later leaves old fingerprints alone.
    """
    decisive = [stored[key] for key in ("config", "labels", "checksums")]
    return hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()[:8]
