"""Write down a spoken query."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from pwcmoe import extras
from pwcmoe.errors import BundleError, PwcmoeError, QueryError
from pwcmoe.hardware import torch_device
from pwcmoe.mask.languages import ENGLISH
from pwcmoe.mask.transcript import Transcript
from pwcmoe.ondevice.folder import ADAPTERS, DeviceModel, is_device_model

if TYPE_CHECKING:
    from pwcmoe.ondevice.speech_model import SpeechModel

SPEECH_MODEL = "openai/whisper-base"


class Transcriber:
    """Speech to text on the device. Safe to share between threads.

    `model` is a Hugging Face speech-to-text encoder-decoder by name or folder, or a folder from
    `train(task="speech")`. `language` is by default the one that it was tuned in, or English.
    """

    def __init__(
        self, model: str | Path | None = None, *, language: str | None = None, device: str = "cpu"
    ) -> None:
        extras.require("speech", "speech")
        self._model = load_speech_model(str(model or SPEECH_MODEL), language, device)
        self._lock = threading.Lock()

    def transcribe(self, audio: str | Path | bytes) -> Transcript:
        """From a file or its bytes. Audio with no speech is a `QueryError`.

        The result is a string that knows which of its words are doubted, so pass it on as it is.
        """
        from pwcmoe.ondevice.audio import could_be_speech, read_audio

        text, samples = Transcript(""), read_audio(audio, self._model.rate_hz)
        if could_be_speech(samples, self._model.rate_hz):
            with self._lock:
                (text,) = self._model.write([samples])
        if not any(map(str.isalnum, text)):
            raise QueryError("no speech was heard in the audio")
        return text


def load_speech_model(name: str, language: str | None, device: str) -> "SpeechModel":
    import safetensors.torch

    from pwcmoe.ondevice.speech_model import SpeechModel

    if not is_device_model(name):
        return SpeechModel(name, language or ENGLISH, torch_device(device))
    folder = DeviceModel(name, "speech")
    adapted, tuned_in = folder.stored.adapted, folder.stored.language
    assert adapted is not None
    if language not in (None, tuned_in):
        raise PwcmoeError(f"{name} was tuned in the language '{tuned_in}', not '{language}'")
    revision = folder.manifest.config.revisions.get(adapted.name)
    model = SpeechModel(adapted.name, tuned_in, torch_device(device), revision)
    if model.digest != adapted.digest:
        raise BundleError(f"'{adapted.name}' is no longer the model that {name} was trained on")
    model.add_adapters(adapted.lora_rank)
    model.network.load_state_dict(safetensors.torch.load(folder.read(ADAPTERS)), strict=False)
    model.merge_adapters()
    return model
