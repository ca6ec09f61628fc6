"""A whole model from public text. Its two heads and the station's experts are left to learn."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor
from torch.nn import functional as F

from pwcmoe.bundle.integers import KINDS
from pwcmoe.bundle.layout import DETECTORS, SMALL_EDGE
from pwcmoe.data.fakes import Fakes
from pwcmoe.edge.corrections import Corrector
from pwcmoe.edge.reading import Read, Reading
from pwcmoe.edge.small import IntegerEdge
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.built_in import built_in
from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.mask import Mask
from pwcmoe.mask.masked import Masked
from pwcmoe.mask.policy import Policy
from pwcmoe.model.aggregation import Aggregation, Head
from pwcmoe.model.sides import StationSide
from pwcmoe.model.split import encoder_experts
from pwcmoe.progress import log, track
from pwcmoe.training.backbone import Backbone, station_encoder
from pwcmoe.training.batches import map_by_length
from pwcmoe.training.bundling import Exported, NewEdge
from pwcmoe.training.context import StationModel
from pwcmoe.training.corpus import masks_digest
from pwcmoe.training.export import export_stations
from pwcmoe.training.job import Setup, digest_of
from pwcmoe.training.public.edge import distil, public_examples
from pwcmoe.training.public.router import fit_router
from pwcmoe.training.public.whitening import Whitening, whiten
from pwcmoe.training.public_text import public_codebook, public_sentences
from pwcmoe.training.small.examples import EdgeExamples, teacher
from pwcmoe.training.small.packing import Arrays
from pwcmoe.training.small.variants import Words, words_of
from pwcmoe.training.vocabulary import label_text
from pwcmoe.wire.uplink import MAX_TOKENS

NAME_WEIGHT = 8.0
"""The length of each label's row in a head that knows only the labels' names."""
_ROUTER_SENTENCES = 1000
_ASIDES = 500


class Features(NamedTuple):
    """All that the parts still to be learned need to know of some rows."""

    edge: Tensor  # [rows, width], the edge's integer pool, whitened
    station: Tensor  # [rows, encoder], the station's pool without its experts
    active: Tensor  # [rows, experts, expert width], each expert's hidden layer, pooled
    owners: Tensor  # [rows], the expert that most of the row's positions go to
    labels: Tensor  # [rows]

    def of(self, rows: Tensor) -> "Features":
        return Features(*(values[rows] for values in self))


def normalised(pool: Tensor) -> Tensor:
    """As the station's head reads it."""
    return F.layer_norm(pool, pool.shape[-1:])


class PublicModel:
    """The edge is frozen in its integers, so what is learned on its pool holds on a device."""

    edge_whitening: Whitening
    station_whitening: Whitening

    def __init__(
        self,
        setup: Setup,
        labels: Sequence[str],
        codebook: Codebook,
        arrays: Arrays,
        for_station: Backbone,
    ) -> None:
        config = setup.config
        self.setup, self.labels, self.codebook, self.arrays = setup, list(labels), codebook, arrays
        self.mask = Mask(codebook, setup.policy, language=config.language)
        self.edge = IntegerEdge(arrays, codebook)
        torch.manual_seed(setup.seed)
        self._encoder, self._pieces = for_station.encoder(codebook, config)
        width = self._encoder.width
        experts, head = encoder_experts(config, self._encoder), Head(width, len(labels), 0.0)
        side = StationSide(self._encoder, experts, Aggregation(width), head)
        self.station = StationModel(side.to(setup.processor).eval(), self._pieces)

    def state(self) -> dict[str, Tensor]:
        """All but the station's encoder, which is loaded by its name."""
        side, edge = self.station.side, bytearray(safetensors.numpy.save(self.arrays))
        whitenings = {"edge": self.edge_whitening, "station": self.station_whitening}
        return {
            "edge": torch.frombuffer(edge, dtype=torch.uint8),
            "expert_layer": torch.tensor(side.expert_layer),
            **{f"experts.{name}": x.clone() for name, x in side.experts.state_dict().items()},
            **{f"{k}.{name}": x for k, w in whitenings.items() for name, x in w._asdict().items()},
        }

    @classmethod
    def restored(
        cls, setup: Setup, labels: Sequence[str], codebook: Codebook, state: Mapping[str, Tensor]
    ) -> Self:
        def under(prefix: str) -> dict[str, Tensor]:
            found = ((k.partition("."), x.to(setup.processor)) for k, x in state.items())
            return {name: x for (first, _, name), x in found if first == prefix and name}

        config, arrays = setup.config, safetensors.numpy.load(state["edge"].numpy().tobytes())
        for_station = Backbone(config.station_encoder or config.backbone, config.revisions)
        public = cls(setup, labels, codebook, arrays, for_station)
        public.station.side.experts.load_state_dict(under("experts"))
        public.station.side.expert_layer = int(state["expert_layer"])
        public.edge_whitening = Whitening(**under("edge"))
        public.station_whitening = Whitening(**under("station"))
        return public

    def read(self, texts: Sequence[str]) -> list[Masked]:
        return list(track(self.mask.many(texts), "Masking", len(texts)))

    def message(self, row: Masked) -> list[int]:
        """What an edge with no budget sends."""
        return list(filter(None, row.view(self.codebook).indices))[:MAX_TOKENS]

    def features(self, rows: Sequence[Masked], labels: Sequence[int]) -> Features:
        correct = Corrector(self.codebook, self.edge.is_word)
        read = [Reading(self.edge, self.mask, self.codebook, correct, row).whole for row in rows]
        station, active, owners = self._encode(list(map(self.message, rows)))
        edge = self.edge_whitening(self._pools(read))
        return Features(edge, station, active, owners, owners.new_tensor(labels))

    def export(self, arrays: Arrays) -> Exported:
        """With this as its edge, and its station as it stands."""
        log.info("Exporting")
        config, table = self.setup.config, torch.from_numpy(self.edge.vectors([""]))
        (station,) = export_stations([self.station.side], self._pieces, [table], config)
        files = {SMALL_EDGE: safetensors.numpy.save(arrays)}
        edge = NewEdge(self.codebook, files, {"kind": "small-classifier"})
        return Exported(config=config, labels=self.labels, edge=edge, station=station)

    @torch.no_grad()
    def fit_station(self, sentences: Sequence[Masked], names: list[Words]) -> None:
        """Its router and its whitening."""
        side, messages = self.station.side, list(map(self.message, sentences))

        def tokens(chunk: list[list[int]]) -> list[Tensor]:
            layers, present = self._layers(chunk)
            return [x[here] for x, here in zip(torch.stack(layers[1:], 2), present, strict=True)]

        sample = torch.cat(map_by_length(tokens, messages[:_ROUTER_SENTENCES], len))
        side.expert_layer = fit_router(side.experts, sample.unbind(1), self.setup.seed)
        # A label is public, even where the mask would take it for a person's name.
        named = [list(filter(None, map(self.codebook.index, name))) for name in names]
        pools = (normalised(self._encode(each)[0]) for each in (messages, named))
        self.station_whitening = whiten(*pools, floor=1.0, pull=1.0)

    def fit_edge(self, examples: EdgeExamples, names: list[Words], to_backbone: Tensor) -> None:
        """Its whitening starts from the backbone's space, where a step of one size means as much
        in any direction."""
        made_up = self._pools(
            [
                Read([examples.words[w] for w in row.words], [KINDS[k] for k in row.kinds], [])
                for row in examples.training.own
            ]
        )
        named = self._pools([Read(name, [None] * len(name), []) for name in names])
        _, matrix, directions = whiten(
            made_up @ to_backbone, named @ to_backbone, floor=0.1, pull=0
        )
        self.edge_whitening = Whitening(made_up.mean(0), to_backbone @ matrix, directions)

    def _pools(self, queries: Sequence[Read]) -> Tensor:
        pools = np.zeros((len(queries), len(self.arrays["head.weight"])), np.float32)
        for pool, read in zip(pools, queries, strict=True):
            if read.words:
                pool[:] = self.edge.pooled(*read)
        return torch.from_numpy(pools).to(self.setup.processor)

    @torch.no_grad()
    def _encode(self, messages: Sequence[list[int]]) -> tuple[Tensor, ...]:
        """The station's part of the `Features`. It pools by a plain mean."""
        side, experts = self.station.side, self.station.side.experts

        def run(chunk: list[list[int]]) -> list[tuple[Tensor, ...]]:
            layers, present = self._layers(chunk)
            tapped, pooled = layers[side.expert_layer or -1], self._encoder.pooled(present)
            share = (pooled / pooled.sum(1, keepdim=True))[..., None]
            chosen = F.one_hot(experts.gate(tapped).argmax(-1), experts.count)
            hidden = torch.unflatten(F.gelu(experts.up(tapped)), -1, (experts.count, -1))
            active = (hidden * (chosen * share)[..., None]).sum(1)
            owners = (chosen * pooled[..., None]).sum(1).argmax(-1)
            return list(zip((layers[-1] * share).sum(1), active, owners, strict=True))

        each = map_by_length(run, messages, len, description="Encoding")
        return tuple(map(torch.stack, zip(*each, strict=True)))

    def _layers(self, messages: Sequence[list[int]]) -> tuple[tuple[Tensor, ...], Tensor]:
        inputs, present = self.station.inputs(messages)
        return self._encoder.layers(inputs, present), present


def build_public(
    setup: Setup,
    text: str | Path,
    labels: Sequence[str],
    check: Callable[[Mapping[str, str]], None] | None = None,
    state: Mapping[str, Tensor] | None = None,
) -> PublicModel:
    """Before any part is trained, `check` gets a digest of each thing that they are made from. With
    the `state` of an earlier model, none is trained again.

    Anyone can make these from the same text, so a word that a policy hid would show as a
    difference. They are made without its words and patterns.
    """
    config, policy = setup.config, (setup.policy or Policy()).without_secrets()
    if not config.encoder:
        raise PwcmoeError("private and PAC training need the default preset, with its encoder")
    sentences = public_sentences(text, setup.seed, config.language)
    codebook = public_codebook(sentences, labels, config, policy)
    log.info("%d public sentences, %d words in the codebook", len(sentences), len(codebook) - 1)
    backbone = Backbone(config.backbone, config.revisions)
    for_station = station_encoder(config, backbone)
    fakes = Fakes(setup.seed, config.language)
    texts = sentences + [fakes.training_aside() for _ in range(min(_ASIDES, len(sentences)))]
    mask = Mask(codebook, policy, language=config.language)
    masks = list(track(mask.many(texts), "Masking", len(texts)))
    if check is not None:
        # The public text shows a change in the mask's code, but has too few secrets for its rules.
        detectors = [built_in(config.language).read(name) for name in DETECTORS.values()]
        check(
            {
                "the public text": digest_of(sentences),
                "the codebook": digest_of(codebook.to_json()),
                "the mask": digest_of(detectors, masks_digest(masks)),
                "the encoder": digest_of(config.revisions, (backbone.digest, for_station.digest)),
            }
        )
    if state:
        return PublicModel.restored(setup, labels, codebook, state)

    rows, asides = masks[: len(sentences)], masks[len(sentences) :]
    names, encode = [words_of(label_text(x)) for x in labels], teacher(backbone, setup.processor)
    examples = public_examples(setup, rows, list(map(mask.named, asides)), names, codebook, encode)
    arrays, to_backbone = distil(setup, examples, names, codebook, encode)
    public = PublicModel(setup, labels, codebook, arrays, for_station)
    public.fit_edge(examples, names, to_backbone)
    public.fit_station(rows, names)
    return public
