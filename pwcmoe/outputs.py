"""Write files and folders whole or not at all, and replace only what pwcmoe wrote."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pwcmoe.errors import PwcmoeError


def check_folder(folder: Path) -> None:
    """Refuse a place where no file could be made, and make nothing."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise PwcmoeError(f"{nearest} is not a folder; choose another --out")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise PwcmoeError(f"cannot write in {nearest}: {error.strerror}") from None


def write_whole(path: Path, content: bytes | memoryview) -> None:
    """A write that is cut off leaves the file as it was. One that returns is on the disk."""
    scratch = path.with_name(f".pwcmoe-{secrets.token_hex(8)}.part")
    try:
        with scratch.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
        # Windows refuses to open a folder.
        with suppress(PermissionError):
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
    except OSError as error:
        raise PwcmoeError(f"cannot write {path}: {error.strerror}") from None
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def exclusive(out: Path) -> Iterator[None]:
    """Refuse a second run on the same destination. The lock ends with its process."""
    import filelock

    out.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(out.with_name(f".{out.name}.pwcmoe-lock"), blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise PwcmoeError(f"another run is writing {out}; wait, or choose another --out") from None
    try:
        yield
    finally:
        # Windows will not remove an open file, and there the lock removes it itself.
        with suppress(OSError):
            os.unlink(lock.lock_file)
        lock.release()


@dataclass(frozen=True)
class FolderKind:
    """A kind of folder that pwcmoe writes. File names are relative to it, with `/`."""

    written: Callable[[Path], Collection[str]]
    """The files that pwcmoe wrote in a folder; none if the folder is not of this kind."""
    names: Collection[str]
    """Every file that a new folder may hold."""

    def check(self, out: Path) -> None:
        """Refuse before the work what `replacing` would refuse after it."""
        check_folder(out.parent)
        if os.path.ismount(out):
            raise PwcmoeError(f"{out} is a mount point; give --out a folder inside it")
        if not os.path.lexists(out) or (out.is_dir() and not any(out.iterdir())):
            return
        if not (ours := self.written(out)):
            raise PwcmoeError(f"{out} exists and is not a model; choose another --out")
        for name in self.names:
            files = [out / part for part in Path(name).parents if not (out / part).is_dir()]
            for path in files if name in ours else [out / name, *files]:
                if os.path.lexists(path):
                    raise PwcmoeError(
                        f"{path} is not part of the model there, and the new one would replace it; "
                        "move it, or choose another --out"
                    )

    @contextmanager
    def replacing(self, out: Path) -> Iterator[Path]:
        """Yield a scratch folder that takes the place of `out` if the block succeeds.

        Files in `out` that pwcmoe did not write, such as a user's notes, are kept.
        """
        out = out.resolve()
        out.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=f".{out.name}.", dir=out.parent))
        new, old = scratch / "new", scratch / "old"
        try:
            new.mkdir()
            yield new
            for path in new.rglob("*"):
                if path.is_file():
                    with path.open("r+b") as file:
                        os.fsync(file.fileno())
            self.check(out)
            if out.exists():
                out.rename(old)
            new.rename(out)
        finally:
            if old.exists() and not out.exists():
                old.rename(out)
            elif old.exists():
                _move_the_rest(old, out, {old / name for name in self.written(old)})
            shutil.rmtree(scratch)


def _move_the_rest(old: Path, new: Path, ours: Collection[Path]) -> None:
    for path in list(old.iterdir()):
        target = new / path.name
        if path in ours or (path.is_symlink() and target.is_dir()):
            continue
        holds_ours = not path.is_symlink() and any(path in own.parents for own in ours)
        if holds_ours or target.is_dir():
            _move_the_rest(path, target, ours)
        else:
            new.mkdir(parents=True, exist_ok=True)
            path.rename(target)
