"""The review in words, and as a page. Its rows are mostly sentences, so they are cards."""

from collections.abc import Callable, Mapping
from typing import Any

from pwcmoe.data.sheets import SHEET
from pwcmoe.studies.page import Page, text
from pwcmoe.studies.phrases import count
from pwcmoe.studies.report import Report
from pwcmoe.studies.table import Column, Row, Table

_MOST = {"groups": 20, "suspects": 200, "confused": 100}
_CHARACTERS = 300
OF_THE_SHEET = {
    name: Column(name, meaning)
    for name, meaning in {
        "text": "The query, with made-up values in place of personal data.",
        "label": "For you to fill in.",
        "suggestion": "The model's best guess.",
        "confidence": "Its confidence in that guess. With few training rows it is rough.",
        "second_guess": "Its next best guess, or the label that the row has now.",
        "why": "Why this query is worth your time.",
        "stands_for": "How many queries of your file are like it.",
        "row": "Where it is in your file.",
    }.items()
}
_EXAMPLES = {
    f"example_{n}": Column(f"Example {n}", "One of the queries.", blank="no more")
    for n in (1, 2, 3)
}
_OF_GROUPS = {
    "queries": Column("Queries", "How many the group has."),
    "distinct": Column("Distinct", "How many of those differ."),
    "nearest_label": Column(
        "Nearest label", "The one that the model leans to.", blank="none is near"
    ),
}
_OF_SUSPECTS = {
    "file": Column("File", "The one that has the row."),
    "row": Column("Row", "Its number there."),
    "text": Column("Query", "The row's text.", blank="it is empty"),
    "label": Column("Label", "The one that it has."),
    "suggestion": Column("Suggestion", "The one that seems right."),
    "confidence": Column("Confidence", "In the suggestion, from 0 to 1.", digits=2),
}
_OF_PAIRS = {
    "label": Column("Label", "One of the pair."),
    "other_label": Column("Other label", "The other of the pair."),
    "torn_queries": Column("Torn", "Unlabelled queries that could have either."),
    "mistaken_rows": Column("Mistaken", "Labelled rows that have one, and read as the other."),
    "labelled_rows": Column("Rows", "All labelled rows of the two."),
}


def tables(
    sheet: list[Row], groups: list[Row], suspects: list[Row], pairs: list[Row]
) -> dict[str, Table]:
    to_do = (
        f"Open {SHEET} in a spreadsheet, and fill in the column “label”, from the top. A "
        "suggestion is only the model's guess, and these are rows that it is likely to get wrong. "
        "You may write a new label, or leave a row empty. Then give the file to “pwcmoe train”, "
        "beside your other rows. Its columns are:"
    )
    misfits = (
        "Queries that are alike, and that the model is unsure of or that are far from every "
        "labelled row. A group may need a new label, more rows of an old one, or the label for "
        "what is out of scope."
    )
    wrong = (
        "A model that has not learned the row finds another label over 50 times as likely. If it "
        "is right, change the label in your file. The percentage is its confidence."
    )
    alike = (
        "The pairs that the model finds hardest to tell apart. A query is “torn” if the two have "
        "most of its confidence, and neither has three times as much as the other. Label rows on "
        "both sides, or join the two if they mean the same to you."
    )
    worst = "".join(f"The worst pair is {p['label']} and {p['other_label']}." for p in pairs[:1])
    return {
        "to_label": Table("What to do", sheet, OF_THE_SHEET, note=to_do),
        "groups": Table("Groups that fit no label", groups, _OF_GROUPS | _EXAMPLES, note=misfits),
        "suspects": Table("Labelled rows that look wrong", suspects, _OF_SUSPECTS, note=wrong),
        "confused": Table("Labels that are confused", pairs, _OF_PAIRS | _EXAMPLES, worst, alike),
    }


def summary(settings: Mapping[str, Any], tables: Mapping[str, Table]) -> str:
    sheet, groups, suspects = (tables[name].rows for name in ("to_label", "groups", "suspects"))
    queries, rows, said = settings["queries"], settings["labelled_rows"], list[str]()
    if queries:
        misfits = f", and no label fits {count(len(groups), 'group')} of them" * bool(groups)
        said.append(
            f"Of {count(queries, 'distinct query')} with no label, the model is unsure of "
            f"{settings['unsure']:,}{misfits}; {SHEET} has the {len(sheet):,} most worth a label."
        )
    if rows:
        looks = "looks" if len(suspects) == 1 else "look"
        said.append(f"Of {count(rows, 'labelled row')}, {len(suspects) or 'none'} {looks} wrong.")
    if not queries:
        said.append(f"No query lacks a label, so {SHEET} has {len(sheet):,} to label again.")
    return " ".join(said)


def about(settings: Mapping[str, Any]) -> str:
    said = (
        "Queries that differ only in case, punctuation or personal data count as one distinct "
        "query. In the examples, personal data is shown as its kind, such as [PERSON], and a rare, "
        "unknown word as [UNLISTED]. Other words are as typed, so guard this page like the log."
    )
    no_rows = " To check your labelled rows too, give them with --training."
    return said + no_rows * (not settings["labelled_rows"])


def render(report: Report) -> bytes:
    page, sheet = Page(report.title, report.summary, report.about), report.tables["to_label"]
    if sheet.rows:
        page.open_section(sheet, sheet.words)
        page.add(page.legend(sheet.columns.values()))
    cards: dict[str, Callable[[int, Row], str]]
    cards = {"groups": _group, "suspects": _suspect, "confused": _pair}
    for name, card in cards.items():
        if (table := report.tables[name]).rows:
            page.open_section(table, [])
            for number, row in enumerate(table.rows[: _MOST[name]], 1):
                page.add(f"<article>{card(number, row)}</article>")
            if (rest := len(table.rows) - _MOST[name]) > 0:
                page.add(f"<p>And {rest:,} more, which <code>--json</code> lists.</p>")
    return page.render(report.settings, {})


def _group(number: int, row: Row) -> str:
    nearest = row["nearest_label"] and f"<p>The model leans to {_label(row['nearest_label'])}.</p>"
    return (
        f"<h3>Group {number}: {count(row['queries'], 'query')}, {row['distinct']:,} distinct</h3>"
        f"{nearest or ''}{_quotes(row, 'example')}"
    )


def _suspect(_: int, row: Row) -> str:
    return (
        f"<h3>{text(row['file'])}, row {row['row']}</h3>{_quotes(row, 'text')}"
        f"<p>It has {_label(row['label'])}, and reads as {_label(row['suggestion'])} "
        f"({row['confidence']:.0%}).</p>"
    )


def _pair(_: int, row: Row) -> str:
    torn = f"Queries that are torn between them: {row['torn_queries']:,}. "
    rows = (
        f"Rows of one that read as the other: {row['mistaken_rows']:,} of {row['labelled_rows']:,}."
    )
    return (
        f"<h3>{_label(row['label'])} and {_label(row['other_label'])}</h3>"
        f"<p>{torn if row['torn_queries'] else ''}{rows if row['labelled_rows'] else ''}</p>"
        f"{_quotes(row, 'example')}"
    )


def _quotes(row: Row, prefix: str) -> str:
    texts = (str(cell) for name, cell in row.items() if name.startswith(prefix))
    cut = (each[:_CHARACTERS] + "…" * (len(each) > _CHARACTERS) for each in texts)
    return "".join(f'<blockquote dir="auto">{text(each)}</blockquote>' for each in cut)


def _label(label: object) -> str:
    return f"<code>{text(label)}</code>"
