"""Train a station alone, for devices that keep the contract and the edge of an older bundle."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pwcmoe.bundle.config import Config
from pwcmoe.bundle.layout import Pieces
from pwcmoe.bundle.manifest import Manifest, Source
from pwcmoe.bundle.schema import STATION
from pwcmoe.bundle.store import Bundle
from pwcmoe.data.datasets import Example, hold_out
from pwcmoe.edge.masking import device_mask, stored_policy
from pwcmoe.edge.pipeline import Edge
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.codebook import Codebook
from pwcmoe.model.split import scoring_station
from pwcmoe.progress import log
from pwcmoe.training.backbone import Backbone
from pwcmoe.training.batches import map_by_length
from pwcmoe.training.bundling import Exported, Measure, write_bundle
from pwcmoe.training.context import StationModel
from pwcmoe.training.continuing import can_continue, continue_station
from pwcmoe.training.corpus import Rows, check_labels, detect, prepare, some
from pwcmoe.training.export import expert_facts, export_stations
from pwcmoe.training.job import Job, source_name, text_digest
from pwcmoe.training.loop import flushing_denormals, quick_precision
from pwcmoe.training.new_labels import fit_weights, report_asking
from pwcmoe.training.small.outliers import Outliers, find_outliers
from pwcmoe.training.small.variants import Words
from pwcmoe.training.split import (
    are_its_rows,
    by_number,
    held_out_of,
    known_split,
    rows_mac,
    split_rows,
)
from pwcmoe.training.station_pair import listed_words, train_stations
from pwcmoe.training.student.choosing import new_student, student_layers
from pwcmoe.wire.downlink import MAX_LABEL_CHARACTERS

_PRIVATE_SHARE = 0.2


@dataclass(frozen=True)
class Station:
    job: Job
    measure: Measure | None
    old: Bundle
    """The bundle that the devices have."""
    public: str | Path | None = None
    """More text on other subjects, from which `unsure` is learned."""

    def train(self) -> Manifest:
        job, old = self.job, self.old
        examples, twin = job.examples(), old.twin if STATION in old.parts else None
        kept = stored_policy(old)
        if job.policy is not None and job.policy.sealed() != (kept and kept.sealed()):
            log.warning(
                "the devices keep their own policy, so this --policy only masks the training rows; "
                "give it to them at run time too"
            )
        labels = _labels(old, examples)
        held_out, unseen = _held_out(twin, examples, job)
        before = twin if twin and unseen else old
        edge = Edge(before, job.policy)
        split = by_number(examples, held_out)
        source = Source(name=source_name(job.data), rows=len(examples), rows_mac=rows_mac(examples))

        torch.manual_seed(job.seed)
        anchor, teacher, config = None, None, job.config
        if can_continue(old, config):
            config, station, anchor = continue_station(before, config, labels, job.processor)
        else:
            station, teacher = _fresh(old, config, labels, len(examples))
        stations = station, replace(station, side=copy.deepcopy(station.side))
        trained = nn.ModuleList(each.side for each in (*stations, teacher) if each)
        trained.to(job.processor).eval()
        detected = detect(device_mask(old, job.policy, detectors_only=True), [*split[0], *split[1]])
        rows = prepare(job, split, detected, labels, edge.mask)
        _warn_of_unsent_words(rows, labels, len(old.labels))
        with flushing_denormals():
            outliers = Outliers([], [], [])
            if old.edge.kind == "small-classifier":
                outliers = find_outliers(
                    job, rows, partial(_encode, teacher or station, old.codebook), self.public
                )
            loop = job.loop(
                trained, labels, rows.digest, old.manifest.checksums, text_digest(self.public)
            )
            train_stations(
                stations, edge, rows, outliers, labels, config, loop, anchor=anchor, teacher=teacher
            )
            weights = fit_weights(station, edge, split[1], labels, job.seed, unseen=unseen)
        log.info("Exporting")
        pieces = station.reading
        assert isinstance(pieces, Pieces)
        table = torch.from_numpy(edge.local.vectors(old.codebook.words))
        exported = export_stations([each.side for each in stations], pieces, [table, table], config)
        measured, final = (
            Exported(
                config=config,
                labels=labels,
                edge=devices,
                station=files,
                station_facts={"weights": weights} | expert_facts(station.side),
            )
            for files, devices in zip(exported, (before, old), strict=True)
        )
        manifest = write_bundle(
            job,
            replace(final, twin=measured),
            source,
            measure=self.measure,
            split=split,
            held_out=held_out,
        )
        report_asking(Edge(old, job.policy), examples, labels[len(old.labels) :])
        return manifest


def _encode(station: StationModel, codebook: Codebook, queries: Sequence[Words]) -> Tensor:
    def run(chunk: list[list[int]]) -> Tensor:
        with quick_precision(station.processor):
            return F.normalize(station(chunk).vector.float()).cpu()

    return torch.stack(map_by_length(run, listed_words(queries, codebook), len, 64, "Encoding"))


def _labels(old: Bundle, examples: Sequence[Example]) -> list[str]:
    """The contract's, and then the new ones."""
    found = check_labels(examples)
    missing, new = sorted({*old.labels} - {*found}), sorted({*found} - {*old.labels})
    if len(missing) > len(old.labels) / 2:
        raise PwcmoeError(
            f"{len(missing)} of the {len(old.labels)} labels of {old.path} have no rows "
            f"({some(missing)}); give the rows of the old labels too"
        )
    if missing:
        log.warning(
            "the station will learn never to give these, which have no rows: %s", some(missing)
        )
    if any(len(label) > MAX_LABEL_CHARACTERS for label in new):
        raise PwcmoeError(
            f"a new label travels by name, of {MAX_LABEL_CHARACTERS} characters at most"
        )
    if new:
        log.info("New labels: %s", some(new))
    return [*old.labels, *new]


def _held_out(twin: Bundle | None, examples: list[Example], job: Job) -> tuple[list[int], bool]:
    """If the old rows are all here, those that were held out stay so: neither end of the `twin`
    has learned them. The rest are split as usual. Also gives whether they were."""
    numbers = {id(example): number for number, example in enumerate(examples)}
    same, held = list[Example](), list[Example]()
    if twin is not None:
        data, known = twin.record.data, {*twin.labels, *twin.manifest.new_labels}
        guesses = examples[: data.rows], [e for e in examples if e.label in known]
        same = next((rows for rows in guesses if are_its_rows(data, rows)), [])
        held = held_out_of(twin.record, same)[1] if same else []
        found = None if same else known_split(twin.record, job.files)
        if found is not None and len(found[0] + found[1]) == data.rows:
            same, held = found[0] + found[1], found[1]
    if not same:
        log.info("The edge may have learned rows that are held out now, which flatters the verdict")
    learned = set(map(id, same))
    rest = [example for example in examples if id(example) not in learned]
    held += (hold_out if same else split_rows)(rest, job.config.validation_share, job.seed)[1]
    if len(held) < 2:
        raise PwcmoeError(f"{len(examples)} rows are too few to hold any out; add more")
    return sorted(numbers[id(example)] for example in held), bool(same)


def _fresh(
    old: Bundle, config: Config, labels: list[str], rows: int
) -> tuple[StationModel, StationModel | None]:
    """A new station, and its teacher if it has one."""
    backbone = Backbone(config.station_encoder or config.backbone, config.revisions)
    encoder, pieces = backbone.encoder(old.codebook, config)
    whole = StationModel(scoring_station(config, encoder, len(labels)), pieces)
    if layers := student_layers(config, rows, len(labels)):
        return StationModel(*new_student(whole.side, pieces, layers, config)), whole
    return whole, None


def _warn_of_unsent_words(rows: Rows, labels: list[str], known: int) -> None:
    for number in range(known, len(labels)):
        flags = [
            flag for row in rows.training if row.label == number for flag in row.masked.private
        ]
        if sum(flags) > _PRIVATE_SHARE * len(flags):
            log.warning(
                "%.0f%% of the words of '%s' are private or outside the devices' codebook, so the "
                "station must tell it from the rest",
                *(100 * sum(flags) / len(flags), labels[number]),
            )
