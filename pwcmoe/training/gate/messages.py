"""Messages as people write them, made of a team's queries and a language's talk."""

import random
from collections.abc import Callable, Sequence
from enum import IntEnum
from itertools import accumulate
from typing import NamedTuple

from pwcmoe.data.fakes import Fakes
from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.view import BLANK
from pwcmoe.training.gate.talk import Talk
from pwcmoe.training.job import Setup
from pwcmoe.training.small.phrases import Phrases
from pwcmoe.training.small.variants import Labelled, Words, is_subject


class Role(IntEnum):
    ASIDE = 0
    REQUEST = 1
    BEGINS = 2
    """The first word of a further request."""


class Message(NamedTuple):
    view: list[int]
    roles: list[Role]


_Text = list[tuple[str, Role]]
"""A private word is the empty one."""
_STOPS = (".", "?", "!")
_BARE, _ALL_ASIDE, _NEGATION = 0.22, 0.16, 0.06
_RETRACTION, _PAIR = 0.13, 0.2
_LEAD, _BESIDE, _INSIDE = 0.12, 0.3, 0.04
_PLAIN = 0.25
_AROUND = (0, 0, 1, 1, 1, 2, 3, 4, 5)
_NO_MARKS, _NO_STOP = 0.1, 0.2
_NEAR, _TERSE, _ORDER = 0.2, 0.08, 0.07
_ASKED, _ASKED_IF_FEW, _FEW_ROWS = 0.13, 0.2, 1000
_SWAPPED, _TASK_WORD, _UNREAD = 0.12, 0.04, 0.1


class Messages:
    def __init__(
        self,
        setup: Setup,
        requests: Sequence[Labelled],
        talk: Talk,
        codebook: Codebook,
        near: Sequence[Words] = (),
        *,
        negations: bool = True,
    ) -> None:
        """`requests` have the empty word for what is private, and a negative label if they have
        none. `near` are variants of them. With `negations`, a refusal or a denial is an aside."""
        self.requests, self._near = [r for r in requests if r[0]], [w for w in near if w]
        fakes = Fakes(setup.seed, setup.config.language)
        self._codebook, self._rng, language = codebook, fakes.rng, fakes.language
        self._phrases = phrases = Phrases([words for words, _ in requests], fakes)
        self._negates = negations and phrases.can_negate
        self._frames = frames = {
            kind: phrases.fillable(own, phrases.things, phrases.actions)
            for kind, own in talk.frames.items()
        }
        self._asked = _ASKED + _ASKED_IF_FEW * min(_FEW_ROWS / len(requests), 1)
        self._is_subject = {w for w in codebook.words if is_subject(w, language)}.__contains__
        self._common = [w for w in language.words if self._is_subject(w)] or [""]
        self._task = [w for words, _ in requests for w in words if self._is_subject(w)] or [""]
        self._any = list(language.words)
        self._shares = list(accumulate(10**entry.zipf for entry in language.words.values()))
        kinds: list[tuple[Callable[[], Words], int, object]] = [
            (lambda: self._varied(self._words("life")), 34, frames["life"]),
            (lambda: self._words("manners"), 9, frames["manners"]),
            (lambda: self._words("details"), 8, True),
            (lambda: self._words("reasons"), 3, True),
            (lambda: self._words("settled"), 14, frames["settled"]),
            (lambda: phrases.negation(self._rng), 10, self._negates),
            (lambda: self._varied(self._rng.choice(talk.others)), 8, talk.others),
            (lambda: self._varied(self._rng.choice(talk.own)), 14, talk.own),
            (self._babble, 12, True),
        ]
        self._asides = [make for make, weight, possible in kinds if possible for _ in range(weight)]

    def draw(self, count: int, rng: random.Random) -> list[Message]:
        self._rng = rng
        return [self._seen(self._message()) for _ in range(count)]

    def _message(self) -> _Text:
        rng = self._rng
        if (draw := rng.random()) < _BARE:
            return self._ended(self._request()[0])
        if draw < _BARE + _NEGATION and self._negates:
            negation = self._ended([(word, Role.ASIDE) for word in self._phrases.negation(rng)])
            return self._framed("leads", REQUEST=negation) if rng.random() < _LEAD else negation
        text = self._aside() if draw < _BARE + _ALL_ASIDE else self._core()
        for _ in range(rng.choice(_AROUND[:5] if draw < _BARE + _ALL_ASIDE else _AROUND)):
            aside = self._aside()
            if rng.random() < 0.15:
                aside = self._framed("beside", ASIDE=self._aside(), REQUEST=aside)
            first, second = (aside, text) if rng.random() < 0.6 else (text, aside)
            text = self._ended(first) + second
        return self._ended(text)

    def _core(self) -> _Text:
        rng, (text, label) = self._rng, self._request()
        if (draw := rng.random()) < _RETRACTION:
            dropped = [(word, Role.ASIDE) for word, _ in self._request()[0]]
            return self._framed("retractions", DROPPED=dropped, REQUEST=text)
        if draw < _RETRACTION + _PAIR:
            (text, label), (second, other) = self._request(3), self._request(3)
            if other != label or label < 0:
                second[0] = second[0][0], Role.BEGINS
            return self._framed("pairs", REQUEST=text, SECOND=second)
        if (draw := rng.random()) < _LEAD:
            return self._framed("leads", REQUEST=text)
        if draw < _LEAD + _BESIDE:
            return self._framed("beside", REQUEST=text, ASIDE=self._aside())
        if draw < _LEAD + _BESIDE + _INSIDE and len(text) > 4:
            cut = rng.randint(2, len(text) - 2)
            return self._framed("inside", HEAD=text[:cut], ASIDE=self._aside(), TAIL=text[cut:])
        return text

    def _request(self, tries: int = 2) -> tuple[_Text, int]:
        """The shortest of up to so many: beside other talk, people put a request briefly."""
        rng = self._rng
        rows = rng.choices(self.requests, k=rng.randint(1, tries))
        words, label = min(rows, key=lambda row: len(row[0]))
        if (draw := rng.random()) < _NEAR and self._near:
            words = rng.choice(self._near)
        elif rng.random() < self._asked and self._frames["asks"]:
            words, label = self._words("asks"), -1
        elif draw > 1 - _ORDER and self._phrases.actions:
            words, label = rng.choice(self._phrases.actions), -1
        elif draw < _NEAR + _TERSE and len(words) < 10:
            words = [word for word in words if self._is_subject(word)] or words
        if (draw := rng.random()) < 2 * _UNREAD:
            words, i = list(words), rng.randrange(len(words))
            if self._is_subject(words[i]):
                words[i] = "" if draw < _UNREAD else self._any_word()
            if draw < _UNREAD and len(words[i := rng.randrange(len(words))]) > 3:
                words[i] = ""
        return [(word, Role.REQUEST) for word in words], label

    def _aside(self) -> _Text:
        return [(word, Role.ASIDE) for word in self._rng.choice(self._asides)()]

    def _varied(self, words: Words) -> Words:
        """So that the gate learns the shape of an aside, and not its words by heart."""
        rng, varied = self._rng, list(words)
        for i, word in enumerate(words):
            if (draw := rng.random()) < _SWAPPED + _TASK_WORD and self._is_subject(word):
                varied[i] = self._any_word() if draw < _SWAPPED else rng.choice(self._task)
        return varied

    def _babble(self) -> Words:
        """Words as often as the language uses them, so that what is unlike all else is an aside."""
        return self._rng.choices(self._any, cum_weights=self._shares, k=self._rng.randint(4, 18))

    def _any_word(self) -> str:
        return self._common[int(len(self._common) * self._rng.random() ** 2)]

    def _words(self, kind: str) -> Words:
        words = self._phrases.fill(self._rng.choice(self._frames[kind]), self._rng)
        while "{MATTER}" in words:
            i = words.index("{MATTER}")
            words[i : i + 1] = self._varied(self._words("matters"))
        return words

    def _framed(self, kind: str, **parts: _Text) -> _Text:
        frame, text = self._words(kind), list[tuple[str, Role]]()
        if self._rng.random() < _PLAIN:
            # The plainest ways to join are the commonest by far.
            frame = min(frame, *(self._words(kind) for _ in range(5)), key=len)
        for i, word in enumerate(frame):
            if (part := parts.get(word[1:-1])) is None:
                text.append((word, Role.ASIDE))
                continue
            following = frame[i + 1] if i + 1 < len(frame) else None
            stop = len(part) > 1 and part[-1][0] in _STOPS and following is not None
            text += part[:-1] if stop else part
            if following == "." and self._rng.random() < 0.7 and stop:
                frame[i + 1] = part[-1][0]
        return text

    def _ended(self, text: _Text) -> _Text:
        """With a last mark or without, whatever the habit of the team's data."""
        word, role = text[-1]
        if self._rng.random() < _NO_STOP:
            return text[:-1] if word in _STOPS and len(text) > 1 else text
        return text if word in (*_STOPS, ",") else [*text, (self._rng.choice("..?!."), role)]

    def _seen(self, text: _Text) -> Message:
        """As the mask would leave it: a blank takes in the marks that touch it, and a lone word
        between two."""
        if self._rng.random() < _NO_MARKS:
            text = [pair for pair in text if pair[0] not in (*_STOPS, ",")] or text
        index, message = self._codebook.index, Message([], [])
        view, roles = message
        for word, role in text:
            own = index(word)
            if own == BLANK and len(view) > 1 and view[-2] == BLANK:
                roles[-2:] = [max(roles[-2:])]
                view.pop()
            if view and view[-1] == BLANK and (own == BLANK or word in _STOPS):
                roles[-1] = max(roles[-1], role)
            else:
                view.append(own)
                roles.append(role)
        return message
