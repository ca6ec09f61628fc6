import json
import shutil
from contextlib import closing

import pytest

from pwcmoe import BundleError, Classifier, Ledger, Options, Replier, Station
from pwcmoe.bundle.store import BUILT_IN, Bundle
from pwcmoe.privacy.ner import BUILT_IN_NER
from tests.helpers import STORED, TINY


def test_a_bundle_of_format_1_opens_whole_and_answers_as_when_it_was_stored(tiny):
    assert Bundle(tiny).verify().keys() == {"edge", "station"}
    edge = Classifier(tiny)
    for stored in json.loads((tiny.parent / "answers.json").read_text())[tiny.name]:
        answer = edge.classify(stored["text"], Options(max_tokens=stored["max_tokens"]))
        assert (answer.label, answer.uplink.hex()) == (stored["label"], stored["uplink"])
        assert answer.confidence == pytest.approx(stored["confidence"], abs=0.02)


def test_a_private_bundle_of_format_1_keeps_its_guarantee():
    guarantee = Bundle(STORED / "private").manifest.guarantee
    assert guarantee.epsilon == pytest.approx(8, abs=0.05)
    assert (guarantee.unit, guarantee.training[0].steps) == ("record", 60)
    assert Classifier(STORED / "private").classify("i lost my card").label == "lost_card"


def test_a_pac_bundle_of_format_1_is_served(tmp_path):
    with closing(Station(STORED / "pac", ledger=Ledger(tmp_path / "ledger"))) as station:
        answer = Classifier(STORED / "pac", station=station).classify("what is my balance")
    assert (answer.label, answer.answered_by) == ("balance", "station")


def test_a_reply_bundle_of_format_1_writes_what_it_did(monkeypatch):
    # It names its language model by a path relative to this folder.
    monkeypatch.chdir(STORED)
    assert Replier("reply").reply("send 4,321 dollars to Zainab").reply == "Send 4,321 to Zainab?"


@pytest.mark.parametrize("name", ["manifest.json", *Bundle(TINY["default"]).manifest.checksums])
@pytest.mark.parametrize("harm", ["cut", "remove"])
def test_damage_to_any_file_is_found(tmp_path, name, harm):
    path = shutil.copytree(TINY["default"], tmp_path / "m") / name
    path.unlink() if harm == "remove" else path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(BundleError, match=name):
        Classifier(tmp_path / "m")


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format_version": 2}, "upgrade pwcmoe"), ({"labels": list("dcba")}, "fingerprint")],
)
def test_a_newer_or_edited_manifest_is_refused(tmp_path, change, cause):
    path = shutil.copytree(TINY["default"], tmp_path / "m") / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(BundleError, match=cause):
        Bundle(tmp_path / "m")


def test_the_built_in_bundle_is_within_its_sizes():
    def size(folder):
        return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())

    everything = size(BUILT_IN) + size(BUILT_IN_NER)
    assert everything <= 30e6
    assert everything - size(BUILT_IN / "station") <= 8e6
