"""Open a bundle and read its files, each checked against the manifest."""

import hashlib
import json
from collections import Counter
from pathlib import Path

from pwcmoe.bundle.manifest import FORMAT_VERSION, MANIFEST, Manifest, fingerprint
from pwcmoe.errors import BundleError, PwcmoeError
from pwcmoe.privacy.codebook import Codebook

BUILT_IN = Path(__file__).parent / "banking77"
CODEBOOK = "codebook.json"


class Bundle:
    """A model's folder. Either of its parts, `edge/` and `station/`, may be absent."""

    def __init__(self, path: str | Path | None = None) -> None:
        self.path = BUILT_IN if path is None else Path(path)
        self.manifest = _read_manifest(self.path)
        self.config = self.manifest.config
        self.labels = self.manifest.labels
        self.fingerprint = int(self.manifest.fingerprint, 16)
        self.codebook = Codebook.from_json(self.read(CODEBOOK))

    def check_classifies(self) -> None:
        if self.config.task != "classify":
            raise PwcmoeError(f"{self.path} was trained to reply, and has no labels")

    def needs_ledger(self) -> PwcmoeError:
        return PwcmoeError(
            f"{self.path} is a PAC bundle, whose station part answers only against a ledger: "
            "run `pwcmoe serve --ledger FILE`, and reach it with --station"
        )

    def read(self, name: str) -> bytes:
        path = self.path / name
        try:
            data = path.read_bytes()
        except OSError as error:
            if not path.parent.exists():
                raise BundleError(f"{self.path} has no {path.parent.name} part") from None
            raise BundleError(f"{self.path} is damaged: {name}: {error.strerror}") from None
        if hashlib.sha256(data).hexdigest() != self.manifest.checksums.get(name):
            raise BundleError(f"{self.path} is damaged: {name} fails its checksum")
        return data

    def verify(self) -> dict[str, int]:
        """Check every file of the parts that are present, and give each part's size in bytes."""
        sizes: Counter[str] = Counter()
        for name in self.manifest.checksums:
            if (part := name.rpartition("/")[0]) and (self.path / part).exists():
                sizes[part] += len(self.read(name))
        return dict(sizes)


def _read_manifest(folder: Path) -> Manifest:
    try:
        data = (folder / MANIFEST).read_bytes()
    except OSError as error:
        raise BundleError(f"{folder} is not a bundle: {MANIFEST}: {error.strerror}") from None
    try:
        stored = json.loads(data)
        if stored["format_version"] != FORMAT_VERSION:
            raise BundleError(
                f"{folder} has bundle format {stored['format_version']}, and this pwcmoe reads "
                f"format {FORMAT_VERSION}; upgrade pwcmoe"
            )
        if fingerprint(stored) != stored["fingerprint"]:
            raise BundleError(f"{folder} is damaged: {MANIFEST} does not match its fingerprint")
        return Manifest.model_validate(stored)
    except (ValueError, KeyError, TypeError):
        raise BundleError(f"{folder} is damaged: {MANIFEST} cannot be understood") from None
