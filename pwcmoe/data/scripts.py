"""Refuse training text that cannot be cut into words."""

from collections.abc import Iterable
from pathlib import Path

import regex

from pwcmoe.errors import PwcmoeError

_UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
)
_LETTER = regex.compile(r"[\p{L}\p{M}]")
_LONGEST_MEAN_WORD = 6


def require_spaces(texts: Iterable[str], source: str | Path) -> None:
    """Raise if most texts are in a script without spaces, and have not been cut into words."""
    verdicts = [_lacks_spaces(text) for text in texts]
    if 2 * sum(verdicts) > len(verdicts):
        raise PwcmoeError(
            f"{source} is mostly text without spaces between its words, such as Chinese, Japanese "
            "or Thai, which is not supported: a whole phrase would count as one private word"
        )


def _lacks_spaces(text: str) -> bool:
    letters = len(_UNSPACED.findall(text))
    # One Chinese character says as much as several Latin letters beside it.
    if 3 * letters <= len(_LETTER.findall(text)):
        return False
    pieces = sum(bool(_UNSPACED.search(piece)) for piece in text.split())
    return pieces == 1 or letters > _LONGEST_MEAN_WORD * pieces
