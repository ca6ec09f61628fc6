"""A recording as mono samples, and whether anything in it could be a voice."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from pwcmoe.errors import QueryError

MAX_SECONDS = 30
"""Whisper's window."""
_FRAME_S = 0.05
_FLOOR_DB = -65
_RISE_DB = 6
_MIN_LOUD_FRAMES = 3
Samples = NDArray[np.float32]
Audio = str | Path | bytes


@contextmanager
def open_audio(audio: Audio) -> Iterator[soundfile.SoundFile]:
    """Refuses from the header alone. Its errors do not name the file, which may be a query."""
    try:
        with (
            io.BytesIO(audio) if isinstance(audio, bytes) else open(audio, "rb") as raw,
            soundfile.SoundFile(raw if raw.seekable() else io.BytesIO(raw.read())) as file,
        ):
            if file.frames > MAX_SECONDS * file.samplerate:
                raise QueryError(f"the audio is over {MAX_SECONDS} seconds long")
            yield file
    except OSError as error:
        raise QueryError(f"cannot read the audio: {error.strerror}") from None
    except soundfile.SoundFileError:
        raise QueryError("the audio is damaged, or is not WAV, FLAC, Ogg or MP3") from None


def read_audio(audio: Audio, rate_hz: int) -> Samples:
    with open_audio(audio) as file:
        mono = file.read(dtype="float32", always_2d=True).mean(1)
        if not np.isfinite(mono).all():
            raise QueryError("the audio is damaged: some samples are not numbers")
        return np.asarray(soxr.resample(mono, file.samplerate, rate_hz), np.float32)


def could_be_speech(samples: Samples, rate_hz: int) -> bool:
    """A voice rises and falls. Silence, hiss, hum and a click do not, or not for long."""
    size = int(_FRAME_S * rate_hz)
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    if len(frames) < _MIN_LOUD_FRAMES:
        return False
    levels_db = 10 * np.log10(frames.var(1) + 1e-12)
    least_db = max(float(np.quantile(levels_db, 0.1)) + _RISE_DB, _FLOOR_DB)
    return int((levels_db > least_db).sum()) >= _MIN_LOUD_FRAMES
