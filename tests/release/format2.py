"""Store one small model of each kind of format 2, with its answers.

    python -m tests.release.format2 FOLDER

tests/fixtures/format-2 came from this, and is never written again once that format is released.
"""

import json
import os
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from unittest import mock

import pwcmoe
from pwcmoe import Classifier, Ledger, Options, PrivateTraining, Replier, Station
from tests import toy

CLASSIFIERS = ("default", "upgraded", "paper", "private", "pac")
KINDS = (*CLASSIFIERS, "reply", "pac-reply", "speech", "suggest")
QUERIES = ("hello , send $40 to Ingrid", "i lost my card", "Ana Ruiz asks what is my balance")
LANGUAGE_MODEL = "../format-1/toy-language-model"


def answers(kind, scratch):
    """From the fixtures' folder, since they name their base models by relative paths. A PAC
    station's noise has no seed, so its own answers are left out."""
    if kind == "speech":
        return [pwcmoe.Transcriber(kind).transcribe(f"audio/{hz}.wav") for hz in toy.SOUNDS]
    if kind == "suggest":
        return [pwcmoe.Suggester(kind).suggest(text)[0] for text in ("what is my ", "i lost my c")]
    ledger = Ledger(Path(scratch, f"{kind}.ledger")) if kind.startswith("pac") else None
    with closing(Station(kind, ledger=ledger)) as station:
        if kind in CLASSIFIERS:
            edge = Classifier(kind, station=station)
            found = [edge.classify(q, Options(max_tokens=4)).to_json() for q in QUERIES]
            for slot in (slot for each in found for slot in each["slots"]):
                for later in ("type", "resolved", "unit"):
                    del slot[later]
            keys = ("uplink", "slots") if ledger else ("label", "uplink", "slots")
            return [{key: each[key] for key in keys} for each in found]
        patient = Options(deadline_ms=60_000)
        reply = Replier(kind, station=station).reply("send 4,321 dollars to Zainab", patient)
    return [reply.uplink.hex(), reply.downlink_bytes > 0, None if ledger else reply.reply]


def store(scratch):
    backbone = toy.write_backbone(Path("toy-backbone"))
    rows, talks = (
        toy.write_csv(scratch / "a.csv", toy.rows()),
        toy.write_dialogues(scratch / "b.jsonl"),
    )
    small, public = toy.config("default", backbone), scratch / "public.txt"
    public.write_text("\n".join(toy.public_sentences()))
    guarded = {"backbone": str(backbone), "word_list": "", "expert_width": 4, "min_steps": 10}
    tuned = guarded | {"reply_epochs": 40, "reply_learning_rate": 0.02, "lora_rank": 8}
    writer = {"task": "reply", "language_model": LANGUAGE_MODEL, "config": tuned}
    train = pwcmoe.train

    train(toy.write_rasa(scratch / "nlu.yml"), "default", config=small, out_of_scope="other")
    old = toy.write_csv(scratch / "old.csv", [row for row in toy.rows() if row[1] != "fees"])
    train(old, "upgraded", config=small)
    train(rows, "upgraded", for_devices="upgraded", quick=True)
    train(rows, "paper", preset="paper", config=toy.config("paper", backbone), top_k=2)
    train(rows, "private", config=guarded, public=public, private=PrivateTraining(epsilon=8))
    train(rows, "pac", config=guarded, public=public, worlds=4)
    train(talks, "reply", **writer)
    train(
        talks,
        "pac-reply",
        **writer | {"config": tuned | {"reply_epochs": 2}},
        public=public,
        worlds=2,
    )
    toy.write_speech_model(Path("toy-speech-model"))
    clips, config = toy.write_clips(Path()), {"min_steps": 60, "learning_rate": 0.02}
    train(clips, "speech", task="speech", speech_model="toy-speech-model", config=config)
    with mock.patch("pwcmoe.training.suggest.public._WORDS", 400):
        config = {"width": 16, "learning_rate": 0.02}
        train(
            rows,
            "suggest",
            task="suggest",
            language_model=LANGUAGE_MODEL,
            public=public,
            config=config,
        )
    clips.unlink()
    for unused in (backbone, *Path().glob("upgraded/**/held-out")):
        shutil.rmtree(unused)
    stored = {kind: answers(kind, scratch) for kind in KINDS}
    Path("answers.json").write_text(json.dumps(stored, indent=1) + "\n")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        store(Path(folder))
