"""Train a station that has its own head."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pwcmoe.bundle.config import Config
from pwcmoe.mask.view import PublicView
from pwcmoe.model.custom_parts import Parts
from pwcmoe.model.experts import imbalance
from pwcmoe.model.sides import Encoder
from pwcmoe.training.batches import map_by_length, pad_vectors, view_of
from pwcmoe.training.context import StationModel, cut
from pwcmoe.training.corpus import LabelledCorpus
from pwcmoe.training.linear import fit_linear
from pwcmoe.training.loop import Loop, Stage, quick_precision

Anchor = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
"""One more loss, from the reader's output, where it is present, log p and the true labels."""
Message = tuple[list[int], int]
"""Codebook indices, and their label."""

_WHOLE_SHARE = 0.7
_WORD_DROPOUT = 0.15
_POSITION_DROPOUT = 0.2
_OUTLIER_SHARE = 0.1
_PROTOTYPE_ROWS = 20
_PROTOTYPE_SCALE = 20.0
_MAX_EXTRA_ROWS = 1500


@dataclass(frozen=True)
class StationTrainer:
    """The head has one more output than there are labels, for the `outliers`."""

    model: StationModel
    importance: Callable[[PublicView], Sequence[float]]
    corpus: LabelledCorpus
    names: list[Message]
    """The labels in words."""
    outliers: list[list[int]]
    config: Config
    loop: Loop
    parts: Parts
    anchor: Anchor | None = None
    frozen: dict[tuple[int, ...], Tensor] = field(default_factory=dict)
    """What an encoder that never changes has made of each message."""

    def train(self, take_over: Callable[[], None] | None = None) -> None:
        """With `take_over`, which copies a trained station, the schedule is a third as long."""
        side, divisor = self.model.side, 3 if take_over else 1
        if isinstance(side.reader, Encoder) and self.config.budget_epochs:
            side.reader.thaw()
        if self._is_pretrained:
            self.loop.once(take_over or self._start_from_prototypes)
            self._across_budgets(divisor)
            read = cache(self._read_all)
            self._experts(read, divisor)
            self.loop.once(lambda: self._fit_head(read()))
        else:
            self.loop.once(take_over or (lambda: None))
            self._experts(cache(self._read_all), divisor)
            self._across_budgets(divisor)

    def refit_head(self) -> None:
        self.loop.once(lambda: self._fit_head(self._read_all()))

    @property
    def _is_pretrained(self) -> bool:
        """A new station over an encoder, which knows much already and is only nudged."""
        return self.anchor is None and isinstance(self.model.side.reader, Encoder)

    @property
    def _outside(self) -> int:
        return len(self.corpus.log_prior)

    @property
    def _own(self) -> list[nn.Parameter]:
        return [p for n, p in self.model.side.named_parameters() if not n.startswith("reader.")]

    @property
    def _head(self) -> nn.Sequential:
        assert self.model.side.head is not None
        return self.model.side.head

    def _loss(self, hidden: Tensor, present: Tensor, labels: list[int]) -> Tensor:
        side = self.model.side.run_experts(hidden, present)
        truth = torch.tensor(labels, device=self.model.processor)
        total = (
            self.corpus.loss(side.values, truth, smooth=not self._is_pretrained)
            + self.config.lambda_lb * imbalance(side.gate_logits)
            + self.parts.extra_loss(side.values, truth, [side.gate_logits])
        )
        return (
            total
            if self.anchor is None
            else total + self.anchor(hidden, present, side.values, truth)
        )

    def _strangers(self, count: int, rng: random.Random) -> list[Message]:
        return [
            (m, self._outside) for m in rng.sample(self.outliers, min(count, len(self.outliers)))
        ]

    def _start_from_prototypes(self) -> None:
        """Each label's row starts as the mean of its queries, and changes slowly. The loss can
        then fall only by drawing those together, as in contrastive tuning."""
        groups, rng = defaultdict(list), random.Random(0)
        for words, label in self.names + [(row.public, row.label) for row in self.corpus.training]:
            groups[label].append((words, label))
        rows = [row for g in groups.values() for row in rng.sample(g, min(len(g), _PROTOTYPE_ROWS))]
        rows += self._strangers(10 * _PROTOTYPE_ROWS, rng)
        vectors, labels = self._vectors(self._read(rows))
        weight, bias = self._head[-1].parameters()
        sums = F.one_hot(labels, len(weight)).float().T @ vectors
        with torch.no_grad():
            weight.copy_(F.normalize(sums) * _PROTOTYPE_SCALE / weight.shape[1] ** 0.5)
            bias.zero_()

    def _across_budgets(self, divisor: int) -> None:
        """The encoder learns too, on messages as an edge would send them."""
        side, config, rows = self.model.side, self.config, self.corpus.training
        if not config.budget_epochs:
            return
        extra = min(int(_OUTLIER_SHARE * len(rows)), len(self.outliers))

        def draw(rng: random.Random) -> list[Message]:
            messages = self.names + self._strangers(extra, rng)
            for row in (self.corpus.with_aside(row, config.insert_share, rng) for row in rows):
                words = [word for word in row.public if rng.random() >= _WORD_DROPOUT]
                if rng.random() >= _WHOLE_SHARE:
                    words = cut(view := view_of(row), self.importance(view), rng)
                messages.append((words, row.label))
            return messages

        groups = [(self._own, config.station_learning_rate / 20)]
        if isinstance(side.reader, Encoder):
            groups.append((list(side.reader.parameters()), config.encoder_learning_rate))
        self.loop.run(
            Stage[Message](
                name="station across budgets",
                parameters=groups,
                epochs=config.budget_epochs,
                divisor=divisor,
                stretch=0.5,
                rows=len(self.names) + extra + len(rows),
                batch_size=32,
                weight_decay=0.01,
                draw=draw,
                length=lambda message: len(message[0]),
                loss=lambda batch: self._loss(
                    *self.model.read([m for m, _ in batch]), [k for _, k in batch]
                ),
            )
        )

    def _experts(self, read: Callable[[], list[tuple[Tensor, int]]], divisor: int) -> None:
        rate = self.config.station_learning_rate / (10 if self._is_pretrained else 1)
        reader = self.model.side.reader
        # One position may stand for the whole query, and that one cannot be dropped.
        by_mean = not isinstance(reader, Encoder) or reader.pooling == "mean"

        def loss(rows: list[tuple[Tensor, int]]) -> Tensor:
            hidden, present = pad_vectors([hidden for hidden, _ in rows], self.model.processor)
            kept = (
                torch.rand(present.shape, device=self.model.processor)
                >= _POSITION_DROPOUT * by_mean
            )
            return self._loss(hidden, present & kept, [label for _, label in rows])

        self.loop.run(
            Stage(
                name="station's experts",
                parameters=[(self._own, rate)],
                epochs=self.config.station_epochs,
                divisor=divisor,
                stretch=0 if self._is_pretrained else 1,
                rows=len(self.fixed_messages()),
                batch_size=64,
                weight_decay=0.05,
                draw=lambda _: list(read()),
                length=lambda row: len(row[0]),
                loss=loss,
            )
        )

    def _fit_head(self, read: list[tuple[Tensor, int]]) -> None:
        """The labels' rows learn from whole queries alone, since cut ones would blur them. Then
        the last row learns which queries fit none."""
        vectors, labels = self._vectors(read)
        whole, length = len(self.names) + len(self.corpus.training), vectors.shape[1] ** 0.5
        vectors, outside = vectors / length, labels == self._outside
        # The edge knows how common each label is, and the merge must not hear it twice.
        weight, bias = fit_linear(
            vectors[:whole], labels[:whole], self._outside, self.corpus.log_prior
        )
        inside = F.linear(vectors, weight, bias).logsumexp(1, keepdim=True)
        weights, biases = fit_linear(vectors, outside.long(), 2, F.pad(inside, (0, 1)))
        weight, bias = torch.cat([weight, weights.diff(dim=0)]), torch.cat([bias, biases.diff()])
        self._head[-1].load_state_dict({"weight": weight / length, "bias": bias})

    def fixed_messages(self) -> list[Message]:
        """Every row whole, and then some of them cut and some outliers."""
        rng, rows = random.Random(0), self.corpus.training
        some = rng.sample(rows, extra := min(len(rows), _MAX_EXTRA_ROWS))
        cuts = [(cut(v := view_of(row), self.importance(v), rng), row.label) for row in some]
        whole = self.names + [(row.public, row.label) for row in rows]
        return whole + cuts + self._strangers(extra, rng)

    def _read_all(self) -> list[tuple[Tensor, int]]:
        return self._read(self.fixed_messages())

    def _read(self, messages: list[Message]) -> list[tuple[Tensor, int]]:
        """The reader's output for each message, in half precision to halve the cache."""

        def run(chunk: list[tuple[int, ...]]) -> list[Tensor]:
            with quick_precision(self.model.processor):
                hidden, present = self.model.read(chunk)
            rows = zip(hidden, present.sum(1).clamp(min=1).tolist(), strict=True)
            return [row[:length].to("cpu", torch.float16) for row, length in rows]

        changes = self.config.budget_epochs or not isinstance(self.model.side.reader, Encoder)
        known = {} if changes else self.frozen
        new = sorted({tuple(words) for words, _ in messages}.difference(known))
        known.update(zip(new, map_by_length(run, new, len, description="Encoding"), strict=True))
        return [(known[tuple(words)], label) for words, label in messages]

    def _vectors(self, read: list[tuple[Tensor, int]]) -> tuple[Tensor, Tensor]:
        """What the head's last layer is given for each row, and the labels."""

        def run(chunk: list[tuple[Tensor, int]]) -> Tensor:
            given = pad_vectors([hidden for hidden, _ in chunk], self.model.processor)
            vectors: Tensor = self._head[0](self.model.side.run_experts(*given).vector)
            return vectors

        vectors = torch.stack(map_by_length(run, read, lambda row: len(row[0])))
        return vectors, torch.tensor([label for _, label in read], device=vectors.device)
