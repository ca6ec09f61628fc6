"""What the figures of `evaluate` mean, and what they say."""

from collections.abc import Sequence
from dataclasses import replace

from pwcmoe.studies import columns
from pwcmoe.studies.baseline import TFIDF
from pwcmoe.studies.phrases import compared, count, figure, value
from pwcmoe.studies.table import Cell, Column, Row, Table

_MACRO_F1 = Column(
    "Macro F1",
    "Like accuracy, of 100, but each label counts equally, however rare it is.",
)
_CHOICES = {
    "importance": ("By importance", "the words that the device rates highest"),
    "random": ("At random", "words that are picked at random"),
    "true_weight": (
        "With hindsight",
        "the words that prove to matter most to the station. No real device can know these",
    ),
}
_FIVE = 5


def summary(queries: int, systems: Table, baselines: Table) -> str:
    default = systems.rows[0]
    rivals = [compared(default["gain"], "the device alone")]
    rivals += [
        compared(row["lead"], "a simple TF-IDF classifier")
        for row in baselines.rows
        if row["system"] == TFIDF
    ]
    return (
        f"The model gave the right label to {figure(default['accuracy'])}% of "
        f"{count(queries, 'query')}, and called the station for "
        f"{figure(default['calls_percent'])}%. Its accuracy is {', and '.join(rivals)}."
    )


def systems(rows: list[Row], thresholds: Sequence[float]) -> Table:
    names: dict[Cell, str] = {
        "default": "Default settings",
        "default, personal data inserted": "Default settings, personal data added",
        "no uplink": "Device alone",
        "5 tokens": "Always call, at most 5 tokens",
        "11 bytes": "Always call, at most 11 bytes",
        "unlimited": "Always call, every public word",
        **{
            f"skip above {p}": f"Call unless {p:.0%} confident, every public word"
            for p in thresholds
        },
        "personal data inserted": "Always call, every public word, personal data added",
        TFIDF: TFIDF,
    }
    never = "never calls"
    defined = {
        "system": Column(
            "Setting",
            "When the device calls, and what it sends. With “personal data added”, each query also "
            "has a made-up name, number or address.",
            names=names,
        ),
        "send": replace(columns.SEND, shown="never"),
        "accuracy": columns.ACCURACY,
        "gain": columns.OF_A_CELL["gain_over_edge"],
        "macro_f1": _MACRO_F1,
        "calls_percent": replace(columns.CALLS, blank=never),
        "uplink_bytes": replace(columns.BYTES_SENT, blank=never),
        "request_bytes": Column(
            "Request bytes", "The bytes sent, with the message's own headers.", shown="never"
        ),
        "downlink_bytes": replace(columns.BYTES_BACK, blank=never),
    }
    named = {row["system"]: row for row in rows}
    default, whole = named["default"], named["unlimited"]
    finding = (
        f"The device alone gets {figure(named['no uplink']['accuracy'])}% right. Default settings "
        f"get {figure(default['accuracy'])}% for {figure(default['uplink_bytes'])} bytes a query"
    )
    if default["send"] == "all":
        note = "By default this model always calls, with every public word."
    else:
        note = "By default the device calls only in doubt, with just the words that the task needs."
        finding += (
            f", and sending every public word gets {figure(whole['accuracy'])}% for "
            f"{figure(whole['uplink_bytes'])} bytes"
        )
    title = "What does the station add, and for how many bytes?"
    return Table(title, rows, defined, f"{finding}.", note)


def by_tokens(rows: list[Row]) -> Table:
    defined = {"tokens": columns.MAX_TOKENS}
    for key, (heading, sent) in _CHOICES.items():
        defined[key] = Column(heading, f"The accuracy when it sends {sent}.", "%")
        defined[f"{key}_f1"] = replace(_MACRO_F1, shown="never")
    defined["published"] = Column(
        "In the paper",
        "The accuracy that the paper behind this system reports for its own model (arXiv "
        "2505.08719).",
        "%",
        blank="not published",
    )
    few = next(row for row in rows if row["tokens"] == _FIVE)
    finding = (
        f"With at most {_FIVE} tokens, accuracy is {figure(few['importance'])}% if they are chosen "
        f"by importance and {figure(few['random'])}% if at random. With no limit it is "
        f"{figure(rows[-1]['importance'])}%."
    )
    note = "Here the device always calls, and still uses its own answer beside the station's."
    return Table("How few words are enough to send?", rows, defined, finding, note)


def confidence(rows: list[Row]) -> Table:
    defined = {
        "send": columns.SEND,
        "unsure_below": Column(
            "Threshold", "The confidence, from 0 to 1, under which it is unsure.", shown="never"
        ),
        "unsure": Column("Unsure", "The share of answers that are marked unsure.", "%"),
        "accuracy_when_sure": Column(
            "Accuracy when sure",
            "The share of the other answers that are right.",
            "%",
            blank="never sure",
        ),
        "calibration_error": Column(
            "Confidence error",
            "The average gap between the confidence of answers and how often they are right, in "
            "points. 0 is best.",
        ),
        "out_of_scope_recall": Column(
            "Out of scope caught", "The share of out-of-scope queries that are marked unsure.", "%"
        ),
    }
    first = rows[0]
    finding = "Every answer was marked unsure."
    if value(first["unsure"]) < 100:
        finding = (
            f"{figure(first['unsure'])}% of the answers were marked unsure, and "
            f"{figure(first['accuracy_when_sure'])}% of the others were right."
        )
    note = f"An answer is unsure if its confidence is under {value(first['unsure_below']):.0%}."
    return Table("Does the model know when it may be wrong?", rows, defined, finding, note)


def predictor(rows: list[Row]) -> Table:
    end = Column("End", "One end of the 95% interval of the agreement.", shown="never")
    defined = {
        "queries": Column(
            "Queries",
            "The test queries as they are, the same with typos, or those of another data set.",
            names={"as typed": "as they are", "misspelt": "with two typos"},
        ),
        "count": Column("Number", "How many had three or more public words to put in order."),
        "rank_correlation": Column(
            "Agreement",
            "How well the device's order of importance agrees with how much each word really "
            "counts at the station (Spearman's rank correlation). 1 is the same order, 0 is no "
            "better than a shuffle, and -1 is the reverse.",
            digits=2,
        ),
        "margin": Column("Margin", "Half the width of that interval.", shown="never"),
        "low": end,
        "high": end,
    }
    first = rows[0]
    verdict = (
        "better than a shuffle" if value(first["low"]) > 0 else "not clearly better than a shuffle"
    )
    finding = (
        f"Its order of the words is {verdict}: the agreement is "
        f"{value(first['rank_correlation']):z.2f}, where 1 is perfect."
    )
    title = "Does the device know which words matter?"
    return Table(title, [row for row in rows if row["count"] and first["count"]], defined, finding)
