import json
import os

import pytest

from pwcmoe import CellSettings, PwcmoeError, Report, simulate
from pwcmoe.cli import studies
from pwcmoe.studies.destination import RECORD
from pwcmoe.studies.plots import Plot
from tests.helpers import STORED
from tests.studies.reading import table

FILES = ["intents.csv", "intents.png", "report.json", "report.html"]


def report(number, name="intents"):
    tables = {name: table([{"x": 0, "y": 0}, {"x": 1, "y": number}])}
    return Report("R", {"run": number}, tables, [Plot(table=name, x="x", y="y")])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def written(tmp_path):
    return report(1).write(tmp_path / "out").parent


def test_a_report_is_replaced_even_after_another_study_and_other_files_stay(written):
    (written / "notes.csv").write_text("mine")
    report(2, "service").write(written)
    report(3).write(written)
    assert (written / "intents.csv").read_text().split() == ["x,y", "0,0", "1,3"]
    assert (written / "notes.csv").read_text() == "mine"


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("change", ["edited", "replaced", "linked"])
def test_a_file_that_the_user_has_since_changed_is_kept(written, tmp_path, name, change):
    path = written / name
    if change == "linked":
        path.symlink_to(path.rename(tmp_path / "elsewhere"))
    else:
        path.write_bytes((path.read_bytes() if change == "edited" else b"") + b"mine")
    before = contents(tmp_path)
    with pytest.raises(PwcmoeError, match="choose another --out"):
        report(2).write(written)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", [*FILES, RECORD])
@pytest.mark.parametrize("content", ["", "[1]", '{"version": 1, "tables": {"intents": []}}'])
def test_a_users_own_file_is_kept_and_named(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(PwcmoeError, match=name):
        report(1).write(tmp_path)
    assert contents(tmp_path) == {tmp_path / name: content.encode()}


def test_a_report_with_no_record_is_kept_whole(written):
    (written / RECORD).unlink()
    before = contents(written)
    with pytest.raises(PwcmoeError, match=r"was not written by pwcmoe.*choose another --out"):
        report(2).write(written)
    assert contents(written) == before


def test_a_link_to_nowhere_is_not_written_through(tmp_path):
    (tmp_path / "intents.csv").symlink_to(tmp_path / "absent")
    with pytest.raises(PwcmoeError, match=r"intents\.csv was not written by pwcmoe"):
        report(1).write(tmp_path)
    assert os.listdir(tmp_path) == ["intents.csv"]


@pytest.mark.parametrize("finished", range(1 + len(FILES)))
def test_a_write_that_is_cut_off_leaves_no_scrap_and_can_be_run_again(
    written, monkeypatch, finished
):
    left = iter(range(finished))

    def fsync(_):
        if next(left, None) is None:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(KeyboardInterrupt):
            report(2).write(written)
    assert not list(written.glob("*.part"))
    report(3).write(written)
    assert json.loads((written / "report.json").read_text())["settings"] == {"run": 3}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["evaluate"], "intents.csv"),
        (["evaluate", "--model", STORED / "reply"], "replies.csv"),
        (["audit"], "report.html"),
        (["audit", "--membership"], "membership.csv"),
        (["sweep"], "distance.png"),
        (["sweep", "--over", "lambda"], "cache"),
        (["simulate"], "costs.csv"),
        (["simulate"], "out"),
    ],
)
def test_the_destination_is_checked_before_the_data_is_read(cli, tmp_path, command, name):
    (tmp_path / name).write_text("mine")
    out = tmp_path / "out/deeper" if name == "out" else tmp_path
    assert cli(*command, "absent.csv", "--out", out).is_one_line_about(str(tmp_path / name))
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


def test_a_folder_that_takes_no_files_is_refused(cli, tmp_path, monkeypatch):
    # Permissions would not stop root, but nobody can write in a folder that has been removed.
    monkeypatch.chdir(tmp_path)
    tmp_path.rmdir()
    assert cli("evaluate", "absent.csv", "--out", ".").is_one_line_about("cannot write in .")


@pytest.mark.parametrize(
    "command",
    [
        "evaluate --queries 20",
        "audit --queries 20",
        "audit --queries 20 --detectors-only",
        "sweep --rows 20 --workers 1 --over tokens=1 --over distance=500",
        "simulate --queries 20 --workers 1 --send all",
    ],
)
def test_a_study_checks_just_the_files_that_it_then_writes(
    small_bundle, cli, toy_files, tmp_path, monkeypatch, command
):
    checked = []
    monkeypatch.setattr("pwcmoe.studies.audit.inference._QUERIES", 64)
    monkeypatch.setattr(studies, "_check_out", lambda _, files: checked.extend(files))
    run = cli(*command.split(), toy_files[1], "--model", small_bundle, "--out", tmp_path)
    assert run.status == 0
    written = (p for p in tmp_path.iterdir() if p.suffix in (".csv", ".png", ".pdf", ".svg"))
    assert sorted(checked) == sorted(p.name for p in written)


def test_a_changed_cache_entry_is_neither_believed_nor_replaced(small_bundle, toy_files, tmp_path):
    def run():
        cell = CellSettings(queries=20)
        return simulate(toy_files[1], model=small_bundle, cell=cell, out=tmp_path)

    first = run()
    for entry in (tmp_path / "cache").iterdir():
        entry.write_text(entry.read_text().replace("true", "false").replace("1.0", "0.0"))
    before = contents(tmp_path)
    assert (run(), contents(tmp_path)) == (first, before)
