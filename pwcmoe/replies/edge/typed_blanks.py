"""A chat's blanks, such as `[PERSON 1]`: how a model may spell them, and filling them in."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from pwcmoe.mask.signs import currency_of
from pwcmoe.replies.edge.chat_guard import ChatGuard
from pwcmoe.replies.edge.filling import Fill, FilledText
from pwcmoe.replies.edge.markup import REACH, SPACE

MAX_TYPE_CHARACTERS = 32
_INSIDE = r"[ ]?[A-Za-z][A-Za-z_ \\-]{0,40}+[:#]{0,2}[ ]?[0-9]{1,6}[ ]?"
# A model changes case, escapes the brackets for Markdown, or loses them.
WRITTEN = re.compile(
    rf"\\\[{_INSIDE}\\\]|[\[\uff3b\u3010]{_INSIDE}[\]\uff3d\u3011]"
    r"|(?:\[|(?<![\w\[]))[A-Z][A-Z_]{1,31}+[ ][0-9]{1,6}+(?:\]|(?!\w))"
)
# The end of a text that more text could still turn into a blank.
BEGUN = re.compile(
    r"(?:\\?[\[\uff3b\u3010][\w \\:#-]{0,54}|\\|(?<!\w)[A-Z][A-Z_]{0,31}(?:[ ][0-9]{0,6})?)\Z"
)
_LONGEST = 64
# In a word as it is compared with the user's, a blank is its number between two such marks.
_MARK = "\ue000"
_LEADING = re.compile(r"""(?:[\w.]*+[="'`(*{]|(?<=["']):)*+""")
_TRAILING = ".,;:!?)]}\"'`*"


class Label(NamedTuple):
    type: str
    """Its letters alone, in capitals."""
    number: int

    @classmethod
    def of(cls, written: str) -> "Label":
        return cls(re.sub("[^A-Z]", "", written.upper()), int(re.sub("[^0-9]", "", written)))


class Secrets:
    """What each blank of one request stands for, and the `texts` that were sent. `names` are the
    tools' names and keys that were sent with a blank in them, and how each was typed."""

    def __init__(
        self, values: Mapping[Label, str], texts: Iterable[str], names: Mapping[str, str]
    ) -> None:
        self.values, self._texts, self.names = values, texts, names

    def parts(self, text: str, start: int = 0) -> Iterator[str | tuple[str, Label]]:
        """The text between its blanks, and each blank as it is written."""
        for found in WRITTEN.finditer(text, start):
            if (label := Label.of(found[0])) in self.values:
                yield text[start : found.start()]
                yield found[0], label
                start = found.end()
        yield text[start:]

    @cached_property
    def marked_texts(self) -> set[str]:
        return {"".join(map(_marked, self.parts(text))) for text in set(self._texts)}

    @cached_property
    def typed_words(self) -> set[str]:
        """Each word that holds a blank, and each folder that leads to one."""
        words = (word for text in self.marked_texts for word in SPACE.split(text) if _MARK in word)
        return {form for word in words for form in _forms(word) if _MARK in form}


class ChatFiller:
    """Fills one text as it arrives. The result is the same however it is cut into pieces."""

    def __init__(self, secrets: Secrets, *, code: bool = False) -> None:
        self._secrets, self.guard = secrets, ChatGuard(code=code)
        self._filled = FilledText(self.guard)
        self._before, self._pending = " ", ""
        self._word: list[str] = []
        self._held: list[str | tuple[str, Label]] = []
        """The last word, and its parts from its first blank on."""
        self._sources = [] if code else list(secrets.marked_texts)
        """The texts that were sent and that start as this one has, up to `_compared`."""
        self._compared, self._since = 0, list[str]()

    def add(self, piece: str, *, last: bool = False) -> str:
        """The new text. After a `last` piece, another text may begin."""
        text = self._before + self._pending + piece
        end = len(text) if last else _settled(text)
        shown = [self._take(part) for part in self._secrets.parts(text[:end], 1)]
        self._before, self._pending = " " if last else text[end - 1], text[end:]
        if last:
            shown.append(self._end_word() + self._filled.add((), last=True))
        return "".join(shown)

    def _take(self, part: str | tuple[str, Label]) -> str:
        if not isinstance(part, str):
            self._word.append(_marked(part))
            self._held.append(part)
            return ""
        first, *others = SPACE.split(part)
        self._word.append(first)
        shown, rest = "", part[len(first) :]
        if self._held:
            self._held.append(first)
        else:
            shown = self._filled.add([first])
        if others:
            shown += self._end_word() + self._filled.add([rest])
            self._since.append(rest[: len(rest) - len(others[-1])])
            self._word.append(others[-1])
        return shown

    def _end_word(self) -> str:
        word, held = "".join(self._word), self._held
        self._word, self._held = [], []
        self._since.append(word)
        if not held:
            return ""
        self.guard.trusting = self._repeats_a_text()
        typed = [form for form in _forms(word) if form in self._secrets.typed_words]
        # Of a path, only the blanks in the folders that the user typed count as typed.
        count = max((form.count(_MARK) // 2 for form in typed), default=0)
        parts: list[str | Fill] = []
        for part in held:
            if isinstance(part, str):
                parts.append(part)
                continue
            value, as_typed = self._secrets.values[part[1]], self.guard.trusting or count > 0
            parts.append(Fill(part[0], value, currency_of(value), typed=as_typed))
            count -= 1
        return self._filled.add(parts, last=True)

    def _repeats_a_text(self) -> bool:
        new, start, self._since = "".join(self._since), self._compared, []
        self._compared = end = start + len(new)
        self._sources = [
            text
            for text in self._sources
            if text.startswith(new, start) and (len(text) == end or SPACE.match(text, end))
        ]
        return bool(self._sources)


def _settled(text: str) -> int:
    """The length of the text before anything that may be the start of a longer blank."""
    begun = BEGUN.search(text, max(len(text) - _LONGEST, 1))
    return begun.start() if begun else len(text)


def _marked(part: str | tuple[str, Label]) -> str:
    return part if isinstance(part, str) else f"{_MARK}{part[1].number}{_MARK}"


def _forms(word: str) -> list[str]:
    """A word without the marks around it, and each start of that which ends with a slash."""
    if len(word) > REACH:
        return []
    leading = _LEADING.match(word)
    word = word[leading.end() if leading else 0 :].rstrip(_TRAILING)
    return [word, *(word[: slash.end()] for slash in re.finditer("/", word))]
