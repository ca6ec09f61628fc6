"""Export and the runtime fail closed."""

import json
import lzma
import shutil
import unicodedata

import pytest

from harness.native import Native, NativeError
from pwcmoe import Policy, PwcmoeError, export
from pwcmoe.bundle.store import Bundle
from pwcmoe.native.model_file import model_file
from pwcmoe.wire.v1.station_pb2 import ClassifyResponse
from tests.helpers import STORED


@pytest.mark.parametrize("target", ["c", "web"])
def test_export_names_the_pattern_that_it_cannot_enforce(cli, tmp_path, target):
    (policy := tmp_path / "policy.toml").write_text(r"patterns.TWICE = '(\w+) \1'")
    run = cli("export", "--target", target, "--policy", policy, "--out", tmp_path / "edge")
    assert run.is_one_line_about("pattern TWICE, which has a backreference")
    assert list(tmp_path.iterdir()) == [policy]


def test_a_policy_in_place_of_the_stored_one_is_built_in(cli, guarded, library, tmp_path):
    (policy := tmp_path / "policy.toml").write_text('private = ["my card"]')
    flags = "--model", guarded, "--out", tmp_path / "edge", "--policy", policy
    for more, private in (([], [0, 1, 5, 6]), (["--replace-policy"], [5, 6])):
        assert cli("export", "--target", "c", *flags, *more).status == 0
        edge = Native(library, (tmp_path / "edge/model.bin").read_bytes())
        edge.prepare("this balance my i lost my card")
        assert [i for i, t in enumerate(edge.finish().tokens) if t[2] == "private"] == private


def test_a_private_phrase_is_masked_and_cannot_be_read_in_the_model(library):
    long = "the card " * 10 + "the money"
    policy = Policy(private=("Project Quillon", "top up", long))
    model = model_file(Bundle(), policy)
    assert b"quillon" not in model.lower()
    edge = Native(library, model)
    for text, private in ((f"top up's so late {long}", [0, 1, *range(4, 26)]), ("top it up", [])):
        edge.prepare(text)
        hidden = [i for i, (*_, fate) in enumerate(edge.finish().tokens) if fate == "private"]
        assert hidden == private


def test_a_model_file_of_version_1_opens_and_enforces_its_policy(library):
    stored = STORED.with_name("model-file-1")
    edge = Native(library, lzma.decompress((stored / "model.bin.xz").read_bytes()))
    for case in json.loads((stored / "answers.json").read_text()):
        assert edge.prepare(case["text"]).hex() == case["request"]
        answer = edge.finish()
        assert answer.label == case["label"]
        assert [fate for *_, fate in answer.tokens] == case["fates"]
        assert [slot[-1] for slot in answer.slots] == case["credentials"]


def test_export_names_the_detector_that_it_cannot_run(tmp_path):
    import spacy

    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "GPE", "pattern": "card"}])
    nlp.to_disk(tmp_path / "ner")
    with pytest.raises(PwcmoeError, match=r"cannot run the detector .*spacy:"):
        export(tmp_path / "edge", target="c", policy=Policy(ner=f"spacy:{tmp_path / 'ner'}"))


def test_export_says_why_it_cannot_run_a_bundle(cli, tmp_path, paper_bundle):
    papers = dict.fromkeys([paper_bundle, STORED / "paper"], "vectors cross")
    for bundle, cause in (papers | {STORED / "default": "ONNX"}).items():
        run = cli("export", "--target", "c", "--model", bundle, "--out", tmp_path / "edge")
        assert run.is_one_line_about(cause)


def test_the_python_target_takes_no_policy_and_lets_the_variable_be(cli, tmp_path, monkeypatch):
    (policy := tmp_path / "policy.toml").write_text('private = ["my card"]')
    command = "export", "--target", "python", "--out", tmp_path / "edge"
    assert cli(*command, "--policy", policy).is_one_line_about("when it runs")
    monkeypatch.setenv("PWCMOE_POLICY", str(policy))
    assert cli(*command).status == 0


def test_export_replaces_its_own_files_and_no_others(c_folder, tmp_path):
    shutil.copytree(c_folder, out := tmp_path / "edge")
    (out / "model.bin").write_bytes(b"old")
    export(out, target="c")
    assert (out / "model.bin").read_bytes() == (c_folder / "model.bin").read_bytes()
    (out / "export.json").write_text(json.dumps({"mine": 1}))
    with pytest.raises(PwcmoeError):
        export(out, target="c")
    assert json.loads((out / "export.json").read_text()) == {"mine": 1}


@pytest.mark.parametrize(
    "ending", [b"\xff", b"\xc0\xaf", b"\xe2\x82", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\x80"]
)
def test_invalid_utf8_sends_nothing_and_leaves_no_earlier_query(native, ending):
    assert native.prepare("where is my card", send="all")
    with pytest.raises(NativeError, match="UTF-8"):
        native.prepare(b"where is my card " + ending)
    assert (native.request.size, native.request.uplink_size) == (0, 0)
    with pytest.raises(NativeError, match="prepare"):
        native.finish()


def test_the_limit_counts_characters(library, model):
    edge = Native(library, model, max_characters=10)
    assert edge.prepare("card €€€€€", send="all")
    with pytest.raises(NativeError, match="limit"):
        edge.prepare("card cards!")
    assert edge.request.size == 0


@pytest.mark.parametrize("skip_above", [-0.1, 1.1, float("nan")])
def test_an_option_out_of_range_sends_nothing(native, skip_above):
    with pytest.raises(NativeError, match="argument"):
        native.prepare("where is my card", skip_above=skip_above)
    assert native.request.size == 0


def test_one_byte_too_little_memory_is_refused(library, model):
    with pytest.raises(NativeError, match="memory"):
        Native(library, model, short_by=1)


def test_a_changed_or_cut_model_is_refused(library, model):
    places = [*range(4), *range(8, 20), *range(20, len(model), 20_011), len(model) - 1]
    changed = [model[:at] + bytes([model[at] ^ 1]) + model[at + 1 :] for at in places]
    for damaged in [*changed, *(model[:at] for at in places)]:
        with pytest.raises(NativeError, match="damaged"):
            Native(library, damaged)
    with pytest.raises(NativeError, match="format"):
        Native(library, model[:4] + b"\4" + model[5:])


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        *((ClassifyResponse(error=status).SerializeToString(), "refused") for status in (7, 9, 16)),
        (b"<html>502</html>", "unavailable"),
        (b"", "unavailable"),
        (b"\x18\x01" * 2049, "unavailable"),
    ],
    ids=["denied", "no model", "no token", "a page", "empty", "too long"],
)
def test_a_refusal_or_rubbish_leaves_the_edges_own_answer(native, response, reason):
    native.prepare("my card has not arrived", send="all")
    alone, found = native.finish(), native.finish(response)
    assert (found.label, found.confidence) == (alone.label, alone.confidence)
    assert found.edge_reason == reason


def test_no_character_grows_past_the_room_that_the_runtime_keeps(c_folder):
    header = (c_folder / "src/unicode.h").read_text()
    forms = [unicodedata.normalize("NFKD", chr(c)) for c in range(0x110000) if c >> 11 != 27]
    forms += [unicodedata.normalize("NFKD", form.casefold()) for form in forms]
    assert f"PWC_MOST_CHARACTERS = {max(map(len, forms))}" in header
    assert max(len(form.encode()) for form in forms) <= 36
    assert "PWC_MOST_BYTES = 36" in header
