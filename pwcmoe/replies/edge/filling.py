"""Fill the blanks of a text as it arrives. Where the value is in doubt, or would be part of an
address, nothing is filled. The result is the same however the text is cut into pieces."""

import re
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from os.path import commonprefix

from pwcmoe.mask.signs import MAX_MARKS, append, before_marks
from pwcmoe.replies.edge.blanks import Blank
from pwcmoe.replies.edge.markup import REACH, SPACES, AddressGuard
from pwcmoe.replies.reasoning import WithoutReasoning
from pwcmoe.replies.references import UNKNOWN, Reference, ReferenceReader

_WORD = re.compile(f"[^{SPACES}]{{0,{REACH}}}")


@dataclass(frozen=True, slots=True)
class Fill:
    written: str
    """What stands for the value in the text."""
    value: str | None = field(repr=False)
    currency: str = ""
    credential: bool = False
    typed: bool = False
    """The word that it stands in is one that the user typed, marks and all."""


class FilledText:
    """Text and values go in, in order, and what can be shown comes out."""

    def __init__(self, guard: AddressGuard | None = None) -> None:
        self.unfilled: list[str] = []
        self.credentials: list[tuple[int, int]] = []
        """Where in the text each was filled in."""
        self._length = 0
        self._waiting: deque[str | Fill] = deque()
        self._ahead, self._ahead_lengths = "", deque[int]()
        """What has been read of the word after the first that waits, and each part's share."""
        self._guard, self._shown = guard or AddressGuard(), list[str]()
        self._end, self._marks = "", ""
        """The end of what is shown, and the marks after it, which a value's sign may go before."""

    @property
    def text(self) -> str:
        return "".join(self._shown)

    def add(self, parts: Iterable[str | Fill], *, last: bool = False) -> str:
        """The new text. A value is held back until the end of its word shows it is no address."""
        self._waiting.extend(filter(None, parts))
        first = len(self._shown)
        while self._waiting:
            if isinstance(part := self._waiting[0], str):
                self._write(self._marks + part)
            elif (after := self._rest_of_word(last)) is not None:
                self._fill(part, after)
            else:
                break
            self._waiting.popleft()
            if self._ahead_lengths:
                self._ahead = self._ahead[self._ahead_lengths.popleft() :]
        if last:
            self._show(self._marks)
            self._marks = ""
        return "".join(self._shown[first:])

    def _rest_of_word(self, last: bool) -> str | None:
        for part in islice(self._waiting, 1 + len(self._ahead_lengths), None):
            if len(self._ahead) >= REACH:
                break
            text = part if isinstance(part, str) else "".join((part.value or UNKNOWN).split())
            found = _WORD.match(text)
            assert found is not None
            if found.end() < len(text):
                return self._ahead + found[0]
            self._ahead += text
            self._ahead_lengths.append(len(text))
        return self._ahead if last or len(self._ahead) >= REACH else None

    def _fill(self, fill: Fill, after: str) -> None:
        if fill.value is not None:
            before = self._end + self._marks
            joined = (
                before + fill.value if fill.typed else append(before, fill.value, fill.currency)
            )
            joined = joined[len(self._end) :]
            kept = commonprefix([self._marks, joined[: -len(fill.value)]])  # noqa: RUF071
            self._show(kept)
            self._marks, joined = self._marks[len(kept) :], joined[len(kept) :]
            if self._guard.admits(joined, after, fill.typed):
                if fill.credential:
                    self.credentials.append((self._length, self._length + len(joined)))
                self._write(joined)
                return
        self.unfilled.append(fill.written)
        self._write(self._marks + UNKNOWN)

    def _write(self, text: str) -> None:
        settled = max(before_marks(self._end + text) - len(self._end), 0)
        self._show(text[:settled])
        self._marks = text[settled:]

    def _show(self, text: str) -> None:
        self._shown.append(text)
        self._guard.add(text)
        self._length += len(text)
        self._end = (self._end + text)[-MAX_MARKS:]


class Filler:
    """For a model's reply. `blank_of` gives the blank that it knows by a number, if any."""

    def __init__(self, blank_of: Callable[[int], Blank | None]) -> None:
        self._blank_of, self._heard = blank_of, list[str]()
        self._reasoning, self._references = WithoutReasoning(), ReferenceReader()
        self.filled = FilledText()
        self.characters = 0
        """How many it has been given, less those of reasoning."""

    @property
    def heard(self) -> str:
        """The reply as the model wrote it, less its reasoning. No value has a part in this."""
        return "".join(self._heard)

    def add(self, piece: str, *, last: bool = False) -> str:
        """The new filled text."""
        text = self._reasoning.add(piece, last=last)
        self.characters += len(text)
        return self._fill(self._references.add(text, last=last), last)

    def break_off(self) -> str:
        """The filled text that was held back. A reference that was cut off stays unshown."""
        return self._fill(self._references.break_off(), True)

    def _fill(self, parts: list[str | Reference], last: bool) -> str:
        self._heard += (part if isinstance(part, str) else part.written for part in parts)
        return self.filled.add(map(self._with_value, parts), last=last)

    def _with_value(self, part: str | Reference) -> str | Fill:
        if isinstance(part, str):
            return part
        if (blank := self._blank_of(part.number)) is None:
            return Fill(part.written, None)
        return Fill(part.written, blank.value(part.kind), blank.currency, blank.credential)
