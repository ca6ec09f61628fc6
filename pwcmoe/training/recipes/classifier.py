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
from pwcmoe.data.datasets import load_texts
from pwcmoe.edge.pipeline import Edge
from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.mask import Mask
from pwcmoe.model.custom_parts import BUILT_IN_PARTS, Parts
from pwcmoe.model.split import scoring_station
from pwcmoe.progress import log
from pwcmoe.training.added import Added
from pwcmoe.training.backbone import Backbone, station_encoder
from pwcmoe.training.bundling import Exported, Measure, NewEdge, write_bundle, write_edge
from pwcmoe.training.context import StationModel
from pwcmoe.training.corpus import Rows, masks_digest
from pwcmoe.training.export import expert_facts, export_stations
from pwcmoe.training.gate.fit import lenience, pack_gate, train_gate
from pwcmoe.training.gate.messages import Messages
from pwcmoe.training.gate.sending import sending, sure_above
from pwcmoe.training.gate.talk import Talk, read_talk
from pwcmoe.training.job import Job, digest_of, text_digest
from pwcmoe.training.labelled import prepare_rows
from pwcmoe.training.loop import flushing_denormals
from pwcmoe.training.small.calibration import OUTLIER_SHARE, calibrate
from pwcmoe.training.small.edge import Student, train_edge
from pwcmoe.training.small.examples import make_examples, teacher
from pwcmoe.training.small.outliers import Encode, Outliers, find_outliers, labelled
from pwcmoe.training.small.packing import Arrays, pack
from pwcmoe.training.small.predictor import train_predictor
from pwcmoe.training.small.variants import words_of
from pwcmoe.training.station_pair import train_stations
from pwcmoe.training.student.choosing import new_student, student_layers
from pwcmoe.training.unlabelled import masked_log
from pwcmoe.training.vocabulary import label_text


@dataclass(frozen=True)
class Classifier:
    job: Job
    measure: Measure | None
    parts: Parts = BUILT_IN_PARTS
    public: str | Path | None = None
    """More text on other subjects, from which `unsure` is learned."""
    asides: str | Path | None = None
    """What users write beside a request, on any subject."""
    codebook: Codebook | None = None
    """That of an older bundle, whose contract is then kept."""
    outlier_share: float = OUTLIER_SHARE

    @flushing_denormals()
    def train(self) -> Manifest:
        job, config = self.job, self.job.config
        split, labels, codebook, rows, source = data = prepare_rows(job, self.codebook)
        backbone = Backbone(config.backbone, config.revisions)
        for_station, encode = station_encoder(config, backbone), teacher(backbone, job.processor)
        outliers = find_outliers(job, rows, encode, self.public)
        other = None if config.out_of_scope is None else labels.index(config.out_of_scope)
        talk = self._talk(rows, other, outliers, encode)
        mask = Mask(codebook, job.policy, language=config.language)
        logged, corrections = (
            masked_log(job, [*split[0], *split[1]], mask),
            len(job.traffic.corrections),
        )
        examples = make_examples(job, rows, outliers, labels, codebook, encode, logged, corrections)
        # The edge's experts learn no scraps. Behind the gate, those would only cost them accuracy.
        scraps = map(mask.explain, talk.scraps(len(rows.asides), job.seed))
        rows = rows._replace(asides=[*rows.asides, *scraps])
        aside_views = [masked.view(codebook) for masked in rows.asides]

        torch.manual_seed(job.seed)
        student = Student(config, examples, len(labels))
        width = student.edge.kinds.embedding_dim
        encoder, pieces = for_station.encoder(codebook, config) if config.encoder else (None, None)
        side = scoring_station(config, encoder or width, len(labels), self.parts)
        teachers = list[StationModel]()
        if pieces and (layers := student_layers(config, len(split[0] + split[1]), len(labels))):
            teachers.append(StationModel(side, pieces))
            side, pieces = new_student(side, pieces, layers, config)
        # A resumed run must find the twin as it was, so the final model is a second one.
        students, sides = (student, copy.deepcopy(student)), (side, copy.deepcopy(side))
        trained = nn.ModuleList([*students, *sides, *(each.side for each in teachers)])
        trained.to(job.processor).eval()
        texts = text_digest(self.public), digest_of(talk, masks_digest(logged), corrections)
        loop = job.loop(trained, *data.identity, *self.parts.sources, *texts)

        packed, parts = [], (examples.training, examples.training.joined(examples.held_out))
        held_out = [
            row.masked.view(codebook).indices for row in rows.validation if row.label != other
        ]
        typed = [row.masked for row in rows.training + rows.validation]
        names = [words_of(label_text(label)) for label in labels]
        added = [Added(examples, part, len(labels), job) for part in parts]
        for each, part, more, start in zip(students, parts, added, (None, student), strict=True):
            train_edge(each, examples, part, config, loop, more.spread, start)
            train_predictor(each.edge, part, aside_views, config, loop)
            arrays = pack(
                each.edge, examples, [*part.own, *part.near, *examples.log], len(codebook)
            )
            requests = [row for row in examples.public(part.own) if row[1] != other]
            near = [words for words, _ in examples.public(more.for_the_gate(other))]
            messages = Messages(job, [*requests, *more.corrected(other)], talk, codebook, near)
            train_gate(each.gate, arrays, messages, config, loop, start.gate if start else None)
            if start is None:
                lenient = lenience(each.gate, arrays, held_out)
            sure = sure_above(more.scarcity)
            queries = [words for words, _ in requests]
            arrays |= sending(queries, names, codebook, examples.meanings, config, sure, typed)
            packed.append(arrays | pack_gate(each.gate, arrays, messages, lenient))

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
        train_stations(
            stations,
            edges[0],
            rows,
            outliers,
            labels,
            config,
            loop,
            parts=self.parts,
            teacher=next(iter(teachers), None),
            added=[more.for_the_station() for more in added],
        )
        strangers = list(map(" ".join, outliers.held_out))
        asides = [masked.query.text for masked in rows.asides]
        merge = calibrate(
            edges[0],
            stations[0],
            split[1],
            strangers,
            asides,
            job,
            added[0].scarcity,
            self.outlier_share,
        )

        log.info("Exporting")
        exported = export_stations(sides, pieces, tables, config)
        twin, final = (
            replace(described(arrays | merge), station=station, station_facts=expert_facts(side))
            for arrays, station in zip(packed, exported, strict=True)
        )
        both = replace(final, twin=twin)
        return write_bundle(job, both, source, measure=self.measure, split=split)

    def _talk(self, rows: Rows, other: int | None, outliers: Outliers, encode: Encode) -> Talk:
        """The rows of the label for what is out of scope, `other`, ask for nothing."""
        texts = [] if self.asides is None else load_texts(self.asides)
        own = labelled(rows.training + rows.validation)
        requests = [words for words, label in own if label != other]
        strangers = [words for words, label in labelled(rows.training) if label == other]
        others = [*outliers.sentences, *strangers]
        return read_talk(self.job, requests, encode, others, list(map(words_of, texts)))


def _opened(job: Job, exported: Exported) -> Edge:
    with tempfile.TemporaryDirectory() as folder:
        return Edge(write_edge(job, exported, Path(folder)))
