"""An edge of word-piece embeddings and ONNX graphs.

Bundles of the `paper` preset have one, and so do some stored bundles of other recipes.
"""

from collections.abc import Sequence

import numpy as np

from pwcmoe.bundle import evidence
from pwcmoe.bundle.embeddings import StaticEmbeddings
from pwcmoe.bundle.graph import Graph
from pwcmoe.bundle.layout import EDGE_EXPERTS, MERGE, PREDICTOR
from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.local import Guess, LocalModel, LocalResult
from pwcmoe.mask.view import BLANK
from pwcmoe.wire.downlink import Partial
from pwcmoe.wire.uplink import MAX_TOKENS, Floats


class GraphModel(LocalModel):
    def __init__(self, bundle: Bundle) -> None:
        self._codebook, self._embeddings = bundle.codebook, StaticEmbeddings.load(bundle)
        self._listed = self._embeddings(bundle.codebook.words)
        self._predictor = Graph(bundle.read(PREDICTOR))
        if bundle.classifies:
            self._experts, self._merge = Graph(bundle.read(EDGE_EXPERTS)), Graph(bundle.read(MERGE))

    def vectors(self, words: Sequence[str]) -> Floats:
        indices = [self._codebook.index(word) for word in words]
        vectors = self._listed[indices]
        if unlisted := [i for i, index in enumerate(indices) if index == BLANK]:
            vectors[unlisted] = self._embeddings([words[i] for i in unlisted])
        return vectors

    def is_word(self, word: str) -> bool:
        return len(self._embeddings.pieces(word)) == 1

    def odds(self, view: Sequence[int], positions: Sequence[int]) -> list[float]:
        vectors = self._listed[list(view)]
        # Attention is quadratic, so a long view is read in windows.
        windows = np.split(vectors, range(MAX_TOKENS, len(vectors), MAX_TOKENS))
        logits = np.concatenate([self._predictor(vectors=w[None])[0][0] for w in windows])
        public = logits[list(positions)]
        odds: list[float] = np.exp(public - public.max()).tolist()
        return odds

    def guess(self, indices: Sequence[int], penalties: Sequence[float] = ()) -> Guess:
        own = self._run(self._listed[list(indices)], [False] * len(indices)).partial
        chances = self.merge(own, None, evidence.PUBLIC_PASS)
        return Guess(int(chances.argmax()), float(chances.max()), float(chances.max()))

    def read(
        self, words: Sequence[str], kinds: Sequence[str | None], penalties: Sequence[float] = ()
    ) -> LocalResult:
        return self._run(self.vectors(words), [kind is not None for kind in kinds])

    def merge(self, own: Partial, heard: Partial | None, known: Floats) -> Floats:
        heard = heard or Partial(np.zeros_like(own.values), evidence.NO_MASS)
        (log_probabilities,) = self._merge(
            values=np.array([[own.values, heard.values]]),
            log_mass=np.array([[own.log_mass, heard.log_mass]], np.float32),
            evidence=known[None],
        )
        probabilities: Floats = np.exp(log_probabilities[0])
        return probabilities

    def _run(self, vectors: Floats, private: Sequence[bool]) -> LocalResult:
        count = len(vectors)
        # One absent token at the end gives an empty query a shape that the graph can take.
        values, log_mass, _, choices = self._experts(
            vectors=np.concatenate([vectors, np.zeros((1, vectors.shape[1]), np.float32)])[None],
            private=np.array([[*private, False]]),
            present=np.arange(count + 1)[None] < count,
        )
        return LocalResult(Partial(values[0], float(log_mass[0])), choices[0, :count])
