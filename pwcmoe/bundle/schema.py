"""The three parts of a bundle: the contract, the edge and the station.

Both ends hold the contract. It says nothing of the other two, so either can change alone, a station
learns nothing of the policy, and a device gets no digest of the training data.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from pwcmoe.bundle.manifest import TrainingRecord

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
CODEBOOK = "codebook.json"
EDGE, STATION = "edge", "station"
PART = "part.json"
TWIN = "held-out"
"""The folder of the bundle as it was before it learned its held-out rows."""

Uplink = Literal["indices", "embeddings"]
Downlink = Literal["scores", "vector", "label", "text"]


def in_twin(name: str) -> str:
    """Where a bundle keeps a file of its twin. Each part's stay inside that part, so that whoever
    is not given a part is not given the twin's either."""
    part, _, rest = name.partition("/")
    return f"{part}/{TWIN}/{rest}" if part in (EDGE, STATION) else f"{TWIN}/{name}"


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def intact(data: bytes, checksum: str | None) -> bytes | None:
    """The file as it was written, or None. With `core.autocrlf`, git checks text out with CRLF."""
    if sha256(data) != checksum and sha256(data := data.replace(b"\r\n", b"\n")) != checksum:
        return None
    return data


def short_digest(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode())[:8]


def own_digest(stored: Mapping[str, Any], key: str) -> str:
    """What `stored[key]` must be. It covers the keys that this version does not know, too."""
    return short_digest({name: value for name, value in stored.items() if name != key})


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore")


class Contract(_Stored):
    """All that an edge and a station must agree on. It is stored as the manifest."""

    format_version: int = FORMAT_VERSION
    fingerprint: str = ""
    language: str = "en"
    tokens: Literal["words-1"] = "words-1"
    """How text is cut into tokens."""
    codebook_sha256: str
    codebook_credit: str | None = None
    """The source and licence of the word list that the codebook started from."""
    uplink: Uplink
    downlink: Downlink
    labels: tuple[str, ...]
    """Those that the edge knows."""
    vector_space: str | None = None
    """Where vectors cross the link, a digest of the edge's weights, which give them meaning."""

    @property
    def carries_vectors(self) -> bool:
        """Then the two ends were trained as one, and no other station can serve the edge."""
        return self.uplink == "embeddings" or self.downlink == "vector"


class Part(_Stored):
    revision: str = ""
    contract: str = ""
    """The fingerprint of the contract that it was made for."""
    checksums: dict[str, str] = Field(default_factory=dict)
    record: TrainingRecord


class SlotKind(_Stored):
    name: str
    role: str | None = None


class EdgePart(Part):
    kind: Literal["small-classifier", "small-replier", "classifier", "replier"]
    """The last two are ONNX graphs."""
    unsure_below: float
    out_of_scope: str | None = None
    """The label that is always `unsure`."""
    slots: tuple[SlotKind, ...] = ()
    policy: dict[str, Any] | None = None
    """None if training was given none. `edge.masking` enforces it."""


class NewLabelWeights(_Stored):
    """How a station shares its belief between the contract's labels and its own."""

    old_scale: float = 1.0
    scale: float = 1.0
    bias: float = 0.0
    bias_when_short: float = 0.0


class _Station(Part):
    language_model: str
    """The one that it tuned, or else the one to reply with when none is named."""


class Experts(_Station):
    """A station that runs experts over a query's words."""

    labels: tuple[str, ...]
    """The contract's, in its order, and then the new ones."""
    experts: int
    expert_width: int
    width: int
    weights: NewLabelWeights | None = None
    """Only in a station that was trained after its edge."""


class Adapters(_Station):
    """A station that writes with a fine-tuned language model."""

    lora_rank: int


class Worlds(Part):
    """A station that answers only against a ledger."""

    worlds: int
    salt: str = ""
    """Random, so that the revision, which metrics show, cannot confirm a guess at the rows."""


class LabelStation(Experts):
    kind: Literal["labels"] = "labels"


class PacLabelStation(Experts, Worlds):
    kind: Literal["pac-labels"] = "pac-labels"


class ReplyStation(Adapters):
    kind: Literal["replies"] = "replies"
    chat_template: bool = False
    """It was tuned in its model's chat template, and not on plain lines."""


class PacReplyStation(Adapters, Worlds):
    kind: Literal["pac-replies"] = "pac-replies"


StationPart = Annotated[
    LabelStation | PacLabelStation | ReplyStation | PacReplyStation, Field(discriminator="kind")
]


def describe_parts(
    record: TrainingRecord, labels: tuple[str, ...]
) -> tuple[Uplink, Downlink, EdgePart, StationPart]:
    """The kind of bundle that these training settings make. Nothing else works it out."""
    config = record.known_config
    values: dict[str, Any] = config.model_dump() | {
        "labels": labels,
        "experts": config.station_experts,
        "record": record,
    }
    if config.task == "reply":
        edge = EdgePart(kind="replier", **values)
        writer = PacReplyStation if config.worlds else ReplyStation
        return "indices", "text", edge, writer(**values)
    edge = EdgePart(kind="classifier", **values)
    if config.worlds:
        return config.uplink, "label", edge, PacLabelStation(**values)
    return config.uplink, config.downlink, edge, LabelStation(**values)
