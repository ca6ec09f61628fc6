"""Turn an uplink back into words."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import orthogonal_mp

from pwcmoe.data.spans import MarkedText
from pwcmoe.edge.options import Options
from pwcmoe.edge.pipeline import LocalQuery
from pwcmoe.studies.audit.observer import ATTACKED, CONTEXT, observe
from pwcmoe.studies.marked_words import words_of
from pwcmoe.studies.phrases import count, figure
from pwcmoe.studies.statistics import share
from pwcmoe.studies.table import Column, Row, Table
from pwcmoe.studies.trial import Trial
from pwcmoe.wire.uplink import Floats

_QUERIES = 200
# A smaller share of a vector than this is the rounding of float16.
_ROUNDING = 0.02
_COLUMNS = {
    "uplink": ATTACKED,
    "secret_words": Column(
        "Secret words", "The share of the secrets' words that were recovered. 0 is best.", "%"
    ),
    "private_words": Column(
        "Private words", "The same for all the words that the mask hid. 0 is best.", "%"
    ),
    "sent_words": Column(
        "Sent words",
        "The same for the words that were sent. The station is meant to read these.",
        "%",
    ),
}


def inversion(
    trial: Trial, rows: Sequence[MarkedText], queries: Sequence[LocalQuery], options: Options
) -> Table:
    """The attacker has the embeddings, and a word list that holds every secret in the rows."""
    pairs = [pair for pair in zip(rows, queries, strict=True) if pair[0].spans][:_QUERIES]
    queries = [query for _, query in pairs]
    typed = sorted({token.word for query in queries for token in query.masked.query.tokens})
    words = list(dict.fromkeys([*trial.bundle.codebook.words[1:], *typed]))
    # Rare words share a vector. Finding it counts for each, unless a sent word accounts for it.
    atoms, numbers = np.unique(trial.edge.local.vectors(words), axis=0, return_inverse=True)
    atom = dict(zip(words, numbers.tolist(), strict=True))
    atoms /= np.maximum(np.linalg.norm(atoms, axis=1, keepdims=True), 1e-9)
    answers, table = trial.answers(queries, options), []
    for name, sightings in observe(trial, queries, options).items():
        sent, secret, private = [], [], []
        for (row, query), answer, sighting in zip(pairs, answers, sightings, strict=True):
            tokens = query.masked.query.tokens
            spoken = [
                t.word for t, f in zip(tokens, answer.tokens, strict=True) if f.fate == "sent"
            ]
            seen = set(_explain(atoms, sighting.vectors))
            unsent = seen.difference(atom[word] for word in spoken)
            found = {
                t.word for t in tokens if atom[t.word] in (seen if t.word in spoken else unsent)
            }
            sent += [word in found for word in spoken]
            marked = {i for w in words_of(row, query.masked.query) if w.secret for i in w.tokens}
            secret += [tokens[i].word in found for i in marked]
            hidden = {t.word for t, kind in zip(tokens, query.masked.types, strict=True) if kind}
            private += [word in found for word in hidden.difference(spoken)]
        result: Row = {"sent_words": share(sent), "secret_words": share(secret)}
        table.append({"uplink": name} | result | {"private_words": share(private)})
    real, control = (figure(row["secret_words"]) for row in table)
    finding = (
        f"An attacker recovered {real}% of the secret words from this system, and {control}% from "
        "the leaky control."
    )
    note = (
        f"For {count(len(pairs), 'query')}, the attacker turned all that the station receives back "
        "into words. It had the model and a list that holds every secret, and the device sent "
        "every public word."
    )
    title = "Can secrets be read back from what is sent?"
    return Table(title, table if pairs else [], _COLUMNS, finding, note)


def _explain(atoms: Floats, vectors: Floats) -> list[int]:
    """The few words whose embeddings add up to each vector, by orthogonal matching pursuit."""
    if not len(vectors):
        return []
    with warnings.catch_warnings():
        # It warns when a vector is explained early, which is the usual case here.
        warnings.simplefilter("ignore", RuntimeWarning)
        count = min(2 * CONTEXT + 1, len(atoms))
        weights = orthogonal_mp(atoms.T, vectors.T, n_nonzero_coefs=count).reshape(len(atoms), -1)
    large = abs(weights) > _ROUNDING * np.linalg.norm(vectors, axis=1)
    return list(np.flatnonzero(large.any(1)))
