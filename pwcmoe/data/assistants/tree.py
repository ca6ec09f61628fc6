"""The JSON and YAML files of a folder or a zip, which is never unpacked to disk."""

import io
import os
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, BinaryIO

from pwcmoe import file_limits
from pwcmoe.data import documents, files
from pwcmoe.errors import PwcmoeError

Name = PurePosixPath
"""A file's place within its tree."""
_Source = Callable[[], AbstractContextManager[BinaryIO]]
DOCUMENT_SUFFIXES = (".json", *documents.YAML_SUFFIXES)
_NOT_THE_USERS = ("__MACOSX", "__pycache__", "node_modules", "site-packages")
_ENCRYPTED = 1


@dataclass(frozen=True)
class Tree:
    path: Path
    sources: Mapping[Name, _Source]
    """How to open each file, in the order of their names."""
    encoding: str | None
    quiet: bool
    """Say nothing of encodings."""

    def __iter__(self) -> Iterator[Name]:
        return iter(self.sources)

    def __contains__(self, name: Name) -> bool:
        return name in self.sources

    def under(self, folder: Name) -> list[Name]:
        return [name for name in self if name.is_relative_to(folder)]

    def document(self, name: Name) -> "Document":
        path, most = self.path / name, file_limits.MAX_DOCUMENT_CHARACTERS
        with (
            self.sources[name]() as file,
            files.decoded(file, path, self.encoding, max_line=most, quiet=self.quiet) as lines,
        ):
            if name.suffix.lower() == ".json":
                # An export that failed. Empty YAML is common, and means no harm.
                if not (first := next(lines, "")):
                    raise PwcmoeError(f"{path} is empty")
                return Document(path, documents.parse_json(path, chain([first], lines)))
            return Document(path, documents.parse_yaml_stream(path, lines))


@dataclass(frozen=True)
class Document:
    path: Path
    """For messages."""
    value: Any


@contextmanager
def open_tree(path: Path, encoding: str | None, *, quiet: bool = False) -> Iterator[Tree]:
    def tree(sources: Mapping[Name, _Source]) -> Tree:
        return Tree(path, dict(sorted(sources.items())), encoding, quiet)

    if path.is_dir():
        yield tree(_in_folder(path))
        return
    with files.open_binary(path) as file:
        with _undamaged(path):
            archive = zipfile.ZipFile(file)
        with archive:
            yield tree(_in_zip(path, archive))


def _is_passed_over(part: str) -> bool:
    return part.startswith(".") or part in _NOT_THE_USERS


def _check_count(path: Path, count: int) -> None:
    if count > file_limits.MAX_FILES:
        raise PwcmoeError(f"{path} holds over {file_limits.MAX_FILES:,} files")


def _in_folder(path: Path) -> dict[Name, _Source]:
    def refuse(error: OSError) -> None:
        raise PwcmoeError(f"cannot read {error.filename}: {error.strerror}")

    found: dict[Name, _Source] = {}
    visited, count = set[str](), 0
    for folder, folders, names in os.walk(path, onerror=refuse, followlinks=True):
        # A link may lead back to a folder above it.
        if (real := os.path.realpath(folder)) in visited or "pyvenv.cfg" in names:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not _is_passed_over(name))
        _check_count(path, count := count + len(names) + len(folders))
        for file in (Path(folder, name) for name in names if not _is_passed_over(name)):
            if file.is_file():
                found[Name(file.relative_to(path).as_posix())] = partial(files.open_binary, file)
    return found


def _in_zip(path: Path, archive: zipfile.ZipFile) -> dict[Name, _Source]:
    _check_count(path, len(archive.infolist()))
    members: dict[Name, zipfile.ZipInfo] = {}
    for member in archive.infolist():
        # Windows has written zips with its own separator.
        written = PureWindowsPath(member.filename)
        if written.anchor or ".." in written.parts:
            raise PwcmoeError(f"{path} names a file outside itself")
        if member.filename.endswith(("/", "\\")) or any(map(_is_passed_over, written.parts)):
            continue
        if members.setdefault(Name(written.as_posix()), member) is not member:
            raise PwcmoeError(f"{path} holds {written.as_posix()} twice")
    # A project's trained models are large, and are never opened.
    read = [m for name, m in members.items() if name.suffix.lower() in DOCUMENT_SUFFIXES]
    file_limits.check_unpacked(path, sum(m.file_size for m in read), path.stat().st_size)
    return {name: partial(_unpacked, path, archive, m) for name, m in members.items()}


def _unpacked(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> BinaryIO:
    if member.flag_bits & _ENCRYPTED:
        raise PwcmoeError(f"{path} has a password; unpack it, and name the folder")
    if stat.S_ISLNK(member.external_attr >> 16):
        raise PwcmoeError(f"{path / member.filename} is a link, which is not followed")
    # zipfile unpacks the other methods with no bound.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise PwcmoeError(f"{path} is not packed with deflate; unpack it, and name the folder")
    with _undamaged(path), archive.open(member) as content:
        # No more than it declares, which has been checked. If there is more, its checksum fails.
        return io.BytesIO(content.read(member.file_size + 1))


@contextmanager
def _undamaged(path: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, ValueError):
        raise PwcmoeError(f"{path} is a damaged zip file; download it again") from None
