import csv

import numpy as np
import pytest
from matplotlib.axes import Axes
from sklearn.metrics import f1_score

from pwcmoe import Report
from pwcmoe.studies.plots import Plot
from pwcmoe.studies.statistics import Score, entropy_bits, gain, macro_f1, mean, share
from tests.studies.reading import table


def figures(score):
    return pytest.approx((score.value, score.low, score.high), abs=0.01)


@pytest.mark.parametrize(
    ("hits", "count", "shown"),
    [
        (0, 199, "0.0 [0.0, 1.9]"),
        (199, 199, "100.0 [98.1, 100.0]"),
        (9, 10, "90.0 [59.6, 98.2]"),
        (0, 20_000, "0.00 [0.00, 0.02]"),
        (0, 0, "0.0 [0.0, 100.0]"),
    ],
)
def test_a_share_has_wilsons_interval(hits, count, shown):
    assert str(share(np.arange(count) < hits)) == str(mean(np.arange(count) < hits)) == shown


def test_a_gain_has_bonett_and_prices_interval():
    # Of 98 queries, 14 are won and 4 lost. With one more of each, the gain is 0.15 - 0.05, and
    # its variance is (0.15 + 0.05 - 0.1²) / 100.
    before = [0] * 14 + [1] * 4 + [1] * 70 + [0] * 10
    after = [1] * 14 + [0] * 4 + [1] * 70 + [0] * 10
    assert figures(gain(after, before)) == (10.204, 1.457, 18.543)
    assert figures(gain(before, after)) == (-10.204, -18.543, -1.457)


def test_a_few_rows_that_agree_prove_little():
    assert figures(gain([1, 1, 0], [1, 1, 0])) == (0, -55.44, 55.44)
    assert figures(gain([1, 1, 1], [0, 0, 0])) == (100, -10.12, 100)
    assert figures(mean([0.5, 0.5])) == (50, 15.35, 84.65)
    assert figures(mean([], signed=True)) == (0, -100, 100)
    # Clopper and Pearson's bound for 4 of 4 is the fourth root of 2.5%.
    assert figures(macro_f1(list("aabb"), list("aabb"))) == (100, 39.76, 100)
    assert figures(macro_f1(list("aabb"), list("bbaa"))) == (0, 0, 60.24)


@pytest.mark.parametrize(("count", "right"), [(10, 0.95), (40, 0.97), (200, 0.6)])
def test_the_intervals_hold_the_truth(count, right):
    rng, held = np.random.default_rng(0), []
    for _ in range(100):
        truth, hits = rng.integers(3, size=count), rng.random(count) < right
        scores = {
            right: macro_f1(list(truth), list(np.where(hits, truth, (truth + 1) % 3))),
            right - 0.5: gain(hits, rng.random(count) < 0.5),
            0.9 * right: mean(0.9 * hits),
        }
        held.append([score.low <= 100 * true <= score.high for true, score in scores.items()])
    assert np.mean(held, 0).min() >= 0.9


def test_macro_f1_and_entropy_agree_with_their_definitions():
    rng = np.random.default_rng(0)
    truth, predicted = (list(rng.choice(list("abcd"), 200)) for _ in range(2))
    score = macro_f1(truth, predicted)
    assert score.value == pytest.approx(100 * f1_score(truth, predicted, average="macro"))
    assert 5 < score.margin < 7.5
    assert entropy_bits([3, 3, 0, 3, 3]) == 2


def test_the_json_the_csv_and_the_plot_have_the_true_ends(tmp_path, monkeypatch):
    bands = []
    monkeypatch.setattr(Axes, "fill_between", lambda _, *band, **__: bands.append(band))
    rows = [{"x": 1, "y": Score(0.0, 0.0, 3.0)}]
    report = Report("R", {}, {"t": table(rows)}, [Plot(table="t", x="x", y="y")])
    report.write(tmp_path)
    assert report.to_json()["tables"]["t"][0]["y"] == {
        "value": 0,
        "margin": 1.5,
        "low": 0,
        "high": 3,
    }
    (row,) = csv.DictReader((tmp_path / "t.csv").read_text().splitlines())
    assert row == {"x": "1", "y": "0.0", "y_margin": "1.5", "y_low": "0.0", "y_high": "3.0"}
    assert bands == [([1], [0], [3])]
