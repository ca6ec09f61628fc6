"""All that a station sees of a query: the real uplink, and a leaky one as a control."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pwcmoe.edge.options import Options
from pwcmoe.edge.pipeline import LocalQuery
from pwcmoe.studies.table import Column
from pwcmoe.studies.trial import Trial
from pwcmoe.wire.uplink import Floats, IndexCodec, decode_embeddings

REAL = "this uplink"
CONTROL = "control: contextual embeddings"
CONTEXT = 2
"""How many neighbours on each side the control mixes into a token's vector."""
ATTACKED = Column(
    "System",
    "What was attacked. The control mixes each sent word's neighbours into it, secrets too.",
    names={REAL: "this system", CONTROL: "leaky control"},
)


@dataclass(frozen=True, slots=True)
class Sighting:
    vectors: Floats
    """One for each sent token."""
    size: int
    experts: list[int]


def observe(
    trial: Trial, queries: Sequence[LocalQuery], options: Options
) -> dict[str, list[Sighting]]:
    """The control sends the same tokens, but embeds them with their neighbours, secrets too."""
    embed, codec = trial.edge.local.vectors, trial.edge.sender.codec
    listed = embed(trial.bundle.codebook.words)
    plans = [trial.edge.sender.plan(query.view, options) for query in queries]
    seen: dict[str, list[Sighting]] = {REAL: [], CONTROL: []}
    for query, plan, result in zip(queries, plans, trial.results(plans), strict=True):
        received = contextual = listed[:0]
        if result is not None:
            if isinstance(codec, IndexCodec):
                received = listed[codec.decode(plan.uplink)]
            else:
                received = decode_embeddings(plan.uplink, listed.shape[1])
            vectors = embed([token.word for token in query.masked.query.tokens])
            sent = np.array(query.masked.view_tokens)[list(plan.positions)]
            apart = abs(sent[:, None] - np.arange(len(vectors)))
            contextual = np.where(apart <= CONTEXT, 0.5**apart, 0).astype(np.float32) @ vectors
        experts = [] if result is None else result.choices.tolist()
        seen[REAL].append(Sighting(received, len(plan.uplink), experts))
        seen[CONTROL].append(Sighting(contextual, len(plan.uplink), experts))
    return seen
