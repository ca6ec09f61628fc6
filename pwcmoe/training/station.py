"""Train a station that has its own head: on a frozen reader first, then across budgets."""

import random
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pwcmoe.bundle.config import Config
from pwcmoe.model.sides import Encoder
from pwcmoe.privacy.view import PublicView
from pwcmoe.training.batches import map_by_length, pad_vectors, view_of
from pwcmoe.training.context import StationModel, cut
from pwcmoe.training.corpus import LabelledCorpus
from pwcmoe.training.loop import Loop, Stage

Anchor = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
"""One more loss, from the reader's output, where it is present, log p and the true labels."""
_WHOLE_SHARE = 0.4
_POSITION_DROPOUT = 0.2


def read_frozen(
    read: Callable[[Sequence[Sequence[int]]], tuple[Tensor, Tensor]],
    messages: Sequence[list[int]],
    description: str,
) -> list[Tensor]:
    """The reader's output for each message, in half precision to halve the cache."""

    def cached(chunk: list[list[int]]) -> list[Tensor]:
        hidden, present = read(chunk)
        lengths = present.sum(1).clamp(min=1).tolist()
        return [row[:n].to("cpu", torch.float16) for row, n in zip(hidden, lengths, strict=True)]

    return map_by_length(cached, messages, len, description=description)


def train_station(
    model: StationModel,
    importance: Callable[[Sequence[PublicView]], Sequence[Sequence[float]]],
    corpus: LabelledCorpus,
    config: Config,
    loop: Loop,
    whole: list[Tensor],
    anchor: Anchor | None = None,
) -> None:
    """`whole` is the reader's output for all the public words of each training row."""
    station, labels = model.side, [row.label for row in corpus.training]
    # One position may stand for the whole query, and that one cannot be dropped.
    by_mean = not isinstance(station.reader, Encoder) or station.reader.pooling == "mean"
    dropout = _POSITION_DROPOUT if by_mean else 0.0
    if station.reader is not None and not config.budget_epochs:
        # What stays frozen stays out of the checkpoints too.
        station.reader.requires_grad_(False)

    def loss(hidden: Tensor, present: Tensor, targets: list[int]) -> Tensor:
        side = station.run_experts(hidden, present)
        truth = torch.tensor(targets, device=model.device)
        total = corpus.loss(side.values, truth) + config.lambda_lb * side.imbalance
        return total if anchor is None else total + anchor(hidden, present, side.values, truth)

    def cached_loss(rows: list[tuple[Tensor, int]]) -> Tensor:
        hidden, present = pad_vectors([hidden for hidden, _ in rows], model.device)
        kept = torch.rand(present.shape, device=model.device) > dropout
        return loss(hidden, present & kept, [label for _, label in rows])

    def messages(rng: random.Random) -> list[tuple[list[int], int]]:
        """One message for each row, as the edge would send it under a random budget."""
        rows = [corpus.with_aside(row, config.insert_share, rng) for row in corpus.training]
        views = [view_of(row) for row in rows]
        return [
            (row.public if rng.random() < _WHOLE_SHARE else cut(view, shares, rng), row.label)
            for row, view, shares in zip(rows, views, importance(views), strict=True)
        ]

    own = [p for name, p in station.named_parameters() if not name.startswith("reader.")]
    loop.run(
        Stage(
            name="station's experts",
            parameters=[(own, config.station_learning_rate)],
            epochs=config.station_epochs,
            rows=len(labels),
            batch_size=64,
            weight_decay=0.05,
            draw=lambda _: list(zip(whole, labels, strict=True)),
            length=lambda row: len(row[0]),
            loss=cached_loss,
        )
    )
    if not config.budget_epochs:
        return
    groups = [(own, config.station_learning_rate / 10)]
    if station.reader is not None:
        groups.append((list(station.reader.parameters()), config.encoder_learning_rate))
    loop.run(
        Stage[tuple[list[int], int]](
            name="station across budgets",
            parameters=groups,
            epochs=config.budget_epochs,
            rows=len(labels),
            batch_size=32,
            weight_decay=0.01,
            draw=messages,
            length=lambda row: len(row[0]),
            loss=lambda rows: loss(*model.read([m for m, _ in rows]), [k for _, k in rows]),
        )
    )
