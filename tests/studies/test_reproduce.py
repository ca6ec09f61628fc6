import pytest

from pwcmoe import LinkProfile
from pwcmoe.data.datasets import load_examples
from pwcmoe.studies.answers import Ladder
from pwcmoe.studies.paper import curves
from pwcmoe.studies.paper.report import REPORT_FILES, Plan, carry_out
from pwcmoe.training.loop import Loop
from tests import toy
from tests.studies.reading import read


def test_it_writes_every_table_and_plot_and_resumes(
    small_bundle, toy_files, backbone, tmp_path, monkeypatch, browser
):
    plan = Plan(
        training=toy_files[0],
        test=load_examples(toy_files[1], "test")[:40],
        config=toy.config("paper", backbone),
        seeds=(0, 1),
        other_lambdas=(),
        beside=small_bundle,
    )
    (report := carry_out(plan, tmp_path, 1)).write(tmp_path)
    written = {path.name for path in tmp_path.glob("[!.]*.*")}
    assert written == {*REPORT_FILES, "report.html", "report.json"}
    assert {path.name for path in (tmp_path / "models").iterdir()} == {"paper-0", "paper-1"}
    whole, *_ = report.tables["published"].rows
    assert (whole["published"], whole["paper"].value > 90) == (78, True)
    near, *_, far = report.tables["distance"].rows[:12]
    assert near["accuracy"].value > 90 > 60 > far["accuracy"].value
    assert [row["as_typed"].value > 85 for row in report.tables["mask"].rows] == [True] * 3
    page = read(browser, tmp_path / "report.html")
    assert f"gets {whole['paper'].value:.1f}% of the queries right" in page.inner_text("h1 + p")

    monkeypatch.delattr(Loop, "run")
    monkeypatch.delattr("pwcmoe.studies.trial.Trial.read")
    assert carry_out(plan, tmp_path, 1).to_json() == report.to_json()


def test_a_band_over_seeds_is_students_interval():
    score = curves.accuracy([[True] * n + [False] * (100 - n) for n in (49, 50, 51)])
    assert (score.value, score.margin) == (50, pytest.approx(4.303 / 3**0.5, abs=1e-3))
    assert str(curves.accuracy([[True, False, False]] * 3)) == "33.3 [33.3, 33.3]"


def test_the_tokens_needed_are_the_fewest_that_keep_the_accuracy_at_a_distance():
    correct = [False, False, True, True, True]
    ladders = [Ladder([0, 1, 2, 3, 10**12], [0] * 5, correct, 0, [0] * 5)] * 20
    link = LinkProfile(shadowing=False, fading="none", power_dbm=-20)
    reached, needed = curves.by_distance({("a", "b"): [ladders]}, link)
    assert [reached.rows[i]["tokens_sent"] for i in (0, -1)] == [3, 0]
    assert [needed.rows[i]["tokens_needed"] for i in (0, -1)] == [2, 0]
