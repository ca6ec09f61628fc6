"""Accuracy and leakage when the mask errs, or is random."""

import random
from collections.abc import Callable, Sequence

from pwcmoe.data.datasets import Example
from pwcmoe.data.spans import MarkedText
from pwcmoe.edge.options import Options, Send
from pwcmoe.mask.masked import UNLISTED, Masked
from pwcmoe.mask.view import BLANK
from pwcmoe.progress import track
from pwcmoe.studies.audit.leakage import exposed
from pwcmoe.studies.report import Row, Table
from pwcmoe.studies.statistics import share
from pwcmoe.studies.trial import Trial, correct, send_of

_RATES = (0.1, 0.25, 0.5, 1.0)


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
        *(("misses private tokens", rate, missing(rate)) for rate in _RATES),
        *(("hides public tokens", rate, adding(rate)) for rate in _RATES),
        ("random", private_share, lambda _: rng.random() < private_share),
    ]
    return Table(
        "When the mask errs: % of secret words exposed, and accuracy",
        [measure(*case) for case in track(cases, "Mask errors")],
        "A word that the codebook lacks cannot be sent, whatever the mask says. "
        f"Accuracy is with --send {send_of(trial.bundle, send)}.",
    )


def _with(masked: Masked, private: Sequence[bool]) -> Masked:
    return Masked(masked.query, tuple(UNLISTED if flag else None for flag in private))
