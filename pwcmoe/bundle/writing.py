"""Turn the parts of a bundle into its files."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from pwcmoe.bundle import layout
from pwcmoe.bundle.schema import (
    CODEBOOK,
    EDGE,
    MANIFEST,
    PART,
    STATION,
    TWIN,
    Contract,
    Part,
    in_twin,
    own_digest,
    sha256,
)
from pwcmoe.bundle.store import Bundle
from pwcmoe.bundle.terms import TERMS
from pwcmoe.errors import BundleError, PwcmoeError
from pwcmoe.outputs import FolderKind

Files = dict[str, bytes]


def contract_file(contract: Contract) -> tuple[str, Files]:
    """Its fingerprint, and the manifest."""
    fingerprint, content = sealed(contract, "fingerprint")
    return fingerprint, {MANIFEST: content}


def part_file(name: str, part: Part, fingerprint: str, files: Mapping[str, bytes]) -> Files:
    """The description of a part that holds these files."""
    checksums = {file: sha256(files[file]) for file in sorted(files)}
    part = part.model_copy(update={"contract": fingerprint, "checksums": checksums})
    return {f"{name}/{PART}": sealed(part, "revision")[1]}


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def export_edge(bundle: Bundle, out: Path) -> None:
    """Write all that a device needs, and nothing of the station."""
    BUNDLE.check(out := out.resolve())
    if out.exists() and any(name.startswith(f"{STATION}/") for name in _written(out)):
        raise PwcmoeError(
            f"{out} holds a station, which the export would lose; choose another --out"
        )
    files = bundle.device_files()
    with BUNDLE.replacing(out) as folder:
        write_files(folder, files)


def sealed(value: BaseModel, key: str) -> tuple[str, bytes]:
    stored = value.model_dump(mode="json")
    stored[key] = own_digest(stored, key)
    return stored[key], f"{json.dumps(stored, indent=1)}\n".encode()


def unchanged(read: Callable[[str], bytes], names: Iterable[str]) -> Iterator[str]:
    """A file that fails its checksum may hold someone's edit, and so is no longer ours."""
    for name in names:
        with suppress(BundleError):
            read(name)
            yield name


def _written(folder: Path) -> set[str]:
    try:
        bundle = Bundle(folder)
    except BundleError:
        return set()
    names = {MANIFEST, *unchanged(bundle.read, [CODEBOOK])}
    for part in (EDGE, STATION):
        with suppress(BundleError):
            if bundle.locate(part).exists():
                names |= {
                    f"{part}/{PART}",
                    *unchanged(bundle.read, getattr(bundle, part).checksums),
                }
    return names | set(map(in_twin, _written(folder / TWIN)))


_NAMES = (CODEBOOK, TERMS, f"{EDGE}/{PART}", f"{STATION}/{PART}", *layout.FILES)
BUNDLE = FolderKind(_written, (*_NAMES, *map(in_twin, (MANIFEST, *_NAMES))))
