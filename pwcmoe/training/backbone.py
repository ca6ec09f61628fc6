"""Take what the model needs from a Hugging Face encoder."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional as F

from pwcmoe.bundle.config import Config, Pooling
from pwcmoe.bundle.embeddings import StaticEmbeddings
from pwcmoe.bundle.layout import Pieces
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.languages import load_language
from pwcmoe.model.sides import Encoder, WholeEncoder
from pwcmoe.pretrained import load_pretrained, pretrained_file, weights_digest
from pwcmoe.progress import log
from pwcmoe.training.batches import map_by_length, pad
from pwcmoe.wire.uplink import Floats

_MAX_PIECES = 512
_POOLINGS: dict[str, Pooling] = {
    **dict.fromkeys(("mean", "mean_tokens", "mean_sqrt_len_tokens"), "mean"),
    **dict.fromkeys(("cls", "cls_token"), "cls"),
    "lasttoken": "last",
}
# The E5 models give their prefix only in their model cards.
_E5 = re.compile(r"(?<![a-z0-9])e5-(small|base|large)(?!.*instruct)", re.IGNORECASE)


class Backbone:
    def __init__(self, name: str, revisions: Mapping[str, str]) -> None:
        self._revision = revisions.get(name)
        load = partial(load_pretrained, what="encoder", name=name, revision=self._revision)
        self._tokenizer = load(transformers.AutoTokenizer)
        self._model = load(transformers.AutoModel, dtype=torch.float32)
        if not hasattr(self._tokenizer, "backend_tokenizer"):
            raise PwcmoeError(f"cannot load the encoder '{name}': it has no fast tokenizer")
        tokenizer = Tokenizer.from_str(self._tokenizer.backend_tokenizer.to_str())
        if self._model.config.is_encoder_decoder:
            raise PwcmoeError(f"'{name}' is an encoder-decoder, not an encoder")
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.name, self.width = name, int(self._model.config.hidden_size)
        self.digest = weights_digest(self._model)
        # Some encoders spend two positions on their own bookkeeping.
        positions = getattr(self._model.config, "max_position_embeddings", _MAX_PIECES) - 2
        self._limit: int = min(positions, _MAX_PIECES)
        self._table = self._model.get_input_embeddings().weight.detach()
        centred = self._table - self._table.mean(0)
        self.embeddings = StaticEmbeddings.quantise(tokenizer, (centred / centred.std()).numpy())

    def for_the_edge(self, codebook: Codebook, code: str) -> StaticEmbeddings:
        """The table of a language's default backbone, which is multilingual, is cut to fit it."""
        language = load_language(code)
        if self.name != language.settings["config"].get("backbone"):
            return self.embeddings
        return self.embeddings.pruned({*language.words, *codebook.words})

    def encoder(
        self, codebook: Codebook, config: Config | None = None
    ) -> tuple[WholeEncoder, Pieces]:
        """The encoder with its table cut down to the codebook's pieces.

        It pools and is prefixed as it was trained to, unless a station's `config` says otherwise.
        """
        pooling, prefix = self._conventions(config)
        if (pooling, prefix) != ("mean", ""):
            log.info("'%s' has %s pooling and the prefix '%s'", self.name, pooling, prefix)
        opening = self.embeddings.tokenizer.encode(prefix.rstrip(), add_special_tokens=False).ids
        framed = self.embeddings.tokenizer.encode("a")
        first = framed.special_tokens_mask.index(0)
        last = first + framed.special_tokens_mask.count(0)
        blank = [self._tokenizer.mask_token_id or self._tokenizer.unk_token_id or 0]
        words = [blank, *(self.embeddings.pieces(word) or blank for word in codebook.words[1:])]
        used = sorted({piece for word in [framed.ids, opening, *words] for piece in word})
        renumbered = {piece: row for row, piece in enumerate(used)}

        def renumber(pieces: list[int]) -> list[int]:
            return [renumbered[piece] for piece in pieces]

        pieces = Pieces(
            of_word=[renumber(word) for word in words],
            before=renumber(framed.ids[:first] + opening),
            after=renumber(framed.ids[last:]),
            limit=self._limit,
        )
        if len(pieces.before) + len(pieces.after) > pieces.limit // 2:
            raise PwcmoeError(f"the prefix takes over half of what '{self.name}' can read")
        encoder = WholeEncoder(self._model, self._table[used].clone(), pooling)
        prepare_to_train(encoder)
        return encoder, pieces

    def sentence_vectors(
        self, texts: Sequence[str], config: Config | None, processor: torch.device
    ) -> Floats:
        """Of whole texts, cut by its own tokenizer, at unit length."""
        pooling, prefix = self._conventions(config)
        encoder = WholeEncoder(self._model, self._table, pooling).to(processor).eval()
        cut = self._tokenizer([prefix + t for t in texts], truncation=True, max_length=self._limit)

        def run(chunk: list[list[int]]) -> Tensor:
            pieces, present = pad(chunk, processor)
            pooled = encoder(pieces, present).float() * encoder.pooled(present)[..., None]
            return F.normalize(pooled.sum(1)).cpu()

        vectors: list[Tensor] = map_by_length(
            run, cut["input_ids"], len, description="The frozen encoder"
        )
        return torch.stack(vectors).numpy()

    def _conventions(self, config: Config | None) -> tuple[Pooling, str]:
        pooling = (config and config.station_pooling) or own_pooling(self.name, self._revision)
        prefix = config.station_prefix if config else None
        return pooling, own_prefix(self.name, self._revision) if prefix is None else prefix


def station_encoder(config: Config, backbone: Backbone) -> Backbone:
    """The backbone itself, unless the config names another."""
    name = config.station_encoder or config.backbone
    return backbone if name == config.backbone else Backbone(name, config.revisions)


def prepare_to_train(encoder: Encoder) -> None:
    encoder.requires_grad_(False)
    # On a CPU dropout costs a fifth of each step, and cutting words regularises as well.
    for module in encoder.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0.0


def own_pooling(name: str, revision: str | None) -> Pooling:
    """As its sentence-transformers files say. With none, the mean."""
    modules = _read(name, "modules.json", revision) or []
    folder = next((m["path"] for m in modules if m["type"].endswith("Pooling")), None)
    stored = (folder and _read(name, f"{folder}/config.json", revision)) or {}
    flags = [k.removeprefix("pooling_mode_") for k, on in stored.items() if on is True]
    modes = stored.get("pooling_mode") or [k for k in flags if k != "include_prompt"] or "mean"
    mode = modes if isinstance(modes, str) else " and ".join(modes)
    if mode not in _POOLINGS:
        log.warning("'%s' pools by %s, which a station cannot; it starts from the mean", name, mode)
    return _POOLINGS.get(mode, "mean")


def own_prefix(name: str, revision: str | None) -> str:
    stored = _read(name, "config_sentence_transformers.json", revision) or {}
    prompts = {key.lower(): prompt for key, prompt in (stored.get("prompts") or {}).items()}
    for key in ("classification", (stored.get("default_prompt_name") or "").lower(), "query"):
        if prompts.get(key):
            return str(prompts[key])
    return "query: " if _E5.search(name) else ""


def _read(name: str, file: str, revision: str | None) -> Any:
    """None if the model has no such file."""
    path = pretrained_file(name, file, revision)
    try:
        return path and json.loads(path.read_bytes())
    except ValueError:
        raise PwcmoeError(f"{file} of '{name}' is not JSON") from None
