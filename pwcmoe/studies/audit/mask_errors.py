"""Accuracy and leakage when the mask errs, or is random."""

import random
from collections.abc import Callable, Sequence

from pwcmoe.data.datasets import Example
from pwcmoe.data.spans import MarkedText
from pwcmoe.edge.options import Options, Send
from pwcmoe.mask.masked import UNLISTED, Masked
from pwcmoe.mask.view import BLANK
from pwcmoe.progress import track
from pwcmoe.studies import columns
from pwcmoe.studies.audit.leakage import exposed
from pwcmoe.studies.phrases import figure
from pwcmoe.studies.statistics import share
from pwcmoe.studies.table import Column, Row, Table
from pwcmoe.studies.trial import Trial, correct, send_of

_RATES = (0.1, 0.25, 0.5, 1.0)
_MISSES = "misses private tokens"
_COLUMNS = {
    "mask": Column(
        "The mask",
        "The fault that it was given on purpose.",
        names={
            "as it is": "has no added fault",
            _MISSES: "misses private words",
            "hides public tokens": "hides public words",
            "random": "hides words at random",
        },
    ),
    "rate_percent": Column("How often", "The share of those words that the fault hits.", "%", 0),
    "exposed": Column("Secrets exposed", "The share of secret words that could then be sent.", "%"),
    "exposed_with_no_codebook": Column(
        "With no codebook", "The same, if words outside the codebook could be sent too.", "%"
    ),
    "accuracy": columns.ACCURACY,
}


def mask_errors(
    trial: Trial,
    rows: Sequence[MarkedText],
    masks: Sequence[Masked],
    examples: Sequence[Example] | None,
    send: Send,
    seed: int,
) -> Table:
    rng, codebook = random.Random(seed), trial.bundle.codebook
    private_share = share([flag for masked in masks for flag in masked.private]).value / 100

    def measure(name: str, rate: float, is_private: Callable[[bool], bool]) -> Row:
        bare, backed = [], []
        for masked in masks:
            flags = [is_private(flag) for flag in masked.private]
            unlisted = [codebook.index(token.word) == BLANK for token in masked.query.tokens]
            bare.append(_with(masked, flags))
            backed.append(_with(masked, list(map(max, flags, unlisted))))
        row: Row = {
            "mask": name,
            "rate_percent": 100 * rate,
            "exposed": exposed(rows, backed),
            "exposed_with_no_codebook": exposed(rows, bare),
        }
        if examples is not None:
            answers = trial.answers(trial.of(backed), Options(send=send))
            row["accuracy"] = share(correct(answers, examples))
        return row

    def missing(rate: float) -> Callable[[bool], bool]:
        return lambda flag: flag and rng.random() >= rate

    def adding(rate: float) -> Callable[[bool], bool]:
        return lambda flag: flag or rng.random() < rate

    cases = [
        ("as it is", 0.0, missing(0)),
        *((_MISSES, rate, missing(rate)) for rate in _RATES),
        *(("hides public tokens", rate, adding(rate)) for rate in _RATES),
        ("random", private_share, lambda _: rng.random() < private_share),
    ]
    marked = any(row.spans for row in rows)
    table = [measure(*case) for case in track(cases, "Mask errors")] if marked else []
    finding = "".join(
        f"If the mask missed every private word, {figure(row['exposed'])}% of the secret words "
        "could be sent: those that the codebook has."
        for row in table
        if (row["mask"], row["rate_percent"]) == (_MISSES, 100)
    )
    note = (
        "The codebook is a second line of defence, since most names and all numbers are not in it."
    )
    if examples is not None:
        note += (
            f" For the accuracy, the device sends {columns.SENDING[send_of(trial.bundle, send)]}."
        )
    return Table("What if the mask makes mistakes?", table, _COLUMNS, finding, note)


def _with(masked: Masked, private: Sequence[bool]) -> Masked:
    return Masked(masked.query, tuple(UNLISTED if flag else None for flag in private))
