"""The secret, the belief and the spent budget, on disk before each answer leaves."""

import os
import secrets
import sqlite3
import threading
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pwcmoe.errors import PwcmoeError
from pwcmoe.pac import mechanism

FORMAT_VERSION = 1
_APPLICATION = int.from_bytes(b"pPAC")
_DEFAULT_NATS, _DEFAULT_ANSWERS = 2.0**-32, 1_000_000
# The first holds the station's revision, which in a bundle of format 1 is its fingerprint.
_COLUMNS = "fingerprint, nats_per_answer, answers, spent, secret, log_belief"


@dataclass(frozen=True)
class Ledger:
    """Where a PAC bundle's budget is kept. A new file takes the budget given here, by default a
    million answers at 2⁻³² nats each. After that the budget cannot change."""

    path: str | Path
    nats_per_answer: float | None = None
    answers: int | None = None
    """A label is one answer, and so is each token of a reply."""

    def __post_init__(self) -> None:
        if self.nats_per_answer is not None and not 2.0**-64 <= self.nats_per_answer <= 1:
            raise PwcmoeError("nats_per_answer must be from 2^-64 to 1")
        if self.answers is not None and not (
            isinstance(self.answers, int) and 0 < self.answers < 2**63
        ):
            raise PwcmoeError("answers must be a whole number, 1 or more")


class Account:
    """An open ledger, which no other can open meanwhile. Safe to share between threads."""

    revision: str
    nats_per_answer: float
    answers: int
    spent: int
    log_belief: mechanism.Doubles

    def __init__(self, ledger: Ledger, revision: str, worlds: int) -> None:
        self._path, self._lock = Path(ledger.path), threading.Lock()
        try:
            # Only a new file is opened here: closing any handle would drop this process's locks.
            with suppress(FileExistsError):
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
            self._db = sqlite3.connect(self._path, 0, isolation_level=None, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            raise PwcmoeError(f"cannot open the ledger {self._path}: {cause}") from None
        try:
            self._open(ledger, revision, worlds)
        except BaseException:
            self._db.close()
            raise

    @property
    def left(self) -> int:
        return self.answers - self.spent

    def answer(self, votes: NDArray[np.integer]) -> int | None:
        """Charge for one answer and give it, or None if the budget is spent."""
        with self._lock:
            if not self.left:
                return None
            self.spent += 1
            choice, self.log_belief = mechanism.release(
                votes, self.log_belief, self._secret, self.nats_per_answer
            )
            self._write()
            return choice

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def __str__(self) -> str:
        return (
            f"{self.spent:,} of {self.answers:,} answers spent, at {self.nats_per_answer:.3g} nats "
            "each. Bound on membership inference when all are spent: "
            f"{mechanism.describe_bound(self.answers * self.nats_per_answer)}"
        )

    def _open(self, ledger: Ledger, revision: str, worlds: int) -> None:
        db, path = self._db, self._path
        try:
            db.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = EXTRA")
            db.execute("BEGIN EXCLUSIVE")
            if not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                self._create(ledger, revision, worlds)
            db.execute("COMMIT")
            if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
                raise sqlite3.DatabaseError
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) != FORMAT_VERSION:
                raise PwcmoeError(f"{path} has ledger format {version}; upgrade pwcmoe")
            ((*row, checksum),) = db.execute(f"SELECT {_COLUMNS}, checksum FROM ledger").fetchall()
            if checksum != _checksum(row):
                raise sqlite3.DatabaseError
        except (sqlite3.Error, ValueError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise PwcmoeError(f"another station has the ledger {path} open") from None
            raise PwcmoeError(f"{path} is damaged, read-only or not a ledger") from None
        self.revision, self.nats_per_answer, self.answers, self.spent, self._secret = row[:5]
        self.log_belief = np.frombuffer(row[5], "<f8")
        if self.revision != revision:
            raise PwcmoeError(f"{path} is the ledger of the revision {row[0]}, not of {revision}")
        for name in ("nats_per_answer", "answers"):
            if getattr(ledger, name) not in (None, stored := getattr(self, name)):
                raise PwcmoeError(f"{path} was made with {name} = {stored}, which cannot change")

    def _create(self, ledger: Ledger, revision: str, worlds: int) -> None:
        self._path.chmod(0o600)
        self._db.execute(f"PRAGMA application_id = {_APPLICATION}")
        self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        self._db.execute(f"CREATE TABLE ledger (id INTEGER PRIMARY KEY, {_COLUMNS}, checksum)")
        self.revision, self._secret = revision, secrets.randbelow(worlds)
        self.nats_per_answer = ledger.nats_per_answer or _DEFAULT_NATS
        self.answers = ledger.answers or _DEFAULT_ANSWERS
        self.spent = 0
        self.log_belief = mechanism.prior(worlds)
        self._write()

    def _write(self) -> None:
        belief = self.log_belief.astype("<f8").tobytes()
        budget = [float(self.nats_per_answer), self.answers, self.spent]
        row = [self.revision, *budget, self._secret, belief]
        self._db.execute(
            "REPLACE INTO ledger VALUES (1, ?, ?, ?, ?, ?, ?, ?)", [*row, _checksum(row)]
        )


def _checksum(row: list[object]) -> int:
    # SQLite would not notice a flipped bit in a value, which could refund the budget.
    return zlib.crc32(repr(row).encode())
