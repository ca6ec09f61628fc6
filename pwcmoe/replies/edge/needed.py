"""Which positions of a public view a reply needs: those that the gate keeps, and short answers."""

import re
import tomllib
from collections.abc import Container, Iterator, Sequence, Set
from itertools import takewhile

from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.languages import codes, load_language
from pwcmoe.mask.view import BLANK, PublicView

_WORDS = "answers.toml"
_SENTENCE_ENDS, _CLAUSE_ENDS = frozenset(".!?"), frozenset(".!?,;:")
_MAX_ANSWER_WORDS, _MAX_VALUE_WORDS = 5, 10


class Needed:
    """A gate judges a turn alone, and a classifier's takes "yes", "the second one" or a refusal
    for no request."""

    def __init__(self, codebook: Codebook, language: str, task_words: Container[int]) -> None:
        self._words, lists = codebook.words, {}
        if language in codes() and (load_language(language).folder / _WORDS).exists():
            lists = tomllib.loads(load_language(language).read(_WORDS))
        self._fragments, self._statements, self._negations = (
            frozenset(lists.get(kind, "").split())
            for kind in ("fragments", "statements", "negations")
        )
        self._plain = self._fragments | self._statements
        self._of_the_task = self._plain.union(
            self._negations, (word for i, word in enumerate(codebook.words) if i in task_words)
        )

    def __call__(self, view: PublicView, kept: Sequence[int], last_reply: str) -> list[int]:
        """`kept` are the gate's positions, and `last_reply` is as the station wrote it."""
        words = ["" if index == BLANK else self._words[index] for index in view.indices]
        needed = set(kept)
        for stretch in _dropped(words, set(kept)):
            said = [words[i] for i in stretch if words[i][:1].isalnum()]
            allowed = self._plain if self._negations.isdisjoint(said) else self._of_the_task
            if allowed.issuperset(said) and (said or any(not words[i] for i in stretch)):
                needed.update(stretch)
        opening = list(takewhile(lambda word: word not in _SENTENCE_ENDS, words))
        if "?" in last_reply and self._answers(opening, last_reply):
            needed.update(range(len(opening)))
        # A blank takes in the full stop after it, so the gate may count it with the next sentence.
        beside = {j for i in kept if words[i][:1].isalnum() for j in (i - 1, i + 1)}
        return [i for i, word in enumerate(words) if i in needed or (i in beside and not word)]

    def _answers(self, opening: Sequence[str], question: str) -> bool:
        """A value with a few of the task's words, as in "send it to [ ]"; or a few words that are
        no statement, and of which at most one is news to the station."""
        if not (said := [word for word in opening if word[:1].isalnum()]):
            return False
        gives_a_value = "" in opening and said[0] not in self._statements
        if gives_a_value and len(said) <= _MAX_VALUE_WORDS and self._of_the_task.issuperset(said):
            return True
        known = self._fragments.union(re.findall(r"[\w']+", question.casefold()))
        is_short = len(said) <= _MAX_ANSWER_WORDS and self._statements.isdisjoint(said)
        return is_short and len(set(said) - known) <= 1


def _dropped(words: Sequence[str], kept: Set[int]) -> Iterator[range]:
    """The runs of positions that are not `kept`, cut after the end of each clause."""
    start = 0
    for i, word in enumerate(words):
        if i in kept or word in _CLAUSE_ENDS or i == len(words) - 1:
            yield range(start, i if i in kept else i + 1)
            start = i + 1
