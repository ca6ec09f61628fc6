"""Format 2: what each part holds, and what it must not."""

import json
import re
import shutil

import pytest

from pwcmoe import BundleError, Classifier, Station, export
from pwcmoe.bundle.schema import own_digest
from pwcmoe.bundle.store import Bundle
from tests.helpers import ALL, STORED


def held(folder, without):
    files = [p for p in folder.rglob("*") if p.is_file() and without not in p.parts[-3:-1]]
    return b"".join(path.read_bytes() for path in files)


def reseal(path, **changes):
    stored = json.loads(path.read_text()) | changes
    path.write_text(json.dumps(stored | {"revision": own_digest(stored, "revision")}))


@pytest.fixture
def copy(guarded, tmp_path):
    return shutil.copytree(guarded, tmp_path / "m")


def test_a_station_gets_neither_the_policy_nor_a_digest_of_the_edge(guarded):
    edge = Bundle(guarded).edge
    phrases = edge.policy["private_digests"]
    assert len(phrases) == 2
    assert not re.search(b"xylocarp|my money card", held(guarded, None))
    traces = [*phrases, "QUUXCODE", edge.revision, *edge.checksums.values()]
    assert [trace for trace in traces if trace.encode() in held(guarded, "edge")] == []
    assert all(trace.encode() in held(guarded, "station") for trace in traces)


def test_no_file_holds_a_private_phrase_and_the_edge_still_hides_it(guarded, cli):
    stored = b"".join(path.read_bytes() for path in guarded.rglob("*") if path.is_file())
    assert [phrase for phrase in (b"xylocarp", b"my money card") if phrase in stored] == []
    assert "money" not in Classifier(guarded, offline=True).mask("is my money card ok").redacted
    assert "private=2 as digests" in " ".join(cli("inspect", guarded).out.split())


def test_a_device_gets_no_digest_of_the_data_or_of_the_station(guarded):
    station = Bundle(guarded).station
    traces = [station.record.data.rows_mac, station.revision, *station.checksums.values()]
    assert [trace for trace in traces if trace.encode() in held(guarded, "station")] == []
    assert all(trace.encode() in held(guarded, "edge") for trace in traces)


@pytest.mark.parametrize("format_1", [False, True])
def test_each_end_runs_without_the_others_part(guarded, tmp_path, cli, format_1):
    model = STORED / "default" if format_1 else guarded
    device, ignored = tmp_path / "device", shutil.ignore_patterns("edge")
    assert cli("export", "--target", "python", "--model", model, "--out", device).status == 0
    assert {path.name for path in device.iterdir()} == {"manifest.json", "codebook.json", "edge"}
    station = Station(shutil.copytree(model, tmp_path / "station", ignore=ignored))
    answer = Classifier(device, station=station).classify("what is this extra fee", ALL)
    assert answer == Classifier(model).classify("what is this extra fee", ALL)
    assert answer.answered_by == "station"
    assert cli("inspect", device, "--json").lines[0]["revision"] is None
    assert cli("inspect", tmp_path / "station", "--json").lines[0]["policy"] is None
    assert cli("classify", "hi", "--model", device).is_one_line_about("has no station part")
    assert cli("classify", "hi", "--model", tmp_path / "station").is_one_line_about("no edge part")


def test_an_edited_file_or_another_tasks_model_is_not_replaced(tmp_path, cli):
    stored = STORED.with_name("format-2")
    command = "export", "--target", "python", "--model", stored / "default", "--out", tmp_path / "d"
    assert cli(*command).status == 0
    (cues := tmp_path / "d/edge/cues.toml").write_text("# mine")
    assert cli(*command).is_one_line_about("cues.toml")
    assert cues.read_text() == "# mine"
    speech = shutil.copytree(stored / "speech", tmp_path / "speech")
    run = cli("train", "absent.csv", "--task", "suggest", "--out", speech)
    assert run.is_one_line_about("not a model")


def test_an_export_replaces_an_export_but_never_a_station(paper_bundle, copy, tmp_path, cli):
    export(tmp_path / "device", target="python", model=paper_bundle)
    new = export(tmp_path / "device", target="python", model=copy)
    assert new.fingerprint == Bundle(copy).contract.fingerprint
    flags = "--model", copy, "--out", copy
    assert cli("export", "--target", "python", *flags).is_one_line_about("holds a station")
    assert cli("export", "--target", "jvm", *flags).is_one_line_about("unknown target")
    assert Bundle(copy).verify().keys() == {"edge", "station"}


@pytest.mark.parametrize("harm", ["cut", "remove"])
def test_damage_to_any_file_is_found(copy, harm):
    for path in [path for path in copy.rglob("*") if path.is_file()]:
        whole = path.read_bytes()
        path.unlink() if harm == "remove" else path.write_bytes(whole[:-9])
        with pytest.raises(BundleError, match=path.name):
            Bundle(copy).verify()
        path.write_bytes(whole)


def test_a_policy_cannot_be_edited_out_of_the_edge(copy):
    path = copy / "edge/part.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"policy": None}))
    with pytest.raises(BundleError, match="does not match its revision"):
        Classifier(copy, offline=True)


def test_a_key_of_a_later_version_is_no_damage(copy, guarded):
    for part in ("edge", "station"):
        record = json.loads((copy / part / "part.json").read_text())["record"]
        record["config"]["later"] = True
        reseal(copy / part / "part.json", later=1, record=record | {"later": 2})
    answer = Classifier(copy).classify("show my balance", ALL)
    assert (answer.label, answer.answered_by) == ("balance", "station")
    assert Bundle(copy).manifest.config == Bundle(guarded).manifest.config


@pytest.mark.parametrize(
    ("part", "changes", "cause"),
    [
        ("edge", {"policy": {"topics": ["health"]}}, "unknown key 'topics'; upgrade pwcmoe"),
        ("station", {"kind": "pictures"}, "upgrade pwcmoe"),
        ("station", {"contract": "0000abcd"}, "was made for the contract 0000abcd"),
        ("edge", {"checksums": {"edge/../../x": ""}}, "outside its folder"),
    ],
)
def test_a_part_that_cannot_be_honoured_is_refused(copy, part, changes, cause):
    reseal(copy / part / "part.json", **changes)
    with pytest.raises(BundleError, match=cause):
        Classifier(copy)


def test_a_bundle_from_before_the_word_lists_claims_none(cli):
    shown = cli("inspect", STORED / "default", "--json").lines[0]
    assert (shown["format_version"], shown["config"]["word_list"]) == (1, "")
