"""`evaluate`: accuracy against the budget, beside the baselines."""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

from pwcmoe import extras
from pwcmoe.bundle.store import Bundle
from pwcmoe.data import named
from pwcmoe.data.datasets import Data, Example, each_of, load_examples, load_out_of_scope
from pwcmoe.data.fakes import Fakes, with_typos
from pwcmoe.data.records import FileFormat
from pwcmoe.edge.answer import Answer
from pwcmoe.edge.options import Options
from pwcmoe.edge.pipeline import LocalQuery
from pwcmoe.edge.selection import AtRandom, ByImportance, Selector
from pwcmoe.errors import PwcmoeError
from pwcmoe.hardware import cores
from pwcmoe.mask.policy import Policy
from pwcmoe.progress import log
from pwcmoe.studies import accuracy_tables as words
from pwcmoe.studies import breakdown, rivals
from pwcmoe.studies.asides import asides_table, load_asides
from pwcmoe.studies.baseline import TFIDF
from pwcmoe.studies.importance import rank_correlation, true_weights
from pwcmoe.studies.queries import Queries, load_queries
from pwcmoe.studies.report import Report
from pwcmoe.studies.statistics import Score, gain, macro_f1, share
from pwcmoe.studies.table import Row, Table
from pwcmoe.studies.trial import DEFAULT, OFFLINE, UNLIMITED, Trial, correct, each_send, send_of

# Su, Yan, Deng and Schober, arXiv 2505.08719.
PUBLISHED_BANKING77: dict[int | None, float] = {5: 77.9, None: 78.0}
_SKIP_THRESHOLDS = (0.8, 0.9, 0.95, 0.99)
_CORRELATION_QUERIES = 500
_CONFIDENCE_BINS = 10
_TABLES = "systems asides tokens baselines confidence experts predictor confusions intents slots"


def report_files(model: str | Path | None) -> list[str]:
    tables = _TABLES.split() if Bundle(model).classifies else ("replies", "no_history")
    return [f"{table}.csv" for table in tables]


def evaluate(
    data: Data | None = None,
    *,
    model: str | Path | None = None,
    policy: Policy | None = None,
    form: FileFormat | None = None,
    training: str | Path | None = None,
    other: str | Path | None = None,
    asides: str | Path | None = None,
    held_out: bool = False,
    queries: int | None = None,
    seed: int = 0,
) -> Report:
    """Measure a bundle. `training` feeds the baselines; `other` tests the predictor elsewhere;
    `asides` is JSON Lines with marked spans: sentences to put beside the queries."""
    if not (bundle := Bundle(model)).classifies:
        if asides is not None:
            raise PwcmoeError(
                f"{bundle.path} was trained to reply, and asides need one that labels"
            )
        extras.require("reply", "measuring replies")
        from pwcmoe.studies.replies import evaluate_replies

        one, *more = [None] if data is None else each_of(data)
        if more:
            raise PwcmoeError(f"{bundle.path} was trained to reply, and is measured on one file")
        return evaluate_replies(one, bundle, policy, form, training, queries, seed)
    chosen = load_queries(data, bundle, form, training=training, held_out=held_out)
    trial, chosen = Trial(chosen.model, policy, cores()), chosen.sample(queries, seed)
    elsewhere = _other_queries(chosen.name, other, form)
    remarks = load_asides(asides, bundle.contract.language)
    texts = [example.text for example in chosen.examples]
    fakes = Fakes(seed, bundle.contract.language)
    clean = trial.read(texts)
    inserted = trial.read([fakes.insert(text).text for text in texts])
    answers = trial.answers(clean, DEFAULT)
    truth, predicted = [e.label for e in chosen.examples], [answer.label for answer in answers]
    baselines, tfidf = rivals.compare(trial, chosen, clean, seed)
    tables = {
        "systems": _systems(trial, chosen, clean, inserted, tfidf),
        "baselines": baselines,
        "confidence": _confidence(trial, chosen, clean),
        "intents": breakdown.intents(truth, predicted),
        "confusions": breakdown.confusions(truth, predicted),
        "slots": breakdown.slot_scores(trial.bundle, answers, chosen.examples),
        "asides": asides_table(trial, texts, chosen.examples, remarks, DEFAULT, seed),
        "tokens": _by_tokens(trial, chosen, clean, seed),
        "predictor": _predictor(trial, clean, elsewhere, seed),
        "experts": breakdown.expert_load(trial, clean, inserted),
    }
    private = [flag for query in clean for flag in query.masked.private]
    manifest = trial.bundle.manifest
    settings = chosen.settings | {
        "model": manifest.fingerprint,
        "revision": manifest.revision,
        "preset": manifest.preset,
        "send": send_of(trial.bundle, DEFAULT.send),
        "asides": None if asides is None else Path(asides).name,
        "private_tokens_percent": round(share(private).value, 2),
        "seed": seed,
    }
    about = (
        f"The model is split between a device and a station. It was given {chosen.described}, "
        "over a link that loses nothing."
    )
    summary = words.summary(len(texts), tables["systems"], baselines)
    return Report("Evaluation", settings, tables, summary=summary, about=about)


def _by_tokens(trial: Trial, chosen: Queries, read: list[LocalQuery], seed: int) -> Table:
    truth, oracle = [e.label for e in chosen.examples], true_weights(trial, read)
    selectors: dict[str, Selector] = {
        "importance": ByImportance(),
        "random": AtRandom(seed),
        "true_weight": oracle,
    }
    counts, rows = [*range(1, 11), None], []
    each = [replace(UNLIMITED, max_tokens=n, select=s) for n in counts for s in selectors.values()]
    given = iter(trial.labels(read, each))
    for count in counts:
        row: Row = {"tokens": count or "all"}
        for name, labels in zip(selectors, given, strict=False):
            row[name] = share(np.array(labels) == truth)
            row[f"{name}_f1"] = macro_f1(truth, labels)
        if chosen.name == "banking77":
            row["published"] = PUBLISHED_BANKING77.get(count)
        rows.append(row)
    return words.by_tokens(rows)


def _systems(
    trial: Trial,
    chosen: Queries,
    clean: list[LocalQuery],
    inserted: list[LocalQuery],
    tfidf: list[str] | None,
) -> Table:
    examples, truth = chosen.examples, [example.label for example in chosen.examples]
    alone = correct(trial.answers(clean, OFFLINE), examples)

    def scores(name: str, labels: list[str], send: str | None = None) -> Row:
        hits = np.array(labels) == truth
        return {
            "system": name,
            "send": send,
            "accuracy": share(hits),
            "macro_f1": macro_f1(truth, labels),
            "gain": Score(0.0, 0.0, 0.0) if name == "no uplink" else gain(hits, alone),
        }

    def run(name: str, read: list[LocalQuery], options: Options) -> Row:
        answers = trial.answers(read, options)
        send = None if options is OFFLINE else send_of(trial.bundle, options.send)
        return scores(name, [answer.label for answer in answers], send) | {
            "calls_percent": share([bool(answer.uplink) for answer in answers]).value,
            "uplink_bytes": fmean(len(answer.uplink) for answer in answers),
            "request_bytes": fmean(answer.request_bytes for answer in answers),
            "downlink_bytes": fmean(answer.downlink_bytes for answer in answers),
        }

    rows = [
        run("default", clean, DEFAULT),
        run("default, personal data inserted", inserted, DEFAULT),
        run("no uplink", clean, OFFLINE),
        run("5 tokens", clean, replace(UNLIMITED, max_tokens=5)),
        run("11 bytes", clean, replace(UNLIMITED, max_bytes=11)),
        run("unlimited", clean, UNLIMITED),
        *(
            run(f"skip above {p}", clean, replace(UNLIMITED, skip_above=p))
            for p in _SKIP_THRESHOLDS
        ),
        run("personal data inserted", inserted, UNLIMITED),
    ]
    if tfidf is not None:
        rows.append(scores(TFIDF, tfidf))
    return words.systems(rows, _SKIP_THRESHOLDS)


def _confidence(trial: Trial, chosen: Queries, clean: list[LocalQuery]) -> Table:
    outside, rows = trial.read(load_out_of_scope(chosen.name)), []
    for send, options in each_send(trial.bundle, DEFAULT).items():
        row: Row = {"send": send, "unsure_below": trial.bundle.edge.unsure_below}
        row |= _calibration(trial.answers(clean, options), chosen.examples)
        if outside:
            row["out_of_scope_recall"] = share([a.unsure for a in trial.answers(outside, options)])
        rows.append(row)
    return words.confidence(rows)


def _calibration(answers: list[Answer], examples: list[Example]) -> Row:
    hits = correct(answers, examples)
    confidence = np.array([answer.confidence for answer in answers])
    unsure = np.array([answer.unsure for answer in answers])
    bins = np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(int)
    return {
        "unsure": share(unsure),
        "accuracy_when_sure": share(hits[~unsure]),
        "calibration_error": 100
        * float(abs(np.bincount(bins, confidence - hits)).sum())
        / len(hits),
    }


def _predictor(
    trial: Trial, clean: list[LocalQuery], elsewhere: dict[str, list[Example]], seed: int
) -> Table:
    rng = random.Random(seed)

    def some(texts: Sequence[str]) -> list[str]:
        return rng.sample(texts, min(len(texts), _CORRELATION_QUERIES))

    typed = some([query.masked.query.text for query in clean])
    others = {"misspelt": [with_typos(text, rng) for text in typed]}
    others |= {name: some([e.text for e in examples]) for name, examples in elsewhere.items()}
    rows = [rank_correlation("as typed", trial, clean)]
    rows += [rank_correlation(name, trial, trial.read(texts)) for name, texts in others.items()]
    return words.predictor(rows)


def _other_queries(
    name: str, other: str | Path | None, form: FileFormat | None
) -> dict[str, list[Example]]:
    if other is not None:
        return {Path(other).name: load_examples(other, "test", form)}
    if name not in named.NAMES:
        return {}
    try:
        return {n: load_examples(n, "test") for n in named.NAMES if n != name}
    except PwcmoeError as error:
        log.warning("the predictor is not tested on another data set: %s", error)
        return {}
