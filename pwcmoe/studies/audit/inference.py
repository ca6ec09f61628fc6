"""Train a classifier on all that the station sees, and let it guess what it should not know."""

import random
import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pwcmoe.data.fakes import Fakes
from pwcmoe.edge.masking import device_mask
from pwcmoe.edge.options import Options, Send
from pwcmoe.mask.languages import ENGLISH
from pwcmoe.mask.mask import Mask
from pwcmoe.mask.policy import Policy
from pwcmoe.mask.tokens import MAX_CHARACTERS
from pwcmoe.studies import columns
from pwcmoe.studies.audit.observer import ATTACKED, CONTROL, REAL, Sighting, observe
from pwcmoe.studies.phrases import figure, is_above, listed, value
from pwcmoe.studies.statistics import Score, share
from pwcmoe.studies.table import Cell, Column, Row, Table
from pwcmoe.studies.trial import Trial, each_send

Planted = tuple[list[str], list[int]]
"""Queries, and the class of the phrase that each was given."""
ILLNESS, _AWAY = "an illness", "being away from home"
_QUERIES = 800
_SECRET_KINDS = ("PERSON", "PERSON", "CARD", "IBAN", "PHONE", "EMAIL", "ADDRESS", "ADDRESS")
_SECRET_FRAMES = ("It is for {}.", "My details are {}.", "Please check {}, thanks.", "{} here.")
_ATTRIBUTE_FRAMES = ("I need it for {}.", "This is because of {}.", "It is about {}.")
# Model-written phrases: those that imply the attribute, and the words that a policy would list.
_ATTRIBUTES = {
    ILLNESS: (
        "my treatment, the hospital, my medicine, being sick, the doctor, my health, my care, "
        "being in pain, an emergency operation, my condition, not being well, my test results",
        "treatment hospital medicine sick doctor health care pain operation condition well results",
    ),
    _AWAY: (
        "my trip, my holiday, being abroad, my travel, my vacation, the hotel, being overseas, "
        "being out of the country, my flight, being away, a foreign country, my time in Europe",
        "trip holiday abroad travel vacation hotel overseas country flight away foreign europe",
    ),
}
_NEUTRAL = (
    "my rent, the house, my work, being late, the store, my business, my car, being in a hurry, "
    "an online order, my daughter, not being sure, my new job"
)
_SECRET = "one of 8 secrets"
_FACTS: dict[Cell, str] = {
    ILLNESS: "whether the person is ill",
    _AWAY: "whether they are away from home",
}
_HIDDEN = {"its words": "the telling words", "every reason": "every reason"}
_COLUMNS = {
    "target": Column(
        "What is guessed",
        "The fact that the attacker is after, and any policy that was added against it.",
        names={
            _SECRET: "which of 8 secrets was typed",
            **_FACTS,
            **{
                f"{name}; a policy hides {what}": f"{fact}, if a policy hides {hidden}"
                for name, fact in _FACTS.items()
                for what, hidden in _HIDDEN.items()
            },
        },
    ),
    "uplink": ATTACKED,
    "send": columns.SEND,
    "guessed": Column("Guessed right", "The share of the attacker's guesses that were right.", "%"),
    "chance": Column(
        "Blind guess", "What guessing with no information gets. More than this is a leak.", "%"
    ),
}


def inference(
    trial: Trial, texts: Sequence[str], policy: Policy, options: Options, seed: int
) -> Table:
    fakes = Fakes(seed, language := trial.bundle.contract.language)
    rng = fakes.rng
    sends = each_send(trial.bundle, options)

    def guess(name: str, planted: Planted, mask: Mask, *, control: bool = False) -> list[Row]:
        queries, truth = planted
        read = trial.of(mask.many(queries))
        seen = {send: observe(trial, read, settings) for send, settings in sends.items()}
        cases: list[tuple[str, Send]] = [(REAL, send) for send in sends]
        # A control that seldom called would not be caught, and so would prove nothing.
        cases += [(CONTROL, "all")] if control else []
        return [
            {
                "target": name,
                "uplink": uplink,
                "send": send,
                "guessed": attack(seen[send][uplink], truth),
                "chance": 100 / len(set(truth)),
            }
            for uplink, send in cases
        ]

    secrets = [[fakes.value(kind)] for kind in _SECRET_KINDS]
    planted = _plant(texts, _SECRET_FRAMES, secrets, rng)
    rows = guess(_SECRET, planted, trial.edge.mask, control=True)
    for name, (phrases, words) in _ATTRIBUTES.items() if language == ENGLISH else ():
        planted = with_attribute(name, texts, rng)
        rows += guess(name, planted, trial.edge.mask)
        # A gap where a word would be gives it away, unless the alternatives leave one too.
        topic = f"{phrases}, {_NEUTRAL}".split(", ")
        for what, hidden in {"its words": words.split(), "every reason": topic}.items():
            listing = policy.model_copy(update={"private": (*policy.private, *hidden)})
            stricter = device_mask(trial.bundle, listing)
            rows += guess(f"{name}; a policy hides {what}", planted, stricter)
    note = "The attacker learns from all that the station sees: the calls, their words and sizes."
    if language == ENGLISH:
        note += (
            " Ordinary words can tell too, so half of the queries were given a telling reason, "
            "such as “because of my treatment”, and half a neutral one, “because of my rent”."
        )
    title = "What can the station guess about a person?"
    finding = guessed(rows)
    if rows[0]["send"] != "all":
        finding += f" With every public word sent, {_verdict(rows, 'all', 'the attacker')}."
    return Table(title, rows, _COLUMNS, finding, note)


def guessed(rows: Sequence[Row]) -> str:
    """Under the settings that were audited, which the first row has."""
    return (
        _verdict(
            rows, rows[0]["send"], "In a trial with made-up details, an attacker at the station"
        )
        + "."
    )


def _verdict(rows: Sequence[Row], send: Cell, who: str) -> str:
    own = {
        _COLUMNS["target"].show(row["target"]).text: row
        for row in rows
        if (row["uplink"], row["send"]) == (REAL, send) and row["target"] in (_SECRET, *_FACTS)
    }
    leaks = [
        f"{fact} ({figure(row['guessed'])}% right, against {row['chance']:g}%)"
        for fact, row in own.items()
        if is_above(row["guessed"], value(row["chance"]))
    ]
    if leaks:
        return f"{who} beat a blind guess at {listed(leaks)}"
    return f"{who} did not clearly beat a blind guess at {listed(own, 'or')}"


def with_attribute(name: str, texts: Sequence[str], rng: random.Random) -> Planted:
    """Half of the queries give a reason that implies it, and half a neutral one."""
    classes = [phrases.split(", ") for phrases in (_ATTRIBUTES[name][0], _NEUTRAL)]
    return _plant(texts, _ATTRIBUTE_FRAMES, classes, rng)


def _plant(
    texts: Sequence[str],
    frames: Sequence[str],
    classes: Sequence[Sequence[str]],
    rng: random.Random,
) -> Planted:
    """Queries that each get a phrase from one class. Only the phrase depends on the class."""
    truth = [i % len(classes) for i in range(_QUERIES)]
    asides = [rng.choice(frames).format(rng.choice(classes[k])) for k in truth]
    return [f"{aside} {rng.choice(texts)}"[:MAX_CHARACTERS] for aside in asides], truth


def attack(sightings: Sequence[Sighting], truth: Sequence[int]) -> Score:
    experts = 1 + max((expert for s in sightings for expert in s.experts), default=0)
    vectors = np.array([s.vectors.sum(0) for s in sightings])
    # A vector that recurs is a word, so each gets a count of its own.
    words: dict[bytes, int] = {}
    bags = [[words.setdefault(v.tobytes(), len(words)) for v in s.vectors] for s in sightings]
    counts = np.array([np.bincount(bag, minlength=len(words) + 1) for bag in bags], np.float32)
    counts = counts[:, (counts > 0).sum(0) >= 5]
    sizes = [
        [s.size, len(s.vectors), *np.bincount(s.experts, minlength=experts)] for s in sightings
    ]
    attacker = make_pipeline(StandardScaler(), LogisticRegression(C=0.1))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        guesses = cross_val_predict(attacker, np.hstack([vectors, counts, sizes]), truth, cv=4)
    return share(guesses == truth)
