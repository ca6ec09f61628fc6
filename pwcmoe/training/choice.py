"""The one place where `train` picks a recipe, and the table of what each recipe reads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pwcmoe import extras
from pwcmoe.bundle.config import DEVICE_TASKS, Config, load_config, read_presets
from pwcmoe.bundle.manifest import Manifest
from pwcmoe.bundle.store import Bundle
from pwcmoe.data import named
from pwcmoe.data.folders import is_file_of_rows
from pwcmoe.data.records import FileFormat
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.languages import ENGLISH
from pwcmoe.mask.policy import Policy
from pwcmoe.progress import log
from pwcmoe.settings import read_toml
from pwcmoe.training.imported import stated_settings

if TYPE_CHECKING:
    from pwcmoe.dp.settings import PrivateTraining, RemoteDevices
    from pwcmoe.training.bundling import Measure
    from pwcmoe.training.job import Job


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the user gave. None stands for what they did not."""

    data: str | Path
    more: Sequence[str | Path] = ()
    preset: str = "default"
    quick: bool = False
    config: str | Path | Mapping[str, Any] | None = None
    keys: Mapping[str, Any] = field(default_factory=dict)
    """The keys of the config that were given as arguments."""
    policy: str | Path | Policy | None = None
    form: FileFormat = field(default_factory=FileFormat)
    public: str | Path | None = None
    asides: str | Path | None = None
    unlabelled: str | Path | None = None
    corrections: str | Path | None = None
    private: "PrivateTraining | None" = None
    devices: "RemoteDevices | None" = None
    for_devices: Bundle | None = None


@dataclass(frozen=True)
class Recipe:
    title: str
    """How a message names it."""
    extra: str
    reads: frozenset[str]
    """Its arguments and keys, beyond those that every recipe reads."""
    starts_public: bool = False
    """What it does not learn from the data, it makes from public text."""


def _names(*groups: str) -> frozenset[str]:
    return frozenset(" ".join(groups).split())


_EVERY = _names("task language revisions min_steps epochs learning_rate encoding text_column")
_BUNDLE = "policy backbone word_list codebook_min_queries language_model"
_LABELS = "label_column out_of_scope unsure_below int8 local_expert encoder uplink downlink"
_EXPERTS = "privacy_experts station_experts expert_width width projection_width"
_ROUTING = "tau lambda_lb dropout insert_share"
_CLASSIFIER = f"{_BUNDLE} {_LABELS} {_EXPERTS} {_ROUTING}"
_DISTILLED = "public spelling_rows distillation"
_ENCODER = "station_encoder station_pooling station_prefix"
_STATION = "station_epochs station_learning_rate budget_epochs encoder_learning_rate"
_STUDENT = "station_layers student_experts student_width student_epochs"
_OWN_PARTS = "preset top_k gate expert loss validation_share"
_OWN_TEXT = "asides unlabelled corrections"
_ADAPTER = "reply_column projection_width lora_rank reply_epochs reply_learning_rate"
_PRIVATE = "private user_column"
_HEADS = "method expert_learning_rate edge_alone shared_share held_out_share"
_NETWORK = "noise_multiplier rows_per_step"
_GUARDED = f"{_CLASSIFIER} {_DISTILLED} {_ENCODER} user_column"

RECIPES = {
    "classifier": Recipe(
        "an ordinary classifier",
        "train",
        _names(_CLASSIFIER, _DISTILLED, _ENCODER, _STATION, _STUDENT, _OWN_PARTS, _OWN_TEXT),
    ),
    "paper": Recipe("--preset paper", "train", _names(_CLASSIFIER, _OWN_PARTS, "predictor")),
    "station": Recipe(
        "--for-devices",
        "train",
        _names(_CLASSIFIER, _ENCODER, _STATION, _STUDENT, "for_devices public validation_share"),
    ),
    "private": Recipe("--epsilon", "private", _names(_GUARDED, _PRIVATE, _HEADS), True),
    "federated": Recipe(
        "--federated", "private", _names(_GUARDED, _PRIVATE, _HEADS, "devices"), True
    ),
    "pac": Recipe("--worlds", "train", _names(_GUARDED, "worlds"), True),
    "reply": Recipe("--task reply", "reply", _names(_BUNDLE, _ADAPTER)),
    "pac_reply": Recipe(
        "--task reply --worlds", "reply", _names(_BUNDLE, _ADAPTER, "public worlds"), True
    ),
    "speech": Recipe(
        "--task speech", "speech", _names(_PRIVATE, _NETWORK, "speech_model lora_rank")
    ),
    "suggest": Recipe(
        "--task suggest", "train", _names(_PRIVATE, _NETWORK, "public language_model width"), True
    ),
}

_ORDINARY = "--task classify, without --epsilon, --worlds or --for-devices"
_NEEDS = {
    "for_devices": "--task classify, without --epsilon or --worlds",
    "private": "--task classify, speech or suggest, without --worlds",
    "worlds": "--task classify or reply, without --epsilon",
    "devices": "--task classify with --epsilon and --federated",
    "preset": f"{_ORDINARY}; all else takes the default preset",
    "policy": "--task classify or reply",
    "public": "--epsilon, --worlds, --task suggest, or a classifier of the default preset",
    **dict.fromkeys(_OWN_TEXT.split(), f"the default preset and {_ORDINARY}"),
    "label_column": "--task classify",
    "reply_column": "--task reply",
    "user_column": "--epsilon, or else --worlds with --task classify",
    "out_of_scope": "--task classify",
    "station_encoder": "--task classify and the default preset",
    "speech_model": "--task speech",
    "language_model": "--task classify, reply or suggest",
    **dict.fromkeys(("top_k", "gate", "expert", "loss"), _ORDINARY),
    "predictor": "--preset paper",
    **dict.fromkeys(_HEADS.split(), "--task classify"),
    **dict.fromkeys(_NETWORK.split(), "--task speech or suggest"),
}
"""What is refused by a recipe that does not read it, and what it takes to have it read."""
_UNACCOUNTED = {"unlabelled": "the log", "corrections": "the corrections"}
_FLAGS = {"private": "--epsilon", "devices": "--listen"}
_KEYS_ALONE = _names(_HEADS, _NETWORK) - {"method", "noise_multiplier"}

_EDGE_KEYS = _names("language privacy_experts width projection_width unsure_below out_of_scope")
_KEPT_KEYS = _names("backbone station_experts expert_width int8 language_model word_list revisions")


def choose(request: Request) -> tuple[str, Config]:
    """The name of the recipe, and its config. Nothing has been loaded or written yet."""
    config, old = request.config, request.for_devices
    kept = {*_EDGE_KEYS, *_KEPT_KEYS}
    base = None if old is None else old.manifest.config.model_dump(include=kept)
    load = partial(
        load_config, request.preset, config, quick=request.quick, base=base, **request.keys
    )
    name = _named(request, settings := load())
    if old is None and settings.task == "classify":
        language = settings.language if "language" in settings.model_fields_set else None
        stated = (stated_settings(d, request.form, language) for d in (request.data, *request.more))
        load = partial(load, base=next(filter(None, stated), {}))
        settings = load()
    if name in ("private", "federated", "pac"):
        settings = load(public=True)
    stored = read_toml(config) if isinstance(config, str | Path) else config or {}
    own = _given({**stored, **_given(request.keys)})
    _refuse_what_is_ignored(request, own, RECIPES[name])
    _check_together(request, name, settings)
    # One config may serve several recipes, and users have stored such files.
    if unread := sorted(own.keys() - RECIPES[name].reads - _EVERY):
        log.warning("%s does not read the config's %s", RECIPES[name].title, ", ".join(unread))
    return name, settings


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in values.items() if v is not None and (k, v) != ("worlds", 0)}


def _named(request: Request, config: Config) -> str:
    if config.task in DEVICE_TASKS:
        return config.task
    if config.task == "reply":
        return "pac_reply" if config.worlds else "reply"
    if request.for_devices is not None:
        return "station"
    if request.private is not None:
        return "federated" if request.private.federated else "private"
    if config.worlds:
        return "pac"
    return "classifier" if config.local_expert else "paper"


def _refuse_what_is_ignored(request: Request, own: Mapping[str, Any], recipe: Recipe) -> None:
    given = {**own, **vars(request), **asdict(request.form)}
    given["preset"] = None if request.preset == "default" else request.preset
    # Stored configs may have this key beside any task, so only the flag is refused.
    given["language_model"] = request.keys.get("language_model")
    if request.private is not None:
        given |= request.private.model_dump(exclude_unset=True)
    for name, needs in _NEEDS.items():
        if given.get(name) is not None and name not in recipe.reads:
            flag = name if name in _KEYS_ALONE else _FLAGS.get(name, _flag(name))
            guarded = name in _UNACCOUNTED and (request.private is not None or own.get("worlds"))
            why = f", since {_UNACCOUNTED[name]} would be outside the accounting" if guarded else ""
            raise PwcmoeError(f"{flag} does not go with {recipe.title}{why}; it needs {needs}")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _check_together(request: Request, name: str, config: Config) -> None:
    """What a recipe reads only beside something else."""
    form, public = request.form, request.public
    columns = [_flag(key) for key in _given(asdict(form)) if key != "encoding"]
    if name in DEVICE_TASKS and form.user_column is not None and request.private is None:
        raise PwcmoeError("--user-column needs --epsilon")
    if name == "federated" and request.devices is None and form.user_column is None:
        raise PwcmoeError("--federated needs --user-column, or real devices with --listen")
    if request.more and ("label_column" not in RECIPES[name].reads or request.devices is not None):
        title = "--listen" if request.devices is not None else RECIPES[name].title
        raise PwcmoeError(f"{title} takes one file; only labelled queries may be in several")
    if request.devices is not None and columns:
        raise PwcmoeError(f"{columns[0]} does not go with --listen, whose file is a list of labels")
    further = request.more or request.unlabelled or request.corrections
    if request.data in named.NAMES and not further and (told := _given(asdict(form))):
        raise PwcmoeError(f"{_flag(next(iter(told)))} is for a file, and not for {request.data}")
    if config.station_encoder is not None and not config.encoder:
        raise PwcmoeError("--station-encoder does not go with encoder = false")
    if request.for_devices is not None:
        _check_for_devices(request.for_devices, config, public)
    if RECIPES[name].starts_public:
        if public is None and config.language != ENGLISH:
            raise PwcmoeError(f"{named.PUBLIC} is English; give --public a text in your language")
        text = Path(public or named.PUBLIC).resolve()
        for data in (request.data, *request.more):
            # A folder's own files are read as its rows.
            if Path(data).resolve() == text or (
                Path(data).resolve() == text.parent and is_file_of_rows(text)
            ):
                raise PwcmoeError(
                    f"{data} cannot be both private and public; name another --public text"
                )


def _check_for_devices(old: Bundle, config: Config, public: str | Path | None) -> None:
    old.check_classifies()
    if old.contract.downlink == "label":
        raise PwcmoeError(f"{old.path} is a PAC bundle, whose devices count on its guarantee")
    if old.contract.carries_vectors or not config.encoder:
        raise PwcmoeError(
            "--for-devices needs the default preset, for both bundles: where vectors cross the "
            "link, the two ends must be trained as one"
        )
    if public is not None and old.edge.kind != "small-classifier":
        raise PwcmoeError(f"--public teaches what is out of scope, which {old.path} cannot tell")
    for key in sorted(_EDGE_KEYS):
        if getattr(config, key) != getattr(old.manifest.config, key):
            raise PwcmoeError(f"{key} belongs to the edge, which --for-devices keeps as it is")


def require_packages(name: str, request: Request) -> None:
    extras.require(RECIPES[name].extra, f"training with {RECIPES[name].title}")
    if request.private is not None:
        extras.require("private", "private training")
    if request.devices is not None:
        extras.require("flower", "training across machines")


def train(
    name: str,
    request: Request,
    measure: "Measure | None",
    job: "Job",
    judge: "Callable[[Callable[[Job], Manifest], Job], Manifest] | None" = None,
) -> Manifest:
    """Run the recipe, inside `judge` if there is one. Their one job reads its rows once."""
    job = replace(job, keeps_terms=name in ("classifier", "paper"))
    run = partial(_run, name, request, measure)
    return run(job) if judge is None else judge(run, job)


def _run(name: str, request: Request, measure: "Measure | None", job: "Job") -> Manifest:
    """Give the recipe its own settings. Each imports what only its extra has."""
    privacy, public = request.private, request.public or named.PUBLIC
    if privacy is not None and name in DEVICE_TASKS:
        privacy = privacy.over(read_presets()["private"][name])
    match name, privacy, request.for_devices:
        case "classifier", None, None:
            from pwcmoe.training.custom_checks import load_parts
            from pwcmoe.training.recipes.classifier import Classifier

            parts = load_parts(job.config)
            return Classifier(job, measure, parts, request.public, request.asides).train()
        case "paper", None, None:
            from pwcmoe.training.custom_checks import load_parts
            from pwcmoe.training.recipes.paper import Paper

            return Paper(job, measure, load_parts(job.config)).train()
        case "station", None, Bundle() as old:
            from pwcmoe.training.recipes.station import Station

            return Station(job, measure, old, request.public).train()
        case "private", _, None if privacy:
            from pwcmoe.training.recipes.private import Private

            return Private(job, privacy, public).train()
        case "federated", _, None if privacy:
            from pwcmoe.training.recipes.federated import Federated

            return Federated(job, privacy, public, request.devices).train()
        case "pac", None, None:
            from pwcmoe.training.recipes.pac import Pac

            return Pac(job, public).train()
        case "reply", None, None:
            from pwcmoe.training.recipes.reply import Reply

            return Reply(job).train()
        case "pac_reply", None, None:
            from pwcmoe.training.recipes.pac_reply import PacReply

            return PacReply(job, public).train()
        case "speech", _, None:
            from pwcmoe.training.recipes.speech import Speech

            return Speech(job, privacy).train()
        case "suggest", _, None:
            from pwcmoe.training.recipes.suggest import Suggest

            return Suggest(job, privacy, public).train()
    raise AssertionError(f"`choose` does not give {name} for this request")
