"""The default edge: a table, privacy experts behind their gate, a local expert, and its heads.

It uses only what integers can do, since `pwcmoe.edge.small` runs it in them.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pwcmoe.bundle.config import Config
from pwcmoe.bundle.evidence import NO_MASS
from pwcmoe.bundle.integers import KINDS
from pwcmoe.model.experts import ExpertGroup
from pwcmoe.model.slots import Crf

_PREDICTOR_WIDTH = 32
_SLOT_WIDTH = 96


def windows(x: Tensor, reach: int = 1) -> Tensor:
    """Each token between the two that are `reach` away: [batch, tokens, 3 * width]."""
    padded = F.pad(x, (0, 0, reach, reach))
    return torch.cat([padded[:, : -2 * reach], x, padded[:, 2 * reach :]], -1)


class WordTable(nn.Module):
    """A word's vector is the sum of what the encoder knows of it, its spelling and its own part.

    Export adds them up. A word that gets no row there has only its spelling.
    """

    meanings: Tensor
    spellings: Tensor

    def __init__(self, meanings: Tensor, spellings: Tensor, rows: int, width: int) -> None:
        """meanings: [words, encoder], for the first words. spellings: [all words, runs], of
        `rows` rows, padded with that number."""
        super().__init__()
        self.register_buffer("meanings", F.pad(meanings, (0, 0, 0, 1)), persistent=False)
        self.register_buffer("spellings", spellings, persistent=False)
        self.projection = nn.Linear(meanings.shape[1], width, bias=False)
        self.own = nn.Embedding(len(meanings) + 1, width, padding_idx=len(meanings))
        self.spelling = nn.EmbeddingBag(rows + 1, width, padding_idx=rows)
        nn.init.zeros_(self.own.weight)
        nn.init.zeros_(self.spelling.weight)

    def forward(self, words: Tensor, unknown: Tensor | None = None) -> Tensor:
        """Training calls some words `unknown`, to learn to read those that are."""
        distinct, places = torch.unique(words, return_inverse=True)
        known = distinct.clamp(max=len(self.meanings) - 1)
        vectors = F.embedding(places, self.projection(self.meanings[known]) + self.own(known))
        if unknown is not None:
            vectors = vectors * ~unknown[..., None]
        return vectors + F.embedding(places, self.spelling(self.spellings[distinct]))


class Reading(NamedTuple):
    logits: Tensor  # [batch, labels + 1]; the last is for a query that is out of scope
    vector: Tensor  # [batch, width]
    hidden: Tensor  # [batch, tokens, width / 2]
    choices: Tensor  # [batch, tokens]
    imbalance: Tensor  # []


class SlotTagger(nn.Module):
    """Scores each token's tags from its neighbours' states and the whole query's vector."""

    def __init__(self, channels: int, tags: int) -> None:
        super().__init__()
        self.near = nn.Linear(3 * channels, _SLOT_WIDTH)
        self.whole = nn.Linear(2 * channels, _SLOT_WIDTH)
        self.score = nn.Linear(_SLOT_WIDTH, tags)
        self.crf = Crf(tags)

    def forward(self, reading: Reading) -> Tensor:
        hidden = self.near(windows(reading.hidden)) + self.whole(reading.vector)[:, None]
        scores: Tensor = self.score(F.dropout(hidden.relu(), 0.1, self.training))
        return scores


class WordPredictor(nn.Module):
    """The importance of each word of a public view, among its two neighbours."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.near = nn.Linear(3 * inputs, _PREDICTOR_WIDTH)
        self.score = nn.Linear(_PREDICTOR_WIDTH, 1)

    def forward(self, vectors: Tensor, present: Tensor | None = None) -> Tensor:
        """vectors: [batch, view, inputs], zero for a blank and for padding."""
        logits: Tensor = self.score(self.near(windows(vectors)).relu()).squeeze(-1)
        return logits


class SmallEdge(nn.Module):
    def __init__(self, config: Config, table: WordTable, labels: int, tags: int) -> None:
        super().__init__()
        inputs, channels = table.own.embedding_dim, config.width // 2
        self.table, self.kinds = table, nn.Embedding(len(KINDS), inputs, padding_idx=0)
        nn.init.normal_(self.kinds.weight[1:], std=0.3)
        sizes = config.privacy_experts, inputs, max(config.expert_width // 4, 1), inputs
        self.experts = ExpertGroup(*sizes, tau=config.tau, normalise=False, activation=F.relu)
        self.local = nn.Linear(3 * inputs, channels)
        self.attention = nn.Linear(channels, 1)
        self.dropout = nn.Dropout(config.dropout)
        self.head = nn.Linear(2 * channels, labels + 1)
        self.predictor = WordPredictor(inputs)
        self.slots = SlotTagger(channels, tags) if tags > 1 else None

    def forward(self, vectors: Tensor, kinds: Tensor, present: Tensor) -> Reading:
        """vectors: [batch, tokens, inputs], from the table. A token with a kind is private."""
        x = self.dropout(vectors) + self.kinds(kinds)
        routed = self.experts(x, (kinds > 0) & present)
        x = (x + routed.outputs) * present[..., None]
        hidden = self.local(windows(x)).relu() * present[..., None]
        weights = self.attention(hidden).masked_fill(~present[..., None], NO_MASS).softmax(1)
        vector = torch.cat([(weights * hidden).sum(1), hidden.amax(1)], -1)
        logits = self.head(self.dropout(vector))
        return Reading(logits, vector, hidden, routed.choices, routed.imbalance)
