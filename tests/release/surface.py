"""Describe what programs can rely on, as JSON. The release's own description is a fixture."""

import dataclasses
import inspect
import re
import tomllib
from pathlib import Path

import pydantic
import typer

import pwcmoe
from pwcmoe.cli.main import app
from pwcmoe.wire.v1 import station_pb2

# What docs/reference.md gave for each class, beside its constructor's arguments.
METHODS = {
    "Answer": "to_json",
    "Classifier": "classify aclassify mask prepare close __enter__",
    "Conversation": "say",
    "LinkProfile": "load replace budget_bytes",
    "Policy": "load",
    "Prepared": "finish",
    "RemoteStation": "close",
    "Replier": "reply conversation close __enter__",
    "Reply": "to_json",
    "Report": "to_json write",
    "Server": "stop __enter__",
    "Station": "handle close",
}
# Only pwcmoe makes these, from its own parts.
NOT_CONSTRUCTED = ("Conversation", "Prepared")


def plain(value):
    if value is inspect.Parameter.empty:
        return "(required)"
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, tuple | list):
        return list(map(plain, value))
    return value.as_posix() if isinstance(value, Path) else "(object)"


def arguments(function):
    parameters = inspect.signature(function).parameters.values()
    return {
        p.name: {"default": plain(p.default) if p.kind is not p.VAR_POSITIONAL else []}
        | ({} if p.kind is p.KEYWORD_ONLY else {"position": position})
        for position, p in enumerate(parameters)
    }


def python():
    described = {}
    for name in pwcmoe.__all__:
        value = getattr(pwcmoe, name)
        if isinstance(value, type) and issubclass(value, Exception):
            described[name] = {"bases": dict.fromkeys(base.__name__ for base in value.__mro__)}
        elif name not in NOT_CONSTRUCTED:
            described[name] = arguments(value)
        for method in METHODS.get(name, "").split():
            described[f"{name}.{method}"] = arguments(getattr(value, method))
    return described


def commands():
    def described(position, p):
        variables = [p.envvar] if isinstance(p.envvar, str) else p.envvar or []
        facts = {
            "default": "(required)" if p.required else plain(p.default),
            "type": p.type.name,
            "repeats": p.multiple or p.nargs == -1,
            "variables": dict.fromkeys(variables),
        }
        names = p.opts if p.param_type_name == "option" else [f"argument {position}"]
        return dict.fromkeys(names, facts)

    root = typer.main.get_command(app)
    return {
        name: {k: v for n, p in enumerate(command.params) for k, v in described(n, p).items()}
        for name, command in ({"": root} | root.commands).items()
    }


def wire():
    file = station_pb2.DESCRIPTOR
    fields = {
        f.full_name: [f.number, f.type, f.containing_oneof and f.containing_oneof.name]
        for message in file.message_types_by_name.values()
        for f in message.fields
    }
    values = {v.name: v.number for enum in file.enum_types_by_name.values() for v in enum.values}
    methods = {
        m.full_name: [m.input_type.name, m.output_type.name, m.client_streaming, m.server_streaming]
        for service in file.services_by_name.values()
        for m in service.methods
    }
    return fields | values | methods


def extras():
    root = Path(pwcmoe.__file__).parent.parent
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    return dict.fromkeys([*project["optional-dependencies"], *project["scripts"]])


def keys(value):
    """The shape of JSON or of a returned object: each path in it, with the types found there."""
    found = {}

    def visit(path, item):
        if isinstance(item, pydantic.BaseModel):
            item = dict(item)
        elif dataclasses.is_dataclass(item):
            item = {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
        if isinstance(item, dict):
            for key, inner in item.items():
                visit(f"{path}.{key}", inner)
        elif isinstance(item, list | tuple):
            for inner in item:
                visit(f"{path}[]", inner)
        else:
            kind = re.sub("int|float", "number", type(item).__name__)
            found.setdefault(path, {}).update({} if item is None else {kind: None})

    visit("", value)
    return found


def lost(then, now, path=""):
    """Where `now` lacks or changes something of `then`. Whatever it adds is no loss, and nor is a
    default for what had none."""
    if then == "(required)":
        return []
    if not (isinstance(then, dict) and isinstance(now, dict)):
        return [] if then == now else [f"{path} was {then!r}, and is {now!r}"]
    gone = [f"{path}/{key} is gone" for key in then if key not in now]
    return gone + [x for k in then if k in now for x in lost(then[k], now[k], f"{path}/{k}")]


PARTS = {"python": python, "commands": commands, "wire": wire, "extras": extras}

STUDY = "test.csv --model default --training train.csv"
SMALL = "--rows 20 --workers 1"
OUTPUTS = {
    "classify": "classify 'I am Ann Lee and I lost my card' --model default",
    "classify alone": "classify 'i lost my card' --model paper --offline",
    "classify a bad row": "classify --input bad.jsonl --model default",
    "reply": "reply 'send 4,321 dollars to Zainab' --model reply",
    "mask": "mask 'I am Ann Lee' --model default",
    "inspect": "inspect default",
    "inspect private": "inspect private",
    "inspect pac": "inspect pac",
    "evaluate": f"evaluate {STUDY} --queries 20",
    "evaluate replies": "evaluate dialogues.jsonl --model reply --training dialogues.jsonl",
    "audit": "audit test.csv --model default --queries 20",
    "audit membership": "audit train.csv --model private --membership --public public.txt",
    "sweep": f"sweep {STUDY} {SMALL} --over tokens=1,2 --over distance=500,9000 --over devices=5",
    "simulate": f"simulate {STUDY} {SMALL} --devices 5 --queries 50",
}
"""Commands whose `--json` is described, to be run in the folder that `set_out` fills."""


def set_out(folder):
    import shutil

    from tests import toy
    from tests.helpers import STORED

    shutil.copytree(STORED, folder, dirs_exist_ok=True)
    toy.write_csv(folder / "train.csv", toy.rows())
    toy.write_csv(folder / "test.csv", toy.rows(120, seed=1))
    toy.write_dialogues(folder / "dialogues.jsonl", 6)
    (folder / "bad.jsonl").write_text('{"text": 5}\n')
    toy.write_backbone(folder / "toy-backbone")
    toy.write_public_recipe(folder, "toy-backbone")
