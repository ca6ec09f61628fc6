"""A bundle's policy is always enforced. One given at run time can only add to it."""

import json
import shutil

import pytest

from pwcmoe import BundleError, Classifier, Policy, Replier, audit, train
from pwcmoe.bundle.store import Bundle
from tests import toy
from tests.helpers import SPACY_TAGGER

TEXT = "send my money card today please , what is this balance"
HIDDEN = "send [POLICY] today please , what is [QUUXCODE]"


def redacted(model, policy, text=TEXT):
    return Classifier(model, offline=True, policy=policy).mask(text).redacted


def test_a_forgotten_policy_changes_no_byte(guarded, cli, tmp_path):
    (policy := tmp_path / "p.toml").write_text(
        "private = ['my money card', 'xylocarp']\npatterns.QUUXCODE = 'this balance'"
    )

    def sent(*flags):
        run = cli("classify", TEXT, "--model", guarded, "--send", "all", "--json", *flags)
        return run.lines[0]["uplink"]

    assert sent() == sent("--policy", policy) == sent("--policy", policy, "--replace-policy")
    assert len(sent("--replace-policy")) > len(sent()) > 0
    assert cli("mask", TEXT, "--model", guarded).out.startswith(HIDDEN)
    assert cli("mask", TEXT, "--model", guarded, "--detectors-only").out.startswith(HIDDEN)


def test_replies_and_studies_enforce_it_too(guarded, tmp_path):
    tokens = Replier(guarded, offline=True).reply("send my money card").tokens
    assert [token.fate == "private" for token in tokens] == [False, True, True, True]
    row = {"text": "my money card", "spans": [{"start": 3, "end": 8, "type": "PERSON"}]}
    (spans := tmp_path / "spans.jsonl").write_text(json.dumps(row))

    def leaked(policy):
        report = audit(spans, model=guarded, policy=policy, detectors_only=True)
        return report.tables["leakage"].rows[-1]["could_be_sent"]

    assert (leaked(None), leaked(Policy().replacing())) == (0, 1)


def test_a_policy_at_run_time_adds_its_words_and_patterns(guarded, caplog):
    added = Policy(private=("please",), patterns={"QUUXCODE": "^$"})
    assert redacted(guarded, added) == "send [POLICY] [BETWEEN] [POLICY] , what is [QUUXCODE]"
    assert not caplog.text


@pytest.mark.parametrize(
    ("keys", "text", "named"),
    [
        ({"patterns": {"QUUXCODE": "^$"}, "types": {"QUUXCODE": False}}, "this balance", "types"),
        ({"types": {"PERSON": False}, "ner": "none"}, "my name is money", "types and ner"),
        ({"allow": ("money",)}, "my money card", "allow"),
    ],
)
def test_it_cannot_loosen_unless_it_replaces(guarded, caplog, keys, text, named):
    assert redacted(guarded, Policy(**keys), text) == redacted(guarded, None, text) != text
    assert f"this one's {named} has no effect" in caplog.text
    assert redacted(guarded, Policy(**keys).replacing(), text) != redacted(guarded, None, text)


def test_with_none_stored_it_holds_whole_as_in_the_release(small_bundle):
    loose = Policy(types={"PERSON": False}, ner="none")
    assert redacted(small_bundle, loose, "my name is money").endswith("money")


def test_the_policys_own_ner_travels_in_the_edge_part(toy_files, backbone, tmp_path):
    ner, out = shutil.copytree(SPACY_TAGGER, tmp_path / "ner"), tmp_path / "m"
    policy = Policy(ner=f"builtin:{ner}", types={"PLACE": False})
    train(toy_files[0], out, preset="paper", config=toy.config("paper", backbone), policy=policy)
    shutil.rmtree(ner)
    assert Bundle(out).edge.policy["ner"] == policy.ner
    for given in (None, policy):
        assert redacted(out, given, "my card was stolen , Laura Jensen").endswith("[PERSON]")
    place = "i lost my card in Lisbon"
    assert redacted(out, None, place).endswith("[UNLISTED]")
    assert redacted(out, Policy(types={"PLACE": True}), place).endswith("[PLACE]")
    (out / "edge/ner/ner/model").write_bytes(b"")
    with pytest.raises(BundleError, match="fails its checksum"):
        Classifier(out, offline=True)
