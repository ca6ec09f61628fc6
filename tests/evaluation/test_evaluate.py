import csv

import numpy as np
import pytest

from pwcmoe import Classifier, Options, PwcmoeError, Report, evaluate
from pwcmoe.evaluation.report import Plot, Table
from tests import toy
from tests.helpers import TINY


def test_the_figures_are_those_of_classifying_one_query_at_a_time(tiny, toy_files):
    tables = evaluate(toy_files[1], model=tiny, training=toy_files[0]).tables
    edge, rows = Classifier(tiny), toy.rows(120, seed=1)
    for select in ("importance", "random"):
        options = Options(max_tokens=2, select=select)
        hits = [edge.classify(text, options).label == label for text, label in rows]
        assert tables["tokens"].rows[1][select].value == pytest.approx(100 * np.mean(hits))
    assert [row["tokens"] for row in tables["tokens"].rows] == [*range(1, 11), "all"]
    assert tables["systems"].rows[-1]["system"] == "TF-IDF on the device"
    assert sum(row["load"] for row in tables["experts"].rows[2:]) == pytest.approx(100)
    assert sum(row["queries"] for row in tables["intents"].rows) == 120


def test_a_models_own_training_file_is_measured_on_its_held_out_rows_alone(toy_files):
    report = evaluate(toy_files[0], model=TINY["paper"], other=toy_files[1])
    assert report.settings["queries"] < 50
    assert [row["queries"] for row in report.tables["predictor"].rows][1:] == [
        "misspelt",
        "test.csv",
    ]


def test_data_with_other_labels_is_refused(toy_files):
    with pytest.raises(PwcmoeError, match="does not have the labels"):
        evaluate(toy_files[1])


def test_a_label_stays_text_in_the_page_and_in_spreadsheets(tmp_path):
    rows = [{"label": label, "x": 1, "y": -2.5} for label in ("=1+1", "<script>$x^$", "@a")]
    plot = Plot(table="t", x="x", y="y", lines=["label"])
    page = (
        Report("<b>", {"data": "<i>"}, {"t": Table("T", rows)}, [plot]).write(tmp_path).read_text()
    )
    assert not any(markup in page for markup in ("<script>", "<b>", "<i>"))
    written = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    assert [row["label"] for row in written] == ["'=1+1", "<script>$x^$", "'@a"]
    assert written[0]["y"] == "-2.5"
