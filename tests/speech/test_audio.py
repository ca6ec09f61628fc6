import io

import numpy as np
import pytest
import soundfile

from pwcmoe import QueryError
from pwcmoe.speech.audio import could_be_speech, read_audio
from tests.toy import beeps


def encoded(samples, rate, kind="WAV", subtype=None):
    soundfile.write(content := io.BytesIO(), samples, rate, subtype, format=kind)
    return content.getvalue()


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("rate", [8000, 16_000, 44_100, 48_000])
@pytest.mark.parametrize("kind", ["WAV", "FLAC", "OGG", "MP3"])
def test_every_format_rate_and_layout_gives_the_same_samples(kind, rate, channels):
    sound = beeps(440, rate=rate)
    # In stereo, only the second channel has the voice.
    stored = sound if channels == 1 else np.stack([0 * sound, 2 * sound], 1)
    np.testing.assert_allclose(
        read_audio(encoded(stored, rate, kind), 16_000), beeps(440), atol=0.04
    )


def test_a_clip_may_last_thirty_seconds_and_no_more():
    assert len(read_audio(encoded(np.zeros(240_000), 8000), 16_000)) == 480_000
    with pytest.raises(QueryError, match="over 30 seconds"):
        read_audio(encoded(np.zeros(240_001), 8000), 16_000)


@pytest.mark.parametrize(
    ("audio", "cause"),
    [
        (b"", "not WAV, FLAC, Ogg or MP3"),
        (b"text,label\n" * 20, "not WAV, FLAC, Ogg or MP3"),
        (encoded(np.full(900, np.nan), 8000, subtype="FLOAT"), "not numbers"),
        ("my pin is 4321", "^cannot read the audio: No such file or directory$"),
        (".", "Is a directory"),
    ],
    ids=["empty", "text", "nan", "a query", "a folder"],
)
def test_what_is_not_audio_is_refused_with_its_cause(audio, cause):
    with pytest.raises(QueryError, match=cause):
        read_audio(audio, 16_000)


def test_only_a_sound_that_rises_and_falls_could_be_speech():
    hiss, click = np.random.default_rng(0).normal(size=32_000), np.zeros(32_000)
    click[9000:9100] = hiss[:100]
    hum = np.sin(np.arange(32_000) / 50)
    quiet = [hiss[:0], 0 * hiss, 1e-4 * hiss, 0.3 * hiss, hum, click, 0 * hiss + 0.5]
    assert [could_be_speech(sound, 16_000) for sound in quiet] == [False] * len(quiet)
    assert could_be_speech(0.02 * beeps(300, 2), 16_000)
    assert could_be_speech(beeps(300, 2) + 0.03 * hiss, 16_000)
