"""A bundle that is trained again, on several files and with corrections."""

import shutil
from collections import Counter

import pytest

from pwcmoe import Classifier, FileFormat, PwcmoeError, train
from pwcmoe.bundle.store import Bundle
from pwcmoe.data.datasets import Example
from pwcmoe.studies.corrected import Answered, Probes, ask, compare
from pwcmoe.studies.queries import load_queries
from pwcmoe.training.job import Job
from pwcmoe.training.recipes.station import _held_out
from tests import toy

CORRECTIONS = [("good morning , what is my balance now", "balance"), ("pay the fee", "fees")]


@pytest.fixture(scope="module")
def again(small_bundle, backbone, tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("again"), toy.rows(120)
    files = [toy.write_csv(folder / "a.csv", rows[:70]), toy.write_csv(folder / "b.csv", rows[70:])]
    (log := folder / "log.txt").write_text("\n".join(text for text, _ in toy.rows(20, seed=2)))
    manifest = train(
        files,
        shutil.copytree(small_bundle, folder / "model"),
        config=toy.config("default", backbone) | {"min_steps": 20, "encoder": False},
        unlabelled=log,
        corrections=toy.write_csv(folder / "corrections.csv", CORRECTIONS),
    )
    return files, Bundle(folder / "model"), manifest


def test_its_rows_are_known_in_any_order_alone_or_joined(again, tmp_path):
    (a, b), bundle, manifest = again
    held = load_queries([a, b], bundle).examples
    assert len(held) == manifest.verdict.rows
    apart = load_queries(a, bundle).examples + load_queries(b, bundle).examples
    joined = toy.write_csv(tmp_path / "joined.csv", toy.rows(120))
    other = toy.write_csv(tmp_path / "other.csv", toy.rows(70, seed=4))
    for found in (apart, *(load_queries(d, bundle).examples for d in ([b, other, a], joined))):
        assert Counter(found) == Counter(held)
    assert len(load_queries(other, bundle).examples) == 70
    assert bundle.edge.record.files is None


def test_the_audit_takes_the_same_files(again, cli):
    files, bundle, manifest = again
    run = cli("audit", *files, "--model", bundle.path, "--detectors-only", "--json")
    assert run.lines[0]["settings"]["queries"] == manifest.verdict.rows


def test_a_new_station_holds_out_the_same_rows_whichever_file_is_first(again, tmp_path):
    (a, b), bundle, _ = again
    new = toy.write_csv(tmp_path / "new.csv", [("sing a song", "song")])
    settings = {"form": FileFormat(), "out": tmp_path, "preset": "default"}
    job = Job(config=bundle.manifest.config, data=new, more=[b, a], **settings)
    numbers, unseen = _held_out(bundle.twin, examples := job.examples(), job)
    held = load_queries([a, b], bundle).examples
    assert (unseen, Counter(examples[n] for n in numbers)) == (True, Counter(held))


def test_the_verdict_on_corrections_is_returned_and_not_stored(again):
    _, bundle, manifest = again
    assert (manifest.corrected.corrections, bundle.manifest.corrected) == (2, None)
    with Classifier(bundle.path, offline=True) as edge:
        answers = {text: (edge.classify(text), label) for text, label in CORRECTIONS}
    wrong = {text for text, (a, label) in answers.items() if a.unsure or a.label != label}
    assert {miss.text for miss in manifest.corrected.misses if miss.no_link} == wrong
    assert manifest.corrected.replaced.log.queries > 0
    stored = b"".join(path.read_bytes() for path in bundle.path.rglob("*") if path.is_file())
    assert b"pay the fee" not in stored


def test_the_verdict_lists_what_is_wrong_and_what_changed(small_bundle):
    corrections = [Example("i lost my card", "lost_card"), Example("show my balance", "fees")]
    rows = [Example("make a transfer", "transfer"), Example("block my lost card", "fees")]
    probes = Probes(corrections, rows, ["what is my balance"])
    after = ask(small_bundle, probes)
    old = after.manifest.model_copy(update={"labels": ("balance", "fees", "lost_card", "x")})
    before = Answered(old, (), ["x", "fees"], ["balance"])
    assert compare(before, after, probes).lines() == [
        "1 of 2 corrections come out right, with the station and with no link. These do not:",
        '  "show my balance" should be fees, and is balance with the station and balance with no '
        "link",
        "The replaced bundle got 2 of them right. Compared with it:",
        "  2 of 2 labelled rows get another answer: 1 now right, 1 no longer right.",
        "    x -> transfer: 1",
        "    fees -> lost_card: 1",
        "  0 of 1 queries of the log get another answer.",
        "  Labels added: transfer.",
        "  Labels gone: x.",
        "  The contract is the same, so old edges can call the new station.",
    ]


def test_only_labelled_queries_may_be_in_several_files(tmp_path):
    with pytest.raises(PwcmoeError, match="--task suggest takes one file"):
        train(["a.txt", "b.txt"], tmp_path, task="suggest")
