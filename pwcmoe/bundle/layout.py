"""The files of the two ends, and what a station needs to know about its network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel

from pwcmoe.bundle.config import Pooling
from pwcmoe.bundle.store import Bundle
from pwcmoe.mask.stored import CUES_FILE, SPACY_FILES, TAGGER_FILE

TOKENIZER = "edge/tokenizer.json"
TABLE = "edge/embeddings.safetensors"
PREDICTOR = "edge/predictor.onnx"
EDGE_EXPERTS = "edge/experts.onnx"
MERGE = "edge/merge.onnx"
"""These five make an edge of graphs."""
SMALL_EDGE = "edge/model.safetensors"
DETECTORS = {f"edge/{name}": name for name in (CUES_FILE, TAGGER_FILE)}
OWN_NER = "edge/ner"
"""The folder of a policy's own detector from `train-ner`."""

STATION_LAYOUT = "station/layout.json"
STATION_GRAPH = "station/experts.onnx"
STATION_WEIGHTS = "station/weights.safetensors"
"""In place of the graph, for an encoder too large for one. Only torch runs these."""
WORLD_HEADS = "station/worlds.safetensors"
"""For PAC serving: `weight` and `bias` of each world's head, and last the public model's."""
ADAPTERS = "station/adapters.safetensors"
"""The language model's LoRA weights, each with a first axis over the worlds."""
ADAPTED_MODEL = "station/adapted-model.sha256"

FILES = (
    *(TOKENIZER, TABLE, PREDICTOR, EDGE_EXPERTS, MERGE, SMALL_EDGE, *DETECTORS),
    *(f"{OWN_NER}/{name}" for name in (TAGGER_FILE, *SPACY_FILES)),
    *(STATION_LAYOUT, STATION_GRAPH, STATION_WEIGHTS, WORLD_HEADS, ADAPTERS, ADAPTED_MODEL),
)


@dataclass(frozen=True, slots=True)
class Pieces:
    """How the encoder reads codebook indices: as word pieces of its pruned table."""

    of_word: list[list[int]]
    before: list[int]
    after: list[int]
    """The special pieces that open and close a sentence, and the encoder's prefix."""
    limit: int
    """The encoder's longest input. Pieces past it are dropped."""

    def __call__(self, indices: Sequence[int]) -> list[int]:
        room = self.limit - len(self.before) - len(self.after)
        pieces = [piece for index in indices for piece in self.of_word[index]]
        return self.before + pieces[:room] + self.after


@dataclass(frozen=True, slots=True)
class ShallowShape:
    """Of a distilled encoder."""

    words: int
    width: int
    heads: int
    inner_width: int
    """Of all the heads together."""
    layers: int


class StationLayout(BaseModel):
    embedding_width: int
    pieces: Pieces | None
    encoder: dict[str, Any] | None
    """The encoder's transformers config."""
    shallow: ShallowShape | None = None
    """In place of `encoder`."""
    weights: dict[str, tuple[str, bool]]
    """For each torch parameter, the graph's initializer and whether it is transposed there."""
    expert_layer: int | None = None
    """The encoder's layer that the experts read, from 1, if it is not simply the last."""
    pooling: Pooling = "mean"
    top_k: int = 1
    plugged_in: bool = False
    """Its gate or its experts are a researcher's own, so torch cannot rebuild it."""

    @classmethod
    def load(cls, bundle: Bundle) -> Self:
        return cls.model_validate_json(bundle.read(STATION_LAYOUT))
