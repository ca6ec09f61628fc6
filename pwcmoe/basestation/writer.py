"""Write replies with a language model: as it is, fine-tuned, or by the votes of PAC worlds."""

import threading
from collections.abc import Iterator, Sequence

import safetensors.torch
import torch
from torch import Tensor

from pwcmoe.bundle.layout import ADAPTED_MODEL, ADAPTERS
from pwcmoe.bundle.parts import Adapters, Worlds
from pwcmoe.bundle.store import Bundle
from pwcmoe.errors import BundleError
from pwcmoe.hardware import torch_device
from pwcmoe.language.model import BASE, Continuation, LanguageModel
from pwcmoe.language.prompt import Exchange
from pwcmoe.pac.ledger import Account
from pwcmoe.wire.v1.station_pb2 import COMPLETE, CUT_SHORT, ReplyPiece

_CANDIDATES = 200


def votes(worlds: Tensor, public: Tensor) -> Tensor:
    """Each world's best token among the public model's likeliest, from their logits."""
    allowed = public.topk(min(_CANDIDATES, public.shape[-1])).indices
    allowed = allowed.expand(*worlds.shape[:-1], -1)
    return allowed.gather(-1, worlds.gather(-1, allowed).argmax(-1, keepdim=True))[..., 0]


class Writer:
    """`source` is a model's name, or a bundle that was trained to reply. Safe between threads."""

    def __init__(
        self, source: str | Bundle, device: str, threads: int, account: Account | None = None
    ) -> None:
        torch.set_num_threads(threads)
        name = source if isinstance(source, str) else source.station.language_model
        self.model = LanguageModel(name, torch_device(device.removeprefix("torch-")))
        self.worlds: list[str] = []
        self._tuned, self._account, self._lock = False, account, threading.Lock()
        if not isinstance(source, str):
            self._load_adapters(source)

    def write(self, history: Sequence[Exchange], text: str) -> Iterator[ReplyPiece]:
        """The work of each token is done when its piece is asked for."""
        model, adapters, spent = self.model, [BASE] if self.worlds else None, False
        with self._lock:
            plain = Continuation(model, [model.prompt(history, text, tuned=self._tuned)], adapters)
            if self.worlds:
                prompts = [model.prompt(history, text, tuned=True)] * len(self.worlds)
                worlds = Continuation(model, prompts, self.worlds)

        def choose(last: int | None) -> int:
            nonlocal spent
            with self._lock:
                logits, token = plain.logits(None if last is None else [last])[0], None
                if self._account is not None:
                    if self._account.left:
                        each = worlds.logits(None if last is None else [last] * len(self.worlds))
                        token = self._account.answer(votes(each, logits).cpu().numpy())
                    spent = token is None
            return int(logits.argmax()) if token is None else token

        for piece, ended in model.write(choose):
            yield ReplyPiece(text=piece, ending=COMPLETE if ended else None, public_model=spent)
            if ended:
                return
        yield ReplyPiece(ending=CUT_SHORT, public_model=spent)

    def _load_adapters(self, bundle: Bundle) -> None:
        if bundle.read(ADAPTED_MODEL).decode() != self.model.digest:
            raise BundleError(
                f"'{self.model.name}' is no longer the model that {bundle.path} was trained on"
            )
        stored, part = safetensors.torch.load(bundle.read(ADAPTERS)), bundle.station
        assert isinstance(part, Adapters)
        names = [f"world{n}" for n in range(part.worlds if isinstance(part, Worlds) else 1)]
        for world, name in enumerate(names):
            self.model.load_adapter(name, part.lora_rank, {k: v[world] for k, v in stored.items()})
        if isinstance(part, Worlds):
            self.worlds = names
        else:
            self.model.merge_adapter()
            self._tuned = True
