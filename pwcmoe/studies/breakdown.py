"""Where a model errs, by label and by slot, and which experts do its work."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from pwcmoe.bundle.schema import Experts
from pwcmoe.bundle.store import Bundle
from pwcmoe.data.datasets import Example
from pwcmoe.edge.answer import Answer
from pwcmoe.edge.pipeline import LocalQuery
from pwcmoe.studies.phrases import figure, value
from pwcmoe.studies.statistics import share
from pwcmoe.studies.table import Column, Row, Table
from pwcmoe.studies.trial import UNLIMITED, Trial

Found = set[tuple[int, int, str]]
"""The start, the end and the name of each slot of one query."""
ALL = "all slots"
_CONFUSIONS = 10
_F1 = Column("F1", "Recall and precision in one score, of 100. It is low if either is.")
_OF_INTENTS = {
    "intent": Column("Label", "Its name in the data."),
    "queries": Column("Queries", "How many truly have this label."),
    "recall": Column("Recall", "The share of those that were given it.", "%"),
    "precision": Column(
        "Precision",
        "Of the queries that were given this label, the share that truly have it.",
        "%",
        blank="never given",
    ),
    "f1": _F1,
}
_OF_CONFUSIONS = {
    "intent": Column("True label", "The one in the data."),
    "taken_for": Column("Taken for", "The one that the model gave."),
    "queries": Column("Queries", "How many had this mistake."),
}
_OF_EXPERTS = {
    "group": Column(
        "Group",
        "Where the expert runs. Each group shares out its own tokens.",
        names={"privacy": "device", "station": "station"},
    ),
    "expert": Column("Expert", "Its number in the group."),
    "load": Column("Load", "Its share of the group's tokens.", "%"),
    "load_with_personal_data": Column(
        "With personal data", "Its load when each query has a made-up name, number or address.", "%"
    ),
    "even_share": Column("Even share", "The load if the group's experts all had the same.", "%"),
}
_OF_SLOTS = {
    "slot": Column("Slot", "Its name in the data.", blank="not named"),
    "marked": Column("In the data", "How many values the queries have for it."),
    "recall": Column("Recall", "The share of those that the model found.", "%"),
    "precision": Column("Precision", "The share of the model's finds that are right.", "%"),
    "f1": _F1,
}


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
    worst = rows[0]
    finding = "No label had a mistake."
    if faulty := sum(score < 100 for score in f1.values()):
        finding = (
            f"{faulty:,} of the {len(rows):,} labels had a mistake. The worst is "
            f"{worst['intent']}, with {hits[str(worst['intent'])]:,} of {worst['queries']:,} right."
        )
    note = "With default settings, worst first. A label with few queries has a wide interval."
    return Table("Which labels go wrong?", rows, _OF_INTENTS, finding, note)


def confusions(truth: Sequence[str], predicted: Sequence[str]) -> Table:
    pairs = Counter((t, p) for t, p in zip(truth, predicted, strict=True) if t != p)
    rows: list[Row] = [
        {"intent": true, "taken_for": guess, "queries": count}
        for (true, guess), count in pairs.most_common(_CONFUSIONS)
    ]
    shown = sum(count for _, count in pairs.most_common(_CONFUSIONS))
    finding = f"These pairs account for {shown:,} of the {pairs.total():,} wrong answers."
    return Table("Which labels are taken for each other?", rows, _OF_CONFUSIONS, finding)


def expert_counts(trial: Trial, queries: Sequence[LocalQuery]) -> dict[str, list[int]]:
    """How many tokens each expert of each group gets when every public token is sent."""
    plans = [trial.edge.sender.plan(query.view, UNLIMITED) for query in queries]
    read = (zip(r.own.choices, r.reading.whole.kinds, strict=False) for r in queries)
    here = Counter(int(choice) for tokens in read for choice, kind in tokens if kind)
    there = Counter(int(c) for result in trial.results(plans) if result for c in result.choices)
    config, station = trial.bundle.manifest.config, trial.bundle.station
    assert isinstance(station, Experts)
    return {
        "privacy": [here[expert] for expert in range(config.privacy_experts)],
        "station": [there[expert] for expert in range(station.experts)],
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
    loads = [value(row["load"]) for row in rows if row["group"] == "station"]
    finding = (
        f"The station's experts get from {min(loads):.1f}% to {max(loads):.1f}% of its tokens, "
        f"where an even share is {100 / len(loads):.1f}%."
    )
    if len(loads) == 1:
        finding = "The station has one expert, so only the device's work is shared out."
    note = "An expert with almost no load is wasted. Here every public word is sent."
    return Table("Is the work spread evenly inside the model?", rows, _OF_EXPERTS, finding, note)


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
    finding = " ".join(
        f"The model found {figure(row['recall'])}% of the {row['marked']:,} values in the data, "
        f"and {figure(row['precision'])}% of its finds were right."
        for row in rows[:1]
    )
    note = "A find is right if it has the right slot, and starts and ends at the right place."
    return Table("Are the slots found?", rows, _OF_SLOTS, finding, note)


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
