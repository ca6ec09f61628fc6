"""Train again with other weights on the balance loss, and see how the experts are used."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pwcmoe.bundle.config import PART_KEYS, Config
from pwcmoe.bundle.store import Bundle
from pwcmoe.bundle.writing import BUNDLE
from pwcmoe.data.datasets import Example, hold_out, load_examples
from pwcmoe.data.fakes import Fakes
from pwcmoe.data.importing import Importer
from pwcmoe.data.records import FileFormat
from pwcmoe.edge.masking import stored_policy
from pwcmoe.edge.pipeline import LocalQuery
from pwcmoe.errors import BundleError, PwcmoeError
from pwcmoe.hardware import torch_device
from pwcmoe.mask.policy import Policy
from pwcmoe.studies import columns
from pwcmoe.studies.breakdown import expert_counts
from pwcmoe.studies.phrases import figure, listed, value
from pwcmoe.studies.queries import twin_of
from pwcmoe.studies.statistics import entropy_bits, share
from pwcmoe.studies.table import Row, Table
from pwcmoe.studies.trial import UNLIMITED, Trial, correct
from pwcmoe.studies.verdict import measure_verdict
from pwcmoe.training.bundling import Measure
from pwcmoe.training.custom_checks import load_parts
from pwcmoe.training.job import Job
from pwcmoe.training.recipes.classifier import Classifier
from pwcmoe.training.recipes.paper import Paper
from pwcmoe.training.run import run_training
from pwcmoe.training.split import are_its_rows

_LAMBDAS = (0.01, 0.1, 1.0)


def sweep_balance(
    data: str | Path,
    values: Sequence[float] | None,
    like: Bundle,
    form: FileFormat | None,
    policy: Policy | None,
    out: str | Path | None,
    seed: int,
    run_parts: bool,
) -> Table:
    """Each model has the config of `like` but for λ, and is kept under `out` for a resume."""
    if like.manifest.data.public is not None:
        raise PwcmoeError(f"{like.path} has a frozen router, so there is no balance loss to sweep")
    names = [name for key in PART_KEYS if (name := getattr(like.manifest.config, key))]
    if names and not run_parts:
        raise PwcmoeError(
            f"training {like.path} again would run {' and '.join(names)}; "
            "add --run-parts if you trust that code"
        )
    policy = policy or stored_policy(like)
    examples = load_examples(data, "train", form, Importer(like.contract.language))
    rows = list[Row]()
    _, held_out = hold_out(examples, like.manifest.config.validation_share, seed)
    # Whatever its config names, an ordinary bundle of format 1 had no word list.
    data_only = {"word_list": ""} if like.contract.format_version == 1 else {}
    with tempfile.TemporaryDirectory() as scratch:
        for weight in values or _LAMBDAS:
            folder = Path(out or scratch, "models", f"lambda-{weight:g}")
            # The sweep is of the experts over a whole encoder, which a student would replace.
            changes = {
                "lambda_lb": weight,
                "station_layers": 0 if like.manifest.config.encoder else None,
            }
            config = like.manifest.config.model_copy(update=changes | data_only)
            job = Job(
                out=folder.resolve(),
                data=data,
                form=form or FileFormat(),
                preset=like.manifest.preset,
                config=config,
                policy=policy,
                seed=seed,
                processor=torch_device("auto"),
            )
            train_unless_done(job, examples, measure_verdict)
            trial = Trial(twin_of(Bundle(folder)).path, policy)
            clean, personal = map(trial.read, typed_and_personal(held_out, seed, config.language))
            accuracy = share(correct(trial.answers(clean, UNLIMITED), held_out))
            use = expert_use(trial, clean, personal)
            rows.append({"lambda_lb": weight, "accuracy": accuracy, **use})
    return balance_table(rows, like.manifest.config, "It is measured on held-out rows.")


def balance_table(rows: list[Row], config: Config, how: str) -> Table:
    ends = sorted(rows, key=lambda row: value(row["lambda_lb"]))
    loads = listed(
        f"{figure(row['least_load_percent'])}% with a weight of {row['lambda_lb']:g}"
        for row in ends[:: max(len(ends) - 1, 1)]
    )
    sizes = config.station_experts, config.privacy_experts
    station_bits, privacy_bits = (entropy_bits([1] * size) for size in sizes)
    finding = (
        f"The station's least used expert gets {loads}. An even share is {100 / sizes[0]:.1f}%."
    )
    note = (
        f"Each row is a model trained anew, and sends every public word. {how} Perfectly even use "
        f"is {station_bits:.2f} bits on the station and {privacy_bits:.2f} on the device."
    )
    title = "Does the balance weight even out the experts' work?"
    return Table(title, rows, columns.OF_BALANCE, finding, note)


def train_unless_done(job: Job, examples: Sequence[Example], measure: Measure | None) -> None:
    """A bundle does not say what its plugged-in parts' files held, so that one is never kept."""
    BUNDLE.check(job.out)
    parts = load_parts(job.config)
    with suppress(BundleError):
        done = Bundle(job.out).manifest
        same = (done.config, done.seed) == (job.pinned({}).config, job.seed)
        if same and are_its_rows(done.data, examples) and not parts.sources:
            return
    recipe = Classifier if job.config.local_expert else Paper
    run_training(job, lambda pinned: recipe(pinned, measure, parts).train())


def typed_and_personal(
    examples: Sequence[Example], seed: int, language: str
) -> tuple[list[str], list[str]]:
    """The texts as they are, and with generated personal data added."""
    fakes, typed = Fakes(seed, language), [example.text for example in examples]
    return typed, [fakes.insert(text).text for text in typed]


def expert_use(
    trial: Trial, clean: Sequence[LocalQuery], personal: Sequence[LocalQuery]
) -> dict[str, float]:
    station = expert_counts(trial, clean)["station"]
    return {
        "station_entropy_bits": entropy_bits(station),
        "least_load_percent": 100 * min(station) / max(sum(station), 1),
        "privacy_entropy_bits": entropy_bits(expert_counts(trial, personal)["privacy"]),
    }
