"""What the stages of one training run share, and the model's passes over training rows."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from pwcmoe.bundle.config import Config
from pwcmoe.bundle.layout import Pieces
from pwcmoe.edge.selection import ByImportance
from pwcmoe.model.sides import Encoder, Side
from pwcmoe.model.split import SplitModel
from pwcmoe.privacy.view import BLANK, PublicView
from pwcmoe.training.batches import Batch, map_by_length, pad
from pwcmoe.training.corpus import Corpus

_LABEL_SMOOTHING = 0.1


@dataclass(frozen=True)
class Context:
    config: Config
    corpus: Corpus
    model: SplitModel
    pieces: Pieces | None
    device: torch.device
    seed: int

    def embed(self, words: Tensor) -> Tensor:
        vectors: Tensor = self.model.projection(self.corpus.vectors[words])
        return vectors

    def task_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        # Adding the prior here takes it out of the model, so rare labels are not drowned.
        logits = logits + self.corpus.log_prior
        return F.cross_entropy(logits, labels, label_smoothing=_LABEL_SMOOTHING)

    def edge(self, batch: Batch) -> Side:
        side: Side = self.model.edge(self.embed(batch.words), batch.private, batch.present)
        return side

    def read(self, messages: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        """What the station's experts are given for these codebook indices, and where."""
        reader = self.model.station.reader
        if self.pieces is not None and isinstance(reader, Encoder):
            pieces, present = pad([self.pieces(message) for message in messages], self.device)
            return reader(pieces, present), present
        words, present = pad(messages, self.device)
        return self.embed(words).detach(), present

    def station(self, messages: Sequence[Sequence[int]]) -> Side:
        if self.pieces is None:
            return self.model.station.think(*self.read(messages))
        side: Side = self.model.station(*pad([self.pieces(m) for m in messages], self.device))
        return side

    def predict(self, views: Sequence[PublicView]) -> tuple[Tensor, Tensor]:
        """The predictor's logits for each position of the views, and which hold public tokens."""
        words, present = pad([view.indices for view in views], self.device)
        present[:, 0] = True
        return self.model.predictor(self.embed(words).detach(), present), words != BLANK

    def importance(self, views: Sequence[PublicView]) -> list[list[float]]:
        def shares(chunk: list[PublicView]) -> list[list[float]]:
            logits, public = self.predict(chunk)
            rows = (logits.masked_fill(~public, -1e4).softmax(-1) * public).tolist()
            return [row[: len(view.indices)] for row, view in zip(rows, chunk, strict=True)]

        return map_by_length(shares, views, lambda view: len(view.indices), 256)


def cut(view: PublicView, importance: Sequence[float], rng: random.Random) -> list[int]:
    """The words that an edge might send under some budget, with noise in their ranking."""
    noisy = [share * rng.lognormvariate(0, 0.5) for share in importance]
    chosen = ByImportance().rank(view, noisy)[: rng.randint(2, 8)]
    return [view.indices[position] for position in sorted(chosen)]
