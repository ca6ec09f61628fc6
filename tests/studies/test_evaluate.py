import csv
import random
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pwcmoe import Classifier, Options, PwcmoeError, Report, evaluate, train
from pwcmoe.data.fakes import with_typos
from pwcmoe.studies.plots import Plot
from tests import toy
from tests.studies import reading


def test_the_figures_are_those_of_classifying_one_query_at_a_time(each_bundle, toy_files):
    tables = evaluate(toy_files[1], model=each_bundle, training=toy_files[0]).tables
    edge, rows = Classifier(each_bundle), toy.rows(120, seed=1)
    for select in ("importance", "random"):
        options = Options(send="all", max_tokens=2, select=select)
        hits = [edge.classify(text, options).label == label for text, label in rows]
        assert tables["tokens"].rows[1][select].value == pytest.approx(100 * np.mean(hits))
    usual, default = [edge.classify(text) for text, _ in rows], tables["systems"].rows[0]
    hits = [answer.label == label for answer, (_, label) in zip(usual, rows, strict=True)]
    assert default["accuracy"].value == pytest.approx(100 * np.mean(hits))
    assert default["calls_percent"] == pytest.approx(100 * np.mean([bool(a.uplink) for a in usual]))
    assert default["uplink_bytes"] == pytest.approx(np.mean([len(a.uplink) for a in usual]))
    sends = ["needed", "all"] if "small" in str(each_bundle) else ["all"]
    assert default["send"] == sends[0]
    assert [row["send"] for row in tables["asides"].rows[::4]] == sends
    assert [row["tokens"] for row in tables["tokens"].rows] == [*range(1, 11), "all"]
    assert tables["systems"].rows[-1]["system"] == "TF-IDF on the device"
    assert sum(row["load"] for row in tables["experts"].rows[2:]) == pytest.approx(100)
    assert sum(row["queries"] for row in tables["intents"].rows) == 120


def test_the_baselines_read_the_unmasked_text_and_a_win_of_theirs_is_said(guarded, tmp_path):
    # Only a number gives the label here, and the bundle never learned it.
    rows = [(f"what about {n * 1111}", label) for n, label in enumerate(toy.INTENTS, 1)]
    rows = [(f"{text} {end}", label) for text, label in rows for end in "abcdefghij"]
    training = toy.write_csv(tmp_path / "train.csv", rows)
    table = evaluate(training, model=guarded, training=training).tables["baselines"]
    ours, _, _, tfidf, frozen = table.rows
    assert ours["accuracy"].value < 60
    assert tfidf["accuracy"].value == frozen["accuracy"].value == 100
    behind = 100 - ours["accuracy"].value
    assert frozen["lead"].value == pytest.approx(-behind)
    assert f"{behind:.1f} points worse than the frozen encoder." in table.finding


def test_an_encoder_that_is_gone_leaves_out_its_row_alone(toy_files, backbone, tmp_path, caplog):
    copy = shutil.copytree(backbone, tmp_path / "encoder")
    train(toy_files[0], tmp_path / "m", config=toy.config("default", copy) | {"min_steps": 5})
    shutil.rmtree(copy)
    table = evaluate(toy_files[0], model=tmp_path / "m").tables["baselines"]
    assert table.rows[-1]["system"] == "TF-IDF on the device"
    assert "frozen encoder on unmasked text is not measured" in caplog.text


@given(st.integers(0, 10_000))
def test_two_long_words_get_a_typo_each(seed):
    words = "my Karte 4111 isn't accepted, at all today".split()
    misspelt = with_typos(" ".join(words), random.Random(seed)).split()
    changed = {word for word, other in zip(words, misspelt, strict=True) if word != other}
    assert len(changed) == 2
    assert changed < {"Karte", "accepted,", "today"}


def test_a_models_own_training_file_is_measured_on_its_held_out_rows_alone(paper_bundle, toy_files):
    report = evaluate(toy_files[0], model=paper_bundle, other=toy_files[1])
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
        Report("<b>", {"data": "<i>"}, {"t": reading.table(rows)}, [plot])
        .write(tmp_path)
        .read_text()
    )
    assert not any(markup in page for markup in ("<script>", "<b>", "<i>"))
    written = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    assert [row["label"] for row in written] == ["'=1+1", "<script>$x^$", "'@a"]
    assert written[0]["y"] == "-2.5"
