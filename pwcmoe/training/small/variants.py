"""Queries that no one wrote: near the user's rows, and far from them."""

import random
import string
from collections.abc import Sequence
from itertools import groupby

from torch import Tensor

from pwcmoe.data.fakes import Fakes
from pwcmoe.mask.languages import Language
from pwcmoe.mask.tokens import Query

Words = list[str]
Labelled = tuple[Words, int]
_NEIGHBOURS = 12
# Commoner words hold a sentence together, and say little of its subject.
_GRAMMAR_ZIPF = 5.7
_REWORDED = 2
_SIGNS = "$€£%#@*+=?!.👍🙂"


def words_of(text: str) -> Words:
    return [token.word for token in Query(text).tokens]


def wording(text: str) -> tuple[str, ...]:
    """Equal for two texts that a model reads alike."""
    return tuple(words_of(text))


def is_subject(word: str, language: Language) -> bool:
    entry = language.words.get(word)
    return word.isalpha() and (entry is None or entry.zipf < _GRAMMAR_ZIPF)


class Synonyms:
    """The words that the encoder puts nearest to a word."""

    def __init__(self, known: Words, meanings: Tensor) -> None:
        self._known, self._meanings = known, meanings
        self._numbers = {word: number for number, word in enumerate(known)}
        self._found: dict[str, Words] = {}

    def __call__(self, word: str) -> Words:
        if word not in self._numbers or not word.isalpha():
            return [word]
        if word not in self._found:
            likeness = self._meanings @ self._meanings[self._numbers[word]]
            best = likeness.topk(min(_NEIGHBOURS, len(likeness))).indices.tolist()
            self._found[word] = [self._known[number] or word for number in best]
        return self._found[word]


class Variants:
    def __init__(self, language: Language, seed: int) -> None:
        self._language, self.rng = language, random.Random(seed)
        self._any = [w for w, entry in language.words.items() if entry.kind != "person"]

    def near(self, rows: Sequence[Labelled], count: int, synonyms: Synonyms) -> list[Words]:
        """Rows with words changed for like ones, with words left out, or joined to another."""
        rng, made = self.rng, []
        by_label = {k: [w for w, _ in g] for k, g in groupby(sorted(rows, key=_label), _label)}
        for _ in range(count):
            words, label = rng.choice(rows)
            if (draw := rng.random()) < 0.5:
                other = rng.choice(by_label[label]) if draw < 0.25 else rng.choice(rows)[0]
                cut = rng.uniform(0.25, 0.75)
                words = words[: round(cut * len(words))] + other[int(cut * len(other)) :]
            changed = [rng.choice(synonyms(w)) if rng.random() < 0.2 else w for w in words]
            dropped = rng.choice((0, 0.1, 0.4))
            made.append([word for word in changed if rng.random() >= dropped] or words)
        return made

    def reworded(self, words: Words, synonyms: Synonyms) -> Words:
        """With a few of its words left out, changed for like ones, or swapped."""
        rng, share = self.rng, min(_REWORDED / len(words), 0.25)
        changed = [rng.choice(synonyms(w)) if rng.random() < share else w for w in words]
        i = rng.randrange(len(changed))
        if rng.random() < 0.3:
            changed = changed[i:] + changed[:i]
        return [word for word in changed if rng.random() >= share] or words

    def far(self, rows: Sequence[Labelled], count: int) -> list[Words]:
        """Rows with any words in place of their subject, as in "my dog is lost", and noise."""
        rng, made = self.rng, []
        for _ in range(count):
            words, share = rng.choice(rows)[0], rng.choice((0.4, 0.7, 1))
            if rng.random() < 0.1:
                made.append([self._noise() for _ in range(rng.choice((1, 1, 2, 3)))])
            else:
                swaps = (self._is_subject(word) and rng.random() < share for word in words)
                made.append([self._other() if s else w for w, s in zip(words, swaps, strict=True)])
        return made

    def about(
        self, name: Words, topic: Words, frames: Sequence[Words], synonyms: Synonyms
    ) -> Words:
        """A sentence with a label's name, and words of its `topic`, in place of its own subject."""
        rng, words = self.rng, list(self.rng.choice(frames))
        said = [rng.choice(synonyms(w)) if rng.random() < 0.4 else w for w in name]
        said = [word for word in said if rng.random() < 0.8]
        if rng.random() < 0.5:
            rng.shuffle(said)
        places = [i for i, word in enumerate(words) if self._is_subject(word)]
        places = [i for i in places if rng.random() < 0.75] or [len(words) - 1]
        # The nearest words of a topic are the likeliest.
        slots = {i: [topic[int(len(topic) * rng.random() ** 3)]] for i in places}
        for i, word in zip(sorted(rng.choices(places, k=len(said))), said, strict=True):
            slots[i] = [*slots[i], word] if slots[i][0] in said else [word]
        return [new for i, word in enumerate(words) for new in slots.get(i, [word])]

    def _is_subject(self, word: str) -> bool:
        return is_subject(word, self._language)

    def _other(self) -> str:
        """Common words are the likelier."""
        return self._any[int(len(self._any) * self.rng.random() ** 2)]

    def _noise(self) -> str:
        rng = self.rng
        if rng.random() < 0.25:
            return rng.choice(_SIGNS)
        letters = rng.choice((string.ascii_lowercase, string.ascii_lowercase, string.digits))
        return "".join(rng.choices(letters, k=rng.choice((1, 1, 3, 4, 5, 6, 8))))


def everyday_queries(fakes: Fakes, each: int) -> list[list[str]]:
    """Up to `each` from every frame of the language's `sentences.txt`."""
    frames = [s for s in fakes.language.read("sentences.txt").splitlines() if s[0] != "#"]
    endings = ("", "", "?", ".")
    return [
        sorted({fakes.choose(f) + fakes.rng.choice(endings) for _ in range(each)}) for f in frames
    ]


def _label(row: Labelled) -> int:
    return row[1]
