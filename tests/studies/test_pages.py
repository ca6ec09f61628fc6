"""The reports, as someone who has not seen the manual meets them in a browser."""

import pytest
from matplotlib.figure import Figure

from pwcmoe import CellSettings, Report, audit, evaluate, sweep
from pwcmoe.studies import sweep_tables, terminal
from pwcmoe.studies.phrases import compared
from pwcmoe.studies.statistics import Score, share
from pwcmoe.studies.table import Column, Table
from tests import toy
from tests.studies.reading import marked, read, sentences, table

CLEAR, UNCLEAR = Score(2, 1, 9), Score(9, -1, 10)


@pytest.fixture(autouse=True)
def fewer_queries(monkeypatch):
    monkeypatch.setattr("pwcmoe.studies.audit.inference._QUERIES", 64)


def section(page, title):
    return page.locator("section", has=page.locator("h2", has_text=title))


def test_an_evaluation_opens_with_its_accuracy_and_has_no_section_for_slots_that_it_lacks(
    small_bundle, toy_files, tmp_path, browser
):
    report = evaluate(toy_files[1], model=small_bundle, training=toy_files[0], queries=30)
    page = read(browser, report.write(tmp_path))
    accuracy, finding = report.tables["systems"].rows[0]["accuracy"], page.inner_text("h1 + p")
    assert f"right label to {accuracy.value:.1f}% of 30 queries" in finding
    assert sentences(finding) == 2
    assert report.to_json()["tables"]["slots"] == []
    assert "slot" not in page.inner_text("body").lower()
    assert "never calls" in page.locator("tr", has_text="TF-IDF on the device").first.inner_text()


def test_a_model_with_slots_has_a_section_for_them(slotted, tmp_path, browser):
    report = evaluate(slotted.with_name("nlu.yml"), model=slotted, queries=20)
    slots = section(read(browser, report.write(tmp_path)), "slots").inner_text()
    assert f"found {report.tables['slots'].rows[0]['recall']:.1f}% of the" in slots
    assert "Slot: A value to pick out of a query" in slots


def test_a_model_that_is_always_wrong_is_said_to_be_so(paper_bundle, tmp_path, browser):
    other = dict(zip(toy.INTENTS, [*toy.INTENTS][1:] + [*toy.INTENTS][:1], strict=True))
    rows = [(text, other[label]) for text, label in toy.rows(60, seed=1)]
    data = toy.write_csv(tmp_path / "shifted.csv", rows)
    report = evaluate(data, model=paper_bundle, training=data, queries=20)
    page = read(browser, report.write(tmp_path))
    assert "points worse than a simple TF-IDF classifier." in page.inner_text("h1 + p")
    # This model sends in one way alone.
    assert page.locator("th", has_text="Sends").count() == 0


def test_an_audit_opens_with_what_leaked(small_bundle, tmp_path, browser):
    rows = [("my card 4111 1111 was stolen", {"CARD": "4111 1111"})]
    rows.append(("i want to pay the rent", {"": "pay the rent"}))
    report = audit(marked(tmp_path, *rows), model=small_bundle)
    page = read(browser, report.write(tmp_path))
    finding = page.inner_text("h1 + p")
    assert finding.startswith("Of 5 secret words in the test queries, the mask missed 3, and")
    assert sentences(finding) == 2
    assert "not named" in section(page, "past the mask").inner_text()
    # These rows have no labels.
    assert page.locator("th", has_text="Accuracy").count() == 0


@pytest.mark.parametrize("detectors_only", [False, True])
def test_an_audit_of_no_secrets_claims_no_success(small_bundle, tmp_path, browser, detectors_only):
    path = marked(tmp_path, ("what is my balance", {}))
    report = audit(path, model=small_bundle, detectors_only=detectors_only)
    assert report.summary.startswith("The data marks no secrets")
    page = read(browser, report.write(tmp_path))
    assert not section(page, "read back").count() + section(page, "which secret").count()


def test_a_sweep_marks_its_logarithmic_axis_and_says_what_stops_helping_means(
    paper_bundle, toy_files, tmp_path, browser, monkeypatch
):
    labels, save = set(), Figure.savefig

    def saving(figure, *arguments, **more):
        labels.update((axes.get_xscale(), axes.get_xlabel()) for axes in figure.axes)
        save(figure, *arguments, **more)

    monkeypatch.setattr(Figure, "savefig", saving)
    over = {"tokens": [0, 9], "distance": [100, 90_000]}
    report = sweep(toy_files[1], models=[paper_bundle], over=over, rows=40)
    page = read(browser, report.write(tmp_path))
    assert labels == {("linear", "Token limit"), ("log", "Distance (m), logarithmic scale")}
    assert "axis is logarithmic" in section(page, "How far").inner_text()
    assert "logarithmic" not in section(page, "How many words").inner_text()
    assert "Stops helping: The first value tried at which" in page.inner_text("body > .terms")
    finding = page.inner_text("h1 + p")
    assert "clearly better up to 100 m, and stops helping at 90,000 m." in finding
    assert sentences(finding) == 2
    assert "TF-IDF" not in "".join(page.locator("section").all_inner_texts())


@pytest.mark.parametrize(
    ("gains", "limit", "words"),
    [
        ([CLEAR, UNCLEAR, UNCLEAR], 200, "clearly better up to 100 m, and stops helping at 200 m"),
        ([CLEAR] * 3, None, "clearly better at every distance tried"),
        ([UNCLEAR] * 3, 100, "not clearly better at any distance tried"),
        ([UNCLEAR, CLEAR, CLEAR], 100, "clearly better only at 200 m and 300 m"),
    ],
)
def test_a_sweeps_limit_is_where_the_low_end_reaches_zero(gains, limit, words):
    named = {"model": "m", "selector": "s", "accuracy": 9.0, "edge_accuracy": 7.0}
    rows = [
        named | {"distance_m": 100 * n, "gain_over_edge": gain, "gain_over_tfidf": None}
        for n, gain in enumerate(gains, 1)
    ]
    swept = sweep_tables.against("distance", rows, CellSettings())
    (row,) = sweep_tables.limits({"distance": swept}).rows
    assert (row["stops_beating_edge"], row["against_edge"]) == (limit, words)


def test_a_difference_is_worded_by_its_sign_and_its_interval():
    assert [compared(s, "x") for s in (CLEAR, UNCLEAR, Score(-3, -5, -1), Score(0.01, -1, 1))] == [
        "2.0 points better than x",
        "9.0 points better than x (which could be chance)",
        "3.0 points worse than x",
        "level with x",
    ]


def test_a_table_cannot_have_an_undefined_column_or_a_blank_with_no_reason():
    defined = {"a": Column("A", "The first."), "b": Column("B", "The second.")}
    with pytest.raises(ValueError, match=r"'c' .* no definition"):
        Table("T", [{"a": 1, "c": 2}], defined)
    for blank in ({}, {"b": None}, {"b": ""}):
        with pytest.raises(ValueError, match=r"'b' .* blank with no reason"):
            Table("T", [{"a": 1, "b": 2}, {"a": 1} | blank], defined)


def test_a_share_of_nothing_is_no_zero_and_a_small_share_is_not_rounded_to_one():
    column = Column("A", "Any.", "%", blank="none asked")
    shown = [column.show(cell).text for cell in (share([]), 0.0, 0.028, share([True, False]))]
    assert shown == ["none asked", "0.0%", "0.03%", "50.0%"]


def test_many_columns_and_long_labels_fit_a_phone_and_a_narrow_terminal(tmp_path, browser, capsys):
    row = {
        "label": "W" * 150,
        **{f"figure {n}": Score(12345.6, 1234.5, 23456.7) for n in range(14)},
    }
    report = Report("R", {"data": "x" * 300}, {"t": table([row] * 17)})
    assert read(browser, report.write(tmp_path)).locator("td").count() == 17 * 15
    terminal.print_report(report, 60)
    printed = capsys.readouterr().out
    assert max(map(len, printed.splitlines())) <= 60
    assert printed.count("12,345.6 [1,234.5, 23,456.7]") == 17 * 14
