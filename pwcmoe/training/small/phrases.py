"""Pieces of a team's own queries, from which remarks, refusals and denials are made."""

import random
import re
from collections.abc import Iterator, Sequence
from itertools import chain, takewhile

from pwcmoe.data.fakes import Fakes
from pwcmoe.mask.languages import Language
from pwcmoe.training.small.variants import Words, is_subject, words_of

Frame = list[str]
"""Words, and placeholders such as `{REQUEST}`."""
PLACEHOLDER = re.compile(r"(\{[A-Z]+\})")
_BRACKETS = str.maketrans("[]", "()")
_EACH = 10
_MAX_ACTION, _MAX_THING, _MAX_STATEMENT = 7, 3, 14
_OWN_DENIALS = 0.4


def frames_of(lines: Sequence[str], fakes: Fakes) -> list[Frame]:
    """As many from each line, so that one with few alternatives counts as much."""
    made = [fakes.choose(line).translate(_BRACKETS) for line in lines for _ in range(_EACH)]
    frames = {
        text: list(chain(*([p] if i % 2 else words_of(p) for i, p in enumerate(parts))))
        for text, parts in ((text, PLACEHOLDER.split(text)) for text in set(made))
    }
    return [frames[text] for text in made if frames[text]]


class Phrases:
    def __init__(self, queries: Sequence[Words], fakes: Fakes) -> None:
        language = fakes.language
        grammar, self._frames = language.settings["grammar"], dict[str, list[Frame]]()
        openings, refusing, wanting = (
            [text.split() for text in grammar[key]] for key in ("requests", "refusals", "wants")
        )
        self.things, self.actions = list[Words](), list[Words]()
        """Such as "my card", and "close my account"."""
        wanted, refused, self._denials = list[Words](), set[str](), list[Words]()
        for words in queries:
            self.actions += filter(None, map(_action, _after(words, openings)))
            starts = (i for i, word in enumerate(words) if word in grammar["determiners"])
            self.things += filter(None, (_thing(words[i:], language) for i in starts))
            rests = (rest for rest in _after(words, wanting) if rest[0] in grammar["indefinite"])
            wanted += filter(None, (_thing(rest, language) for rest in rests))
            refused.update(word for rest in _after(words, refusing) for word in rest[:2])
            self._denials += _denials(words, language)
        # What the team's own users refuse is a request of this task.
        self._unwanted = (
            [thing for thing in wanted if thing[1] not in refused],
            [action for action in self.actions if action[0] not in refused],
        )
        for kind, parts in (("refusals", self._unwanted), ("denials", (self.things, self.actions))):
            self._frames[kind] = self.fillable(frames_of(language.talk[kind], fakes), *parts)

    @staticmethod
    def fillable(frames: list[Frame], things: list[Words], actions: list[Words]) -> list[Frame]:
        lacking = {name for name, own in (("{THING}", things), ("{ACTION}", actions)) if not own}
        return [frame for frame in frames if lacking.isdisjoint(frame)]

    @property
    def can_negate(self) -> bool:
        return any(self._frames.values())

    def negation(self, rng: random.Random) -> Words:
        """A refusal of what the task offers, or a denial of a problem."""
        kind = rng.choice([kind for kind, frames in self._frames.items() if frames])
        if kind == "refusals":
            return _filled(rng.choice(self._frames[kind]), *self._unwanted, rng)
        if self._denials and rng.random() < _OWN_DENIALS:
            return rng.choice(self._denials)
        return self.fill(rng.choice(self._frames[kind]), rng)

    def fill(self, frame: Frame, rng: random.Random) -> Words:
        return _filled(frame, self.things, self.actions, rng)


def _filled(frame: Frame, things: list[Words], actions: list[Words], rng: random.Random) -> Words:
    pools = {"{THING}": things, "{ACTION}": actions}
    return [w for word in frame for w in (rng.choice(pools[word]) if word in pools else [word])]


def _after(words: Words, openings: Sequence[Words]) -> Iterator[Words]:
    """What follows the first of the `openings` at each place."""
    for i in range(len(words)):
        lengths = (len(o) for o in openings if o[0] == words[i] and words[i : i + len(o)] == o)
        if (length := next(lengths, 0)) and words[i + length :]:
            yield words[i + length :]


def _action(rest: Words) -> Words:
    clause = list(takewhile(lambda word: word[:1].isalnum(), rest))
    return clause if 2 <= len(clause) <= _MAX_ACTION else []


def _thing(words: Words, language: Language) -> Words:
    """A determiner and its nouns, short of a participle."""
    endings = tuple(language.settings["grammar"]["participles"])
    nouns = list(takewhile(lambda word: is_subject(word, language), words[1:]))
    while nouns and nouns[-1].endswith(endings):
        nouns.pop()
    return [words[0], *nouns] if 1 <= len(nouns) <= _MAX_THING else []


def _denials(words: Words, language: Language) -> list[Words]:
    """Only of a query that is one plain statement: in a longer one, a clause may be background,
    and its denial a real complaint."""
    grammar = language.settings["grammar"]
    said = words[:-1] if words and words[-1] in ".!" else words
    is_plain = all(word[:1].isalnum() and word not in grammar["not_plain"] for word in said)
    if not (is_plain and 3 <= len(said) <= _MAX_STATEMENT and said[0] in grammar["subjects"]):
        return []
    for i, word in enumerate(said):
        forms = grammar["denials"].get(word, [])
        for ending, frames in grammar["regular_denials"].items():
            if not forms and word.endswith(ending) and said[i - 1] not in grammar["determiners"]:
                stems = [s for s in (word[:-1], word.removesuffix(ending)) if s in language.words]
                forms = [frame.format(stem) for frame in frames for stem in stems[:1]]
        if forms:
            return [[*said[:i], *form.split(), *said[i + 1 :]] for form in forms]
    return []
