"""The ordinary classifier: a small edge, then its station, then the merge."""

import copy
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import safetensors.numpy
import torch
from torch import nn

from pwcmoe.bundle.layout import SMALL_EDGE
from pwcmoe.bundle.manifest import Manifest
from pwcmoe.edge.pipeline import Edge
from pwcmoe.model.custom_parts import BUILT_IN_PARTS, Parts
from pwcmoe.model.split import scoring_station
from pwcmoe.progress import log
from pwcmoe.training.backbone import Backbone, station_encoder
from pwcmoe.training.bundling import Exported, Measure, NewEdge, write_bundle, write_edge
from pwcmoe.training.context import StationModel
from pwcmoe.training.export import export_stations
from pwcmoe.training.job import Job, text_digest
from pwcmoe.training.labelled import prepare_rows
from pwcmoe.training.loop import flushing_denormals
from pwcmoe.training.small.calibration import calibrate
from pwcmoe.training.small.edge import Student, train_edge
from pwcmoe.training.small.examples import make_examples, teacher
from pwcmoe.training.small.outliers import find_outliers
from pwcmoe.training.small.packing import Arrays, pack
from pwcmoe.training.small.predictor import train_predictor
from pwcmoe.training.station_pair import train_stations


@dataclass(frozen=True)
class Classifier:
    job: Job
    measure: Measure | None
    parts: Parts = BUILT_IN_PARTS
    public: str | Path | None = None
    """More text on other subjects, from which `unsure` is learned."""
    asides: str | Path | None = None
    """What users write beside a request, on any subject."""

    @flushing_denormals()
    def train(self) -> Manifest:
        job, config = self.job, self.job.config
        split, labels, codebook, rows, source = data = prepare_rows(job)
        backbone = Backbone(config.backbone, config.revisions)
        for_station, encode = station_encoder(config, backbone), teacher(backbone, job.processor)
        outliers = find_outliers(job, rows, encode, self.public)
        examples = make_examples(job, rows, outliers, labels, codebook, encode)

        torch.manual_seed(job.seed)
        student = Student(config, examples, len(labels))
        width = student.edge.kinds.embedding_dim
        encoder, pieces = for_station.encoder(codebook, config) if config.encoder else (None, None)
        side = scoring_station(config, encoder or width, len(labels), self.parts)
        # A resumed run must find the twin as it was, so the final model is a second one.
        students, sides = (student, copy.deepcopy(student)), (side, copy.deepcopy(side))
        trained = nn.ModuleList([*students, *sides]).to(job.processor).eval()
        loop = job.loop(trained, *data.identity, *self.parts.sources, text_digest(self.public))

        packed, parts = [], (examples.training, examples.training.joined(examples.held_out))
        for each, part, start in zip(students, parts, (None, student), strict=True):
            train_edge(each, examples, part, config, loop, start)
            train_predictor(each.edge, part, config, loop)
            packed.append(pack(each.edge, examples, part.own + part.near, len(codebook)))

        def described(arrays: Arrays) -> Exported:
            files = {SMALL_EDGE: safetensors.numpy.save(arrays)}
            facts = {"kind": "small-classifier", "slots": tuple(examples.slots)}
            edge = NewEdge(codebook, files, facts)
            return Exported(config=config, labels=labels, edge=edge, station={})

        edges = [_opened(job, described(arrays)) for arrays in packed]
        tables = [
            torch.from_numpy(e.local.vectors(codebook.words)).to(job.processor) for e in edges
        ]
        stations = [
            StationModel(s, pieces or t.__getitem__) for s, t in zip(sides, tables, strict=True)
        ]
        train_stations(stations, edges[0], rows, outliers, labels, config, loop, parts=self.parts)
        strangers = list(map(" ".join, outliers.held_out))
        merge = calibrate(edges[0], stations[0], split[1], strangers, job)

        log.info("Exporting")
        exported = export_stations(sides, pieces, tables, config)
        twin, final = (
            replace(described(arrays | merge), station=station)
            for arrays, station in zip(packed, exported, strict=True)
        )
        both = replace(final, twin=twin)
        return write_bundle(job, both, source, measure=self.measure, split=split)


def _opened(job: Job, exported: Exported) -> Edge:
    with tempfile.TemporaryDirectory() as folder:
        return Edge(write_edge(job, exported, Path(folder)))
