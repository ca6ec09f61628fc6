"""Train the `paper` preset on several seeds, and put its results beside the published ones."""

import csv
import io
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from pwcmoe import extras
from pwcmoe.bundle.config import load_config
from pwcmoe.channel.profile import LinkProfile
from pwcmoe.data.datasets import Example, load_examples
from pwcmoe.hardware import cores
from pwcmoe.outputs import exclusive
from pwcmoe.studies.accuracy import PUBLISHED_BANKING77
from pwcmoe.studies.answers import answer_ladders
from pwcmoe.studies.baseline import TFIDF, Baseline
from pwcmoe.studies.destination import Destination
from pwcmoe.studies.paper import curves
from pwcmoe.studies.plots import Plot, plot_files
from pwcmoe.studies.report import Report, Row, Table, figure
from pwcmoe.studies.statistics import share
from pwcmoe.studies.workers import Workers, cache_folder

_PLOTTED = ("tokens", "distance", "needed", "lambda")
REPORT_FILES = [
    *(f"{name}.csv" for name in ("published", *_PLOTTED, "mask", "constants")),
    *(file for name in _PLOTTED for file in plot_files(name)),
]
_QUICK_TRAINING, _QUICK_TEST = 3000, 600
_SELECTORS = ("importance", "random")
_PUBLISHED_AT_RANDOM = 67.4


@dataclass(frozen=True, kw_only=True)
class Plan:
    training: str | Path
    test: Sequence[Example]
    config: Mapping[str, Any] = field(default_factory=dict)
    seeds: Sequence[int] = (0, 1, 2)
    other_lambdas: Sequence[float] = (0.01, 0.1)
    beside: Path | None = None
    """The bundle of the default preset; None for the built-in one."""


def reproduce(out: str | Path, *, quick: bool = False, workers: int | None = 1) -> Report:
    """On Banking77. The models and finished work are kept under `out`, so a run resumes."""
    extras.require("train", "reproducing the paper")
    cache_folder(out := Path(out).resolve())
    plan = Plan(training="banking77", test=load_examples("banking77", "test"))
    with exclusive(out):
        if quick:
            test = random.Random(0).sample(plan.test, _QUICK_TEST)
            plan = Plan(training=_sample(out / "models"), test=test, config={"epochs": 10})
        return carry_out(plan, out, workers)


def carry_out(plan: Plan, out: Path, workers: int | None) -> Report:
    from pwcmoe.studies.paper.runs import Measures, Run, Unmasked

    config, link = load_config("paper", plan.config), LinkProfile()
    threads = max(cores() // (workers or cores()), 1)

    def run(name: str, seed: int = plan.seeds[0], **changes: float) -> Run:
        changed = config.model_copy(update=changes)
        return Run(plan.training, out / "models" / name, changed, seed, threads)

    seeds = [run(f"paper-{seed}", seed) for seed in plan.seeds]
    others = [run(f"lambda-{value:g}", lambda_lb=value) for value in plan.other_lambdas]
    training = load_examples(plan.training, "train")
    with Workers(out, workers, None) as pool:
        *_, unmasked = pool.run([*seeds, *others, Unmasked(run("unmasked"), plan.test)], "Training")
        tasks = [Measures(each.folder, plan.test) for each in (*others, *seeds)]
        tfidf, *measured = pool.run([Baseline(training, plan.test), *tasks], "Measuring")
        series = {
            (name, select): [
                answer_ladders(
                    pool,
                    model,
                    plan.test,
                    policy=None,
                    select=select,
                    send="all",
                    skip_above=None,
                    seed=seed,
                )
                for seed, model in enumerate(models)
            ]
            for name, models in (("paper", [s.folder for s in seeds]), ("default", [plan.beside]))
            for select in _SELECTORS
        }
    distance, needed = curves.by_distance(series, link)
    tables = {
        "published": _published(series),
        "tokens": curves.by_tokens(series),
        "distance": distance,
        "needed": needed,
        "lambda": _balance([*plan.other_lambdas, config.lambda_lb], measured),
        "mask": _ablation(measured[len(others) :], unmasked),
        "constants": _constants(config.model_dump() | link.model_dump()),
    }
    lines, baseline = ("model", "selector"), (TFIDF, 100 * fmean(tfidf))
    # The point for all tokens stands at the right edge.
    marks = "published", [(n or curves.TOKENS[-1], y) for n, y in PUBLISHED_BANKING77.items()]
    accuracy: dict[str, Any] = {"y": "accuracy", "lines": lines, "baseline": baseline}
    plots = [
        Plot(table="tokens", x="max_tokens", marks=marks, **accuracy),
        Plot(table="distance", x="distance_m", log_x=True, **accuracy),
        Plot(table="needed", x="distance_m", y="tokens_needed", lines=lines, log_x=True),
        Plot(table="lambda", x="lambda_lb", y="least_load_percent", log_x=True),
    ]
    settings = {"training_rows": len(training), "queries": len(plan.test), "seeds": [*plan.seeds]}
    whole, five, *_ = tables["published"].rows
    summary = (
        f"This trained the paper preset on {len(training):,} rows with {len(seeds)} seeds, and "
        f"asked it {len(plan.test):,} test queries. It gets {figure(whole['paper'])}% with all "
        f"tokens and {figure(five['paper'])}% with 5, where the paper has {whole['published']:g}% "
        f"and {five['published']:g}%. The built-in bundle, which learned every row, gets "
        f"{figure(whole['default'])}% and {figure(five['default'])}%, and TF-IDF on the device "
        f"{figure(baseline[1])}%. Our embeddings, mask and schedule may differ from the authors'."
    )
    return Report("PWC-MoE, reproduced", settings, tables, plots, summary)


def _sample(folder: Path) -> Path:
    rows = random.Random(0).sample(load_examples("banking77", "train"), _QUICK_TRAINING)
    csv.writer(text := io.StringIO()).writerows(
        [("text", "label"), *((e.text, e.label) for e in rows)]
    )
    Destination(folder).write({"sample.csv": text.getvalue().encode()})
    return folder / "sample.csv"


def _published(series: curves.Series) -> Table:
    points = [
        ("importance", None, PUBLISHED_BANKING77[None]),
        ("importance", 5, PUBLISHED_BANKING77[5]),
        *(("random", tokens, _PUBLISHED_AT_RANDOM) for tokens in (5, 10)),
    ]
    rows: list[Row] = [
        {"selector": selector, "max_tokens": tokens or "all", "published": value}
        | {model: curves.at_most(series[model, selector], tokens) for model in ("paper", "default")}
        for selector, tokens, value in points
    ]
    note = (
        "Every model has --send all. "
        "These are all the published figures that we could check (Su, Yan, Deng and Schober, arXiv "
        "2505.08719). The one at random is from a summary that does not say whether it is for 5 "
        "tokens or 10, so it stands beside both. We have no published figure for the other tables."
    )
    return Table("Accuracy in %, beside the published figures", rows, f"{note} {curves.SEEDS_NOTE}")


def _balance(values: Sequence[float], measured: Sequence[dict[str, Any]]) -> Table:
    rows: list[Row] = [
        {"lambda_lb": value, "accuracy": share(found["kept"]["as typed"]), **found["use"]}
        for value, found in zip(values, measured, strict=False)
    ]
    note = (
        "Each row is the first seed. The privacy experts are measured with personal data inserted."
    )
    return Table("Expert use against the balance weight", rows, note)


def _ablation(seeds: Sequence[dict[str, Any]], unmasked: dict[str, list[bool]]) -> Table:
    def row(where: str, runs: Sequence[dict[str, list[bool]]]) -> Row:
        cells = {k.replace(" ", "_"): curves.accuracy([r[k] for r in runs]) for k in unmasked}
        return {"private_words": where, "seeds": len(runs), **cells}

    rows = [
        row("go to the privacy experts", [seed["kept"] for seed in seeds]),
        row("are left out", [seed["dropped"] for seed in seeds]),
        row("go to the station: no mask", [unmasked]),
    ]
    note = (
        "With every token sent, on the test queries as typed and with generated personal data "
        "added. The last row is a model that was trained with no mask."
    )
    return Table("Accuracy in % with and without the mask", rows, note)


def _constants(values: Mapping[str, Any]) -> Table:
    sources = {
        "the paper's": "privacy_experts station_experts",
        "ours": "backbone expert_width width tau lambda_lb epochs learning_rate dropout "
        "insert_share carrier_ghz bandwidth_hz power_dbm window_ms margin_db framing_bytes fading",
    }
    rows: list[Row] = [
        {"constant": name, "value": values[name], "whose": whose}
        for whose, names in sources.items()
        for name in names.split()
    ]
    note = (
        "Ours are those that we could not read in the paper. So are the mask, the experts' two "
        "layers, the path loss of 32.4 + 20 log f + 30 log d, and its 7.8 dB of shadowing."
    )
    return Table("Whose constants these are", rows, note)
