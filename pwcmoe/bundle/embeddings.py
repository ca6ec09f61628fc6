"""Static embeddings: a word's is the mean of its word pieces'."""

import json
from collections.abc import Sequence, Set
from typing import Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from tokenizers import Tokenizer

from pwcmoe.bundle.layout import TABLE, TOKENIZER
from pwcmoe.bundle.store import Bundle
from pwcmoe.wire.uplink import Floats


class StaticEmbeddings:
    """A table of int8 rows, each with its own scale."""

    def __init__(self, tokenizer: Tokenizer, table: NDArray[np.int8], scales: Floats) -> None:
        self.tokenizer = tokenizer
        self._table = table
        self._scales = scales
        self.width: int = table.shape[1]

    @classmethod
    def quantise(cls, tokenizer: Tokenizer, table: Floats) -> Self:
        scales = np.maximum(np.abs(table).max(axis=1, keepdims=True), 1e-8) / 127
        return cls(tokenizer, np.round(table / scales).astype(np.int8), scales)

    @classmethod
    def load(cls, bundle: Bundle) -> Self:
        stored = safetensors.numpy.load(bundle.read(TABLE))
        tokenizer = Tokenizer.from_buffer(bundle.read(TOKENIZER))
        return cls(tokenizer, stored["table"], stored["scales"])

    def pruned(self, words: Set[str]) -> Self:
        """With the pieces of these words, and enough short ones to spell any other in their script.

        Only a unigram tokenizer still works with some of its pieces gone.
        """
        stored = json.loads(self.tokenizer.to_str())
        model, letters = stored["model"], {*"".join(words), *map(chr, range(0x250))}
        if model["type"] != "Unigram":
            return self
        kept = {model["unk_id"], *(piece for word in words for piece in self.pieces(word))}
        for number, (piece, _) in enumerate(model["vocab"]):
            text = piece.removeprefix("\u2581")
            short = len(text) <= 2 and text == text.casefold() and letters.issuperset(text)
            if short or text in words:
                kept.add(number)
        rows = sorted(kept)
        model |= {"vocab": [model["vocab"][n] for n in rows], "unk_id": rows.index(model["unk_id"])}
        stored |= {"added_tokens": [], "post_processor": None}
        tokenizer = Tokenizer.from_str(json.dumps(stored))
        return type(self)(tokenizer, self._table[rows], self._scales[rows])

    def files(self) -> dict[str, bytes]:
        return {
            TOKENIZER: self.tokenizer.to_str().encode(),
            TABLE: safetensors.numpy.save({"table": self._table, "scales": self._scales}),
        }

    @property
    def table(self) -> Floats:
        return self._table * self._scales

    def pieces(self, word: str) -> list[int]:
        # The space makes a byte-level tokenizer treat it as the start of a word.
        return self.tokenizer.encode(f" {word}", add_special_tokens=False).ids if word else []

    def __call__(self, words: Sequence[str]) -> Floats:
        vectors = np.zeros((len(words), self.width), np.float32)
        for row, word in enumerate(words):
            if pieces := self.pieces(word):
                vectors[row] = self._scales[pieces, 0] @ self._table[pieces] / len(pieces)
        return vectors
