"""A whole model from public text. Its two heads and the station's experts are left to learn."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pwcmoe.bundle.config import Config
from pwcmoe.data.fakes import Fakes
from pwcmoe.errors import PwcmoeError
from pwcmoe.model.sides import Encoder
from pwcmoe.model.split import SplitModel
from pwcmoe.privacy.codebook import Codebook
from pwcmoe.privacy.mask import Mask
from pwcmoe.privacy.policy import Policy
from pwcmoe.progress import log, track
from pwcmoe.training.backbone import Backbone
from pwcmoe.training.batches import Batch, map_by_length, pad
from pwcmoe.training.context import Context
from pwcmoe.training.corpus import Corpus, Numbering, Row
from pwcmoe.training.importance import train_predictor
from pwcmoe.training.job import Job
from pwcmoe.training.loop import Loop, Stage
from pwcmoe.training.public.lens import Lens
from pwcmoe.training.public.router import fit_router
from pwcmoe.training.public.text import label_text, public_codebook, public_sentences

NAME_WEIGHT = 8.0
"""The length of each label's row in a head that knows only the labels' names."""
_ROUTER_SENTENCES = 1000
_ASIDES = 500


class Features(NamedTuple):
    """All that the parts still to be learned need to know of some rows."""

    edge: Tensor  # [rows, width], the edge's pool through its lens
    station: Tensor  # [rows, encoder], the station's pool without its experts
    active: Tensor  # [rows, experts, expert width], each expert's hidden layer, pooled
    owners: Tensor  # [rows], the expert that most of the row's positions go to
    labels: Tensor  # [rows]

    def of(self, rows: Tensor) -> "Features":
        return Features(*(values[rows] for values in self))


class PublicModel(nn.Module):
    """Both sides pool by a plain mean, and the edge's local expert passes embeddings through."""

    def __init__(
        self,
        config: Config,
        labels: Sequence[str],
        codebook: Codebook,
        policy: Policy,
        seed: int,
        device: torch.device,
    ) -> None:
        super().__init__()
        backbone = Backbone(config.backbone)
        self.embeddings, self.mask = backbone.embeddings, Mask(codebook, policy)
        width, count = self.embeddings.width, max(len(labels), 1)
        config = config.model_copy(update={"width": width, "projection_width": 0})
        torch.manual_seed(seed)
        encoder, pieces = backbone.encoder(codebook)
        self.model = SplitModel(config, width, count, encoder)
        self.model.edge.local = nn.Identity()
        nn.init.zeros_(self.model.edge.experts.down.weight)
        self.edge_lens, self.station_lens = Lens(width, count), Lens(encoder.width, count)
        self.to(device).eval()
        corpus = Corpus(list(labels), codebook, torch.zeros(0), [], [], [], torch.zeros(count))
        self.context = Context(config, corpus, self.model, pieces, device, seed)

    def read(self, texts: Sequence[str], labels: Sequence[int] | None = None) -> Context:
        """The same model, with these texts as its training rows."""
        row = Numbering(self.context.corpus.codebook)
        masked = track(self.mask.many(texts), "Masking", len(texts))
        rows = list(map(row, masked, labels or [0] * len(texts)))
        vectors = row.vectors(self.embeddings).to(self.context.device)
        return replace(
            self.context, corpus=replace(self.context.corpus, vectors=vectors, training=rows)
        )

    @torch.no_grad()
    def features(self, context: Context, rows: Sequence[Row]) -> Features:
        experts = self.model.station.experts

        def run(chunk: list[Row]) -> list[tuple[Tensor, ...]]:
            layers, present = self.layers([row.public for row in chunk])
            tapped = layers[self.model.station.expert_layer or -1]
            share = (present / present.sum(1, keepdim=True))[..., None]
            chosen = F.one_hot(experts.gate(tapped).argmax(-1), experts.count)
            hidden = torch.unflatten(F.gelu(experts.up(tapped)), -1, (experts.count, -1))
            active = (hidden * (chosen * share)[..., None]).sum(1)
            owners = (chosen * present[..., None]).sum(1).argmax(-1)
            edge = self.edge_lens(context.edge(Batch.of(chunk, context.device)).vector)
            return list(zip(edge, (layers[-1] * share).sum(1), active, owners, strict=True))

        each = map_by_length(run, rows, lambda row: len(row.public), description="Encoding")
        edge, station, active, owners = map(torch.stack, zip(*each, strict=True))
        return Features(edge, station, active, owners, owners.new_tensor([r.label for r in rows]))

    def layers(self, messages: Sequence[list[int]]) -> tuple[tuple[Tensor, ...], Tensor]:
        encoder, pieces = self.model.station.reader, self.context.pieces
        assert isinstance(encoder, Encoder) and pieces is not None  # noqa: PT018
        inputs, present = pad([pieces(message) for message in messages], self.context.device)
        return encoder.layers(inputs, present), present


def build_public(job: Job, labels: Sequence[str]) -> PublicModel:
    """With no labels, only the codebook and the predictor are made."""
    config = job.config
    if not config.encoder:
        raise PwcmoeError("private and PAC training need the default preset, with its encoder")
    sentences = public_sentences(job.public, job.seed)
    codebook = public_codebook(
        sentences, labels, config.word_list, config.codebook_min_queries, job.policy
    )
    log.info("%d public sentences, %d words in the codebook", len(sentences), len(codebook) - 1)
    public = PublicModel(config, labels, codebook, job.policy, job.seed, job.device)
    fakes = Fakes(job.seed)
    asides = [fakes.training_aside() for _ in range(min(_ASIDES, len(sentences)))]
    context = public.read([*sentences, *asides, *map(label_text, labels)])
    rows, first_name = context.corpus.training, len(sentences) + len(asides)
    corpus = replace(
        context.corpus, training=rows[: len(sentences)], asides=rows[len(sentences) : first_name]
    )
    public.context = context = replace(context, corpus=corpus)

    loop = Loop(public, None, "", job.seed, config.min_steps)
    if labels:
        _train_privacy_experts(context, loop)
        # A label is public, even where the NER takes it for a person's name.
        names = [Row(r.words, [w >= len(codebook) for w in r.words], 0) for r in rows[first_name:]]
        _fit_frozen_parts(public, names)
    train_predictor(context, loop)
    return public


def _train_privacy_experts(context: Context, loop: Loop) -> None:
    """They learn to cancel an inserted name or number, so that it does not move the edge's pool."""
    corpus, edge = context.corpus, context.model.edge

    def draw(rng: random.Random) -> list[tuple[Row, Row]]:
        pairs = [(row, rng.choice(corpus.asides)) for row in corpus.training]
        return [
            (
                Row(row.words + aside.words, row.private + aside.private, 0),
                Row(row.words + aside.public, [False] * len(row.words + aside.public), 0),
            )
            for row, aside in pairs
        ]

    def loss(pairs: list[tuple[Row, Row]]) -> Tensor:
        side = context.edge(Batch.of([inserted for inserted, _ in pairs], context.device))
        clean = Batch.of([row for _, row in pairs], context.device)
        target = (context.embed(clean.words) * clean.present[..., None]).sum(1)
        distance = 1 - F.cosine_similarity(side.vector, target).mean()
        return distance + context.config.lambda_lb * side.imbalance

    loop.run(
        Stage(
            name="privacy experts",
            parameters=[(edge.experts.parameters(), context.config.learning_rate)],
            epochs=1,
            rows=len(corpus.training),
            batch_size=64,
            weight_decay=0.05,
            draw=draw,
            length=lambda pair: len(pair[0].words),
            loss=loss,
        )
    )


@torch.no_grad()
def _fit_frozen_parts(public: PublicModel, names: list[Row]) -> None:
    context, model = public.context, public.model
    rows = context.corpus.training

    def tokens(messages: list[list[int]]) -> list[Tensor]:
        layers, present = public.layers(messages)
        return [row[here] for row, here in zip(torch.stack(layers[1:], 2), present, strict=True)]

    sample = torch.cat(map_by_length(tokens, [r.public for r in rows[:_ROUTER_SENTENCES]], len))
    model.station.expert_layer = fit_router(model.station.experts, sample.unbind(1), context.seed)
    # The lenses are still plain layer norms here.
    sentences, named = public.features(context, rows), public.features(context, names)
    # A name has none of the small words that make up much of a mean of static embeddings.
    public.edge_lens.fit(sentences.edge, named.edge, floor=0.1, pull=0.2)
    public.station_lens.fit(sentences.station, named.station, floor=1.0, pull=1.0)
    public.edge_lens.install(model.edge.head, NAME_WEIGHT * public.edge_lens.names)
    public.station_lens.install(model.station.head, NAME_WEIGHT * public.station_lens.names)
