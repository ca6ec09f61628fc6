"""Open a user's file, as bytes or as text."""

import codecs
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import BinaryIO, TextIO

from pwcmoe.errors import PwcmoeError
from pwcmoe.file_limits import MAX_LINE_CHARACTERS
from pwcmoe.progress import log

_BLOCK_BYTES = _PIECE_CHARACTERS = 1 << 20
# One-byte code pages cannot be told apart by a few accents, so only Western Windows is tried.
_ENCODINGS = (
    "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be cp1252".split()
)
_HEAD_BYTES = 8_000_000


def require(module: str, package: str, path: Path) -> None:
    """A device's install may lack the package that reads a format."""
    try:
        import_module(module)
    except ImportError:
        raise PwcmoeError(f"reading {path} needs {package}: run pip install {package}") from None


@contextmanager
def open_binary(path: Path) -> Iterator[BinaryIO]:
    try:
        source = sys.stdin.fileno() if str(path) == "-" else path
        file = open(source, "rb", _BLOCK_BYTES, closefd=source is path)  # noqa: SIM115
    except OSError as error:
        raise PwcmoeError(f"cannot read {path}: {error.strerror}") from None
    with file:
        yield file


class _Text(io.TextIOWrapper):
    """Refuses a line that is too long before all of it is in memory."""

    def __init__(self, file: BinaryIO, encoding: str, path: Path, max_line: int) -> None:
        super().__init__(file, encoding, newline="")
        self._path, self._max_line, self._number = path, max_line, 0

    def __next__(self) -> str:  # type: ignore[override]
        self._number += 1
        # In pieces, since one emoji makes a string take four bytes for every character.
        pieces, size = [], 0
        while piece := self.readline(_PIECE_CHARACTERS):
            pieces.append(piece)
            if (size := size + len(piece.rstrip("\r\n"))) > self._max_line:
                problem = f"a line is over {self._max_line:,} characters"
                raise PwcmoeError(f"{self._path}, row {self._number}: {problem}")
            if piece[-1] in "\r\n":
                break
        if not (line := "".join(pieces)):
            raise StopIteration
        if self._number == 1:
            if _full_of_nuls(line):
                raise UnicodeError
            return line.removeprefix("\ufeff") or "\n"
        return line


@contextmanager
def open_text(
    path: Path, encoding: str | None, *, max_line: int = MAX_LINE_CHARACTERS, quiet: bool = False
) -> Iterator[TextIO]:
    """Open a file, or standard input for `-`, to iterate over its lines with their ends."""
    with (
        open_binary(path) as file,
        decoded(file, path, encoding, max_line=max_line, quiet=quiet) as text,
    ):
        yield text


@contextmanager
def decoded(
    file: BinaryIO, path: Path, encoding: str | None, *, max_line: int, quiet: bool
) -> Iterator[TextIO]:
    named = encoding is not None
    # A pipe cannot be read twice, and each of its lines is wanted as it arrives.
    encoding = encoding or (_detected(file) if file.seekable() else "utf-8")
    try:
        encoding = codecs.lookup(encoding).name.removesuffix("-sig")
        text = _Text(file, "utf-8-sig" if encoding == "utf-8" else encoding, path, max_line)
    except LookupError:
        raise PwcmoeError(f"unknown encoding '{encoding}'") from None
    if encoding != "utf-8" and not (named or quiet):
        log.warning(
            "%s is not UTF-8 and was read as %s; if that is wrong, name its --encoding",
            *(path, encoding),
        )
    try:
        with text:
            yield text
    except UnicodeError:
        raise PwcmoeError(f"{path} is not in {encoding}; name its --encoding") from None


def _detected(file: BinaryIO) -> str:
    import chardet

    head = file.read(_HEAD_BYTES)
    file.seek(-len(head), io.SEEK_CUR)
    found = chardet.detect(head, max_bytes=_HEAD_BYTES, include_encodings=_ENCODINGS)["encoding"]
    return found if found and found != "ascii" else "utf-8"


def _full_of_nuls(text: str) -> bool:
    """UTF-16 or UTF-32 that was read a byte at a time."""
    return text.count("\0") > len(text) // 4
