"""What each blank of a public view stands for. It holds the secrets, so it stays on the device."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from pwcmoe.mask.gaps import ATTACHED, BETWEEN
from pwcmoe.mask.masked import DOUBTED, UNLISTED, Masked
from pwcmoe.mask.signs import currency_of, with_marks, with_unit
from pwcmoe.mask.tokens import Query, Token

NAME, NUMBER, WHOLE = "name", "number", ""
# The NER often takes a name that it has not met for a place or a street, or for nothing.
_MAY_BE_NAMES = ("PERSON", "PLACE", "ADDRESS", UNLISTED, DOUBTED)
_WITH_STRAY_DIGITS = ("EMAIL", "URL", "ADDRESS", "USERNAME", "PASSWORD")
_TITLES = frozenset(
    "mr mrs ms mx miss mister master madam madame mme mlle monsieur herr frau señor señora sr sra"
    " dr doctor prof professor sir dame lord lady hon rev revd reverend fr father sister pastor"
    " rabbi imam sheikh judge capt captain col colonel lt lieutenant sgt sergeant officer".split()
)
_PARTICLES = frozenset(
    "van von vom der den ter zu af de del della dei di da das dos du des la las le los bin bint"
    " binti ibn ben abu al el".split()
)
_ELIDED = ("d'", "l'", "o'", "dell'", "dall'")
_SUFFIXES = frozenset("jr jnr sr snr ii iii iv".split())
_Types = list[str | None]


@dataclass(frozen=True, slots=True)
class Part:
    """One value in a text: a name, a number, or something else that a detector flagged."""

    start: int
    end: int
    kind: str
    sure: bool = True
    """False for a name that may be only a word that the codebook lacks."""


@dataclass(frozen=True, slots=True)
class Blank:
    """A run of private tokens, which can hold several values: "1,200 to Raghav"."""

    text: str = field(repr=False)
    """The whole query."""
    whole: Part
    parts: tuple[Part, ...]
    credential: bool = False
    """It holds a password, a PIN or a code."""

    def value(self, kind: str) -> str | None:
        """The whole run, or its one name or number. None if it has none, or several."""
        parts = [self.whole] if kind == WHOLE else [p for p in self.parts if p.kind == kind]
        found = {self.text[p.start : p.end] for p in [p for p in parts if p.sure] or parts}
        return found.pop() if len(found) == 1 else None

    @property
    def currency(self) -> str:
        """The sign that its first number was typed with."""
        spans = (with_unit(self.text, p.start, p.end) for p in self.parts if p.kind == NUMBER)
        return next((currency_of(self.text[start:end]) for start, end in spans), "")


def blanks_of(masked: Masked, credentials: Iterable[int] = ()) -> list[Blank]:
    """One for each blank of the view, in order. `masked` comes from `Mask.explain`, and
    `credentials` are numbers of its tokens."""
    starts = {masked.query.tokens[i].start for i in credentials}
    parts, blanks = list(parts_of(masked)), []
    text, pairs = masked.query.text, zip(masked.types, masked.query.tokens, strict=True)
    for private, group in groupby(pairs, lambda pair: pair[0] is not None):
        if private:
            run = list(group)
            start, end = _without_punctuation(run, text)
            inside = tuple(part for part in parts if part.start < end and start < part.end)
            start = min([start, *(part.start for part in inside)])
            end = max([end, *(part.end for part in inside)])
            credential = any(token.start in starts for _, token in run)
            blanks.append(
                Blank(text, Part(*with_unit(text, start, end), WHOLE), inside, credential)
            )
    return blanks


def _without_punctuation(run: list[tuple[str | None, Token]], text: str) -> tuple[int, int]:
    """The marks at the ends of a run are hidden with it, but mostly belong to the sentence."""
    own = [token for kind, token in run if token.is_word or kind not in (ATTACHED, BETWEEN)]
    start, end = (own or [run[0][1]])[0].start, (own or [run[-1][1]])[-1].end
    is_open = text.count("(", start, end) > text.count(")", start, end)
    return start, end + (is_open and text[end : end + 1] == ")")


def parts_of(masked: Masked) -> Iterator[Part]:
    proper = set(capitalised(masked.query))
    for kind, tokens in _values(masked):
        words = [token for token in tokens if token.is_word]
        if not words or kind in (BETWEEN, ATTACHED):
            continue
        has_digit = any(character.isdigit() for token in words for character in token.word)
        if kind in ("NUMBER", "SPELLED") or (has_digit and kind not in _WITH_STRAY_DIGITS):
            yield Part(*with_marks(masked.query.text, words[0].start, words[-1].end), NUMBER)
        elif kind in _MAY_BE_NAMES and not has_digit:
            words = _without_plain_ends(words)
            sure = kind == "PERSON" or not proper.isdisjoint(words)
            yield Part(words[0].start, stem_end(words[-1]), NAME, sure)
        else:
            yield Part(words[0].start, words[-1].end, WHOLE)


def capitalised(query: Query) -> list[Token]:
    """The words that have a capital although they do not start a sentence."""
    pairs = zip(query.tokens, query.tokens[1:], strict=False)
    return [token for last, token in pairs if last.word not in ".?!:" and token.cased[0].isupper()]


def stem_end(token: Token) -> int:
    """Where the word ends, without a possessive."""
    return token.end - 2 * token.word.endswith("'s")


def titles(masked: Masked) -> list[int]:
    """The tokens of each title that stands before a name: "Dr.", or "Mr. and Mrs."."""
    tokens, found = masked.query.tokens, list[int]()
    words = [token.word for token in tokens]
    start = 0
    while start < len(words):
        end = start
        while end < len(words) and (
            words[end] in _TITLES
            or (end > start and words[end] == "." and words[end - 1] in _TITLES)
            or (
                end > start and words[end] in ("and", "&") and _TITLES & {*words[end + 1 : end + 2]}
            )
        ):
            end += 1
        # Straight after a name it is a surname, as in "Zelda Lord", or ends a street.
        ends_a_name = start and _is_name(tokens, masked.types, start - 1)
        ends_a_name = ends_a_name and masked.types[start - 1] not in (UNLISTED, DOUBTED)
        if not ends_a_name:
            if _is_name(tokens, masked.types, end):
                found += range(start, end)
            elif end - start > 1 and words[end - 1] in _TITLES:
                found += range(start, end - 1)
        start = max(end, start + 1)
    return found


def _is_name(tokens: Sequence[Token], types: Sequence[str | None], i: int) -> bool:
    return i < len(tokens) and tokens[i].word[0].isalpha() and types[i] in _MAY_BE_NAMES


def _has_capital(token: Token) -> bool:
    return token.cased != token.cased.lower()


def _without_plain_ends(words: list[Token]) -> list[Token]:
    """From the first word with a capital, or the particles before it, to the last."""
    capitals = [i for i, token in enumerate(words) if _has_capital(token)]
    if not capitals:
        return words
    first = capitals[0]
    while first and words[first - 1].word in _PARTICLES:
        first -= 1
    return words[first : capitals[-1] + 1]


def _join_names(masked: Masked, types: _Types) -> None:
    """Give the words of one name one type, where the detectors gave them several."""
    tokens, before_names = masked.query.tokens, set(titles(masked))
    for i in reversed(range(len(tokens) - 1)):
        if tokens[i].word in _PARTICLES and types[i] and _is_name(tokens, types, i + 1):
            types[i] = types[i + 1]
    titled = False
    for i, token in enumerate(tokens):
        if i in before_names:
            types[i], titled = ATTACHED, True
        elif not _is_name(tokens, types, i):
            inner = token.word == "-" or (token.word == "." and len(tokens[i - 1].word) == 1)
            if titled := titled and inner and token.glued and _is_name(tokens, types, i + 1):
                types[i] = "PERSON"
        elif titled and (_has_capital(token) or token.word in _PARTICLES or i - 1 in before_names):
            types[i] = "PERSON"
        else:
            titled = False
            last = tokens[i - 1]
            joins = token.word in _PARTICLES | _SUFFIXES or last.word in _PARTICLES
            if i and (joins or token.word.startswith(_ELIDED)) and _is_name(tokens, types, i - 1):
                types[i] = types[i - 1]


def _values(masked: Masked) -> list[tuple[str, list[Token]]]:
    """Runs of one type. A mark inside a value, as in 1,200.50 or Jean-Luc, does not end it."""
    tokens, types = masked.query.tokens, list(masked.types)
    for i in range(1, len(tokens) - 1):
        # A cue such as "account" can claim the area code of a phone number.
        if types[i] and types[i - 1] == types[i + 1] == "PHONE" and tokens[i].word.isdigit():
            types[i] = "PHONE"
        joins = tokens[i].glued and tokens[i + 1].glued and not tokens[i].is_word
        alike = tokens[i - 1].word[-1].isdigit() == tokens[i + 1].word[0].isdigit()
        if joins and alike and all(types[i - 1 : i + 2]):
            kind = types[i + 1] if types[i - 1] == ATTACHED else types[i - 1]
            types[i - 1 : i + 2] = [kind] * 3
    _join_names(masked, types)
    runs = groupby(zip(types, tokens, strict=True), lambda pair: pair[0])
    return [(kind, [token for _, token in run]) for kind, run in runs if kind is not None]
