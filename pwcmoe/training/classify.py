"""The ordinary recipe: both ends, from labelled queries."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pwcmoe.bundle.layout import Pieces
from pwcmoe.bundle.manifest import Manifest, Source
from pwcmoe.data.datasets import digest, hold_out
from pwcmoe.errors import PwcmoeError
from pwcmoe.model.sides import Encoder
from pwcmoe.model.split import SplitModel
from pwcmoe.privacy.mask import Mask
from pwcmoe.progress import log
from pwcmoe.training.backbone import Backbone, station_encoder
from pwcmoe.training.batches import pad
from pwcmoe.training.calibration import calibrate
from pwcmoe.training.context import Context
from pwcmoe.training.corpus import LabelledCorpus, Numbering, check_labels, detect, prepare
from pwcmoe.training.edge import train_edge
from pwcmoe.training.ending import write_bundle
from pwcmoe.training.export import export_model
from pwcmoe.training.importance import train_predictor
from pwcmoe.training.job import Job, source_name
from pwcmoe.training.joint import train_jointly
from pwcmoe.training.loop import Loop, flushing_denormals
from pwcmoe.training.spelling import fit_spelling
from pwcmoe.training.station import read_frozen, train_station
from pwcmoe.training.vocabulary import build_codebook


def train_classifier(job: Job) -> Manifest:
    examples, config = job.examples(), job.config
    labels = check_labels(examples)
    training, validation = split = hold_out(examples, config.validation_share, job.seed)
    if len(validation) < 2:
        raise PwcmoeError(f"{len(examples)} rows are too few to hold any out; add more")
    source = Source(name=source_name(job.data), rows=len(examples), sha256=digest(examples))

    backbone = Backbone(config.backbone)
    stations = station_encoder(config, backbone)
    detected = detect(Mask(None, job.policy, language=config.language), [*training, *validation])
    codebook = build_codebook(detected[: len(training)], config, job.policy)
    numbering, mask = Numbering(codebook), Mask(codebook, job.policy, language=config.language)
    embeddings = backbone.for_the_edge(codebook, config.language)
    corpus = prepare(job, split, detected, labels, mask, numbering)
    log.info("%d training rows, %d words in the codebook", len(training), len(codebook) - 1)

    torch.manual_seed(job.seed)
    encoder, pieces = stations.encoder(codebook, config) if config.encoder else (None, None)
    model = SplitModel(config, embeddings.width, len(labels), encoder)
    student = nn.Linear(config.width, backbone.width if encoder else 1)
    trained = nn.ModuleList([model, student]).to(job.device).eval()
    vectors = numbering.vectors(embeddings).to(job.device)
    spelling = None
    if config.spelling_rows and config.local_expert:
        tokens = (pair for m in detected for pair in zip(m.query.tokens, m.types, strict=True))
        names = {t.word for t, kind in tokens if kind == "PERSON"}.difference(codebook.words)
        sizes = config.spelling_rows, len(labels)
        spelling = fit_spelling(corpus.training, numbering.words, names, *sizes)
    context = Context(config, model, pieces, vectors, job.seed, spelling, numbering.words)
    with flushing_denormals():
        loop = job.loop(trained, source.sha256, codebook.words)
        if config.downlink == "vector":
            train_jointly(context, corpus, loop)
        else:
            # The edge learns from the backbone, whatever the station runs.
            teacher = None if stations is backbone else backbone.encoder(codebook)
            _train_apart(context, corpus, loop, student, teacher)
        calibrate(context, corpus)
    exported = export_model(context, codebook, labels, embeddings)
    return write_bundle(job, exported, source, split=split)


def _train_apart(
    context: Context,
    corpus: LabelledCorpus,
    loop: Loop,
    student: nn.Linear,
    other_teacher: tuple[Encoder, Pieces] | None,
) -> None:
    station, messages = context.station, [row.public for row in corpus.training]
    whole = teacher = None
    if isinstance(encoder := station.side.reader, Encoder):
        whole = read = read_frozen(station.read, messages, "Encoding the queries")
        if other_teacher is not None:
            encoder, pieces = other_teacher[0].to(context.device).eval(), other_teacher[1]

            def teach(chunk: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
                inputs, present = pad([pieces(message) for message in chunk], context.device)
                return encoder(inputs, present), present

            read = read_frozen(teach, messages, "Encoding them for the edge")
        teacher = _sentence_vectors(encoder, read).to(context.device)
    train_edge(context, corpus, loop, teacher, student)
    train_predictor(context, corpus, loop)
    whole = whole or read_frozen(station.read, messages, "Embedding")
    train_station(station, context.ranker.importance, corpus, context.config, loop, whole)


def _sentence_vectors(encoder: Encoder, read: Sequence[Tensor]) -> Tensor:
    pooled = (row[encoder.pooled(torch.ones(1, len(row), dtype=torch.bool))[0]] for row in read)
    vectors = F.normalize(torch.stack([hidden.float().mean(0) for hidden in pooled]))
    return vectors - vectors.mean(0)
