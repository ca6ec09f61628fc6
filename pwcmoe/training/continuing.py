"""Take up an older station's training. It knows rows that the new data need not repeat."""

import copy

import torch
from torch import Tensor
from torch.nn import functional as F

from pwcmoe.bundle.config import Config
from pwcmoe.bundle.layout import StationLayout
from pwcmoe.bundle.schema import STATION, LabelStation
from pwcmoe.bundle.store import Bundle
from pwcmoe.model.aggregation import Head
from pwcmoe.model.sides import Encoder, StationSide
from pwcmoe.model.stored import load_station
from pwcmoe.progress import log
from pwcmoe.training.backbone import prepare_to_train
from pwcmoe.training.context import StationModel
from pwcmoe.training.station import Anchor

_ENCODER_KEYS = {
    *("station_encoder", "station_pooling", "station_prefix"),
    *("station_layers", "student_experts", "student_width"),
}
_SHAPE_KEYS = {"backbone", "encoder", "station_experts", "expert_width"}
_ANCHOR_WEIGHT = 4.0


def can_continue(old: Bundle, config: Config) -> bool:
    return (
        isinstance(old.parts.get(STATION), LabelStation)
        and not config.model_dump(include=_ENCODER_KEYS, exclude_none=True)
        and all(getattr(config, key) == getattr(old.manifest.config, key) for key in _SHAPE_KEYS)
        # A private station's router is frozen, and reads a layer that training here does not cache.
        and old.record.guarantee is None
        and not StationLayout.load(old).plugged_in
    )


def continue_station(
    old: Bundle, config: Config, labels: list[str], processor: torch.device
) -> tuple[Config, StationModel, Anchor]:
    """The old station with a row in its head for each label, and a loss against forgetting."""
    log.info("Continuing from the station of %s; --station-encoder starts a new one", old.path)
    layout, before = StationLayout.load(old), [*old.labels, *old.manifest.new_labels]
    side = load_station(old, layout).to(processor).eval()
    assert isinstance(side.reader, Encoder) and side.head and layout.pieces  # noqa: PT018
    prepare_to_train(side.reader)
    teacher = StationSide(side.reader, *copy.deepcopy((side.experts, side.aggregation, side.head)))
    kept = [number for number, label in enumerate(labels) if label in before]
    rows = [before.index(labels[number]) for number in kept]
    if len(next(side.head[-1].parameters())) > len(before):
        kept, rows = [*kept, len(labels)], [*rows, len(before)]

    head = Head(side.reader.width, len(labels) + 1, config.dropout).to(processor)
    head[0].load_state_dict(side.head[0].state_dict())
    with torch.no_grad():
        for new, learned in zip(head[-1].parameters(), side.head[-1].parameters(), strict=True):
            new[kept] = learned[rows]
    side.head, side.experts.tau = head, config.tau

    def anchor(hidden: Tensor, present: Tensor, log_p: Tensor, truth: Tensor) -> Tensor:
        with torch.no_grad():
            was = teacher.run_experts(hidden, present).values[:, rows].log_softmax(1)
        moved = F.kl_div(log_p[:, kept].log_softmax(1), was, reduction="none", log_target=True)
        # Where the old station was wrong, the row is there to correct it.
        right = truth.new_tensor(kept)[was.argmax(1)] == truth
        return _ANCHOR_WEIGHT * (moved.sum(1) * right).mean()

    inherited = old.manifest.config.model_dump(include={*_ENCODER_KEYS, "top_k", "revisions"})
    return config.model_copy(update=inherited), StationModel(side, layout.pieces), anchor
