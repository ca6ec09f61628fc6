"""Take updates on a device. Nothing here is given a query, or is called by one."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from pwcmoe.bundle.store import Bundle
from pwcmoe.errors import PwcmoeError, UpdateError
from pwcmoe.outputs import write_whole
from pwcmoe.progress import log
from pwcmoe.updates.archive import Unpacked
from pwcmoe.updates.header import HEADER_BYTES, MAX_BODY_BYTES, TARGETS, Header
from pwcmoe.updates.keys import check_signature
from pwcmoe.updates.loosening import loosened
from pwcmoe.updates.settings import Updates

_T = TypeVar("_T")


class Updater(Generic[_T]):
    """`current` is what `open_edge` made of the newest edge, and is replaced in one step.

    Each update is kept as it was signed, under a name of its own, and is checked again at each
    start. So processes share the folder without a lock, and none can put back an older one.
    """

    def __init__(
        self, updates: Updates, shipped: Bundle, open_edge: Callable[[Bundle], _T]
    ) -> None:
        updates.check_protected()
        if updates.every_s is not None and updates.url is None:
            raise PwcmoeError("updates with every_s need a url")
        self._updates, self._open, self._bundle = updates, open_edge, shipped
        self._lock, self._stopped = threading.Lock(), threading.Event()
        # An update that was taken and then damaged may be newer than the edge that runs.
        self.serial = self._newest = updates.shipped_serial
        if not self._restore():
            self.current: _T = open_edge(shipped)

    def update(self, update: bytes | None = None) -> bool:
        """Fetch the channel's update, unless it is given. Tells whether there is a new edge."""
        with self._lock:
            restored = self._restore()
            try:
                return self._take(update) or restored
            except (PwcmoeError, OSError) as error:
                raise UpdateError(f"the update was not taken: {error}") from None

    def start(self, every_s: float, first_s: float) -> None:
        timer = threading.Thread(
            target=self._run, args=[every_s, first_s], name="pwcmoe-updates", daemon=True
        )
        timer.start()

    def close(self) -> None:
        self._stopped.set()

    def _run(self, every_s: float, wait_s: float) -> None:
        due_s = time.monotonic() + wait_s
        while not self._stopped.wait(wait_s):
            try:
                if self.update():
                    log.info("Took update %d", self.serial)
            except UpdateError as error:
                log.warning("%s", error)
            # On a fixed beat: how long a check took, on a device busy with queries, must not show.
            wait_s = (due_s - time.monotonic()) % every_s

    def _take(self, update: bytes | None) -> bool:
        if update is None:
            from pwcmoe.updates.fetching import fetch

            if (header := self._if_new(fetch(self._updates, HEADER_BYTES))) is None:
                return False
            update = fetch(self._updates, HEADER_BYTES + header.body_bytes + 1)
        if (header := self._if_new(update)) is None:
            return False
        bundle, edge = self._opened(header.body(update))
        (folder := self._updates.kept_in).mkdir(0o700, parents=True, exist_ok=True)
        name = f"{header.channel}.{header.serial}.{update[:HEADER_BYTES][-4:].hex()}.update"
        write_whole(folder / name, update)
        self._swap(header, bundle, edge)
        for older, path in self._kept():
            if older.serial < header.serial:
                with suppress(OSError):
                    path.unlink()
        return True

    def _restore(self) -> bool:
        """From an earlier run, or from another process."""
        for header, path in self._kept():
            if header.serial <= self.serial:
                break
            self._newest = max(self._newest, header.serial)
            try:
                self._swap(header, *self._opened(header.body(path.read_bytes())))
                return True
            except (PwcmoeError, OSError) as error:
                log.warning("the kept update %s is not used: %s", path, error)
        return False

    def _kept(self) -> list[tuple[Header, Path]]:
        """Newest first. One whose key is no longer pinned counts for nothing, not even its serial,
        which a thief of that key may have set too high to pass."""
        found = []
        for path in self._updates.kept_in.glob(f"{self._updates.channel}.*.*.update"):
            with suppress(UpdateError, OSError), path.open("rb") as file:
                found.append((self._believed(file.read(HEADER_BYTES)), path))
        return sorted(found, key=lambda kept: -kept[0].serial)

    def _swap(self, header: Header, bundle: Bundle, edge: _T) -> None:
        self.current, self._bundle = edge, bundle
        self.serial, self._newest = header.serial, max(self._newest, header.serial)

    def _believed(self, update: bytes) -> Header:
        header = Header.parse(update)
        check_signature(update, self._updates.keys)
        if header.channel != self._updates.channel:
            raise UpdateError(f"it is for another channel, {header.channel!r}")
        if header.target != TARGETS["python"]:
            raise UpdateError("it is for another kind of edge than Python's")
        return header

    def _if_new(self, update: bytes) -> Header | None:
        header = self._believed(update)
        if header.serial < self._newest:
            raise UpdateError(
                f"it is an older revision: its serial is {header.serial}, and this device has had "
                f"{self._newest}"
            )
        if header.body_bytes > MAX_BODY_BYTES:
            raise UpdateError(f"it is over the limit of {MAX_BODY_BYTES >> 20} MiB")
        return header if header.serial > self.serial else None

    def _opened(self, body: bytes) -> tuple[Bundle, _T]:
        try:
            (bundle := Unpacked(body)).check_classifies()
            # First, so that no detector which a refused policy names is loaded.
            if not (ways := loosened(self._bundle, bundle)):
                return bundle, self._open(bundle)
        except Exception as error:
            cause = error if isinstance(error, PwcmoeError | OSError) else type(error).__name__
            raise UpdateError(f"its edge does not open: {cause}") from None
        raise UpdateError(f"it would loosen this device's policy, since it {' and '.join(ways)}")
