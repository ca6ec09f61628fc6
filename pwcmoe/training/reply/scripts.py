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
from pwcmoe.wire.references import without_first
from pwcmoe.wire.uplink import MAX_TOKENS

_WHOLE_SHARE = 0.6
_Turn = tuple[PublicView, list[float], str]


def scripts_of(dialogue: Sequence[Blanked], codebook: Codebook, ranker: Ranker) -> list[Script]:
    """A conversation longer than a request's history is split, and its blanks numbered anew."""
    scripts, earlier = list[Script](), 0
    for start in range(0, len(dialogue), MAX_HISTORY + 1):
        turns = dialogue[start : start + MAX_HISTORY + 1]
        whole = [turn.masked.view(codebook) for turn in turns]
        views = [PublicView(view.indices[:MAX_TOKENS]) for view in whole]
        replies = [without_first(earlier, turn.reply) for turn in turns]
        known = list(zip(views, ranker.importance(views), replies, strict=True))
        scripts.append(partial(_play, known, codebook))
        earlier += sum(view.indices.count(BLANK) for view in whole)
    return scripts


def _play(turns: Sequence[_Turn], codebook: Codebook, rng: random.Random) -> list[Exchange]:
    budget = None if rng.random() < _WHOLE_SHARE else rng.randint(1, 6)
    messages = []
    for view, importance, _ in turns:
        noisy = [share * rng.lognormvariate(0, 0.5) for share in importance]
        chosen = set(ByImportance().rank(view, noisy)[:budget])
        messages.append([w for i, w in enumerate(view.indices) if w == BLANK or i in chosen])
    return list(zip(spell(messages, codebook), (reply for *_, reply in turns), strict=True))
