"""Replies for PAC serving: an edge from public text alone, and an adapter for each world."""

from dataclasses import dataclass
from pathlib import Path

from pwcmoe.bundle.manifest import Manifest, Source
from pwcmoe.mask.mask import Mask
from pwcmoe.mask.policy import Policy
from pwcmoe.pac.mechanism import memberships
from pwcmoe.training.bundling import write_bundle
from pwcmoe.training.job import Job, source_name
from pwcmoe.training.public_text import public_codebook, public_sentences
from pwcmoe.training.reply.blanking import blank_dialogues
from pwcmoe.training.reply.gate import with_gate
from pwcmoe.training.reply.ranking import meaningful_words, meanings_of, train_ranker
from pwcmoe.training.reply.run import load_language_model, read_dialogues, tune_station


@dataclass(frozen=True)
class PacReply:
    job: Job
    public: str | Path
    """The text that the codebook and the edge are made from."""

    def train(self) -> Manifest:
        job, config = self.job, self.job.config
        dialogues = read_dialogues(job)
        halves = memberships(len(dialogues), config.worlds, job.seed)
        model = load_language_model(job, chat=False)

        # Anyone can make this edge again, so a word that the policy hid would show as a difference.
        open_policy = (job.policy or Policy()).without_secrets()
        sentences = public_sentences(self.public, job.seed, config.language)
        codebook = public_codebook(sentences, [], config, open_policy)
        masked = Mask(codebook, open_policy, language=config.language).many(sentences)
        meanings, views = meanings_of(codebook, config), [each.view(codebook) for each in masked]
        ranker = train_ranker(job, meanings, meaningful_words(views, meanings))
        ranker = with_gate(job, ranker, views, codebook)

        blanked = blank_dialogues(dialogues, Mask(codebook, job.policy, language=config.language))
        exported = tune_station(job, model, blanked, halves.tolist(), codebook, ranker)
        rows = sum(map(len, dialogues))
        source = Source(name=source_name(job.data), rows=rows, public=source_name(self.public))
        return write_bundle(job, exported, source)
