"""What a tuned station with a whole encoder makes of messages, word by word."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pwcmoe.bundle.layout import Pieces
from pwcmoe.model.sides import WholeEncoder
from pwcmoe.training.batches import map_by_length
from pwcmoe.training.context import StationModel
from pwcmoe.training.loop import quick_precision
from pwcmoe.wire.uplink import MAX_TOKENS

TEACHERS = ("bert", "roberta", "xlm-roberta", "camembert")
"""The kinds of encoder whose layers are laid out as a student's are."""


class Target(NamedTuple):
    """In half precision, to halve the cache."""

    message: list[int]
    states: Tensor  # [1 + words, width]
    vector: Tensor  # [width], as the head's last layer is given it


class Teacher:
    def __init__(self, model: StationModel) -> None:
        encoder, pieces, head = model.side.reader, model.reading, model.side.head
        assert isinstance(encoder, WholeEncoder) and isinstance(pieces, Pieces) and head  # noqa: PT018
        self._model, self._encoder, self._pieces, self.head = model, encoder, pieces, head
        backbone: Any = encoder.backbone
        self.layers: Sequence[Any] = backbone.encoder.layer

    def states(self, messages: Sequence[list[int]], layer: int) -> list[Tensor]:
        """After so many layers: the state of the opening, and then each word's."""

        def run(chunk: list[list[int]]) -> list[Tensor]:
            return self._by_word(chunk, self._encoder.layers(*self._model.inputs(chunk))[layer])

        return map_by_length(run, messages, len)

    def word_states(self, layer: int) -> Tensor:
        """Of each word of the codebook, when it is the whole message."""
        return self._alone[:, layer]

    def targets(self, messages: Sequence[list[int]]) -> list[Target]:
        def run(chunk: list[list[int]]) -> list[Target]:
            with quick_precision(self._model.processor):
                hidden, present = self._model.read(chunk)
            hidden = hidden.float()
            vectors = self.head[0](self._model.side.run_experts(hidden, present).vector)
            rows = zip(chunk, self._by_word(chunk, hidden), vectors, strict=True)
            return [Target(m, *(t.to("cpu", torch.float16) for t in kept)) for m, *kept in rows]

        # A long row with an aside may have more words than any request, or a student's positions.
        sendable = [message[:MAX_TOKENS] for message in messages]
        return map_by_length(run, sendable, len, description="Asking the teacher")

    @cached_property
    def _alone(self) -> Tensor:
        def run(chunk: list[list[int]]) -> Tensor:
            layers = torch.stack(self._encoder.layers(*self._model.inputs(chunk)), 2)
            found = torch.stack(self._by_word(chunk, layers.flatten(2)))[:, 1]
            return found.reshape(len(chunk), *layers.shape[2:]).cpu()

        words = [[index] for index in range(len(self._pieces.of_word))]
        return torch.stack(map_by_length(run, words, lambda m: len(self._pieces(m)), 256))

    def _by_word(self, messages: list[list[int]], hidden: Tensor) -> list[Tensor]:
        """The mean of each word's pieces. A word past the encoder's limit gets zeros."""
        found, pieces = [], self._pieces
        for message, states in zip(messages, hidden, strict=True):
            sizes = [len(pieces.before), *(len(pieces.of_word[index]) for index in message)]
            counts = states.new_tensor(sizes, dtype=torch.long)
            owners = torch.repeat_interleave(counts)[: len(states)]
            sums = states.new_zeros(len(sizes), states.shape[1])
            found.append(sums.index_add(0, owners, states[: len(owners)]) / counts[:, None])
        return found
