"""One private run, from labelled queries or remote devices to a bundle."""

from contextlib import ExitStack, suppress
from pathlib import Path

from pwcmoe import extras
from pwcmoe.bundle.folders import atomic_folder
from pwcmoe.bundle.guarantee import Guarantee
from pwcmoe.bundle.manifest import MANIFEST, Manifest, Source
from pwcmoe.bundle.store import Bundle
from pwcmoe.data import tables
from pwcmoe.data.datasets import Example, load_examples
from pwcmoe.dp.accounting import ACCOUNTANT, make_plan
from pwcmoe.dp.holding import Holding
from pwcmoe.dp.journal import open_journal
from pwcmoe.dp.learner import Learner
from pwcmoe.dp.population import Population, populate
from pwcmoe.dp.settings import PrivateTraining, RemoteDevices
from pwcmoe.dp.trainer import Trainer
from pwcmoe.errors import BundleError, PwcmoeError
from pwcmoe.progress import log
from pwcmoe.training.corpus import MAX_LABELS
from pwcmoe.training.export import export_files, write_bundle, write_manifest
from pwcmoe.training.job import Job, source_name
from pwcmoe.training.public.model import build_public


def train_privately(job: Job, settings: PrivateTraining, devices: RemoteDevices | None) -> Manifest:
    by_user = devices is not None or job.form.user_column is not None
    _check(settings, by_user)
    examples: list[Example] = []
    if devices is None:
        examples = load_examples(job.data, "train", job.form)
        labels = sorted({example.label for example in examples})
        size = len({example.user for example in examples}) if by_user else len(examples)
    else:
        extras.require("flower", "training across machines")
        labels, size = _read_labels(Path(job.data), job.form.encoding), devices.count
    if not 2 <= len(labels) <= MAX_LABELS:
        raise PwcmoeError(f"training needs 2 to {MAX_LABELS:,} labels; found {len(labels):,}")
    if settings.delta >= 1 / size:
        log.warning("δ should be well under 1/%d, or one unit could be revealed outright", size)

    run = job.identity(labels, size, by_user, settings.model_dump(), str(job.public))
    # Not the usual checkpoint, which an ordinary run would write over.
    with open_journal(job.out.with_name(f"{job.out.name}.journal"), run) as journal:
        if journal.state is None:
            _refuse_second_run(job.out)
        plan, public = make_plan(settings), build_public(job, labels)
        learner = Learner(public, settings.edge_alone)
        with ExitStack() as stack:
            population: Population
            if devices is None:
                population = populate(Holding(learner, examples, settings))
            else:
                from pwcmoe.dp.flower import gather

                population = fleet = stack.enter_context(gather(devices))
                fleet.set_up(public, settings)
            trainer = Trainer(population, learner, settings, plan)
            trainer.run(journal)

        log.info("Exporting")
        learner.install(trainer.weights)
        unit = "user" if by_user else "record"
        guarantee = Guarantee(
            epsilon=_round_up(plan.epsilon(settings.delta)),
            delta=settings.delta,
            unit="user" if by_user else "record",
            units=size,
            accountant=ACCOUNTANT,
            training=plan.training,
            held_out=plan.held_out,
            public=_taken_as_public(job, unit),
            settings=settings.model_dump(),
            measured=trainer.measured,
        )
        rows = None if by_user else size
        source = Source(name=source_name(job.data), rows=rows, public=source_name(job.public))
        with atomic_folder(job.out, MANIFEST) as folder:
            files = export_files(public.context, public.embeddings)
            manifest = write_bundle(folder, files, public.context, job.preset, source)
            manifest = manifest.model_copy(update={"guarantee": guarantee})
            write_manifest(folder, manifest)
    return manifest


def _check(settings: PrivateTraining, by_user: bool) -> None:
    if settings.federated and not by_user:
        raise PwcmoeError("--federated needs --user-column, or real devices with --listen")
    if settings.method == "role-aware" and by_user:
        raise PwcmoeError(
            "role-aware training needs one owner for each unit, and a user has many; "
            "--method adam clips across all experts jointly"
        )


def _refuse_second_run(out: Path) -> None:
    with suppress(BundleError):
        if (guarantee := Bundle(out).manifest.guarantee) is not None:
            raise PwcmoeError(
                f"{out} was trained privately already (ε = {guarantee.epsilon:g}), and another run "
                "on the same data adds its own ε; choose another --out if you accept that"
            )


def _read_labels(path: Path, encoding: str | None) -> list[str]:
    with tables.open_text(path, encoding) as file:
        return sorted({" ".join(line.split()) for line in file} - {""})


def _taken_as_public(job: Job, unit: str) -> tuple[str, ...]:
    config = job.config
    return (
        "the labels",
        f"the number of {unit}s",
        "the settings and the policy, however they were chosen",
        f"the backbone ({config.backbone})",
        *([f"the word list ({config.word_list})"] if config.word_list else []),
        f"the public text ({source_name(job.public)})",
        "the mask's detectors",
    )


def _round_up(epsilon: float) -> float:
    return -(-epsilon * 1000 // 1) / 1000
