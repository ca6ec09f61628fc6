"""A Hugging Face language model, causal or encoder-decoder, with any LoRA adapters."""

import hashlib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import peft
import torch
import transformers
from torch import Tensor, nn

from pwcmoe.errors import PwcmoeError
from pwcmoe.language.prompt import EXAMPLES, Exchange, prompt

BASE = "__base__"
"""The name, in peft, of the model with no adapter."""
MAX_REPLY_TOKENS = 64
_MAX_POSITIONS = 1024


class LanguageModel:
    """Not safe to call from two threads at once."""

    def __init__(self, name: str, device: torch.device) -> None:
        transformers.utils.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        transformers.utils.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        try:
            config = transformers.AutoConfig.from_pretrained(name)
            self.seq2seq: bool = config.is_encoder_decoder
            kind: Any = transformers.AutoModelForCausalLM
            if self.seq2seq:
                kind = transformers.AutoModelForSeq2SeqLM
            self.network: Any = kind.from_pretrained(name, dtype=torch.float32).to(device).eval()
            self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise PwcmoeError(f"cannot load the language model '{name}': {cause}") from None
        if not self.seq2seq and type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING:
            raise PwcmoeError(f"'{name}' is an encoder, which cannot write a reply")
        self.name, self.device = name, device
        positions = getattr(config, "max_position_embeddings", _MAX_POSITIONS)
        self.positions: int = min(positions, _MAX_POSITIONS)
        sample = [p.detach().flatten()[:256].cpu() for p in self.network.parameters()]
        self.digest = hashlib.sha256(torch.cat(sample).numpy().tobytes()).hexdigest()
        """Tells this model from another, or from a later one of the same name."""

    def add_adapter(self, name: str, rank: int) -> None:
        config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear")
        with warnings.catch_warnings():
            # GPT-2 stores its matrices transposed, which peft both handles and warns of.
            warnings.filterwarnings("ignore", "fan_in_fan_out")
            if isinstance(self.network, peft.PeftModel):
                config.target_modules = self.network.active_peft_config.target_modules
                self.network.add_adapter(name, config)
            else:
                self.network = peft.get_peft_model(self.network, config, name)
        self.network.eval()

    def adapter(self, name: str) -> dict[str, nn.Parameter]:
        """An adapter's parameters, under keys that are the same for every adapter."""
        named = self.network.named_parameters()
        ending = f".{name}.weight"
        return {k.removesuffix(ending): p for k, p in named if "lora_" in k and k.endswith(ending)}

    @torch.no_grad()
    def load_adapter(self, name: str, rank: int, weights: Mapping[str, Tensor]) -> None:
        self.add_adapter(name, rank)
        for key, parameter in self.adapter(name).items():
            parameter.copy_(weights[key])

    def merge_adapter(self) -> None:
        """Fold the one adapter into the model, where it costs no time."""
        self.network = self.network.merge_and_unload()

    def encode(self, text: str, *, first: bool = True) -> list[int]:
        """`first` is False for a text that continues another."""
        return list(self.tokenizer(text, add_special_tokens=first).input_ids)

    def prompt(self, history: Sequence[Exchange], text: str, *, tuned: bool) -> list[int]:
        """The oldest exchanges give way to a model's limit, and then the start of the text."""
        room = max(self.positions - MAX_REPLY_TOKENS, 1)
        for first in range(len(history) + 1):
            tokens = self.encode(("" if tuned else EXAMPLES) + prompt(history[first:], text))
            if len(tokens) <= room:
                break
        return tokens[-room:]

    def text(self, tokens: Sequence[int]) -> tuple[str, bool]:
        """The reply so far, and whether it has ended."""
        decoded = self.tokenizer.decode(
            tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        line, newline, _ = decoded.lstrip().partition("\n")
        ended = bool(newline) or (bool(tokens) and tokens[-1] == self.tokenizer.eos_token_id)
        # A character of several bytes can be split between tokens.
        return line.rstrip("\ufffd").rstrip(), ended

    def write_all(self, prompts: Sequence[Sequence[int]]) -> list[str]:
        """The likeliest token each time, for a batch."""
        continuation, written = Continuation(self, prompts), [list[int]() for _ in prompts]
        last, ended = None, [False] * len(prompts)
        for _ in range(MAX_REPLY_TOKENS):
            last = continuation.logits(last).argmax(-1).tolist()
            for row, token in enumerate(last):
                if not ended[row]:
                    written[row].append(token)
                    ended[row] = self.text(written[row])[1]
            if all(ended):
                break
        return [self.text(tokens)[0] for tokens in written]

    def write(self, choose: Callable[[int | None], int]) -> Iterator[tuple[str, bool]]:
        """`choose` gives each token from the one before. Yields new text, and if it has ended."""
        tokens: list[int] = []
        written, ended = "", False
        while not ended and len(tokens) < MAX_REPLY_TOKENS:
            tokens.append(choose(tokens[-1] if tokens else None))
            text, ended = self.text(tokens)
            yield text[len(written) :], ended
            written = max(written, text, key=len)


class Continuation:
    """The next token's logits after some prompts, a row for each, as tokens are added."""

    def __init__(
        self,
        model: LanguageModel,
        prompts: Sequence[Sequence[int]],
        adapters: Sequence[str] | None = None,
    ) -> None:
        self._model, longest = model, max(map(len, prompts))
        padded = [[-1] * (longest - len(row)) + list(row) for row in prompts]
        tokens = torch.tensor(padded, device=model.device)
        self._prompts, self._present = tokens.clamp(min=0), (tokens >= 0).long()
        self._state: dict[str, Any] = {} if adapters is None else {"adapter_names": list(adapters)}

    @torch.inference_mode()
    def logits(self, last: Sequence[int] | None) -> Tensor:
        """[prompts, vocabulary]. `last` is None at first, and then each row's latest token."""
        network, state = self._model.network, self._state
        new = None if last is None else torch.tensor(last, device=self._model.device)[:, None]
        inputs: dict[str, Any]
        if self._model.seq2seq:
            if new is None:
                start = network.generation_config.decoder_start_token_id
                new = torch.full_like(self._prompts[:, :1], start)
            inputs = {"input_ids": self._prompts, "decoder_input_ids": new}
        else:
            if new is None:
                new = self._prompts
            else:
                self._present = torch.cat([self._present, torch.ones_like(new)], 1)
            positions = (self._present.cumsum(1) - 1).clamp(min=0)[:, -new.shape[1] :]
            inputs = {"input_ids": new, "position_ids": positions, "logits_to_keep": 1}
        output = network(**inputs, **state, attention_mask=self._present, use_cache=True)
        # transformers has had both names.
        name = "cache" if "cache" in output else "past_key_values"
        state[name] = output[name]
        if self._model.seq2seq:
            state["encoder_outputs"] = (output.encoder_last_hidden_state,)
        logits: Tensor = output.logits[:, -1]
        return logits
