"""The steps that the two recipes for replies share."""

from collections.abc import Sequence

import safetensors.numpy
import safetensors.torch
import torch

from pwcmoe.bundle.integers import Arrays
from pwcmoe.bundle.layout import ADAPTED_MODEL, ADAPTERS, SMALL_EDGE
from pwcmoe.data.dialogues import Dialogue, load_dialogues
from pwcmoe.edge.ranker import IntegerRanker
from pwcmoe.edge.selection import Importance
from pwcmoe.mask.codebook import Codebook
from pwcmoe.progress import log
from pwcmoe.replies.station.language_model import LanguageModel
from pwcmoe.training.bundling import Exported, NewEdge
from pwcmoe.training.job import Job, digest_of
from pwcmoe.training.reply.blanking import Blanked
from pwcmoe.training.reply.scripts import scripts_of
from pwcmoe.training.reply.tuning import Tuner
from pwcmoe.wire.uplink import MAX_TOKENS


def read_dialogues(job: Job) -> list[Dialogue]:
    dialogues = load_dialogues(job.data, job.form)
    job.check_text([pair.text for dialogue in dialogues for pair in dialogue])
    return dialogues


def load_language_model(job: Job, *, chat: bool) -> LanguageModel:
    name = job.config.language_model
    return LanguageModel(name, job.processor, chat=chat, revision=job.config.revisions.get(name))


def tune_station(
    job: Job,
    model: LanguageModel,
    dialogues: Sequence[Sequence[Blanked]],
    worlds: Sequence[Sequence[bool]],
    codebook: Codebook,
    ranker: Arrays,
) -> Exported:
    """An adapter for each world, which flags its `dialogues`, on what this edge would send."""
    importance, edge = Importance(IntegerRanker(ranker)), safetensors.numpy.save(dict(ranker))
    scripts = [scripts_of(dialogue, codebook, importance.uncached) for dialogue in dialogues]
    if long := sum(len(turn.masked.view_tokens) > MAX_TOKENS for d in dialogues for turn in d):
        log.warning("turns that are learned by their first %d tokens alone: %d", MAX_TOKENS, long)
    learned = [
        [script for some, inside in zip(scripts, world, strict=True) if inside for script in some]
        for world in worlds
    ]
    torch.manual_seed(job.seed)
    tuner = Tuner(model, job.config, len(worlds))
    turns = [[(t.masked.query.text, t.masked.types, t.reply) for t in each] for each in dialogues]
    loop = job.loop(tuner, digest_of(turns, codebook.to_json(), edge), model.digest)
    adapters = {name: weights.half() for name, weights in tuner.fit(loop, learned).items()}
    return Exported(
        config=job.config,
        edge=NewEdge(codebook, {SMALL_EDGE: edge}, {"kind": "small-replier"}),
        station={ADAPTERS: safetensors.torch.save(adapters), ADAPTED_MODEL: model.digest.encode()},
        station_facts={"chat_template": True} if model.chat else {},
    )
