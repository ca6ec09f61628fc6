"""`audit --membership`: what a model gives away about the rows that it was trained on."""

import random
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional as F

from pwcmoe.bundle.config import load_config
from pwcmoe.bundle.guarantee import UNITS, Guarantee
from pwcmoe.bundle.store import Bundle
from pwcmoe.data import named
from pwcmoe.data.datasets import Data, Example, each_of, load_files, name_of
from pwcmoe.data.importing import Importer
from pwcmoe.data.records import FileFormat
from pwcmoe.dp.clipping import Layers
from pwcmoe.dp.journal import Journal
from pwcmoe.dp.population import populate
from pwcmoe.dp.settings import PrivateTraining
from pwcmoe.dp.trainer import Trainer
from pwcmoe.edge.masking import stored_policy
from pwcmoe.errors import PwcmoeError
from pwcmoe.hardware import cores
from pwcmoe.mask.policy import Policy
from pwcmoe.progress import log, track
from pwcmoe.studies.audit import attacks
from pwcmoe.studies.phrases import figure, is_above, value
from pwcmoe.studies.queries import twin_of
from pwcmoe.studies.report import Report
from pwcmoe.studies.table import Column, Row, Table
from pwcmoe.studies.trial import UNLIMITED, Trial
from pwcmoe.training.job import Setup
from pwcmoe.training.private.learner import HEADS, Learner
from pwcmoe.training.private.rows import PrivateRows, is_held_out
from pwcmoe.training.private.task import Classification
from pwcmoe.training.public.model import Features, PublicModel, build_public
from pwcmoe.training.split import known_split, may_be_its_rows

_CANARIES, _CANARY_WORDS = 400, 6
_LEFT_OUT_SHARE = 0.2
_MEMBERS = 3000
_CONTROL_STEPS = 200
_CONTROL = "control: no privacy, overfitted"
_OWN, _RECIPE = "this bundle", "its recipe, with canaries"
_NO_CANARIES, _ONE_SIDE = "it has no canaries", "too few rows"
_AUC = (
    "Given one {0} that was trained on and one that was not, how often the attack tells which is "
    "which (the AUC). 50% is a blind guess, and 100% a full leak."
)
_COLUMNS = {
    "model": Column(
        "Model",
        "What was attacked. Canaries must be there in training, so other models are trained with "
        "them.",
        names={
            _OWN: "This model",
            _RECIPE: "Trained the same way, with canaries",
            _CONTROL: "Control, made to memorise",
        },
    ),
    "row_auc": Column("Rows told apart", _AUC.format("row"), "%", blank=_ONE_SIDE),
    "found_at_1%_false": Column(
        "Rows found",
        "The share of training rows that the attack picks out, while it wrongly picks at most 1% "
        "of the others. A blind guess finds 1%.",
        "%",
        blank=_ONE_SIDE,
    ),
    "canary_auc": Column("Canaries told apart", _AUC.format("canary"), "%", blank=_NO_CANARIES),
    "epsilon_at_least": Column(
        "ε is at least",
        "What the attack on the canaries proves. Above the promised ε, the promise is broken.",
        digits=2,
        blank=_NO_CANARIES,
    ),
}


def audit_membership(
    data: Data | None,
    model: str | Path | None,
    policy: Policy | None,
    form: FileFormat | None,
    public: str | Path | None,
    seed: int,
) -> Report:
    bundle = Bundle(model)
    bundle.check_classifies()
    bundle.check_needs_no_ledger()
    manifest = bundle.manifest
    if data is None and manifest.data.name not in named.NAMES:
        raise PwcmoeError(f"{bundle.path} was trained on a file; name that file")
    data = data or manifest.data.name
    public = public or manifest.data.public or named.PUBLIC
    if public == "file" or public in each_of(data):
        raise PwcmoeError("name the public text with --public")
    files = load_files(data, "train", form, Importer(bundle.contract.language))
    examples, sides = list(chain(*files)), _sides(bundle, files)
    rows = [_bundle_row(Trial(twin_of(bundle).path, policy, cores()), *sides, seed)]

    config, settings = manifest.config, None
    if manifest.guarantee is not None:
        settings = PrivateTraining.parse(manifest.guarantee.settings, str(bundle.path))
    else:
        kept = config.model_dump(include={"language", "backbone", "word_list"})
        config = load_config(overrides=kept | {"min_steps": config.min_steps}, public=True)
    setup = Setup(config=config, policy=policy or stored_policy(bundle), seed=seed)
    labels = [*bundle.labels, *manifest.new_labels]
    rows += retrained_rows(build_public(setup, public, labels), examples, settings, seed)
    halves = np.arange(_CANARIES) >= _CANARIES / 2
    ceiling = attacks.epsilon_at_least(halves.astype(float), halves)
    note = (
        f"{_CANARIES} canaries cannot prove an ε above {ceiling:.1f}, so only a smaller promise "
        "can be shown false. These figures come straight from the training rows, so no guarantee "
        "covers this report."
    )
    guarantee = manifest.guarantee
    details = {
        "data": name_of(data),
        "model": manifest.fingerprint,
        "epsilon": None if guarantee is None else guarantee.epsilon,
        "canaries": _CANARIES,
        "largest_epsilon_shown": round(ceiling, 1),
        "seed": seed,
    }
    about = (
        f"An attacker was shown rows of {name_of(data)}, and guessed from the model's confidence "
        "which of them it was trained on. This is known as membership inference."
    )
    caught = is_above(rows[-1]["canary_auc"], 50)
    finding = (
        "The attack caught the control, so it can find a leak."
        if caught
        else "The attack did not catch even the control, so its other failures prove nothing."
    )
    title = "Can an attacker tell which rows trained the model?"
    tables = {"membership": Table(title, rows, _COLUMNS, finding, note)}
    summary = _summary(rows, None if guarantee is None else guarantee.epsilon, caught, ceiling)
    return Report("Membership audit", details, tables, summary=summary, about=about)


def _summary(rows: Sequence[Row], epsilon: float | None, caught: bool, ceiling: float) -> str:
    if (auc := rows[0].get("row_auc")) is None:
        said = "The model held out no rows, so it could not be attacked directly."
    else:
        could = "could" if is_above(auc, 50) else "could not clearly"
        said = (
            f"An attacker {could} tell the model's training rows from others: it was right "
            f"{figure(auc)}% of the time, where a blind guess gets 50%."
        )
    if epsilon is None:
        return f"{said} The model was not trained privately, so it promises nothing here."
    if (shown := value(rows[1]["epsilon_at_least"])) > epsilon:
        verdict = f"looks broken: the attack shows at least {shown:.2f}"
    elif epsilon >= ceiling:
        verdict = "is too loose for this audit to test"
    else:
        verdict = "was not shown false" if caught else "is untested, since the attack was too weak"
    return f"{said} Its promise of ε = {epsilon:.3g} {verdict}."


def _sides(bundle: Bundle, files: list[list[Example]]) -> tuple[list[Example], list[Example]]:
    """The rows that the bundle learned, and those that it held out."""
    manifest, mismatch = bundle.manifest, PwcmoeError(f"{bundle.path} was trained on other rows")
    if (guarantee := manifest.guarantee) is None:
        if not (sides := known_split(bundle.record, files, may_be_its_rows)) or not all(sides):
            raise mismatch
        return sides
    examples = list(chain(*files))
    if (guarantee.unit == "user") != (examples[0].user is not None):
        raise PwcmoeError("give --user-column just as it was given to `train`")
    units = len({e.user or row for row, e in enumerate(examples)})
    if abs(units - guarantee.units) > _count_doubt(guarantee):
        raise mismatch
    held = [is_held_out(e, guarantee.settings["held_out_share"], manifest.seed) for e in examples]
    pairs = list(zip(examples, held, strict=True))
    return [e for e, out in pairs if not out], [e for e, out in pairs if out]


def _count_doubt(guarantee: Guarantee) -> float:
    """Six standard deviations of the noise in its count, and the rounding."""
    return sum(6 * m.noise_multiplier + 1 for m in guarantee.training if m.name == UNITS)


def _bundle_row(trial: Trial, learned: list[Example], held: list[Example], seed: int) -> Row:
    asked = random.Random(seed).sample(learned, min(len(learned), _MEMBERS)) + held
    answers = trial.answers(trial.read([example.text for example in asked]), UNLIMITED)
    pairs = zip(answers, asked, strict=True)
    scores = np.array([a.confidence if a.label == e.label else -a.confidence for a, e in pairs])
    return {"model": _OWN} | _rows_attack(scores, np.arange(len(asked)) < len(asked) - len(held))


def retrained_rows(
    public: PublicModel, examples: Sequence[Example], settings: PrivateTraining | None, seed: int
) -> list[Row]:
    """Canaries must be there in training, so the bundle's recipe is run again with them."""
    rng = random.Random(seed)
    words = [word for word in public.codebook.words if word.isalpha()]
    by_user = examples[0].user is not None
    canaries = [
        Example(" ".join(rng.choices(words, k=_CANARY_WORDS)), rng.choice(public.labels), user)
        for user in (f"\0canary {n}" if by_user else None for n in range(_CANARIES))
    ]
    recipe = settings or PrivateTraining(epsilon=1)
    everything = PrivateRows(Learner(public, recipe.edge_alone), [*examples, *canaries], recipe)
    real = np.arange(len(everything.units)) < len(examples)
    share = [_LEFT_OUT_SHARE] * (everything.size - _CANARIES) + [0.5] * _CANARIES
    left_out = torch.tensor([rng.random() < chance for chance in share])[everything.units]
    kept = everything.holding_out(left_out)

    models = {_CONTROL: _overfit(kept.learner, kept.features.of(~left_out))}
    if settings is not None:
        log.info("Training the private recipe again, with canaries")
        task = Classification(kept.learner, settings)
        trainer = Trainer(task, populate(kept, settings), settings, Journal())
        trainer.run()
        models = {_RECIPE: trainer.weights} | models

    rows, members = [], ~left_out.numpy()
    for name, weights in models.items():
        scores = _margins(kept.learner, weights, kept.features)
        planted = scores[~real], members[~real]
        row: Row = {"model": name, **_rows_attack(scores[real], members[real])}
        row["canary_auc"] = attacks.auc(*planted)
        row["epsilon_at_least"] = attacks.epsilon_at_least(*planted)
        rows.append(row)
    return rows


def _rows_attack(scores: attacks.Scores, members: NDArray[np.bool_]) -> Row:
    if members.all() or not members.any():
        return {}
    return {
        "row_auc": attacks.auc(scores, members),
        "found_at_1%_false": attacks.found_at_one_percent(scores, members),
    }


def _margins(learner: Learner, weights: Layers, rows: Features) -> attacks.Scores:
    """The log-odds of each row's own label."""
    edge, station = learner.logits(weights, rows)
    logits, own = edge + station, F.one_hot(rows.labels, edge.shape[1]).bool()
    margins: attacks.Scores = (
        logits[own] - logits.masked_fill(own, -torch.inf).logsumexp(1)
    ).numpy()
    return margins


def _overfit(learner: Learner, rows: Features) -> Layers:
    weights = learner.first_weights()
    optimizer = torch.optim.Adam([weights[head] for head in HEADS], lr=2.0)
    for _ in track(range(_CONTROL_STEPS), "Overfitting the control"):
        for head, (left, right) in learner.gradients(weights, rows, experts=False).items():
            weights[head].grad = left.T @ right
        optimizer.step()
    return weights
