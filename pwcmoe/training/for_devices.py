"""Train a station alone, for devices that keep the contract and the edge of an older bundle."""

from collections.abc import Sequence
from functools import cache

import torch

from pwcmoe.bundle.config import Config
from pwcmoe.bundle.layout import Pieces
from pwcmoe.bundle.manifest import Manifest, Source
from pwcmoe.bundle.store import Bundle
from pwcmoe.data.datasets import Example, digest, hold_out
from pwcmoe.edge.device import Edge
from pwcmoe.edge.masking import device_mask
from pwcmoe.errors import PwcmoeError
from pwcmoe.model.aggregation import Aggregation, Head
from pwcmoe.model.sides import StationSide
from pwcmoe.model.split import encoder_experts
from pwcmoe.privacy.view import PublicView
from pwcmoe.progress import log
from pwcmoe.training.backbone import Backbone
from pwcmoe.training.context import StationModel
from pwcmoe.training.continuing import can_continue, continue_station
from pwcmoe.training.corpus import LabelledCorpus, Numbering, check_labels, detect, prepare, some
from pwcmoe.training.ending import Exported, write_bundle
from pwcmoe.training.export import export_station
from pwcmoe.training.job import Job, source_name
from pwcmoe.training.loop import flushing_denormals
from pwcmoe.training.new_labels import fit_weights
from pwcmoe.training.split import by_number, held_out_of
from pwcmoe.training.station import read_frozen, train_station
from pwcmoe.wire.downlink import MAX_LABEL_CHARACTERS

_PRIVATE_SHARE = 0.2


def train_for_devices(job: Job, old: Bundle) -> Manifest:
    edge, examples = Edge(old, job.policy), job.examples()
    if job.policy is not None and job.policy.model_dump(mode="json") != old.edge.policy:
        log.warning(
            "the devices keep their own policy, so this --policy only masks the training rows; "
            "give it to them at run time too"
        )
    labels = _labels(old, examples)
    held_out, unseen = _held_out(old, examples, job)
    split = by_number(examples, held_out)
    source = Source(name=source_name(job.data), rows=len(examples), sha256=digest(examples))

    torch.manual_seed(job.seed)
    anchor, config = None, job.config
    if can_continue(old, config):
        config, station, anchor = continue_station(old, config, labels, job.device)
    else:
        station = _fresh(old, config, labels)
    station.side.to(job.device).eval()
    detected = detect(device_mask(old, job.policy, detectors_only=True), [*split[0], *split[1]])
    corpus = prepare(job, split, detected, labels, edge.mask, Numbering(old.codebook))
    _warn_of_unsent_words(corpus, labels, len(old.labels))
    shares = cache(edge.sender.importance)

    def importance(views: Sequence[PublicView]) -> list[Sequence[float]]:
        return [shares(view) for view in views]

    with flushing_denormals():
        loop = job.loop(station.side, source.sha256, old.manifest.checksums)
        whole = read_frozen(station.read, [row.public for row in corpus.training], "Encoding")
        train_station(station, importance, corpus, config, loop, whole, anchor)
        weights = fit_weights(station, edge, split[1], labels, job.seed, unseen=unseen)
    log.info("Exporting")
    assert isinstance(station.reading, Pieces)
    files = export_station(station.side, station.reading, edge.embeddings.width, config)
    exported = Exported(config=config, labels=labels, edge=old, station=files, weights=weights)
    return write_bundle(job, exported, source, split=split, held_out=held_out)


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


def _held_out(old: Bundle, examples: list[Example], job: Job) -> tuple[list[int], bool]:
    """If the old bundle's rows are all here, those that it held out stay so: neither end has
    learned them. The rest are split as usual. Also gives whether they were."""
    record, known = old.record, {*old.labels, *old.manifest.new_labels}
    numbers = {id(example): number for number, example in enumerate(examples)}
    guesses = examples[: record.data.rows], [e for e in examples if e.label in known]
    same = next((rows for rows in guesses if digest(rows) == record.data.sha256), [])
    if not same:
        log.info("The edge may have learned rows that are held out now, which flatters the verdict")
    learned = set(map(id, same))
    rest = [example for example in examples if id(example) not in learned]
    held = held_out_of(record, same)[1] if same else []
    held += hold_out(rest, job.config.validation_share, job.seed)[1]
    if len(held) < 2:
        raise PwcmoeError(f"{len(examples)} rows are too few to hold any out; add more")
    return sorted(numbers[id(example)] for example in held), bool(same)


def _fresh(old: Bundle, config: Config, labels: list[str]) -> StationModel:
    encoder, pieces = Backbone(config.station_encoder or config.backbone).encoder(
        old.codebook, config
    )
    head = Head(encoder.width, len(labels), config.dropout)
    side = StationSide(encoder, encoder_experts(config, encoder), Aggregation(encoder.width), head)
    return StationModel(side, pieces)


def _warn_of_unsent_words(corpus: LabelledCorpus, labels: list[str], known: int) -> None:
    for number in range(known, len(labels)):
        flags = [flag for row in corpus.training if row.label == number for flag in row.private]
        if sum(flags) > _PRIVATE_SHARE * len(flags):
            log.warning(
                "%.0f%% of the words of '%s' are private or outside the devices' codebook, so the "
                "station must tell it from the rest",
                *(100 * sum(flags) / len(flags), labels[number]),
            )
