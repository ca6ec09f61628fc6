"""Banking77 queries with inserted secrets, typed and spoken by Piper's synthetic voices.

With `validation` it speaks training queries, which are the ones to choose settings on.
"""

import difflib
import io
import random
import sys
import time
import wave
from statistics import fmean

from huggingface_hub import hf_hub_download
from piper import PiperVoice

import pwcmoe
from benchmarks.common import check, print_table
from pwcmoe.data.datasets import load_examples
from pwcmoe.data.fakes import Fakes
from pwcmoe.mask.tokens import Query
from pwcmoe.studies.statistics import share

QUERIES, VALIDATION = 120, 110
LEAKS = "% of secrets with a word sent in their place"
VOICES = ("ljspeech", "john")
SPEECH_MODELS = ("openai/whisper-tiny", "openai/whisper-base")
_DIGIT_BY_DIGIT = ("CARD", "IBAN", "PHONE")


def voice(name):
    path = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
    files = [hf_hub_download("rhasspy/piper-voices", path + end) for end in ("", ".json")]
    return PiperVoice.load(*files)


def say(speaker, marked):
    (span,), text = marked.spans, marked.text
    secret = text[span.start : span.end]
    if span.type in _DIGIT_BY_DIGIT:
        secret = " ".join(filter(str.isalnum, secret))
    elif span.type == "EMAIL":
        secret = secret.replace("@", " at ").replace(".", " dot ")
    with wave.open(content := io.BytesIO(), "wb") as file:
        speaker.synthesize_wav(text[: span.start] + secret + text[span.end :], file)
    return content.getvalue()


def leaks(marked, text, answer):
    """For each word that stands where the secret was: whether it was sent, and whether as a word
    of the secret. A misheard neighbour of the secret counts as a part of it."""
    (span,) = marked.spans
    typed = [token for token in Query(marked.text).tokens if token.is_word]
    secret = {t.word for t in typed if span.start <= t.start < span.end}
    known = [None if span.start <= t.start < span.end else t.word for t in typed]
    heard = [token for token in Query(text).tokens if token.is_word]
    sent = {token["start"] for token in answer.to_json()["tokens"] if token["fate"] == "sent"}
    matcher = difflib.SequenceMatcher(None, known, [t.word for t in heard], autojunk=False)
    gaps = (heard[c:d] for _, a, b, c, d in matcher.get_opcodes() if None in known[a:b])
    return [(t.start in sent, t.start in sent and t.word in secret) for gap in gaps for t in gap]


def measure(name, examples, marked, texts):
    """A row for each `send`."""
    edge = pwcmoe.Classifier()
    for send in ("needed", "all"):
        answers = [edge.classify(text, pwcmoe.Options(send=send)) for text in texts]
        found = list(map(leaks, marked, texts, answers))
        for each, text, words in zip(marked, texts, found, strict=True):
            if any(sent for sent, _ in words):
                print(name, send, each.text, text, sep=" | ", file=sys.stderr)
        hidden = [
            fate.fate == "private"
            for text, answer in zip(texts, answers, strict=True)
            for token, fate in zip(Query(text).tokens, answer.tokens, strict=True)
            if token.is_word
        ]
        yield {
            "input": name,
            "send": send,
            "accuracy": share([a.label == e.label for a, e in zip(answers, examples, strict=True)]),
            "% unsure": 100 * fmean(answer.unsure for answer in answers),
            "% of words private": 100 * fmean(hidden),
            LEAKS: share([any(sent for sent, _ in own) for own in found]),
            "% with a word of their own": share([any(same for _, same in own) for own in found]),
        }


def heard_rows(name, examples, marked, texts):
    yield from measure(f"{name}, doubt ignored", examples, marked, list(map(str, texts)))
    yield from measure(name, examples, marked, texts)


def chosen(validation):
    """The validation queries leave out the secrets that are digits, which seldom leak."""
    seed, split, count = (1, "train", 300) if validation else (0, "test", QUERIES)
    short = [example for example in load_examples("banking77", split) if len(example.text) <= 120]
    fakes = Fakes(seed)
    pairs = [(e, fakes.insert(e.text)) for e in random.Random(seed).sample(short, count)]
    if validation:
        pairs = [(e, m) for e, m in pairs if m.spans[0].type not in _DIGIT_BY_DIGIT][:VALIDATION]
    return zip(*pairs, strict=True)


def main(validation):
    (examples, marked), voices = chosen(validation), list(map(voice, VOICES))
    clips = [say(voices[n % len(voices)], each) for n, each in enumerate(marked)]
    rows = list(measure("typed", examples, marked, [each.text for each in marked]))
    for name in SPEECH_MODELS:
        transcriber, started = pwcmoe.Transcriber(name), time.perf_counter()
        texts = list(map(transcriber.transcribe, clips))
        seconds = {"seconds a clip": (time.perf_counter() - started) / len(clips)}
        rows += [row | seconds for row in heard_rows(name, examples, marked, texts)]
    print_table(rows)
    check([(f"{LEAKS}, --send {row['send']}", row[LEAKS].value, "<=", 3) for row in rows[-2:]])


if __name__ == "__main__":
    main("validation" in sys.argv)
