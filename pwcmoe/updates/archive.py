"""The body of an update for Python: a zip of the files that `export` would write."""

import io
import os
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Mapping

from pwcmoe.bundle.store import Bundle
from pwcmoe.errors import BundleError
from pwcmoe.updates.header import MAX_BODY_BYTES

_MAX_UNPACKED_BYTES = 4 * MAX_BODY_BYTES


def packed(files: Mapping[str, bytes]) -> bytes:
    with zipfile.ZipFile(body := io.BytesIO(), "w") as archive:
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name], zipfile.ZIP_DEFLATED)
    return body.getvalue()


class Unpacked(Bundle):
    """In a folder of this process's own, which lasts as long as the object. So no other process
    that takes an update can change or remove a file under it."""

    def __init__(self, body: bytes) -> None:
        folder = tempfile.mkdtemp(prefix="pwcmoe-update-")
        weakref.finalize(self, _remove, folder, os.getpid())
        try:
            with zipfile.ZipFile(io.BytesIO(body)) as archive:
                if sum(file.file_size for file in archive.infolist()) > _MAX_UNPACKED_BYTES:
                    raise BundleError(f"it unpacks to over {_MAX_UNPACKED_BYTES >> 20} MiB")
                # This keeps every name inside the folder.
                archive.extractall(folder)
        except (zipfile.BadZipFile, zlib.error):
            raise BundleError("its archive is damaged") from None
        super().__init__(folder)


def _remove(folder: str, owner: int) -> None:
    """A forked child leaves it to its parent."""
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
