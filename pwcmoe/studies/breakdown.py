"""Where a model errs, by label and by slot, and which experts do its work."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from pwcmoe.bundle.store import Bundle
from pwcmoe.data.datasets import Example
from pwcmoe.edge.answer import Answer
from pwcmoe.edge.pipeline import LocalQuery
from pwcmoe.studies.report import Row, Table
from pwcmoe.studies.statistics import share
from pwcmoe.studies.trial import UNLIMITED, Trial

Found = set[tuple[int, int, str]]
"""The start, the end and the name of each slot of one query."""
ALL = "all slots"
_CONFUSIONS = 10


def intents(truth: Sequence[str], predicted: Sequence[str]) -> Table:
    wanted, given = Counter(truth), Counter(predicted)
    hits = Counter(t for t, p in zip(truth, predicted, strict=True) if t == p)
    f1 = {label: 200 * hits[label] / (wanted[label] + given[label]) for label in wanted}
    rows: list[Row] = [
        {
            "intent": label,
            "queries": wanted[label],
            "recall": share(np.arange(wanted[label]) < hits[label]),
            "precision": share(np.arange(given[label]) < hits[label]),
            "f1": f1[label],
        }
        for label in sorted(f1, key=lambda label: (f1[label], label))
    ]
    return Table("Each intent with default settings, worst first", rows)


def confusions(truth: Sequence[str], predicted: Sequence[str]) -> Table:
    pairs = Counter((t, p) for t, p in zip(truth, predicted, strict=True) if t != p)
    rows: list[Row] = [
        {"intent": true, "taken_for": guess, "queries": count}
        for (true, guess), count in pairs.most_common(_CONFUSIONS)
    ]
    return Table("The most confused pairs", rows)


def expert_counts(trial: Trial, queries: Sequence[LocalQuery]) -> dict[str, list[int]]:
    """How many tokens each expert of each group gets when every public token is sent."""
    plans = [trial.edge.sender.plan(query.view, UNLIMITED) for query in queries]
    read = (zip(r.own.choices, r.reading.whole.kinds, strict=False) for r in queries)
    here = Counter(int(choice) for tokens in read for choice, kind in tokens if kind)
    there = Counter(int(c) for result in trial.results(plans) if result for c in result.choices)
    config = trial.bundle.manifest.config
    return {
        "privacy": [here[expert] for expert in range(config.privacy_experts)],
        "station": [there[expert] for expert in range(config.station_experts)],
    }


def expert_load(trial: Trial, clean: Sequence[LocalQuery], inserted: Sequence[LocalQuery]) -> Table:
    plain, personal = expert_counts(trial, clean), expert_counts(trial, inserted)
    rows: list[Row] = [
        {
            "group": group,
            "expert": expert,
            "load": 100 * count / max(sum(counts), 1),
            "load_with_personal_data": 100 * personal[group][expert] / max(sum(personal[group]), 1),
            "even_share": 100 / len(counts),
        }
        for group, counts in plain.items()
        for expert, count in enumerate(counts)
    ]
    return Table("Each expert's load, % of its group's tokens", rows, "With --send all.")


def learned_slots(bundle: Bundle, answers: Sequence[Answer]) -> list[Found]:
    """An answer also has values of types that no row marks, which would count as errors."""
    names = {kind.name for kind in bundle.edge.slots}
    return [{(s.start, s.end, s.name) for s in a.slots if s.name in names} for a in answers]


def slot_scores(bundle: Bundle, answers: Sequence[Answer], examples: Sequence[Example]) -> Table:
    """If the bundle learned no slots, or the rows mark none, it has no rows."""
    found = learned_slots(bundle, answers)
    rows = (
        span_scores(found, examples)
        if bundle.edge.slots and any(e.entities for e in examples)
        else []
    )
    return Table("Slots, in %", rows, "A slot is right if its name and both of its ends are.")


def span_scores(found: Iterable[Found], examples: Sequence[Example]) -> list[Row]:
    """All slots together, and then each, commonest first, on the rows whose slots are known."""
    marked, given, right = Counter[str](), Counter[str](), Counter[str]()
    for guessed, example in zip(found, examples, strict=True):
        if example.entities is not None:
            true = {(entity.start, entity.end, entity.type) for entity in example.entities}
            for counts, spans in ((marked, true), (given, guessed), (right, true & guessed)):
                counts.update(name for *_, name in spans)

    def row(name: str, true: int, guessed: int, hits: int) -> Row:
        return {
            "slot": name,
            "marked": true,
            "precision": 100 * hits / max(guessed, 1),
            "recall": 100 * hits / max(true, 1),
            "f1": 200 * hits / max(true + guessed, 1),
        }

    each = [row(name, count, given[name], right[name]) for name, count in marked.most_common()]
    return [row(ALL, marked.total(), given.total(), right.total()), *each]
