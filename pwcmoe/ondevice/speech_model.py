"""A Hugging Face speech-to-text encoder-decoder, with or without LoRA adapters."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import peft
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from transformers.modeling_outputs import BaseModelOutput

from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.transcript import Transcript
from pwcmoe.ondevice.audio import Samples
from pwcmoe.ondevice.doubt import with_doubts
from pwcmoe.pretrained import load_pretrained, weights_digest

_UNSCORED = -100
_TOKENS_PER_S = 10
_MARGIN_S = 0.4
_PADDING_STRIDE = 32
_NO_SPEECH, _SURE_LOG_PROBABILITY = 0.6, -1.0


def is_no_speech(probability: float, log_probabilities: Tensor, ends: Tensor) -> bool:
    """The rule of `transcribe` in OpenAI's whisper: the no-speech token is likely, and the model is
    also unsure of what it wrote. The mean is over the text and one end token, written or not."""
    count = int((ends.cumsum(0) == 0).sum()) + 1
    mean = float(log_probabilities[:count].sum()) / count
    return probability > _NO_SPEECH and mean <= _SURE_LOG_PROBABILITY


class SpeechModel:
    """Not safe to call from two threads at once."""

    def __init__(
        self, name: str, language: str, processor: torch.device, revision: str | None = None
    ) -> None:
        load = partial(load_pretrained, what="speech model", name=name, revision=revision)
        self.network: Any = load(transformers.AutoModelForSpeechSeq2Seq, dtype=torch.float32)
        self.network.to(processor).eval()
        loaded = load(transformers.AutoProcessor)
        config, own = self.network.config, self.network.generation_config
        if not config.is_encoder_decoder:
            raise PwcmoeError(f"'{name}' is not an encoder-decoder")
        self._extractor, self._tokenizer = loaded.feature_extractor, loaded.tokenizer
        self.rate_hz: int = self._extractor.sampling_rate
        self.processor, self._whisper, self._short = (
            processor,
            config.model_type == "whisper",
            False,
        )
        self.digest = weights_digest(self.network)
        self._end = int(torch.tensor(own.eos_token_id).flatten()[0])
        self._opening, self._no_speech = [own.decoder_start_token_id], None
        if getattr(own, "is_multilingual", False):
            if (spoken := own.lang_to_id.get(f"<|{language}|>")) is None:
                raise PwcmoeError(f"'{name}' does not know the language '{language}'")
            self._opening += [spoken, own.task_to_id["transcribe"]]
        if (plain := getattr(own, "no_timestamps_token_id", None)) is not None:
            self._opening.append(plain)
            self._no_speech = plain - 1
        self.max_tokens: int = getattr(config, "max_target_positions", 448) - len(self._opening)
        self.network.generation_config = transformers.GenerationConfig(  # type: ignore[no-untyped-call]
            decoder_start_token_id=self._opening[0],
            eos_token_id=self._end,
            pad_token_id=self._end,
            suppress_tokens=own.suppress_tokens,
            begin_suppress_tokens=own.begin_suppress_tokens,
        )

    def add_adapters(self, rank: int) -> tuple[dict[str, nn.Parameter], dict[str, nn.Parameter]]:
        """Gives the encoder's and the decoder's."""
        head, encoder = self.network.get_output_embeddings(), self.network.get_encoder()
        linear = [
            name
            for name, module in self.network.named_modules()
            if isinstance(module, nn.Linear) and module is not head
        ]
        config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=linear)
        peft.inject_adapter_in_model(config, self.network).eval()
        if self._whisper:
            self._shorten_the_window()
        heard = set(encoder.parameters())
        named = [(k, p) for k, p in self.network.named_parameters() if p.requires_grad]
        return {k: p for k, p in named if p in heard}, {k: p for k, p in named if p not in heard}

    def merge_adapters(self) -> None:
        """Fold them into the model, where they cost no time."""
        for module in self.network.modules():
            if isinstance(module, peft.tuners.lora.LoraLayer):
                module.merge()

    def tokens(self, text: str) -> list[int]:
        spaced = f" {text}" if self._whisper else text
        return [*self._tokenizer(spaced, add_special_tokens=False).input_ids, self._end]

    def loss(self, clips: Sequence[Samples], texts: Sequence[str]) -> Tensor:
        """The mean over all tokens."""
        rows = [torch.tensor(self.tokens(text), device=self.processor) for text in texts]
        targets = pad_sequence(rows, batch_first=True, padding_value=_UNSCORED)
        said = targets[:, :-1].masked_fill(targets[:, :-1] == _UNSCORED, self._end)
        given = torch.cat([self._openings(len(clips)), said], 1)
        output = self.network(**self._hear(clips), decoder_input_ids=given, use_cache=False)
        logits = output.logits[:, len(self._opening) - 1 :]
        return F.cross_entropy(logits.flatten(0, 1), targets.flatten())

    @torch.no_grad()
    def write(self, clips: Sequence[Samples]) -> list[Transcript]:
        """The likeliest token each time. A clip that Whisper takes for no speech gives nothing."""
        heard, opening = self._hear(clips), self._openings(len(clips))
        # A model that repeats itself is stopped where no speaker could have said more.
        most = [min(_TOKENS_PER_S * (len(c) // self.rate_hz + 2), self.max_tokens) for c in clips]
        # Whisper's own `generate` is for long recordings, and expects its whole window.
        base: Any = transformers.GenerationMixin
        output = base.generate(
            self.network,
            **heard,
            decoder_input_ids=opening,
            max_new_tokens=max(most),
            output_scores=True,
            return_dict_in_generate=True,
        )
        written = output.sequences[:, opening.shape[1] :]
        # Each token is the likeliest of its step.
        chosen = torch.stack([step.log_softmax(1).amax(1) for step in output.scores], 1)
        if self._no_speech is not None:
            first = self.network(**heard, decoder_input_ids=opening[:, :1]).logits[:, 0]
            for i, no_speech in enumerate(first.softmax(1)[:, self._no_speech].tolist()):
                n = most[i]
                if is_no_speech(no_speech, chosen[i, :n], written[i, :n] == self._end):
                    most[i] = 0
        return [
            self.transcript(row[:n].tolist(), scores[:n].tolist())
            for row, scores, n in zip(written, chosen, most, strict=True)
        ]

    def transcript(self, tokens: list[int], log_probabilities: Sequence[float]) -> Transcript:
        decode = partial(self._tokenizer.decode, skip_special_tokens=True)
        special = set(self._tokenizer.all_special_ids)
        text, pieces, before = decode(tokens).strip(), [], ""
        for n, log_probability in enumerate(log_probabilities, 1):
            after = decode(tokens[:n]).lstrip()
            if tokens[n - 1] not in special:
                # A token can end inside a character, which then decodes as this one.
                pieces.append((len(before.rstrip("\ufffd")), len(after), log_probability))
            before = after
        return with_doubts(text, pieces)

    def _shorten_the_window(self) -> None:
        def weigh(_: nn.Module, given: Any, named: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
            return given, named | {"attention_mask": self._bias}

        self._short = True
        for layer in self.network.get_decoder().layers:
            layer.encoder_attn.register_forward_pre_hook(weigh, with_kwargs=True)

    def _openings(self, count: int) -> Tensor:
        return torch.tensor([self._opening] * count, device=self.processor)

    def _hear(self, clips: Sequence[Samples]) -> dict[str, Any]:
        if self._short:
            return {"encoder_outputs": BaseModelOutput(self._in_a_short_window(clips))}
        padding = "max_length" if self._whisper else True
        features = self._extractor(
            list(clips), sampling_rate=self.rate_hz, padding=padding, return_tensors="pt"
        ).to(self.processor)
        heard = {"encoder_outputs": self.network.get_encoder()(**features)}
        return heard | {k: v for k, v in features.items() if k == "attention_mask"}

    def _in_a_short_window(self, clips: Sequence[Samples]) -> Any:
        """Whisper pads each clip to 30 seconds, and most of its work is on that padding. Without
        it, Whisper repeats itself. So one frame stands for each stretch of padding, and attention
        counts it that many times."""
        encoder, longest = self.network.get_encoder(), max(map(len, clips))
        length = min(longest + int(_MARGIN_S * self.rate_hz), self._extractor.n_samples)
        features = self._extractor(
            list(clips), sampling_rate=self.rate_hz, max_length=length, return_tensors="pt"
        ).input_features.to(self.processor)
        frames = F.gelu(encoder.conv2(F.gelu(encoder.conv1(features)))).mT
        # The last two frames have the convolutions' edge in them.
        frames, positions = frames[:, :-2], encoder.embed_positions.weight
        padding = frames[:, -1:] + positions[frames.shape[1] :: _PADDING_STRIDE]
        hidden = torch.cat([frames + positions[: frames.shape[1]], padding], 1)
        self._bias = hidden.new_zeros(1, 1, 1, hidden.shape[1])
        self._bias[..., frames.shape[1] :] = math.log(_PADDING_STRIDE)
        for layer in encoder.layers:
            hidden = layer(hidden, self._bias)
        return encoder.layer_norm(hidden)
