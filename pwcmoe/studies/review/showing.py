"""What a review may show of a query. A log is personal data, and a review is passed around."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pwcmoe.data.fakes import Fakes
from pwcmoe.mask.gaps import ATTACHED, BETWEEN
from pwcmoe.mask.mask import Mask
from pwcmoe.mask.masked import UNLISTED, Masked
from pwcmoe.mask.tokens import MAX_CHARACTERS
from pwcmoe.progress import track
from pwcmoe.training.scrub import scrub
from pwcmoe.training.word_lists import is_ordinary

# An unknown word that so many distinct queries use is a subject, and not one person's secret.
_COMMON = 5


class Shown(NamedTuple):
    scrubbed: str
    """With generated values for what the detectors find, which is how training reads any row."""
    redacted: str
    """With a type for each of those, and for each rare word that no codebook may have."""
    personal: bool
    """It has such a value or such a word."""


def show(masks: Sequence[Masked], detectors: Mask, fakes: Fakes) -> list[Shown]:
    """`masks` are the device's, and `detectors` is its mask without the codebook."""
    flagged = [masked.query.text for masked in masks if any(masked.types)]
    found = track(detectors.many(flagged), "Finding personal data", len(flagged))
    detected = dict(zip(flagged, found, strict=True))
    pairs = [(masked, detected.get(masked.query.text, masked)) for masked in masks]
    # One query with many account numbers does not make its words common.
    uses = Counter(word for words in {_unknown(*pair) for pair in pairs} for word in words[1])

    def is_rare(word: str) -> bool:
        return uses[word] < _COMMON and not is_ordinary(word, fakes.language)

    def one(masked: Masked, certain: Masked) -> Shown:
        tokens = masked.query.tokens
        rare = [
            kind not in (None, ATTACHED, BETWEEN) and not own and is_rare(token.word)
            for token, kind, own in zip(tokens, masked.types, certain.types, strict=True)
        ]
        types = tuple(UNLISTED if r else kind for r, kind in zip(rare, certain.types, strict=True))
        scrubbed = scrub(certain, fakes)[0][:MAX_CHARACTERS]
        personal = any(rare) or scrubbed != masked.query.text
        return Shown(scrubbed, Masked(masked.query, types).redacted, personal)

    return [one(*pair) for pair in pairs]


def _unknown(masked: Masked, certain: Masked) -> tuple[str, frozenset[str]]:
    rows = zip(masked.query.tokens, masked.types, certain.types, strict=True)
    return certain.redacted.casefold(), frozenset(t.word for t, k, own in rows if k and not own)
