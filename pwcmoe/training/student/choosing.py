"""Whether a station is distilled, and into what shape."""

from pwcmoe.bundle.config import Config
from pwcmoe.bundle.layout import Pieces, ShallowShape
from pwcmoe.errors import PwcmoeError
from pwcmoe.model.shallow import by_index, shallow_station
from pwcmoe.model.sides import StationSide, WholeEncoder
from pwcmoe.training.student.teacher import TEACHERS

_LAYERS = 4
_HEAD_SHARE = 0.5
_NEURONS = 768
"""Of a feed-forward layer. Cut into experts they are faster in a batch, but less accurate."""
_ROWS, _ROWS_PER_LABEL = 5000, 100
_EXPERT_KEYS = ("station_experts", "top_k", "gate", "expert", "loss")
"""Whoever sets one of these is studying the experts over a whole encoder."""


def student_layers(config: Config, rows: int, labels: int) -> int:
    """Unless the config says, only where a student was measured to lose next to nothing."""
    if config.station_layers is not None:
        return config.station_layers
    if config.student_experts or config.student_width:
        return _LAYERS
    usual = (config.station_encoder or config.backbone) == Config().backbone and config.encoder
    own = any(getattr(config, key) != getattr(Config(), key) for key in _EXPERT_KEYS)
    tuned = config.budget_epochs > 0 and not own
    return _LAYERS if usual and tuned and rows >= max(_ROWS, _ROWS_PER_LABEL * labels) else 0


def new_student(
    teacher: StationSide, pieces: Pieces, layers: int, config: Config
) -> tuple[StationSide, Pieces]:
    assert isinstance(teacher.reader, WholeEncoder)
    assert teacher.head is not None
    name, whole = config.station_encoder or config.backbone, teacher.reader.backbone.config
    if whole.model_type not in TEACHERS:
        raise PwcmoeError(
            f"station_layers needs an encoder of the kind {', '.join(TEACHERS)}; "
            f"'{name}' is a {whole.model_type}"
        )
    if layers > whole.num_hidden_layers:
        raise PwcmoeError(f"station_layers cannot pass the {whole.num_hidden_layers} of '{name}'")
    heads = max(round(_HEAD_SHARE * whole.num_attention_heads), 1)
    shape = ShallowShape(
        words=len(pieces.of_word),
        width=whole.hidden_size,
        heads=heads,
        inner_width=heads * whole.hidden_size // whole.num_attention_heads,
        layers=layers,
    )
    outputs = len(next(teacher.head[-1].parameters()))
    experts = config.student_experts or 1
    width = config.student_width or _NEURONS // experts
    side = shallow_station(shape, experts, width, config.top_k, outputs)
    return side, by_index(shape.words)
