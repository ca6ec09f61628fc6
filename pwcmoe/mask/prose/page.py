"""A text while it is being masked."""

import re
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator

from pwcmoe.mask.cues import Cues
from pwcmoe.mask.prose.vocabulary import Kind, Vocabulary, stem
from pwcmoe.mask.tokens import Query

NAME, WORD, NUMBER = "NAME", "WORD", "NUMBER"
"""The types of what is private by its spelling: with a capital, without one, and with a digit."""
ORGANIZATION = "ORGANIZATION"
NAMES = frozenset((NAME, WORD, ORGANIZATION, "PERSON", "PLACE", "ADDRESS"))
MODALS = ("will", "may")
"""Names, but far more often verbs."""
_LINE_BREAK = re.compile("[\n\v\f\r\x85\u2028\u2029]+")


class Page:
    """Its lists have an entry for each token. `words` and `kinds` end in a few empty entries, so
    that a rule may look a little past either end of the text."""

    def __init__(self, text: str, vocabulary: Vocabulary, cues: Cues) -> None:
        self.query = Query(text, limit=sys.maxsize)
        self.text, self.tokens, self.sets = text, self.query.tokens, vocabulary.sets
        self.words = [stem(t.word) if "'" in t.word else t.word for t in self.tokens] + [""] * 4
        listed, guess = vocabulary.kinds.get, vocabulary.guess
        self.kinds = [
            guess(t.cased) if (kind := listed(t.word)) is None else kind for t in self.tokens
        ] + [Kind.MARK] * 4
        self.types: list[str | None] = [None] * len(self.tokens)
        self.shouted: set[int] = set()
        """Where every word has a capital, so that none tells anything."""
        self.breaks = cues.breaks(self.query)
        starts = [token.start for token in self.tokens]
        later = {bisect_left(starts, found.end()) for found in _LINE_BREAK.finditer(text)}
        self.line_starts = later | {0, len(starts)}
        self._sentence_starts = sorted({*self.line_starts, *self.breaks})

    def glued(self, i: int) -> bool:
        """Whether a token follows the one before it with no space."""
        return 0 < i < len(self.tokens) and self.tokens[i].glued

    def follows(self, i: int) -> bool:
        """Whether it follows the one before it closely, and not on a new line or in a column."""
        if not 0 < i < len(self.tokens) or i in self.line_starts:
            return False
        gap = self.text[self.tokens[i - 1].end : self.tokens[i].start]
        return self.tokens[i].glued or (len(gap) < 3 and "\t" not in gap)

    def type(self, i: int) -> str | None:
        return self.types[i] if 0 <= i < len(self.types) else None

    def is_capital(self, i: int) -> bool:
        is_upper = 0 <= i < len(self.tokens) and self.tokens[i].cased[0].isupper()
        return is_upper and i not in self.shouted

    def sentence(self, i: int) -> range:
        """The tokens of the sentence, or of the line, that holds a token."""
        after = bisect_right(self._sentence_starts, i)
        return range(self._sentence_starts[after - 1], self._sentence_starts[after])

    def hide(self, start: int, stop: int, kind: str) -> None:
        """What is private already keeps its type."""
        for i in range(start, stop):
            self.types[i] = self.types[i] or kind

    def private(self) -> list[int]:
        return [i for i, kind in enumerate(self.types) if kind]


def runs(positions: Iterable[int], continues: Callable[[int, int], bool]) -> Iterator[range]:
    """`continues` is given where the run so far stops, and the next position."""
    run = range(0)
    for i in positions:
        if run and not continues(run.stop, i):
            yield run
            run = range(0)
        run = range(run.start if run else i, i + 1)
    if run:
        yield run
