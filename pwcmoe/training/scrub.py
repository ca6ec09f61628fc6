"""Put generated values in place of a training row's personal data, and leave its other words."""

from itertools import groupby

from pwcmoe.data.fakes import Fakes
from pwcmoe.privacy.built_in import built_in
from pwcmoe.privacy.gaps import ATTACHED, BETWEEN
from pwcmoe.privacy.masked import NEAR_PASSWORD, Masked
from pwcmoe.privacy.ner import NER_TYPES
from pwcmoe.privacy.tokens import Token
from pwcmoe.privacy.word_list import LISTED

_NEVER_NAMES = ("word", "topic", "rare")
_NEIGHBOURS = (BETWEEN, ATTACHED, NEAR_PASSWORD)
_NUMBERS = ("NUMBER", "DATE", "SPELLED")


def scrub(masked: Masked, fakes: Fakes) -> str:
    text, parts, position = masked.query.text, [], 0
    for kind, pairs in groupby(zip(masked.types, masked.query.tokens, strict=True), lambda p: p[0]):
        if kind is not None:
            tokens = [token for _, token in pairs]
            parts += [text[position : tokens[0].start], _replaced(kind, tokens, text, fakes)]
            position = tokens[-1].end
    return "".join([*parts, text[position:]])


def _replaced(kind: str, tokens: list[Token], text: str, fakes: Fakes) -> str:
    value, language = text[tokens[0].start : tokens[-1].end], fakes.language
    # The detectors err on the side of hiding, and "play" is no one's name.
    if kind in NER_TYPES and all(language.kind(t.word) in _NEVER_NAMES for t in tokens):
        return value
    if kind == "PLACE" and fakes.is_country(value):
        return fakes.value("COUNTRY")
    if kind in (*NER_TYPES, "EMAIL", "URL"):
        return fakes.value(kind)
    # "2 weeks" and "£1" tell intents apart and identify nobody.
    if kind == "NUMBER" and len(value) <= 2:
        return value
    cues = built_in(language.code).cues
    numbers, parts, position = cues.words("number"), [], tokens[0].start
    for token in tokens:
        typed, ordinary = text[token.start : token.end], language.kind(token.word)
        if token.word in numbers:
            typed = fakes.rng.choice(numbers)
        elif not (
            (kind in _NEIGHBOURS and ordinary in (*LISTED, *_NEVER_NAMES))
            or (kind in _NUMBERS and token.word in cues.known and len(typed) > 1)
        ):
            typed = fakes.scramble(typed)
        parts += [text[position : token.start], typed]
        position = token.end
    return "".join(parts)
