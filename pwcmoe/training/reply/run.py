"""One run, from texts and replies to a bundle."""

import hashlib
from collections.abc import Sequence

import safetensors.torch
import torch
from torch import nn

from pwcmoe.bundle.embeddings import StaticEmbeddings
from pwcmoe.bundle.folders import atomic_folder
from pwcmoe.bundle.layout import ADAPTED_MODEL, ADAPTERS
from pwcmoe.bundle.manifest import MANIFEST, Manifest, Source
from pwcmoe.data.dialogues import Dialogue, load_dialogues
from pwcmoe.errors import PwcmoeError
from pwcmoe.language.model import LanguageModel
from pwcmoe.model.split import SplitModel
from pwcmoe.pac.worlds import memberships
from pwcmoe.privacy.mask import Mask
from pwcmoe.progress import log
from pwcmoe.training.backbone import Backbone
from pwcmoe.training.context import Context
from pwcmoe.training.corpus import Corpus, Numbering
from pwcmoe.training.export import export_ranking, write_bundle
from pwcmoe.training.importance import fit_predictor
from pwcmoe.training.job import Job, source_name
from pwcmoe.training.loop import Loop
from pwcmoe.training.public.model import build_public
from pwcmoe.training.reply.blanking import Blanked, blank_dialogues
from pwcmoe.training.reply.ranking import importance_targets
from pwcmoe.training.reply.scripts import scripts_of
from pwcmoe.training.reply.tuning import Tuner
from pwcmoe.training.vocabulary import build_codebook


def train_replies(job: Job) -> Manifest:
    if job.form.user_column is not None:
        raise PwcmoeError("for replies the unit is a conversation; leave out --user-column")
    config, dialogues = job.config, load_dialogues(job.data, job.form)
    halves = memberships(len(dialogues), config.worlds, job.seed) if config.worlds else None
    model = LanguageModel(config.language_model, job.device)
    pairs = [[(pair.text, pair.reply) for pair in dialogue] for dialogue in dialogues]
    digest = hashlib.sha256(repr(pairs).encode()).hexdigest()
    source = Source(name=source_name(job.data), rows=sum(map(len, pairs)), sha256=digest)
    if halves is None:
        context, embeddings, blanked = _edge_from(dialogues, job)
    else:
        public = build_public(job, labels=[])
        context, embeddings = public.context, public.embeddings
        blanked = blank_dialogues(dialogues, public.mask)
        source = Source(name=source.name, rows=source.rows, public=source_name(job.public))

    scripts = [scripts_of(dialogue, context) for dialogue in blanked]
    worlds = [
        [script for some, inside in zip(scripts, half, strict=True) if inside for script in some]
        for half in ([[True] * len(scripts)] if halves is None else halves.tolist())
    ]
    torch.manual_seed(job.seed)
    tuner = Tuner(model, config, len(worlds))
    adapters = tuner.fit(job.loop(tuner, digest, str(job.public)), worlds)

    log.info("Exporting")
    files, _ = export_ranking(context, embeddings)
    files[ADAPTERS] = safetensors.torch.save({k: v.half() for k, v in adapters.items()})
    files[ADAPTED_MODEL] = model.digest.encode()
    with atomic_folder(job.out, MANIFEST) as folder:
        manifest = write_bundle(folder, files, context, job.preset, source)
    job.checkpoint.unlink(missing_ok=True)
    return manifest


def _edge_from(
    dialogues: Sequence[Dialogue], job: Job
) -> tuple[Context, StaticEmbeddings, list[list[Blanked]]]:
    """The codebook and the predictor, learned from the conversations."""
    config, embeddings = job.config, Backbone(job.config.backbone).embeddings
    # Users pick up the assistant's words, so those are listed too.
    texts = [
        text for dialogue in dialogues for pair in dialogue for text in (pair.text, pair.reply)
    ]
    detected = list(Mask(None, job.policy).many(texts))
    codebook = build_codebook(detected, config.codebook_min_queries, job.policy, replies=True)
    log.info("%d conversations, %d words in the codebook", len(dialogues), len(codebook) - 1)
    blanked = blank_dialogues(dialogues, Mask(codebook, job.policy))

    torch.manual_seed(job.seed)
    model = SplitModel(config, embeddings.width, 1, None).to(job.device).eval()
    vectors = Numbering(codebook).vectors(embeddings).to(job.device)
    corpus = Corpus([], codebook, vectors, [], [], [], torch.zeros(0))
    context = Context(config, corpus, model, None, job.device, job.seed)
    targets = [(view, t.to(job.device)) for view, t in importance_targets(blanked, codebook)]
    fit_predictor(
        context, Loop(nn.ModuleList([model]), None, "", job.seed, config.min_steps), targets
    )
    return context, embeddings, blanked
