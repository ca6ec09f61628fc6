"""A bundle knows its training file again, and tells no one else what was in it."""

import json
import shutil

import pytest

from pwcmoe import export, train
from pwcmoe.bundle.config import load_config
from pwcmoe.bundle.store import BUILT_IN, Bundle
from pwcmoe.data.datasets import Example, digest, hold_out, load_examples
from pwcmoe.data.records import FileFormat
from pwcmoe.studies.queries import load_queries
from pwcmoe.training.job import Job
from pwcmoe.training.loop import Loop
from pwcmoe.training.split import are_its_rows, rows_mac, split_rows
from tests import toy
from tests.helpers import STORED


def holds(folder, text):
    return any(text.encode() in path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_nothing_that_ships_can_confirm_a_guess_at_the_rows(
    guarded, toy_files, tmp_path, monkeypatch
):
    rows, source = load_examples(toy_files[0], "train"), Bundle(guarded).record.data
    assert not holds(guarded, digest(rows))
    assert are_its_rows(source, rows)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert not are_its_rows(source, rows)
    assert not holds(guarded, rows_mac(rows).partition(":")[2])
    assert (tmp_path / "pwcmoe/rows.key").stat().st_mode & 0o077 == 0
    assert Bundle(BUILT_IN).record.data.sha256 is None


def test_an_export_of_format_1_leaves_its_digest_behind(tmp_path):
    stored = Bundle(STORED / "default").manifest
    assert holds(STORED / "default", stored.data.sha256)
    exported = export(tmp_path / "device", target="python", model=STORED / "default")
    assert exported.fingerprint == stored.fingerprint
    assert not holds(tmp_path, stored.data.sha256)


def test_only_held_out_rows_are_measured_with_the_key_or_without(
    guarded, toy_files, tmp_path, monkeypatch
):
    bundle = Bundle(shutil.copytree(guarded, tmp_path / "moved"))
    as_many = toy.write_csv(tmp_path / "other.csv", toy.rows(seed=3))
    held_out = load_queries(toy_files[0], bundle).examples
    assert len(held_out) == bundle.record.verdict.rows
    assert len(load_queries(as_many, bundle).examples) == 240
    # No key can be kept under a file.
    monkeypatch.setenv("XDG_STATE_HOME", str(as_many))
    assert load_queries(toy_files[0], bundle).examples == held_out
    assert len(load_queries(toy_files[1], bundle).examples) == 120
    assert len(load_queries(as_many, bundle, training=toy_files[0]).examples) == 240


def test_a_run_is_known_by_the_digest_that_a_stored_journal_has(tmp_path):
    config = load_config(task="speech")
    job = Job(config=config, data="clips.csv", form=FileFormat(), out=tmp_path, preset="default")
    assert job.identity(3) == "efdd1c9ac3c6c3e3af4f93c4573a2e2d8a5ec07f35027412780a46c3e71a6e08"


def test_a_checkpoint_is_not_resumed_over_other_marks_or_public_text(
    backbone, tmp_path, monkeypatch, caplog
):
    def stop(*_):
        raise KeyboardInterrupt

    def resumes(slot, sentences):
        rows = [{"text": t, "label": k, "slots": f"0:1:{slot}"} for t, k in toy.rows(40)]
        (data := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        (public := tmp_path / "public.txt").write_text("\n".join(toy.public_sentences(sentences)))
        config = toy.config("default", backbone) | {"min_steps": 3}
        caplog.clear()
        with pytest.raises(KeyboardInterrupt):
            train(data, tmp_path / "m", config=config, public=public)
        return "Resuming" in caplog.text

    caplog.set_level("INFO", "pwcmoe")
    monkeypatch.setattr(Loop, "_step", stop)
    runs = [("payee", 120), ("payee", 120), ("payer", 120), ("payer", 130)]
    assert [resumes(*run) for run in runs] == [False, True, False, False]


def test_a_very_small_file_still_holds_two_rows_out():
    rows = [Example(f"row {word} {label}", label) for label in "abc" for word in "wxyz"]
    training, held = split_rows(rows, 0.1, 0)
    assert (len(training), len(held), {row.label for row in training}) == (10, 2, {*"abc"})
    assert split_rows(rows, 0.3, 0) == hold_out(rows, 0.3, 0)
