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
from pwcmoe.bundle.config import Config, load_config
from pwcmoe.channel.profile import LinkProfile
from pwcmoe.data.datasets import Example, load_examples
from pwcmoe.hardware import cores
from pwcmoe.outputs import exclusive
from pwcmoe.studies import columns
from pwcmoe.studies.accuracy import PUBLISHED_BANKING77
from pwcmoe.studies.answers import answer_ladders
from pwcmoe.studies.baseline import TFIDF, Baseline
from pwcmoe.studies.destination import Destination
from pwcmoe.studies.paper import curves
from pwcmoe.studies.phrases import figure
from pwcmoe.studies.plots import Plot, plot_files
from pwcmoe.studies.report import Report
from pwcmoe.studies.statistics import share
from pwcmoe.studies.table import Column, Row, Table
from pwcmoe.studies.workers import Workers, cache_folder

_PLOTTED = ("tokens", "distance", "needed", "lambda")
REPORT_FILES = [
    *(f"{name}.csv" for name in ("published", *_PLOTTED, "mask", "constants")),
    *(file for name in _PLOTTED for file in plot_files(name)),
]
_QUICK_TRAINING, _QUICK_TEST = 3000, 600
_SELECTORS = ("importance", "random")
_PUBLISHED_AT_RANDOM = 67.4
_CONSTANTS = {
    "the paper's": {
        "privacy_experts": "experts on the device",
        "station_experts": "experts on the station",
    },
    "ours": {
        "backbone": "the pretrained model that gives each word's vector",
        "expert_width": "the size of an expert's inner layer",
        "width": "the size of an expert's output",
        "tau": "how softly tokens are given to experts in training",
        "lambda_lb": "the balance weight",
        "epochs": "passes over the training rows",
        "learning_rate": "the size of a training step",
        "dropout": "the share of values that training drops at random",
        "insert_share": "the share of training rows that get made-up personal data",
        "carrier_ghz": "the radio's frequency",
        "bandwidth_hz": "the width of the radio channel",
        "power_dbm": "the device's transmit power",
        "window_ms": "how long a query may be on the air",
        "margin_db": "the signal strength that is kept in reserve",
        "framing_bytes": "the headers around each message",
        "fading": "the model of fast changes in signal strength",
    },
}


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
        "lambda": _balance([*plan.other_lambdas, config.lambda_lb], measured, config),
        "mask": _ablation(measured[len(others) :], unmasked),
        "constants": _constants(config.model_dump() | link.model_dump()),
    }
    lines, baseline = ("model", "selector"), 100 * fmean(tfidf)
    # The point for all tokens stands at the right edge.
    marks = (
        "published (the right one has no limit)",
        [(n or curves.TOKENS[-1], y) for n, y in PUBLISHED_BANKING77.items()],
    )
    accuracy: dict[str, Any] = {"y": "accuracy", "lines": lines, "levels": {TFIDF: baseline}}
    plots = [
        Plot(table="tokens", x="max_tokens", marks=marks, **accuracy),
        Plot(table="distance", x="distance_m", log_x=True, **accuracy),
        Plot(table="needed", x="distance_m", y="tokens_needed", lines=lines, log_x=True),
        Plot(table="lambda", x="lambda_lb", y="least_load_percent", log_x=True),
    ]
    settings = {"training_rows": len(training), "queries": len(plan.test), "seeds": [*plan.seeds]}
    whole, five, *_ = tables["published"].rows
    summary = (
        f"Our copy of the paper's model gets {figure(whole['paper'])}% of the queries right when "
        f"it sends every public word and {figure(five['paper'])}% with 5 tokens, where the paper "
        f"reports {whole['published']:g}% and {five['published']:g}%. TF-IDF, a simple classifier "
        f"that sends nothing, gets {figure(baseline)}%."
    )
    about = (
        "The paper is PWC-MoE (Su, Yan, Deng and Schober, arXiv 2505.08719), which splits a model "
        f"between a device and a station. Its model was trained on {len(training):,} rows with "
        f"{len(seeds)} seeds, and asked {len(plan.test):,} other queries. The default model, which "
        "comes with pwcmoe and learned every training row, is shown beside it. Our mask and our "
        "training may differ from the authors'."
    )
    return Report("PWC-MoE, reproduced", settings, tables, plots, summary, about)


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
    defined = {
        "selector": columns.SELECTOR,
        "max_tokens": columns.MAX_TOKENS,
        "published": Column("Published", "The accuracy that the paper reports.", "%"),
        "paper": Column("Paper's model", "The accuracy of our copy of it.", "%"),
        "default": Column("Default model", "The accuracy of pwcmoe's own model.", "%"),
    }
    finding = (
        f"The paper claims that 5 tokens by importance beat 10 at random. Here they get "
        f"{figure(rows[1]['paper'])}% and {figure(rows[3]['paper'])}%."
    )
    note = (
        "These are all the published figures that we could check. The one at random is from a "
        "summary that does not say whether it is for 5 tokens or 10, so it stands beside both. "
        + curves.SEEDS_NOTE
    )
    return Table("Do the published figures hold?", rows, defined, finding, note)


def _balance(values: Sequence[float], measured: Sequence[dict[str, Any]], config: Config) -> Table:
    from pwcmoe.studies.balance import balance_table

    rows: list[Row] = [
        {"lambda_lb": value, "accuracy": share(found["kept"]["as typed"]), **found["use"]}
        for value, found in zip(values, measured, strict=False)
    ]
    return balance_table(rows, config, "It has one seed, so small differences are chance.")


def _ablation(seeds: Sequence[dict[str, Any]], unmasked: dict[str, list[bool]]) -> Table:
    def row(where: str, runs: Sequence[dict[str, list[bool]]]) -> Row:
        cells = {k.replace(" ", "_"): curves.accuracy([r[k] for r in runs]) for k in unmasked}
        return {"private_words": where, "seeds": len(runs), **cells}

    rows = [
        row("go to the privacy experts", [seed["kept"] for seed in seeds]),
        row("are left out", [seed["dropped"] for seed in seeds]),
        row("go to the station: no mask", [unmasked]),
    ]
    typed, personal = (key.replace(" ", "_") for key in unmasked)
    defined = {
        "private_words": Column("Private words", "What the paper's model does with them."),
        "seeds": Column("Seeds", "How many models the row is the average of."),
        typed: columns.ACCURACY,
        personal: Column(
            "With personal data",
            "The accuracy when each query has a made-up name, number or address.",
            "%",
        ),
    }
    finding = (
        f"Accuracy is {figure(rows[0][typed])}% with the mask, and {figure(rows[-1][typed])}% for "
        "a model that was trained without it and sends everything."
    )
    return Table("What does the mask cost?", rows, defined, finding, "There is no token limit.")


def _constants(values: Mapping[str, Any]) -> Table:
    rows: list[Row] = [
        {"constant": name, "value": values[name], "whose": whose, "meaning": meaning}
        for whose, meanings in _CONSTANTS.items()
        for name, meaning in meanings.items()
    ]
    defined = {
        "constant": Column("Setting", "Its name in a config or a link profile."),
        "meaning": Column("Meaning", "What it sets."),
        "value": Column("Value", "The one used here.", digits=None),
        "whose": Column("Whose", "The paper's, or ours where we could not read one in the paper."),
    }
    finding = f"{len(_CONSTANTS['ours'])} of these {len(rows)} settings are our own assumptions."
    note = (
        "So are the mask, the experts' two layers, and how the signal weakens with distance: by "
        "32.4 + 20 log(GHz) + 30 log(metres) decibels, give or take 7.8."
    )
    return Table("Which settings did we have to assume?", rows, defined, finding, note)
