"""What becomes of a remark in passing: whether it changes the answer, and how much is sent."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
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
from pwcmoe.studies.marked_words import words_of
from pwcmoe.studies.report import Row, Table
from pwcmoe.studies.statistics import Score, share
from pwcmoe.studies.trial import Trial, correct, each_send

ONE, THREE, ALONE = "with an aside", "with three asides", "an aside alone"
_OWN = "measured_asides.txt"
_QUERIES = 500
_MAX_ASIDE_CHARACTERS = MAX_CHARACTERS // 5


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
    title, rng = "Remarks in passing, in %", random.Random(seed)
    if not asides:
        return Table(
            title, [], "This language has no asides of its own; name a file with --asides."
        )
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
        f"{len(texts):,} queries, with asides drawn from {len(asides):,} and put before or after. "
        "An aside alone should be unsure. One on the task's own subject may be taken for a request."
    )
    return Table(title, rows, note)


def asides_summary(table: Table) -> str:
    return " ".join(
        f"With --send {row['send']}, {sent.value:.1f}% of the words of an aside were sent"
        + (
            f", and {right.value:.1f}% of the answers were right."
            if isinstance(right, Score)
            else "."
        )
        for row in table.rows
        for sent, right in [(row["aside_words_sent"], row["accuracy"])]
        if row["message"] == ONE and isinstance(sent, Score)
    )
