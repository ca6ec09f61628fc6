"""Open a bundle and read its files, each checked against its part."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from pwcmoe.bundle import format1
from pwcmoe.bundle.manifest import Manifest, TrainingRecord
from pwcmoe.bundle.schema import (
    CODEBOOK,
    EDGE,
    FORMAT_VERSION,
    MANIFEST,
    PART,
    STATION,
    TWIN,
    Contract,
    EdgePart,
    Experts,
    Part,
    StationPart,
    Worlds,
    in_twin,
    intact,
    own_digest,
)
from pwcmoe.errors import BundleError, PwcmoeError
from pwcmoe.mask.codebook import Codebook

BUILT_IN = Path(__file__).parent / "banking77"
_P = TypeVar("_P", bound=Part)
_T = TypeVar("_T")


class Bundle:
    """A model's folder. `edge/` or `station/` may be absent, and is opened only if it is used."""

    def __init__(self, path: str | Path | None = None) -> None:
        self.path = BUILT_IN if path is None else Path(path)
        self._edge_1: EdgePart | None = None
        self._station_1: StationPart | None = None
        try:
            data = (self.path / MANIFEST).read_bytes()
        except OSError as error:
            raise BundleError(
                f"{self.path} is not a bundle: {MANIFEST}: {error.strerror}"
            ) from None
        with self._understanding(MANIFEST):
            self.contract = self._open(json.loads(data))
        self.labels = self.contract.labels
        self.fingerprint = int(self.contract.fingerprint, 16)

    @cached_property
    def codebook(self) -> Codebook:
        return Codebook.from_json(self.read(CODEBOOK))

    @cached_property
    def edge(self) -> EdgePart:
        return self._edge_1 or self._part(EDGE, TypeAdapter(EdgePart))

    @cached_property
    def station(self) -> StationPart:
        # A station that was trained later stands beside the old manifest, which devices keep.
        if self._station_1 is not None and not self.locate(f"{STATION}/{PART}").exists():
            return self._station_1
        return self._part(STATION, TypeAdapter[StationPart](StationPart))

    @property
    def parts(self) -> dict[str, Part]:
        """Those that are in the folder."""
        return {name: getattr(self, name) for name in (EDGE, STATION) if self._has(name)}

    @cached_property
    def record(self) -> TrainingRecord:
        """How the station was trained, or the edge if there is no station."""
        return (self.station if self._has(STATION) else self.edge).record

    @cached_property
    def manifest(self) -> Manifest:
        record, parts = self.record, self.parts
        station, checksums = parts.get(STATION), {CODEBOOK: self.contract.codebook_sha256}
        for part in parts.values():
            checksums |= part.checksums
        with self._understanding(PART):
            return Manifest(
                format_version=self.contract.format_version,
                fingerprint=self.contract.fingerprint,
                revision=station.revision if station else None,
                preset=record.preset,
                config=record.known_config,
                labels=self.labels,
                new_labels=station.labels[len(self.labels) :]
                if isinstance(station, Experts)
                else (),
                data=record.data,
                seed=record.seed,
                verdict=record.verdict,
                guarantee=record.guarantee,
                checksums=checksums,
            )

    @property
    def twin(self) -> "Bundle | None":
        """A bundle of the same run that has not learned the held-out rows, if there is one."""
        if not self.record.every_row:
            return self
        needed = map(in_twin, (MANIFEST, EDGE, STATION))
        return Bundle(self.path / TWIN) if all((self.path / n).exists() for n in needed) else None

    def locate(self, name: str) -> Path:
        shared = self.path.parent / in_twin(name)
        return shared if self.path.name == TWIN and shared.exists() else self.path / name

    @property
    def classifies(self) -> bool:
        return self.contract.downlink != "text"

    def check_classifies(self) -> None:
        if not self.classifies:
            raise PwcmoeError(f"{self.path} was trained to reply, and has no labels")

    def check_needs_no_ledger(self) -> None:
        if isinstance(self.station, Worlds):
            raise PwcmoeError(
                f"{self.path} is a PAC bundle, whose station part answers only against a ledger: "
                "run `pwcmoe serve --ledger FILE`, and reach it with --station"
            )

    def read(self, name: str) -> bytes:
        part, data = name.partition("/")[0], self._bytes(name)
        expected = self.contract.codebook_sha256
        if name != CODEBOOK:
            expected = getattr(self, part).checksums.get(name)
        if (written := intact(data, expected)) is None:
            raise self._damaged(f"{name} fails its checksum")
        return written

    def verify(self) -> dict[str, int]:
        """Check every file of the parts that are present, and give each part's size in bytes."""
        self.read(CODEBOOK)
        if (self.path / TWIN).is_dir():
            Bundle(self.path / TWIN).verify()
        return {k: sum(len(self.read(n)) for n in part.checksums) for k, part in self.parts.items()}

    def device_files(self) -> dict[str, bytes]:
        """The contract and the edge."""
        checked = {name: self.read(name) for name in (CODEBOOK, *self.edge.checksums)}
        if self._edge_1:
            return checked | {MANIFEST: format1.without_digest(self._bytes(MANIFEST))}
        return checked | {name: self._bytes(name) for name in (MANIFEST, f"{EDGE}/{PART}")}

    def _open(self, stored: dict[str, Any]) -> Contract:
        if (version := stored["format_version"]) not in (1, FORMAT_VERSION):
            raise BundleError(
                f"{self.path} has bundle format {version}, and this pwcmoe reads up to format "
                f"{FORMAT_VERSION}; upgrade pwcmoe"
            )
        true = format1.fingerprint(stored) if version == 1 else own_digest(stored, "fingerprint")
        if stored["fingerprint"] != true:
            raise self._damaged(f"{MANIFEST} does not match its fingerprint")
        if version == 1:
            contract, self._edge_1, self._station_1 = format1.read_parts(stored)
            return contract
        return self._intact(MANIFEST, TypeAdapter(Contract), stored)

    def _part(self, part: str, kinds: TypeAdapter[_P]) -> _P:
        name = f"{part}/{PART}"
        with self._understanding(name):
            stored = json.loads(self._bytes(name))
            if stored["revision"] != own_digest(stored, "revision"):
                raise self._damaged(f"{name} does not match its revision")
        found = self._intact(name, kinds, stored)
        if not all(file.startswith(f"{part}/") and ".." not in file for file in found.checksums):
            raise self._damaged(f"{name} lists a file outside its folder")
        if found.contract != self.contract.fingerprint:
            raise BundleError(
                f"the {part} part of {self.path} was made for the contract {found.contract}, "
                f"not {self.contract.fingerprint}"
            )
        return found

    def _intact(self, name: str, kinds: TypeAdapter[_T], stored: dict[str, Any]) -> _T:
        """It matches its digest, so what cannot be understood is new and not damaged."""
        try:
            return kinds.validate_python(stored)
        except ValueError:
            raise BundleError(
                f"{self.path / name} is of a kind that this version lacks; upgrade pwcmoe"
            ) from None

    def _has(self, part: str) -> bool:
        return any(self.locate(part).glob("[!.]*"))

    def _bytes(self, name: str) -> bytes:
        part, slash, _ = name.partition("/")
        try:
            return self.locate(name).read_bytes()
        except OSError as error:
            if slash and not self._has(part):
                raise BundleError(f"{self.path} has no {part} part") from None
            raise self._damaged(f"{name}: {error.strerror}") from None

    @contextmanager
    def _understanding(self, name: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise self._damaged(f"{name} cannot be understood") from None

    def _damaged(self, how: str) -> BundleError:
        return BundleError(f"{self.path} is damaged: {how}")
