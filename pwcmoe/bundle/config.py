"""Everything that shapes a model and its training. A preset is a set of these values."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.languages import ENGLISH, load_language
from pwcmoe.settings import Settings, read_toml

PRESETS = ("default", "paper")
LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
"""The default to tune."""
UNTUNED_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
"""The default to use as it comes. Smaller ones seldom refer to a blank."""
PART_KEYS = ("gate", "expert", "predictor", "loss")
DEVICE_TASKS = ("speech", "suggest")
"""These make a model for the device alone, and no bundle."""
BUILT_IN_LIST = "builtin"
Pooling = Literal["mean", "cls", "last"]
Share = Annotated[float, Field(ge=0, lt=1)]


class Config(Settings):
    """docs/configuration.md describes each key. presets.toml has what differs from these."""

    task: Literal["classify", "reply", "speech", "suggest"] = "classify"
    language: str = ENGLISH
    backbone: str = "sentence-transformers/all-MiniLM-L6-v2"
    station_encoder: str | None = None
    station_pooling: Pooling | None = None
    station_prefix: str | None = None
    station_layers: Annotated[int, Field(ge=0, le=48)] | None = None
    student_experts: Annotated[int, Field(ge=1, le=64)] | None = None
    student_width: Annotated[int, Field(ge=1, le=4096)] | None = None
    privacy_experts: Annotated[int, Field(ge=1, le=64)] = 2
    station_experts: Annotated[int, Field(ge=1, le=64)] = 6
    top_k: Annotated[int, Field(ge=1, le=64)] | None = None
    expert_width: Annotated[int, Field(ge=1, le=4096)] = 128
    width: Annotated[int, Field(ge=2, le=4096)] = 256
    projection_width: Annotated[int, Field(ge=0, le=4096)] = 128
    local_expert: bool = True
    spelling_rows: Annotated[int, Field(ge=1, le=2**14)] | None = None
    encoder: bool = True
    uplink: Literal["indices", "embeddings"] = "indices"
    downlink: Literal["scores", "vector"] = "scores"
    int8: bool = True

    gate: str | None = None
    expert: str | None = None
    predictor: str | None = None
    loss: str | None = None

    word_list: str = BUILT_IN_LIST
    codebook_min_queries: PositiveInt = 3
    unsure_below: Share = 0.5
    out_of_scope: str | None = None

    validation_share: Annotated[float, Field(gt=0, le=0.5)] = 0.1
    tau: PositiveFloat = 1.0
    lambda_lb: NonNegativeFloat = 1.0
    epochs: PositiveInt = 30
    learning_rate: PositiveFloat = 3e-3
    station_epochs: PositiveInt = 4
    station_learning_rate: PositiveFloat = 2e-3
    budget_epochs: NonNegativeInt = 6
    encoder_learning_rate: PositiveFloat = 6e-5
    student_epochs: PositiveInt | None = None
    distillation: NonNegativeFloat = 4.0
    min_steps: NonNegativeInt = 300
    dropout: Share = 0.2
    insert_share: Share = 0.2

    language_model: str = LANGUAGE_MODEL
    lora_rank: Annotated[int, Field(ge=1, le=256)] = 16
    reply_epochs: PositiveInt = 3
    reply_learning_rate: PositiveFloat = 1e-3

    speech_model: str | None = None

    revisions: dict[str, str] = Field(default_factory=dict)

    worlds: Annotated[int, Field(ge=0, le=1024, multiple_of=2)] = 0

    @property
    def pretrained(self) -> set[str]:
        """The Hugging Face models that training loads."""
        if self.task in DEVICE_TASKS:
            return {str(self.speech_model) if self.task == "speech" else self.language_model}
        other = self.language_model if self.task == "reply" else self.station_encoder
        return {self.backbone, other or "", self.word_list} - {"", BUILT_IN_LIST}

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if (self.top_k or 1) > self.station_experts:
            raise ValueError("top_k cannot be more than station_experts")
        distilled = self.station_layers or self.student_experts or self.student_width
        if distilled and (self.gate or self.expert or self.loss or not self.encoder):
            raise ValueError(
                "a station's student needs encoder = true, and no gate, expert or loss"
            )
        if self.encoder and self.uplink != "indices":
            raise ValueError("encoder = true needs uplink = 'indices'")
        if self.encoder and self.downlink != "scores":
            raise ValueError("encoder = true needs downlink = 'scores'")
        if self.local_expert != (self.downlink == "scores"):
            raise ValueError(
                "use local_expert = true with downlink = 'scores', or false with 'vector'"
            )
        return self


def read_presets() -> dict[str, Any]:
    return read_toml(str(files(__package__) / "presets.toml"))


def load_config(
    preset: str = "default",
    overrides: str | Path | Mapping[str, Any] | None = None,
    *,
    quick: bool = False,
    public: bool = False,
    base: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> Config:
    """In rising order: the preset, the language, `base`, the quick schedule, the user's own, and
    arguments that are not None."""
    if preset not in PRESETS:
        raise PwcmoeError(f"unknown preset '{preset}'; choose from {', '.join(PRESETS)}")
    presets = read_presets()
    own = dict(read_toml(overrides) if isinstance(overrides, str | Path) else overrides or {})
    own |= {key: value for key, value in arguments.items() if value is not None}
    task = own.get("task")
    short = presets["quick-on-the-device" if task in DEVICE_TASKS else "quick"]
    chosen = {**(base or {}), **(short if quick else {}), **own}
    values = presets[preset] | (presets["public"] if public else {})
    if task in DEVICE_TASKS:
        values = presets[task]
    elif preset == "default" and not public:
        values |= presets["reply" if task == "reply" else "small"]
    values |= load_language(str(chosen.get("language", ENGLISH))).settings["config"] | chosen
    return Config.parse(values, str(overrides) if isinstance(overrides, str | Path) else "config")
