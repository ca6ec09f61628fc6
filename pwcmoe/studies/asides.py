"""What becomes of a remark in passing: whether it changes the answer, and how much is sent."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from pwcmoe.data.datasets import Example
from pwcmoe.data.spans import MarkedText, read_marked
from pwcmoe.edge.answer import Answer
from pwcmoe.edge.options import Options
from pwcmoe.edge.pipeline import LocalQuery
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.languages import codes, load_language
from pwcmoe.mask.masked import Span
from pwcmoe.mask.tokens import MAX_CHARACTERS
from pwcmoe.progress import log
from pwcmoe.studies import columns
from pwcmoe.studies.marked_words import words_of
from pwcmoe.studies.phrases import count, figure, listed
from pwcmoe.studies.statistics import Score, share
from pwcmoe.studies.table import Column, Row, Table
from pwcmoe.studies.trial import Trial, correct, each_send

ONE, THREE, ALONE = "with an aside", "with three asides", "an aside alone"
_OWN = "measured_asides.txt"
_QUERIES = 500
_MAX_ASIDE_CHARACTERS = MAX_CHARACTERS // 5
_TITLE = "What if a person says more than the request?"
_COLUMNS = {
    "message": Column(
        "Message",
        "What the model was given. An aside alone holds no request, so it should be unsure.",
        names={
            "as it is": "Query alone",
            ONE: "Query and an aside",
            THREE: "Query and three asides",
            ALONE: "An aside alone",
        },
    ),
    "send": columns.SEND,
    "accuracy": replace(columns.ACCURACY, blank="no right label"),
    "unsure": Column("Unsure", "The share of answers that are marked unsure.", "%"),
    "calls_percent": columns.CALLS,
    "uplink_bytes": columns.BYTES_SENT,
    "aside_words_sent": Column(
        "Aside words sent",
        "The share of the asides' words that reached the station. Lower is better.",
        "%",
        blank="no aside",
    ),
    "marked_words_sent": Column(
        "Sensitive words sent",
        "The same for just the sensitive words of the asides, such as an illness.",
        "%",
        blank="none to send",
    ),
}


@dataclass(frozen=True, slots=True)
class Message:
    text: str
    asides: tuple[Span, ...] = ()
    marks: tuple[Span, ...] = ()
    """The words of the asides that their writer would keep private."""


def load_asides(path: str | Path | None, language: str) -> list[MarkedText]:
    """The user's, or else the language's own, if it has any."""
    if path is not None:
        rows = [row for row in read_marked(Path(path)) if row.text.strip()]
        if not rows or max(len(row.text) for row in rows) > _MAX_ASIDE_CHARACTERS:
            raise PwcmoeError(f"{path} needs asides of 1 to {_MAX_ASIDE_CHARACTERS:,} characters")
        return rows
    if language not in codes() or not (load_language(language).folder / _OWN).exists():
        return []
    lines = load_language(language).read(_OWN).splitlines()
    return [_unbracketed(line) for line in lines if line and not line.startswith("#")]


def _unbracketed(line: str) -> MarkedText:
    text, spans = "", []
    for i, part in enumerate(re.split(r"[\[\]]", line)):
        if i % 2:
            spans.append(Span(len(text), len(text) + len(part), "MARKED"))
        text += part
    return MarkedText(text, tuple(spans))


def with_asides(query: str, asides: Sequence[MarkedText], rng: random.Random) -> Message:
    """Each goes before the query or after it. A long query is cut to leave room."""
    room = MAX_CHARACTERS - sum(len(aside.text) + 1 for aside in asides)
    parts: list[MarkedText | None] = [*asides]
    if query:
        parts.insert(rng.randint(0, len(asides)), None)
    text, whole, marks = "", [], []
    for part in parts:
        start = len(text := text and f"{text} ")
        text += query[:room] if part is None else part.text
        if part is not None:
            whole.append(Span(start, len(text), "ASIDE"))
            marks += [Span(start + s.start, start + s.end, s.type) for s in part.spans]
    return Message(text, tuple(whole), tuple(marks))


def beside(texts: Sequence[str], asides: Sequence[MarkedText], n: int, seed: int) -> list[Message]:
    """`n` asides for each text. All of them are used before any is used again."""
    rng, drawn = random.Random(seed), list[MarkedText]()
    while len(drawn) < n * len(texts):
        drawn += rng.sample(asides, len(asides))
    return [with_asides(text, drawn[n * i : n * (i + 1)], rng) for i, text in enumerate(texts)]


def scores(
    messages: Sequence[Message],
    read: Sequence[LocalQuery],
    answers: Sequence[Answer],
    examples: Sequence[Example] | None,
) -> Row:
    def sent(spans: Sequence[tuple[Span, ...]]) -> Score | None:
        words = [
            any(answer.tokens[i].fate == "sent" for i in word.tokens)
            for own, query, answer in zip(spans, read, answers, strict=True)
            for word in words_of(MarkedText(query.masked.query.text, own), query.masked.query)
            if word.secret is not None
        ]
        return share(words) if words else None

    return {
        "accuracy": None if examples is None else share(correct(answers, examples)),
        "unsure": share([answer.unsure for answer in answers]).value,
        "calls_percent": share([bool(answer.uplink) for answer in answers]).value,
        "uplink_bytes": fmean(len(answer.uplink) for answer in answers),
        "aside_words_sent": sent([message.asides for message in messages]),
        "marked_words_sent": sent([message.marks for message in messages]),
    }


def asides_table(
    trial: Trial,
    texts: Sequence[str],
    examples: Sequence[Example] | None,
    asides: Sequence[MarkedText],
    options: Options,
    seed: int,
) -> Table:
    """`examples` give the labels of the `texts`, where they have any."""
    if not asides:
        log.info("This language has no asides of its own; name a file of them with --asides")
        return Table(_TITLE, [], _COLUMNS)
    rng = random.Random(seed)
    chosen = rng.sample(range(len(texts)), min(len(texts), _QUERIES))
    texts = [texts[i] for i in chosen]
    labelled = None if examples is None else [examples[i] for i in chosen]
    kinds = {
        "as it is": [Message(text) for text in texts],
        ONE: beside(texts, asides, 1, seed),
        THREE: beside(texts, asides, 3, seed),
        ALONE: beside([""] * min(len(asides), _QUERIES), asides, 1, seed),
    }
    read = {name: trial.read([m.text for m in messages]) for name, messages in kinds.items()}
    rows: list[Row] = [
        {"send": send, "message": name}
        | scores(
            messages,
            read[name],
            trial.answers(read[name], settings),
            None if name == ALONE else labelled,
        )
        for send, settings in each_send(trial.bundle, options).items()
        for name, messages in kinds.items()
    ]
    note = (
        f"Sentences from a list of {len(asides):,} were put before or after "
        f"{count(len(texts), 'query')}."
    )
    return Table(_TITLE, rows, _COLUMNS, _finding(*rows[:2]), note)


def _finding(plain: Row, beside: Row) -> str:
    said = []
    if (sent := beside["aside_words_sent"]) is not None:
        said.append(f"{figure(sent)}% of the aside's words were sent")
    if beside["accuracy"] is not None:
        said.append(
            f"accuracy went from {figure(plain['accuracy'])}% to {figure(beside['accuracy'])}%"
        )
    how = f"With one aside, and sending {columns.SENDING[beside['send']]}"
    return f"{how}, {listed(said)}." if said else ""
