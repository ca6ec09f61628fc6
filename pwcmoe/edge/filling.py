"""Fill the blanks of a reply as it arrives. Where the value is in doubt, nothing is filled."""

from collections.abc import Callable

from pwcmoe.privacy.blanks import Blank
from pwcmoe.privacy.signs import append, before_marks
from pwcmoe.wire.references import UNKNOWN, find_references, settled


class Filler:
    """`blank_of` gives the blank that the station knows by a number, if there is one."""

    def __init__(self, blank_of: Callable[[int], Blank | None]) -> None:
        self._blank_of, self._pending, self._shown = blank_of, "", 0
        self.heard = ""
        """The reply as the station wrote it."""
        self.filled = ""
        self.unfilled: list[str] = []

    def add(self, piece: str, *, last: bool = False) -> str:
        """The new filled text. "[1" is held back, since "2]" may follow, and so is "$", since a
        value's sign may go before it."""
        text = self._pending + piece
        end = len(text) if last else settled(text)
        text, self._pending = text[:end], text[end:]
        self.heard += text
        # One pass, so that a value which looks like a reference is left as it was typed.
        position = 0
        for found in find_references(text):
            self.filled += text[position : found.start]
            blank, position = self._blank_of(found.number), found.end
            if blank is not None and (value := blank.value(found.kind)) is not None:
                self.filled = append(self.filled, value, blank.currency)
            else:
                self.filled += UNKNOWN
                self.unfilled.append(text[found.start : found.end])
        self.filled += text[position:]
        return self.flush() if last else self._show(before_marks(self.filled))

    def flush(self) -> str:
        """The filled text that was held back. A reference that was cut off stays unshown."""
        return self._show(len(self.filled))

    def _show(self, end: int) -> str:
        start, self._shown = self._shown, max(self._shown, end)
        return self.filled[start:end]
