"""The review in words, and as a page. Its rows are mostly sentences, so they are cards."""

from collections.abc import Callable, Mapping
from html import escape
from typing import Any

from pwcmoe.data.sheets import SHEET
from pwcmoe.display import printable
from pwcmoe.studies.report import HEAD, Report, Row, Table

PAGE = "report.html"
_GROUPS, _SUSPECTS, _CHARACTERS = 20, 200, 300
# Whatever a query holds, the page runs nothing and fetches nothing.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 46rem; margin: 2rem auto; padding: 0 1rem;
  overflow-wrap: anywhere }
h1 + p { font-size: 1.1rem } h2 { margin-top: 2.2rem } h3 { font-size: 1rem; margin: 0 }
article { border-top: 1px solid #8886; padding: .7rem 0 } article p { margin: .2rem 0 }
blockquote { margin: .3rem 0; padding-left: .7rem; border-left: 3px solid #8888 }
dt { font-weight: 600 } dd { margin: 0 0 .5rem } footer { font-size: .85rem; margin-top: 2rem }
"""
_TERMS = {
    "Distinct queries": "Those that differ only in case, punctuation or personal data count once.",
    "Confidence": "The chance that a model gives to a label. With few rows it is rough.",
    "Unsure": "The best label's confidence is under the bundle's threshold, with every word sent.",
    "Torn": "Two labels together have over half of the confidence, and neither has three times "
    "as much as the other.",
    "[PERSON], [NUMBER] and the like": "Personal data that the mask found. [UNLISTED] is a word "
    "that is not an ordinary one, and that under five queries use. Other words are as typed, "
    "so keep this page as you keep the log.",
}


def summary(settings: Mapping[str, Any], tables: Mapping[str, Table]) -> str:
    sheet, groups, suspects, pairs = (
        tables[name].rows for name in ("to_label", "groups", "suspects", "confused")
    )
    queries, rows, said = settings["queries"], settings["labelled_rows"], list[str]()
    if queries:
        said.append(
            f"Of {_count(queries, 'distinct query')} with no label, the model is unsure of "
            f"{settings['unsure']:,}. {SHEET} has the {len(sheet):,} most worth a label."
        )
        held = sum(int(str(group["queries"])) for group in groups)
        found = f"{_count(len(groups), 'group')}, of {_count(held, 'query')}"
        said.append(f"No label fits {found}." if groups else "No group of them lacks a label.")
    if rows:
        looks = "looks" if len(suspects) == 1 else "look"
        said.append(f"Of {_count(rows, 'labelled row')}, {len(suspects) or 'none'} {looks} wrong.")
    if not queries:
        said.append(f"No query lacks a label, so {SHEET} has {len(sheet):,} to label again.")
    if pairs:
        worst = f"{pairs[0]['label']} and {pairs[0]['other_label']}"
        said.append(f"The labels that are most confused are {worst}.")
    return " ".join(said)


def render(report: Report) -> bytes:
    tables, settings = report.tables, report.settings
    no_rows = "No row had a label. Give the rows that trained the model with --training."
    parts = [
        f"<h1>Review of {_text(settings['data'])}</h1><p>{_text(report.summary)}</p>",
        f"<h2>What to do</h2><p>Open <code>{SHEET}</code> in a spreadsheet, and fill in the column "
        "<code>label</code>, from the top. A suggestion is only the model's guess, and these are "
        "rows that it is likely to get wrong. You may write a new label, or leave a row empty. "
        "Then give the file to <code>pwcmoe train</code>, beside your other rows.</p>",
        _section(
            tables["groups"],
            "Queries that are alike, and that the model is unsure of or that are far from every "
            "labelled row. A group may need a new label, more rows of an old one, or the label for "
            "what is out of scope.",
            _group,
            _GROUPS,
        ),
        _section(
            tables["suspects"],
            "A model that has not learned the row finds another label over 50 times as likely. "
            "If it is right, change the label in your file."
            if settings["labelled_rows"]
            else no_rows,
            _suspect,
            _SUSPECTS,
        ),
        _section(
            tables["confused"],
            "The pairs that the model finds hardest to tell apart. Label rows on both sides, or "
            "join the two if they mean the same to you.",
            _pair,
        ),
        "<h2>Terms</h2><dl>",
        *(f"<dt>{term}</dt><dd>{_text(meaning)}</dd>" for term, meaning in _TERMS.items()),
        f"</dl><footer>Bundle {_text(settings['model'])}, station revision "
        f"{_text(settings['revision'])}, seed {_text(settings['seed'])}.</footer></html>",
    ]
    policy = f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
    return f"{HEAD}{policy}<title>Review</title><style>{_STYLE}</style>{''.join(parts)}".encode()


def _section(table: Table, note: str, card: Callable[[int, Row], str], most: int = 100) -> str:
    cards = (f"<article>{card(n, row)}</article>" for n, row in enumerate(table.rows[:most], 1))
    rest = len(table.rows) - most
    more = f"<p>And {rest:,} more, which <code>--json</code> lists.</p>" if rest > 0 else ""
    body = "".join(cards) or "<p>None was found.</p>"
    return f"<section><h2>{table.title}</h2><p>{_text(note)}</p>{body}{more}</section>"


def _group(number: int, row: Row) -> str:
    nearest = row["nearest_label"] and f"<p>The model leans to {_label(row['nearest_label'])}.</p>"
    return (
        f"<h3>Group {number}: {_count(row['queries'], 'query')}, {row['distinct']:,} distinct</h3>"
        f"{nearest or ''}{_quotes(row, 'example')}"
    )


def _suspect(_: int, row: Row) -> str:
    return (
        f"<h3>{_text(row['file'])}, row {row['row']}</h3>{_quotes(row, 'text')}"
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
    cut = (text[:_CHARACTERS] + "…" * (len(text) > _CHARACTERS) for text in texts)
    return "".join(f'<blockquote dir="auto">{_text(text)}</blockquote>' for text in cut)


def _label(label: object) -> str:
    return f"<code>{_text(label)}</code>"


def _count(number: object, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def _text(value: object) -> str:
    return escape(printable(str(value)))
