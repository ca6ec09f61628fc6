"""What people write beside a request: a language's `talk/` folder, less what the task is about."""

import random
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from pwcmoe.data.fakes import Fakes
from pwcmoe.training.job import Setup
from pwcmoe.training.small.outliers import Encode, are_strangers, made_up_rows
from pwcmoe.training.small.phrases import PLACEHOLDER, Frame, frames_of
from pwcmoe.training.small.variants import Words, words_of

_FILTERED = ("life", "manners", "settled")
_NOT_READ = ("refusals", "denials")
_MIN_LINES = 20
_SCRAP = 10


class Talk(NamedTuple):
    frames: dict[str, list[Frame]]
    """By their kind in `Language.talk`."""
    others: Sequence[Words]
    """Whole sentences: queries on other subjects, and public text."""
    own: Sequence[Words]
    """The team's own asides."""

    def scraps(self, count: int, seed: int) -> list[str]:
        """The starts of asides, such as a gate may let through to the parts behind it."""
        rng, pool = random.Random(seed), [*self.frames["life"], *self.others, *self.own]
        starts = (
            words[: rng.randint(2, _SCRAP)] for words in rng.sample(pool, min(count, len(pool)))
        )
        return [text for words in starts if (text := PLACEHOLDER.sub("", " ".join(words)).strip())]


def read_talk(
    setup: Setup,
    requests: Sequence[Words],
    encode: Encode,
    others: Sequence[Words] = (),
    own: Sequence[Words] = (),
) -> Talk:
    """One task's small talk is another's request, so what is like the `requests` is left out."""
    fakes, known, frames = Fakes(setup.seed, setup.config.language), encode(requests), {}
    most = max(made_up_rows(setup.config), _MIN_LINES)
    for kind, written in fakes.language.talk.items():
        lines = fakes.rng.sample(written, min(len(written), most))
        if kind in _FILTERED:
            bare = [words_of(PLACEHOLDER.sub("", fakes.choose(line))) for line in lines]
            lines = list(compress(lines, are_strangers(encode(bare), known)))
        if kind not in _NOT_READ:
            frames[kind] = frames_of(lines, fakes)
    return Talk(frames, [words for words in others if words], [words for words in own if words])
