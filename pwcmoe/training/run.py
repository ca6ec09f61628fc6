"""One training run, from labelled queries to a bundle."""

import torch
from torch import nn
from torch.nn import functional as F

from pwcmoe.bundle.folders import atomic_folder
from pwcmoe.bundle.manifest import MANIFEST, Manifest, Source
from pwcmoe.data.datasets import digest, hold_out, load_examples
from pwcmoe.errors import PwcmoeError
from pwcmoe.evaluation.verdict import measure_verdict
from pwcmoe.model.split import SplitModel
from pwcmoe.progress import log
from pwcmoe.training.backbone import Backbone
from pwcmoe.training.calibration import calibrate
from pwcmoe.training.context import Context
from pwcmoe.training.corpus import check_labels, prepare
from pwcmoe.training.edge import train_edge
from pwcmoe.training.export import export_files, write_bundle, write_manifest
from pwcmoe.training.importance import train_predictor
from pwcmoe.training.job import Job, source_name
from pwcmoe.training.joint import train_jointly
from pwcmoe.training.loop import Loop
from pwcmoe.training.station import read_frozen, train_station


def run_training(job: Job) -> Manifest:
    examples = load_examples(job.data, "train", job.form)
    config, policy, seed, where = job.config, job.policy, job.seed, job.device
    labels = check_labels(examples)
    training, validation = hold_out(examples, config.validation_share, seed)
    if len(validation) < 2:
        raise PwcmoeError(f"{len(examples)} rows are too few to hold any out; add more")
    source = Source(name=source_name(job.data), rows=len(examples), sha256=digest(examples))

    backbone = Backbone(config.backbone)
    corpus = prepare(training, validation, labels, backbone.embeddings, config, policy, seed, where)
    log.info("%d training rows, %d words in the codebook", len(training), len(corpus.codebook) - 1)
    torch.manual_seed(seed)
    encoder, pieces = backbone.encoder(corpus.codebook) if config.encoder else (None, None)
    model = SplitModel(config, backbone.embeddings.width, len(labels), encoder)
    student = nn.Linear(config.width, encoder.width if encoder else 1)
    trained = nn.ModuleList([model, student]).to(where).eval()
    context = Context(config, corpus, model, pieces, where, seed)
    # Sharp gates make denormal numbers, which slow a CPU several times over.
    torch.set_flush_denormal(True)
    try:
        _fit(context, student, job.loop(trained, source.sha256))
    finally:
        torch.set_flush_denormal(False)

    log.info("Exporting")
    with atomic_folder(job.out, MANIFEST) as folder:
        files = export_files(context, backbone.embeddings)
        manifest = write_bundle(folder, files, context, job.preset, source)
        verdict = measure_verdict(folder, training, validation, policy)
        manifest = manifest.model_copy(update={"verdict": verdict})
        write_manifest(folder, manifest)
    job.checkpoint.unlink(missing_ok=True)
    return manifest


def _fit(context: Context, student: nn.Linear, loop: Loop) -> None:
    if context.config.downlink == "vector":
        train_jointly(context, loop)
    else:
        messages = [row.public for row in context.corpus.training]
        whole = teacher = None
        if context.config.encoder:
            whole = read_frozen(context, messages, "Encoding the queries")
            teacher = F.normalize(torch.stack([hidden.float().mean(0) for hidden in whole]))
            teacher = (teacher - teacher.mean(0)).to(context.device)
        train_edge(context, loop, teacher, student)
        train_predictor(context, loop)
        train_station(context, loop, whole or read_frozen(context, messages, "Embedding"))
    calibrate(context)
