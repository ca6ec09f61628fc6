"""How every run ends: its parts are described, measured and put in place of the old bundle."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pwcmoe.bundle.config import BUILT_IN_LIST, Config
from pwcmoe.bundle.guarantee import Guarantee
from pwcmoe.bundle.layout import DETECTORS, OWN_NER
from pwcmoe.bundle.manifest import Manifest, Source, TrainingRecord, Verdict
from pwcmoe.bundle.schema import (
    CODEBOOK,
    EDGE,
    STATION,
    TWIN,
    Contract,
    Worlds,
    describe_parts,
    in_twin,
    sha256,
    short_digest,
)
from pwcmoe.bundle.store import Bundle
from pwcmoe.bundle.terms import terms_file
from pwcmoe.bundle.writing import BUNDLE, Files, contract_file, part_file, write_files
from pwcmoe.data.datasets import Example
from pwcmoe.mask.built_in import built_in
from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.languages import load_language
from pwcmoe.mask.policy import Policy
from pwcmoe.mask.stored import ner_files
from pwcmoe.training.job import Job, source_name
from pwcmoe.training.split import Split, file_source

Measure = Callable[[Path, Sequence[Example], Sequence[Example], Policy | None], Verdict]
"""From a bundle's folder, its training and held-out rows, and the run's policy."""


class NewEdge(NamedTuple):
    codebook: Codebook
    files: Files
    facts: Mapping[str, Any] = {}
    """What its part says that the config does not."""


@dataclass(frozen=True, kw_only=True)
class Exported:
    config: Config
    labels: Sequence[str] = ()
    edge: NewEdge | Bundle
    """Or the bundle whose contract and edge are kept."""
    station: Files
    station_facts: Mapping[str, Any] = field(default_factory=dict)
    """Fields of the station's part that the settings do not give."""
    twin: "Exported | None" = None
    """The same before it learned the held-out rows."""


def write_bundle(
    job: Job,
    exported: Exported,
    source: Source,
    *,
    guarantee: Guarantee | None = None,
    measure: Measure | None = None,
    split: Split | None = None,
    held_out: Sequence[int] | None = None,
) -> Manifest:
    """`split` is the training and the held-out rows, for the verdict."""
    record = _record(job, exported, source, guarantee)

    def write(**results: Any) -> None:
        own = record.model_copy(update={"every_row": exported.twin is not None})
        write_files(folder, _files(job, exported, own, results))
        if exported.twin is not None:
            files = _files(job, exported.twin, record, results)
            write_files(folder, {in_twin(name): content for name, content in files.items()})

    with BUNDLE.replacing(job.out) as folder:
        write()
        if split is not None and measure is not None:
            measured = folder if exported.twin is None else folder / TWIN
            verdict = measure(measured, *split, job.policy)
            write(verdict=verdict, **_where_rows_were(job, split, held_out))
        return Bundle(folder).manifest


def _where_rows_were(job: Job, split: Split, held_out: Sequence[int] | None) -> dict[str, Any]:
    """One of several files may later come alone, and then the seed cannot split it again."""
    if len(job.files) == 1:
        return {"held_out": held_out and tuple(held_out)}
    held = set(split[1])
    numbers = held_out or (n for n, example in enumerate(job.examples()) if example in held)
    return {"held_out": tuple(numbers), "files": tuple(map(file_source, job.files))}


def write_edge(job: Job, exported: Exported, folder: Path) -> Bundle:
    """A new edge with no station yet, so that the rest of a run can use it as a device would."""
    assert isinstance(exported.edge, NewEdge)
    record = _record(job, exported, Source(name=source_name(job.data)), None)
    write_files(folder, _edge_files(job, exported, exported.edge, record)[1])
    return Bundle(folder)


def _record(
    job: Job, exported: Exported, source: Source, guarantee: Guarantee | None
) -> TrainingRecord:
    config = exported.config.model_dump()
    return TrainingRecord(
        preset=job.preset, config=config, data=source, seed=job.seed, guarantee=guarantee
    )


def _files(job: Job, exported: Exported, record: TrainingRecord, results: dict[str, Any]) -> Files:
    """Only the station's record gets the `results`."""
    if isinstance(exported.edge, Bundle):
        fingerprint, edge = exported.edge.contract.fingerprint, exported.edge.device_files()
    else:
        fingerprint, edge = _edge_files(job, exported, exported.edge, record)
    *_, station = describe_parts(record.model_copy(update=results), tuple(exported.labels))
    facts = dict(exported.station_facts)
    if isinstance(station, Worlds):
        facts["salt"] = secrets.token_hex(16)
    described = part_file(STATION, station.model_copy(update=facts), fingerprint, exported.station)
    return edge | exported.station | described


def _edge_files(
    job: Job, exported: Exported, edge: NewEdge, record: TrainingRecord
) -> tuple[str, Files]:
    uplink, downlink, part, _ = describe_parts(record, tuple(exported.labels))
    codebook, language = edge.codebook.to_json(), load_language(exported.config.language)
    contract = Contract(
        language=language.code,
        codebook_sha256=sha256(codebook),
        codebook_credit=language.credit if exported.config.word_list == BUILT_IN_LIST else None,
        uplink=uplink,
        downlink=downlink,
        labels=tuple(exported.labels),
    )
    if contract.carries_vectors:
        space = short_digest({name: sha256(content) for name, content in edge.files.items()})
        contract = contract.model_copy(update={"vector_space": space})
    fingerprint, manifest = contract_file(contract)
    files = edge.files | _own_ner(job.policy) | terms_file(job.terms)
    files |= {path: built_in(language.code).read(name) for path, name in DETECTORS.items()}
    without_digest = record.data.model_copy(update={"rows_mac": None})
    facts = {
        **edge.facts,
        "policy": job.policy and job.policy.sealed().model_dump(mode="json"),
        "record": record.model_copy(update={"data": without_digest}),
    }
    files |= part_file(EDGE, part.model_copy(update=facts), fingerprint, files)
    return fingerprint, manifest | {CODEBOOK: codebook} | files


def _own_ner(policy: Policy | None) -> Files:
    """A device cannot be expected to have the trainer's folders."""
    if policy is None or (folder := policy.ner_folder) is None:
        return {}
    return {
        f"{OWN_NER}/{name}": Path(folder, name).read_bytes() for name in ner_files(Path(folder))
    }
