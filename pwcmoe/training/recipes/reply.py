"""Replies: an edge that gates and ranks a user's words, and an adapter on the station's model."""

from dataclasses import dataclass

from pwcmoe.bundle.manifest import Manifest, Source
from pwcmoe.mask.mask import Mask
from pwcmoe.progress import log
from pwcmoe.training.bundling import write_bundle
from pwcmoe.training.job import Job, source_name
from pwcmoe.training.reply.blanking import blank_dialogues
from pwcmoe.training.reply.gate import with_gate
from pwcmoe.training.reply.ranking import meanings_of, telling_words, train_ranker
from pwcmoe.training.reply.run import load_language_model, read_dialogues, tune_station
from pwcmoe.training.vocabulary import build_codebook


@dataclass(frozen=True)
class Reply:
    job: Job

    def train(self) -> Manifest:
        job, config = self.job, self.job.config
        dialogues = read_dialogues(job)
        model = load_language_model(job, chat=True)

        # Users pick up the assistant's words, so those are listed too.
        texts = [text for each in dialogues for pair in each for text in (pair.text, pair.reply)]
        detected = list(Mask(None, job.policy, language=config.language).many(texts))
        codebook = build_codebook(detected, config, job.policy, replies=True)
        log.info("%d conversations, %d words in the codebook", len(dialogues), len(codebook) - 1)
        blanked = blank_dialogues(dialogues, Mask(codebook, job.policy, language=config.language))
        targets = telling_words(blanked, codebook)
        ranker = train_ranker(job, meanings_of(codebook, config), targets)
        ranker = with_gate(job, ranker, [view for view, _ in targets], codebook)

        exported = tune_station(job, model, blanked, [[True] * len(blanked)], codebook, ranker)
        source = Source(name=source_name(job.data), rows=sum(map(len, dialogues)))
        return write_bundle(job, exported, source)
