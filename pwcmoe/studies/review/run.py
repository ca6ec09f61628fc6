"""`review`: the queries most worth a label, and what is amiss in the labels."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pwcmoe.bundle.store import Bundle
from pwcmoe.data.datasets import Data
from pwcmoe.data.records import FileFormat
from pwcmoe.data.sheets import SHEET, write_sheet
from pwcmoe.errors import PwcmoeError
from pwcmoe.hardware import torch_device
from pwcmoe.mask.policy import Policy
from pwcmoe.studies.destination import Destination
from pwcmoe.studies.report import PAGE, Report
from pwcmoe.studies.review import findings, page
from pwcmoe.studies.review.choosing import Chooser
from pwcmoe.studies.review.findings import Confusion, Numbers, Suspect
from pwcmoe.studies.review.reading import Material, read, study
from pwcmoe.studies.table import Row

_EXAMPLES = 3
_NEAR = 0.1
_PAIRS, _FEWEST_IN_A_PAIR = 15, 2


def review(
    file: str | Path,
    *,
    out: str | Path,
    model: str | Path | None = None,
    count: int = 100,
    training: Data | None = None,
    policy: Policy | None = None,
    form: FileFormat | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Report:
    """Write to_label.csv and report.html in `out`. `file` is a log, in which any row may have a
    label, and `training` is what the model learned."""
    if count < 1:
        raise PwcmoeError("the count must be 1 or more")
    (destination := Destination(Path(out))).check([SHEET, PAGE])
    (bundle := Bundle(model)).check_classifies()
    bundle.check_needs_no_ledger()
    given = read(Path(file), training, form or FileFormat(), bundle, seed)
    found = study(given, bundle, policy, seed, torch_device(device))

    numbers = {label: number for number, label in enumerate(found.labels)}
    labels = np.array([numbers[row.example.label] for row in found.rows], np.int64)
    answerable = {*bundle.labels, *bundle.manifest.new_labels} - {bundle.edge.out_of_scope}
    known = np.array([label in answerable for label in found.labels])
    opinions = findings.second_opinions(found.of_rows, labels, known)
    suspects = findings.suspects(opinions, labels)
    confused = findings.confusions(found.of_queries.chances, opinions, labels)
    sheet, groups = _choose(found, count) if found.queries else (_again(found, suspects, count), [])
    tables = page.tables(
        sheet,
        [_group(found, group) for group in groups],
        [_suspect(found, suspect) for suspect in suspects],
        _pairs(found, confused),
    )
    settings = {
        "data": Path(file).name,
        "queries": len(found.queries),
        "labelled_rows": len(found.rows),
        "unsure": int((found.of_queries.chances.max(1) < bundle.edge.unsure_below).sum()),
        "model": bundle.manifest.fingerprint,
        "revision": bundle.manifest.revision,
        "seed": seed,
    }
    title, summary = f"Review of {Path(file).name}", page.summary(settings, tables)
    report = Report(title, settings, tables, summary=summary, about=page.about(settings))
    cells = [[row[column] for column in page.OF_THE_SHEET] for row in sheet]
    destination.write({SHEET: write_sheet([*page.OF_THE_SHEET], cells), PAGE: page.render(report)})
    return report


def _choose(found: Material, count: int) -> tuple[list[Row], list[Numbers]]:
    chances, labelled = found.of_queries.chances, found.of_rows.vectors
    chooser = Chooser(found.of_queries, found.counts, labelled, count)
    groups = findings.groups(found.of_queries, found.counts, chooser.fit, labelled)
    personal = np.array([query.personal for query in found.queries])
    typical = [int(group[personal[group[:_EXAMPLES]].argmin()]) for group in groups]
    group_of = {int(query): number for number, group in enumerate(groups, 1) for query in group}
    rows = list[Row]()
    for query, covers in chooser.choose(personal, typical):
        best, second = (-chances[query]).argsort(kind="stable")[:2]
        why = f"in group {group_of[query]}, which fits no label" if query in group_of else None
        rows.append(
            {
                "text": found.queries[query].scrubbed,
                "label": "",
                "suggestion": found.labels[best],
                "confidence": f"{chances[query, best]:.0%}",
                "second_guess": found.labels[second],
                "why": why or _why(chances[query, best], chances[query, second]),
                "stands_for": int(found.counts[covers].sum()),
                "row": found.numbers[query],
            }
        )
    return rows, groups


def _why(best: float, second: float) -> str:
    if findings.is_torn(best, second):
        return "between two labels"
    return "no label is likely" if best < findings.FITS_ABOVE else "among queries that are in doubt"


def _again(found: Material, suspects: Sequence[Suspect], count: int) -> list[Row]:
    """Where all rows have labels, those to label again. `train` finds each by its text, so one
    whose text would be changed is only in the report."""
    rows = ((found.rows[s.row], found.shown_rows[s.row], s) for s in suspects)
    sheet: list[Row] = [
        {
            "text": row.example.text,
            "label": "",
            "suggestion": found.labels[suspect.label],
            "confidence": f"{suspect.chance:.0%}",
            "second_guess": row.example.label,
            "why": "its label, the second guess, looks wrong",
            "stands_for": 1,
            "row": row.number,
        }
        for row, shown, suspect in rows
        if shown.scrubbed == row.example.text
    ]
    return sheet[:count]


def _group(found: Material, members: Numbers) -> Row:
    chances = found.of_queries.chances[members].mean(0)
    return {
        "queries": int(found.counts[members].sum()),
        "distinct": len(members),
        "nearest_label": found.labels[chances.argmax()] if chances.max() > _NEAR else None,
        **_examples([found.queries[query].redacted for query in members]),
    }


def _suspect(found: Material, suspect: Suspect) -> Row:
    row = found.rows[suspect.row]
    return {
        "file": row.file.name,
        "row": row.number,
        "text": found.shown_rows[suspect.row].redacted,
        "label": row.example.label,
        "suggestion": found.labels[suspect.label],
        "confidence": round(suspect.chance, 2),
    }


def _pairs(found: Material, confused: Sequence[Confusion]) -> list[Row]:
    sizes = Counter(row.example.label for row in found.rows)
    return [
        {
            "label": (one := found.labels[pair.labels[0]]),
            "other_label": (other := found.labels[pair.labels[1]]),
            "torn_queries": len(pair.torn),
            "mistaken_rows": len(pair.mistaken),
            "labelled_rows": sizes[one] + sizes[other],
            **_examples(
                [found.queries[query].redacted for query in pair.torn]
                + [found.shown_rows[row].redacted for row in pair.mistaken]
            ),
        }
        for pair in confused[:_PAIRS]
        if len(pair.torn) + len(pair.mistaken) >= _FEWEST_IN_A_PAIR
    ]


def _examples(texts: Sequence[str]) -> Row:
    return {f"example_{number}": text for number, text in enumerate(texts[:_EXAMPLES], 1)}
