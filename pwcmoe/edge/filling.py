"""Fill the blanks of a reply as it arrives. Where the value is in doubt, nothing is filled."""

from collections.abc import Callable

from pwcmoe.privacy.blanks import Blank
from pwcmoe.wire.references import UNKNOWN, reference, replace, settled


class Filler:
    """`blank_of` gives the blank that the station knows by a number, if there is one."""

    def __init__(self, blank_of: Callable[[int], Blank | None]) -> None:
        self._blank_of, self._pending = blank_of, ""
        self.heard = ""
        """The reply as the station wrote it."""
        self.filled = ""
        self.unfilled: list[str] = []

    def add(self, piece: str, *, last: bool = False) -> str:
        """The new filled text. "[1" is held back, since "2]" may follow."""
        text = self._pending + piece
        end = len(text) if last else settled(text)
        self._pending = text[end:]
        # One pass, so that a value which looks like a reference is left as it was typed.
        filled = replace(text[:end], self._value)
        self.heard += text[:end]
        self.filled += filled
        return filled

    def _value(self, kind: str, number: int) -> str:
        blank = self._blank_of(number)
        if blank is not None and (value := blank.value(kind)) is not None:
            return value
        self.unfilled.append(reference(number, kind) if number else UNKNOWN)
        return UNKNOWN
