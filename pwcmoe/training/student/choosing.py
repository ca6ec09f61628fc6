"""Whether a station is distilled, and into what shape."""

from pwcmoe.bundle.config import Config
from pwcmoe.bundle.layout import Pieces, ShallowShape
from pwcmoe.errors import PwcmoeError
from pwcmoe.model.shallow import by_index, shallow_station
from pwcmoe.model.sides import StationSide, WholeEncoder
from pwcmoe.training.student.teacher import TEACHERS

_LAYERS = 4
_HEAD_SHARE = 0.5
_ROWS, _ROWS_PER_LABEL = 5000, 100


def student_layers(config: Config, rows: int, labels: int) -> int:
    """Unless the config says, only where a student was measured to lose next to nothing."""
    if config.station_layers is not None:
        return config.station_layers
    usual = (config.station_encoder or config.backbone) == Config().backbone and config.encoder
    tuned = config.budget_epochs > 0 and not (config.gate or config.expert or config.loss)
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
    side = shallow_station(
        shape, config.station_experts, config.expert_width, config.top_k, outputs
    )
    return side, by_index(shape.words)
