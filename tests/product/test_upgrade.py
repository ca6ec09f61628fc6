"""A station is upgraded under devices that never are."""

import json
import os
import re
import shutil
import signal
import subprocess
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from statistics import fmean

import pytest

from harness.processes import COMMAND, serving
from pwcmoe import (
    Classifier,
    Options,
    PwcmoeError,
    RemoteStation,
    Station,
    evaluate,
    simulate,
    train,
)
from pwcmoe.bundle.store import BUILT_IN, Bundle
from pwcmoe.data.datasets import load_examples
from pwcmoe.wire.v1.station_pb2 import ClassifyResponse, NewLabel
from tests import toy
from tests.helpers import ALL, STORED, data_file

PATIENT = Options(send="all", deadline_ms=60_000)
NEW = [
    (f"{opening} {text} {ending}".strip(), "new_card")
    for opening in toy.OPENINGS
    for text in ("send a card", "i want a card")
    for ending in toy.ENDINGS[:4]
]


@pytest.fixture(scope="module")
def upgraded(guarded, backbone, tmp_path_factory):
    """The old rows with a new label's after them, and the bundle that they make."""
    folder = tmp_path_factory.mktemp("upgraded")
    data = toy.write_csv(folder / "rows.csv", toy.rows() + NEW)
    # The toy encoder is untrained, so in its usual 60 steps it learns the new label by halves.
    config = toy.config("default", backbone) | {"min_steps": 300}
    train(data, folder / "model", config=config, for_devices=guarded)
    return data, folder / "model"


def test_the_built_in_edge_gets_a_new_intent_and_keeps_its_old_ones(tmp_path, cli):
    data_file("banking77/train.csv")
    clinc = json.loads(data_file("clinc150/data_full.json").read_bytes())
    new = {k: [tuple(r) for r in clinc[k] if r[1] == "credit_score"] for k in ("train", "test")}
    old = {k: [(e.text, e.label) for e in load_examples("banking77", k)] for k in new}
    data = toy.write_csv(tmp_path / "rows.csv", old["train"][::6] + new["train"])
    run = cli("train", data, "--for-devices", BUILT_IN, "--quick", "--out", tmp_path / "new")
    assert run.status == 0, run.err
    assert Bundle(tmp_path / "new").device_files() == Bundle().device_files()
    assert cli("export", "--target", "python", "--out", tmp_path / "device").status == 0
    asked = old["test"][::3] + new["test"]
    command = [*COMMAND, "classify", "--input", toy.write_csv(tmp_path / "asked.csv", asked)]
    command += ["--model", tmp_path / "device", "--send", "all", "--json"]
    command += ["--deadline-ms", "60000", "--station"]

    def right(*flags):
        with serving(*flags) as (_, address):
            answers = list(
                map(json.loads, subprocess.check_output([*command, address]).splitlines())
            )
        hits = [100 * (a["label"] == label) for a, (_, label) in zip(answers, asked, strict=True)]
        start = -len(new["test"])
        return fmean(hits[:start]), fmean(hits[start:]), answers[start:]

    (before, _, _), (after, added, answers) = right(), right("--model", tmp_path / "new")
    assert added >= 80
    assert after >= before - 1
    assert 100 * fmean(a["confidence"] for a in answers) == pytest.approx(added, abs=12)


def test_only_the_station_changes_and_studies_know_its_labels_and_rows(guarded, upgraded, cli):
    data, model = upgraded
    assert Bundle(model).device_files() == Bundle(guarded).device_files()
    manifest = Bundle(model).manifest
    assert manifest.new_labels == ("new_card",)
    assert manifest.revision != Bundle(guarded).manifest.revision
    assert f"Station revision: {manifest.revision}" in cli("inspect", model).out
    report = evaluate(data, model=model)
    assert report.settings["queries"] == manifest.verdict.rows
    assert "new_card" in [row["intent"] for row in report.tables["intents"].rows]
    # Neither end has learned the rows that the old bundle held out.
    assert manifest.verdict.rows - Bundle(guarded).manifest.verdict.rows == round(len(NEW) / 10)


def test_a_studys_cache_tells_two_stations_of_one_contract_apart(guarded, upgraded, tmp_path):
    data = toy.write_csv(tmp_path / "test.csv", toy.rows(40, seed=1) + NEW)
    reports = [simulate(data, model=m, out=tmp_path / "out") for m in (guarded, upgraded[1])]
    before, after = (report.tables["service"].rows[0]["accuracy"].value for report in reports)
    assert after > before + 20


def test_a_fresh_station_can_be_trained_from_a_devices_copy_alone(
    guarded, upgraded, backbone, tmp_path
):
    device = shutil.copytree(guarded, tmp_path / "m", ignore=shutil.ignore_patterns("station"))
    train(
        upgraded[0],
        device,
        config=toy.config("default", backbone) | {"min_steps": 300},
        for_devices=device,
    )
    edge = Classifier(guarded, station=Station(device))
    assert [edge.classify(t, ALL).label for t in ("i want a card", "i lost my card")] == [
        "new_card",
        "lost_card",
    ]


def test_a_reload_under_load_fails_no_request_and_survives_a_damaged_revision(
    paper_bundle, guarded, upgraded, tmp_path
):
    live, stop = tmp_path / "live", threading.Event()
    damaged = shutil.copytree(upgraded[1], tmp_path / "damaged")
    (damaged / "station/experts.onnx").write_bytes(b"cut short")

    def point_at(folder):
        (link := tmp_path / "next").symlink_to(folder)
        os.replace(link, live)

    def reload(folder):
        point_at(folder)
        process.send_signal(signal.SIGHUP)
        said = ""
        while "Hosting" not in said:
            said += process.stderr.readline() or pytest.fail("the station has ended")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        (revision,) = re.findall(r'revision="(\w+)"', direct.open(metrics).read().decode())
        return said, revision, Classifier(guarded, station=address).classify("send a card", PATIENT)

    def ask(stream):
        answers = []
        with closing(RemoteStation(address, stream=stream)) as remote:
            edge = Classifier(guarded, station=remote)
            while not stop.is_set() and len(answers) < 100_000:
                answers.append(edge.classify("i lost my card", PATIENT))
        return answers

    point_at(guarded)
    revisions = [Bundle(model).manifest.revision for model in (guarded, upgraded[1])]
    flags = "--model", live, "--metrics", "127.0.0.1:0"
    with serving(*flags) as (process, address), ThreadPoolExecutor(3) as pool:
        metrics = next(line.split()[-1] for line in process.stderr if "Metrics" in line)
        clients = [pool.submit(ask, stream) for stream in (False, False, True)]
        try:
            for folder, cause in [(damaged, "checksum"), (paper_bundle, "has the contract")]:
                said, revision, _ = reload(folder)
                assert (cause in said, revision) == (True, revisions[0])
            for _ in range(3):
                for folder, expected in zip((guarded, upgraded[1]), revisions, strict=True):
                    _, revision, answer = reload(folder)
                    assert revision == expected
                    assert (answer.label == "new_card") == (folder != guarded)
        finally:
            stop.set()
        answers = [answer for client in clients for answer in client.result()]
    assert len(answers) > 100
    assert {(answer.label, answer.answered_by) for answer in answers} == {("lost_card", "station")}


@pytest.mark.parametrize(
    ("new", "label"),
    [
        ([("a", 60), ("b", 30)], "a"),
        ([("a", 20)], "lost_card"),
        ([("a", 60), ("b", 60)], None),
        ([("a", 30), ("a", 30)], None),
        ([("balance", 90)], None),
        ([("", 90)], None),
    ],
)
def test_the_edge_weighs_new_labels_against_its_own_and_refuses_nonsense(guarded, new, label):
    query = Classifier(guarded, offline=True).prepare("i lost my card", ALL)
    response = ClassifyResponse.FromString(Station(guarded).handle(query.request))
    without = query.finish(response.SerializeToString())
    response.new_labels.extend(NewLabel(name=name, percent=percent) for name, percent in new)
    answer = query.finish(response.SerializeToString())
    assert (answer.label, answer.answered_by) == (
        label or "lost_card",
        "station" if label else "edge",
    )
    if label:
        assert answer.confidence == pytest.approx(0.6 if label == "a" else 0.8 * without.confidence)


@pytest.mark.parametrize(
    ("old", "given", "cause"),
    [
        ("paper", {}, "trained as one"),
        ("pac", {}, "PAC bundle"),
        ("reply", {}, "has no labels"),
        ("default", {"worlds": 4}, "does not go with"),
        ("default", {"config": {"privacy_experts": 3}}, "belongs to the edge"),
        ("default", {}, "give the rows of the old labels too"),
    ],
)
def test_what_cannot_be_upgraded_is_refused_with_its_cause(tmp_path, old, given, cause):
    data = toy.write_csv(tmp_path / "rows.csv", [*NEW, ("show my balance", "balance")])
    with pytest.raises(PwcmoeError, match=cause):
        train(data, tmp_path / "m", for_devices=STORED / old, **given)
