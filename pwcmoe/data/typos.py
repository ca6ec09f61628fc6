"""Misspell a query, as a hurried thumb would."""

import random
import string

import regex

from pwcmoe.privacy.tokens import MAX_CHARACTERS

_LONG_WORD = regex.compile(r"\p{L}{4,}")


def with_typos(text: str, rng: random.Random) -> str:
    """Swap, drop, double or replace a letter in each of two words of four letters or more."""
    words = [found.span() for found in _LONG_WORD.finditer(text)]
    for start, end in sorted(rng.sample(words, min(len(words), 2)), reverse=True):
        i = rng.randrange(start, end - 1)
        first, second = text[i], text[i + 1]
        other = rng.choice(string.ascii_lowercase.replace(first.lower(), ""))
        slips = [second, first * 2 + second, other + second]
        slips += [second + first] if first != second else []
        text = text[:i] + rng.choice(slips) + text[i + 2 :]
    return text[:MAX_CHARACTERS]
