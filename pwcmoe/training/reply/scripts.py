"""Conversations as a station would receive them."""

import random
from collections.abc import Sequence
from functools import partial

from pwcmoe.edge.selection import ByImportance
from pwcmoe.language.prompt import Exchange, spell
from pwcmoe.privacy.codebook import Codebook
from pwcmoe.privacy.view import BLANK, PublicView
from pwcmoe.training.context import Ranker
from pwcmoe.training.reply.blanking import Blanked
from pwcmoe.training.reply.tuning import Script
from pwcmoe.wire.dialogue import MAX_HISTORY
from pwcmoe.wire.references import references, without_first
from pwcmoe.wire.uplink import MAX_TOKENS

_WHOLE_SHARE = 0.6
_EXCERPT_TURNS = 2
# The weight of a start whose reply uses that turn's own blanks and no earlier one.
_SELF_CONTAINED = 8
_Turn = tuple[PublicView, list[float], str]


def scripts_of(dialogue: Sequence[Blanked], codebook: Codebook, ranker: Ranker) -> list[Script]:
    """A conversation longer than a request's history is split, and its blanks numbered anew.
    Each part also gives an excerpt, so that no turn is learned only at its place in a script."""
    scripts, earlier = list[Script](), 0
    for start in range(0, len(dialogue), MAX_HISTORY + 1):
        turns = dialogue[start : start + MAX_HISTORY + 1]
        whole = [turn.masked.view(codebook) for turn in turns]
        views = [PublicView(view.indices[:MAX_TOKENS]) for view in whole]
        replies = [without_first(earlier, turn.reply) for turn in turns]
        known = list(zip(views, ranker.importance(views), replies, strict=True))
        scripts.append(partial(_play, known, codebook))
        if len(known) > 1:
            scripts.append(partial(_excerpt, known, codebook))
        earlier += sum(view.indices.count(BLANK) for view in whole)
    return scripts


def _excerpt(turns: Sequence[_Turn], codebook: Codebook, rng: random.Random) -> list[Exchange]:
    """A few turns from a random start, as if they opened a conversation."""
    size, cuts, weights = min(_EXCERPT_TURNS, len(turns) - 1), [], []
    for start in range(1, len(turns) - size + 1):
        gone = sum(view.indices.count(BLANK) for view, *_ in turns[:start])
        kept = turns[start : start + size]
        cuts.append([(view, shares, without_first(gone, reply)) for view, shares, reply in kept])
        numbers = [number for _, number in references(turns[start][2]) if number]
        weights.append(1 if not numbers else _SELF_CONTAINED if min(numbers) > gone else 0.25)
    return _play(rng.choices(cuts, weights)[0], codebook, rng)


def _play(turns: Sequence[_Turn], codebook: Codebook, rng: random.Random) -> list[Exchange]:
    budget = None if rng.random() < _WHOLE_SHARE else rng.randint(1, 6)
    messages = []
    for view, importance, _ in turns:
        noisy = [share * rng.lognormvariate(0, 0.5) for share in importance]
        chosen = set(ByImportance().rank(view, noisy)[:budget])
        messages.append([w for i, w in enumerate(view.indices) if w == BLANK or i in chosen])
    return list(zip(spell(messages, codebook), (reply for *_, reply in turns), strict=True))
