"""What users stored with release 0.1 opens whole."""

import json
import logging
import shutil
from contextlib import closing

import pytest

from pwcmoe import Classifier, Ledger, Options, Policy, PrivateTraining, Replier, Station, train
from pwcmoe.bundle.config import load_config
from pwcmoe.bundle.store import Bundle
from pwcmoe.data.fakes import Fakes
from pwcmoe.training.job import Job
from pwcmoe.training.private.run import _with_released_defaults
from pwcmoe.training.public.format1.mask import mask_as_released
from tests import toy
from tests.helpers import RELEASE, STORED
from tests.release import surface


@pytest.mark.parametrize("name", ["default", "paper", "private", "pac", "reply"])
def test_a_bundle_keeps_its_fingerprint_and_all_that_its_manifest_says(name, cli):
    stored = json.loads((STORED / name / "manifest.json").read_text())
    (printed,) = cli("inspect", STORED / name, "--json").lines
    assert surface.lost(stored, printed) == []
    assert printed["bytes"].keys() == {"edge", "station"}


def test_a_bundle_answers_as_when_it_was_stored(tiny):
    edge = Classifier(tiny)
    for stored in json.loads((tiny.parent / "answers.json").read_text())[tiny.name]:
        answer = edge.classify(stored["text"], Options(max_tokens=stored["max_tokens"]))
        assert (answer.label, answer.uplink.hex()) == (stored["label"], stored["uplink"])
        assert answer.confidence == pytest.approx(stored["confidence"], abs=0.02)


def test_a_private_bundle_keeps_its_guarantee():
    guarantee = Bundle(STORED / "private").manifest.guarantee
    assert guarantee.epsilon == pytest.approx(8, abs=0.05)
    assert (guarantee.unit, guarantee.training[0].steps) == ("record", 60)
    assert Classifier(STORED / "private").classify("i lost my card").label == "lost_card"


def test_a_pac_bundle_is_served_against_its_ledger(tmp_path):
    ledger = Ledger(shutil.copy(RELEASE / "pac.ledger", tmp_path))
    with closing(Station(STORED / "pac", ledger=ledger)) as station:
        edge = Classifier(STORED / "pac", station=station)
        answers = [edge.classify("what is my balance") for _ in range(3)]
    # Three of its five answers were spent when it was stored.
    assert [answer.public_model for answer in answers] == [False, False, True]
    assert (answers[0].label, answers[0].answered_by) == ("balance", "station")


def test_a_reply_bundle_writes_what_it_did(monkeypatch):
    # It names its language model by a path relative to this folder.
    monkeypatch.chdir(STORED)
    assert Replier("reply").reply("send 4,321 dollars to Zainab").reply == "Send 4,321 to Zainab?"


def test_a_training_journal_resumes_and_refunds_nothing(tmp_path, monkeypatch, caplog):
    surface.set_out(tmp_path)
    shutil.copy(RELEASE / "resumed.journal", tmp_path)
    monkeypatch.chdir(tmp_path)
    given = {"policy": Policy(private=("rent",)), "private": PrivateTraining(epsilon=8)}
    with caplog.at_level(logging.INFO, "pwcmoe"):
        manifest = train("train.csv", "resumed", config="small.toml", public="public.txt", **given)
    assert "Resuming with 60 of 81 steps spent" in caplog.text
    # The steps that were taken are accounted for with the noise that they had.
    then = Bundle(STORED / "private").manifest.guarantee.training[0]
    assert manifest.guarantee.training[0].noise_multiplier == pytest.approx(then.noise_multiplier)
    # No learning step was left, so all that it knows comes from the journal.
    edge, rows = Classifier("resumed"), toy.rows(80, seed=1)
    assert sum(edge.classify(text).label == label for text, label in rows) >= 72


def test_a_journal_of_the_default_settings_meets_the_public_text_as_it_was():
    """Each value is what release 0.1 gave. With another, the journal's weights would be noise."""
    config = load_config(public=True)
    job = Job(data="", form=None, out=None, preset="default", config=config, measure=None)
    assert _with_released_defaults(job).identity().startswith("68201ffdfd4250dd")
    texts = ["Salary has not arrived", "I tried Hunter2! for Will Long, thanks"]
    assert [m.redacted for m in mask_as_released(texts, Bundle().codebook, Policy())] == [
        "[PERSON] has not arrived",
        "I tried [NUMBER][BETWEEN] [PERSON], thanks",
    ]
    assert Fakes(0).training_aside().startswith("It is held by ")
