"""Train a bundle, audit it, and export it for devices."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pwcmoe import extras
from pwcmoe.bundle.config import DEVICE_TASKS
from pwcmoe.bundle.manifest import Manifest
from pwcmoe.bundle.store import Bundle
from pwcmoe.bundle.writing import BUNDLE, export_edge
from pwcmoe.data.datasets import Data, each_of
from pwcmoe.data.records import FileFormat, shared
from pwcmoe.errors import PwcmoeError
from pwcmoe.hardware import torch_device
from pwcmoe.mask.policy import Policy, load_policy
from pwcmoe.ondevice.folder import device_folder

if TYPE_CHECKING:
    from pwcmoe.dp.settings import PrivateTraining, RemoteDevices
    from pwcmoe.studies.report import Report


def train(
    data: Data,
    out: str | Path,
    *,
    task: str | None = None,
    preset: str = "default",
    config: str | Path | Mapping[str, Any] | None = None,
    quick: bool = False,
    policy: str | Path | Policy | None = None,
    form: FileFormat | None = None,
    seed: int = 0,
    device: str = "auto",
    language_model: str | None = None,
    worlds: int | None = None,
    private: "PrivateTraining | None" = None,
    devices: "RemoteDevices | None" = None,
    public: str | Path | None = None,
    asides: str | Path | None = None,
    unlabelled: str | Path | None = None,
    corrections: str | Path | None = None,
    for_devices: str | Path | None = None,
    station_encoder: str | None = None,
    language: str | None = None,
    out_of_scope: str | None = None,
    speech_model: str | None = None,
    top_k: int | None = None,
    gate: str | None = None,
    expert: str | None = None,
    predictor: str | None = None,
    loss: str | None = None,
) -> Manifest:
    """Train on `banking77`, `clinc150`, files or an assistant, and write a bundle to `out`.

    `unlabelled` is a log of queries to learn from, and `corrections` rows that must come out right.
    With `for_devices`, that bundle's contract and edge are kept, and only a station is trained.
    The tasks `speech` and `suggest` write a model for the device alone.
    An argument that the chosen recipe would not read is refused.
    A run that was interrupted resumes when it is called again with the same arguments.
    """
    extras.require("train", "training")
    if not 0 <= seed < 2**63:
        raise PwcmoeError("the seed must be 0 or more")
    from pwcmoe.training import choice

    keys: dict[str, Any] = {"task": task, "language": language, "out_of_scope": out_of_scope}
    keys |= {"worlds": worlds, "station_encoder": station_encoder}
    keys |= {"language_model": language_model, "speech_model": speech_model}
    keys |= {"top_k": top_k, "gate": gate, "expert": expert, "predictor": predictor, "loss": loss}
    first, *more = each_of(data)
    request = choice.Request(
        data=first,
        more=more,
        preset=preset,
        quick=quick,
        config=config,
        keys=keys,
        policy=policy,
        form=form or FileFormat(),
        public=public,
        asides=asides,
        unlabelled=unlabelled,
        corrections=corrections,
        private=private,
        devices=devices,
        for_devices=None if for_devices is None else Bundle(for_devices),
    )
    recipe, settings = choice.choose(request)
    choice.require_packages(recipe, request)
    kind = device_folder(settings.task) if settings.task in DEVICE_TASKS else BUNDLE
    kind.check(out := Path(out).resolve())
    rules = load_policy(policy)
    from pwcmoe.studies.corrected import judge_corrections
    from pwcmoe.studies.verdict import measure_verdict
    from pwcmoe.training.job import Job
    from pwcmoe.training.run import run_training
    from pwcmoe.training.traffic import read_traffic

    # A column may have been named for the log, and not for the rows.
    is_shared = unlabelled is not None and not (request.form.text_column or "1").isdecimal()
    job = Job(
        out=out,
        data=first,
        more=more,
        form=shared(request.form) if is_shared else request.form,
        preset=preset,
        config=settings,
        policy=rules,
        seed=seed,
        processor=torch_device(device),
        traffic=read_traffic(unlabelled, corrections, request.form),
    )
    measure = partial(measure_verdict, frozen_on=job.processor)
    judge = judge_corrections if job.traffic.corrections else None
    work = partial(choice.train, recipe, request, measure, judge=judge)
    return run_training(job, work, private=private is not None, kept=request.for_devices)


def audit_membership(
    data: Data | None = None,
    *,
    model: str | Path | None = None,
    policy: Policy | None = None,
    form: FileFormat | None = None,
    public: str | Path | None = None,
    seed: int = 0,
) -> "Report":
    """Attack a bundle's training rows, which `data` names, beside an overfitted control."""
    extras.require("private", "the membership audit")
    from pwcmoe.studies.audit import membership

    return membership.audit_membership(data, model, policy, form, public, seed)


def export(
    out: str | Path,
    *,
    target: str,
    model: str | Path | None = None,
    policy: str | Path | Policy | None = None,
    responses: str | Path | None = None,
) -> Manifest:
    """Write what a device needs of a bundle, and nothing that belongs to its station.

    `target` is `python`, `c` or `web`. The last two read no other file at run time, so `policy` and
    the approved answers in `responses` are built into their model.
    """
    if target not in ("python", "c", "web"):
        raise PwcmoeError(f"unknown target '{target}'; choose from python, c, web")
    bundle = Bundle(model)
    if target == "python":
        if policy is not None or responses is not None:
            what = "approved answers" if policy is None else "policy"
            raise PwcmoeError(f"the Python edge takes its {what} when it runs, and not at export")
        export_edge(bundle, Path(out))
        return Bundle(out).manifest
    extras.require_whole(f"--target {target}")
    from pwcmoe.native.folders import export_c, export_web

    write = export_c if target == "c" else export_web
    write(bundle, Path(out), load_policy(policy), None if responses is None else Path(responses))
    return bundle.manifest
