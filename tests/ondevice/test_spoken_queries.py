"""A real Whisper, from a recording to what the station receives."""

import math
import os
import pickle
import re
from itertools import accumulate, chain

import numpy as np
import pytest
import soundfile
import torch

from pwcmoe import Classifier, Options, QueryError, Transcriber
from pwcmoe.mask.transcript import Transcript
from pwcmoe.ondevice.audio import read_audio
from pwcmoe.ondevice.doubt import with_doubts
from pwcmoe.ondevice.speech_model import SpeechModel, is_no_speech
from tests.helpers import data_file, fake_station, hub_model
from tests.ondevice.test_audio import encoded
from tests.toy import beeps


@pytest.fixture(scope="module")
def whisper():
    return hub_model("openai/whisper-tiny")


@pytest.fixture(scope="module")
def clip():
    return data_file("speechocean762/audio/000030119.ogg")


@pytest.mark.parametrize("command", ["classify", "reply"])
def test_with_no_doubt_the_station_gets_what_it_would_of_the_typed_text(
    cli, whisper, clip, command, monkeypatch
):
    monkeypatch.setattr("pwcmoe.ondevice.doubt._DOUBTED_BELOW", 0)
    received = []

    def keep(request, context):
        received.append(request)
        return b"" if command == "classify" else iter(())

    with fake_station(keep, keep) as address:
        flags = "--station", address, "--send", "all", "--json"
        (spoken,) = cli(command, "--audio", clip, "--speech-model", whisper, *flags).lines
        heard, transcript = set(received), spoken.pop("transcript")
        received.clear()
        (typed,) = cli(command, transcript, *flags).lines
    assert "went into the" in transcript
    assert spoken == typed
    assert heard == set(received)
    assert [len(request) for request in heard] == [typed["request_bytes"]]


@pytest.mark.parametrize("command", ["classify", "reply"])
def test_a_doubted_word_is_private_and_changes_no_byte(
    cli, speech_model, tmp_path, monkeypatch, command
):
    soundfile.write(clip := tmp_path / "clip.flac", beeps(440), 16_000)

    def run(words, doubted):
        said = Transcript(f"my card has not arrived {words}", [(24, 24 + len(words))][:doubted])
        monkeypatch.setattr(SpeechModel, "write", lambda *_: [said])
        with fake_station(lambda *_: b"", lambda *_: iter(())) as address:
            flags = "--speech-model", speech_model, "--station", address, "--send", "all", "--json"
            (line,) = cli(command, "--audio", clip, *flags).lines
        return line["uplink"], {t["fate"] for t in line["tokens"] if t["start"] >= 24}

    assert run("at all yet", False)[1] == {"sent"}
    uplink, fates = run("at all yet", True)
    assert fates == {"private"}
    assert uplink == run("this week", True)[0] != ""


def test_the_device_itself_still_reads_a_doubted_word(small_bundle):
    edge, text = Classifier(small_bundle, offline=True), "what is my balance"
    typed, heard = edge.classify(text), edge.classify(Transcript(text, [(0, 4), (11, 18)]))
    assert heard.tokens[-1].fate == "private"
    assert (heard.label, heard.confidence) == (typed.label, typed.confidence)


def test_doubt_spreads_from_an_unlikely_word_up_to_a_sure_one():
    chances = {
        "Make": 0.8,
        " sure": 0.9,
        " it": 0.8,
        "'s": 0.8,
        " my": 0.99,
        " card": 0.8,
        ".": 0.1,
    }
    ends = list(accumulate(map(len, chances)))
    pieces = zip([0, *ends], ends, map(math.log, chances.values()), strict=False)
    heard = with_doubts("".join(chances), list(pieces))
    assert [heard[start:end] for start, end in heard.doubted] == ["Make", "sure", "it's"]
    assert pickle.loads(pickle.dumps(heard)).doubted == heard.doubted


def test_the_doubt_of_each_piece_falls_on_its_own_word(whisper):
    model = SpeechModel(whisper, "en", torch.device("cpu"))
    parts = [model.tokens(words)[:-1] for words in ("pay 猫猫 and", "Zoë", "today")]
    scores = [-1.0 * (n == 1) for n, part in enumerate(parts) for _ in part]
    end = model.tokens("")[-1]
    heard = model.transcript([*chain(*parts), end], [*scores, -9.0])
    assert heard == "pay 猫猫 and Zoë today"
    assert [heard[start:end] for start, end in heard.doubted] == ["Zoë"]


def test_a_real_recogniser_doubts_the_name_that_it_mishears(whisper, clip):
    heard = Transcriber(whisper).transcribe(clip)
    doubted = [heard[start:end] for start, end in heard.doubted]
    assert heard.partition(" went into the")[0].split()[-1] in doubted
    assert "the" not in doubted


def test_a_doubted_stretch_must_lie_in_its_text():
    with pytest.raises(QueryError, match="outside the transcript"):
        Transcript("my card", [(3, 8)])


def test_a_spoken_name_is_masked(cli, whisper, clip):
    run = cli("mask", "--audio", clip, "--speech-model", whisper)
    assert re.match(r"(So,? )?\[[A-Z]+] went into the", run.out)


def test_no_query_is_made_of_a_sound_with_no_speech(whisper):
    transcriber, hiss = Transcriber(whisper), np.random.default_rng(0).normal(size=48_000)
    bursts = 0.1 * hiss * (np.arange(48_000) // 8000 % 2)
    for sound in (0 * hiss, 0.2 * hiss, bursts, beeps(1000, 3)):
        with pytest.raises(QueryError, match="no speech"):
            transcriber.transcribe(encoded(sound, 16_000))


@pytest.mark.parametrize(
    ("probability", "log_probabilities", "ends", "expected"),
    [
        (0.61, [-1.5, -0.5], [0, 1], True),
        (0.6, [-3.0, -3.0], [0, 1], False),
        (0.99, [-1.5, -0.4], [0, 1], False),
        (0.99, [-0.5, -0.5, -9.0], [0, 1, 1], False),
        (0.99, [-1.4, -1.4], [0, 0], False),
    ],
    ids=["both", "likely speech", "sure of its words", "padding", "never ended"],
)
def test_no_speech_is_what_whisper_calls_so(probability, log_probabilities, ends, expected):
    assert is_no_speech(probability, *map(torch.tensor, (log_probabilities, ends))) == expected


def test_words_that_whisper_is_sure_of_outweigh_its_no_speech_token(whisper, clip, monkeypatch):
    monkeypatch.setattr("pwcmoe.ondevice.speech_model._NO_SPEECH", 0)
    assert "went into the" in Transcriber(whisper).transcribe(clip)


def test_a_clip_comes_through_a_pipe_and_its_pin_is_not_printed(cli, monkeypatch, speech_model):
    said, (out, into) = "my pin is 4321 and it is blocked", os.pipe()
    monkeypatch.setattr(SpeechModel, "write", lambda *_: [said])
    os.write(into, encoded(beeps(440), 16_000, "FLAC"))
    os.close(into)
    run = cli("mask", "--audio", f"/dev/fd/{out}", "--speech-model", speech_model, "--json")
    os.close(out)
    assert run.lines[0]["transcript"] == said.replace("4321", "****")


def test_the_short_window_of_a_tuned_whisper_stands_for_the_whole_one(whisper, clip):
    model, clips = SpeechModel(whisper, "en", torch.device("cpu")), [read_audio(clip, 16_000)]
    (text,) = model.write(clips)
    whole = model.loss(clips, [text]).item()
    model.add_adapters(2)
    assert model.loss(clips, [text]).item() == pytest.approx(whole, abs=0.2)
    assert model.write(clips)[0].split()[-4:] == text.split()[-4:]
    assert len(model.write(clips)[0]) < len(text) + 5


def test_mistakes_with_audio_give_one_line(cli, tmp_path, speech_model):
    soundfile.write(silent := tmp_path / "silent.flac", np.zeros(8000), 8000)
    ours = "--speech-model", speech_model
    for arguments, cause in [
        (("--audio", silent, *ours), "no speech"),
        (("--audio", "my pin is 4321", *ours), "cannot read the audio"),
        (("--audio", __file__, "--speech-model", tmp_path), "is not WAV"),
        (("hello", "--audio", silent), "give one query"),
        (("hello", *ours), "needs --audio"),
        (("--audio", silent, "--speech-model", tmp_path), "cannot load the speech model"),
    ]:
        run = cli("classify", *arguments)
        assert run.is_one_line_about(cause)
        assert (run.out, "4321" in run.err) == ("", False)


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("my card is {} and it was declined", "four one one one"),
        ("My card is {} and it was declined.", "4-1-1-1, 1, 1"),
        ("call me on {} about my card", "oh seven seven double nine"),
        ("I paid on the {} and it failed", "12th of May"),
        ("i paid on the {} and it failed", "twelfth of may"),
        ("i paid on the {} and it failed", "twenty-first of june"),
        ("i paid on {} and it failed", "june the twenty first"),
        ("so {} is not working", "ana dot ruiz at example dot com"),
    ],
)
def test_the_forms_of_a_transcript_are_masked(built_in, text, secret):
    start, tokens = (
        text.index("{"),
        built_in.classify(text.format(secret), Options(send="all")).to_json()["tokens"],
    )
    inside = {t["fate"] for t in tokens if start <= t["start"] < start + len(secret)}
    assert inside == {"private"}
    assert "sent" in {token["fate"] for token in tokens}
