"""What `review` chooses and finds, and what it shows of a log."""

import csv
import shutil

import numpy as np
import pytest

from pwcmoe import PwcmoeError, review
from pwcmoe.bundle.store import Bundle
from pwcmoe.data.fakes import Fakes
from pwcmoe.edge.masking import device_mask
from pwcmoe.studies.review import findings
from pwcmoe.studies.review.choosing import Chooser
from pwcmoe.studies.review.showing import show
from pwcmoe.studies.review.survey import Survey
from tests import toy
from tests.studies import reading

NONE = np.zeros((0, 64), np.float32)
SECRETS = ("Okafor", "4111 1111", "maria@example.org")
PERSONAL = "I am Maria Okafor and I lost my card 4111 1111 1111 1111, mail maria@example.org"
MARKUP = '<img src=x onerror="document.title=1"> my card'


def regions(*kinds):
    """For each size and chances, so many queries around a direction of their own."""
    centres = np.repeat(np.eye(64)[: len(kinds)], sizes := [size for size, _ in kinds], 0)
    vectors = centres + np.random.default_rng(0).normal(0, 0.04, centres.shape)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    chances = np.repeat([own for _, own in kinds], sizes, 0)
    return Survey(vectors.astype("f"), chances.astype("f")), centres.argmax(1)


def chosen(survey, count, counts=None, labelled=NONE, personal=None):
    size = len(survey.vectors)
    chooser = Chooser(survey, np.ones(size) if counts is None else counts, labelled, count)
    return [c.query for c in chooser.choose(np.zeros(size) if personal is None else personal, [])]


def test_each_dense_region_of_doubt_gets_a_row_before_a_lone_query_a_sure_one_or_junk():
    survey, region = regions(
        (1, [0.5, 0.5]), (40, [1, 0]), (40, [0.02, 0.02]), (12, [0.55, 0.45]), (12, [0.4, 0.6])
    )
    assert sorted(region[chosen(survey, 2)]) == [3, 4]


def test_junk_gets_a_tenth_of_the_places_however_sure_the_rest_is():
    survey, region = regions((60, [1, 0]), *[(12, [0.2, 0.2])] * 20)
    assert sum(region[chosen(survey, 20)] > 0) == 2
    assert sorted(chosen(survey, 1000)) == list(range(300))


def test_repeats_draw_a_choice_and_labels_or_personal_data_turn_it_away():
    survey, region = regions((14, [0.5, 0.5]), (12, [0.5, 0.5]))
    assert region[chosen(survey, 1)] == [0]
    assert region[chosen(survey, 1, counts=1 + 3 * region)] == [1]
    assert region[chosen(survey, 1, labelled=survey.vectors[:1])] == [1]
    assert chosen(survey, 1, personal=np.arange(26) != 5) == [5]


def test_a_group_is_alike_and_fits_no_label_or_is_far_from_the_rows():
    survey, region = regions((30, [1, 0]), (5, [0, 0]), (9, [0, 0]), (1, [0, 0]), (4, [1, 0]))

    def found(labelled):
        groups = findings.groups(survey, np.ones(49), survey.chances.sum(1), labelled)
        return [region[group].tolist() for group in groups]

    assert found(NONE) == [[2] * 9, [1] * 5]
    assert found(survey.vectors[:25]) == [[2] * 9, [1] * 5, [4] * 4]


def test_a_wrong_label_is_found_even_if_the_bundle_has_learned_it():
    survey, labels = regions((10, [1, 0, 0]), (10, [0, 1, 0]), (2, [0, 1, 0]))
    labels[3], survey.chances[3] = 1, [0, 1, 0]
    opinions = findings.second_opinions(survey, labels, np.array([True, True, False]))
    assert [suspect[:2] for suspect in findings.suspects(opinions, labels)] == [(3, 0)]
    torn = np.array([[0.9, 0.1, 0], [0.4, 0.5, 0], [0.1, 0.1, 0]])
    assert findings.confusions(torn, opinions, labels) == [((0, 1), [1], [3])]


@pytest.fixture(scope="module")
def reviewed(small_bundle, tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("review"), toy.rows(60, seed=5)
    log = [PERSONAL, "=what is this fee", "show it", "Show it!", rows[0][0].upper()]
    rows += [(f"{MARKUP} was stolen", "balance"), (f"{PERSONAL} today", "fees")]
    file = toy.write_csv(folder / "log.csv", [*((text, "") for text in log), *rows])
    return folder, review(file, out=folder / "out", model=small_bundle, count=10)


def sheet(folder):
    with (folder / "to_label.csv").open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_sheet_has_each_unlabelled_query_once_and_no_personal_data(reviewed):
    rows = {int(row["row"]): row for row in sheet(reviewed[0] / "out")}
    assert sorted(rows) == [2, 3, 4]
    assert list(rows[2])[:3] == ["text", "label", "suggestion"]
    assert [row["label"] for row in rows.values()] == [""] * 3
    assert (rows[3]["text"], rows[3]["suggestion"]) == ("'=what is this fee", "fees")
    assert "and I lost my card" in rows[2]["text"]
    written = "".join(path.read_text() for path in (reviewed[0] / "out").iterdir())
    assert "I lost my card [CARD]" in written
    assert [secret for secret in SECRETS if secret in f"{written}{reviewed[1].to_json()}"] == []


def test_a_filled_sheet_is_never_written_over(reviewed, small_bundle, tmp_path):
    path = shutil.copytree(reviewed[0] / "out", tmp_path / "out") / "to_label.csv"
    path.write_bytes(filled := path.read_bytes().replace(b'""', b"fees", 1))
    with pytest.raises(PwcmoeError, match=r"to_label\.csv has changed"):
        review(reviewed[0] / "log.csv", out=path.parent, model=small_bundle)
    assert path.read_bytes() == filled


def test_where_all_rows_have_labels_the_sheet_has_those_that_look_wrong(
    small_bundle, tmp_path, cli
):
    rows = toy.write_csv(tmp_path / "rows.csv", [*toy.rows(80), ("my card was stolen", "fees")])
    run = cli("review", rows, "--model", small_bundle, "--out", tmp_path / "out")
    assert run.out.startswith("Of 81 labelled rows, 1 looks wrong.")
    ((text, label, suggestion, *_, row),) = map(dict.values, sheet(tmp_path / "out"))
    assert (text, label, suggestion, row) == ("my card was stolen", "", "lost_card", "82")


def test_the_page_opens_with_its_finding_fits_a_phone_and_shows_text_as_text(
    small_bundle, tmp_path, browser
):
    label = MARKUP + "x" * 90
    rows = [(f"<b>{t}", k if n % 8 else label) for n, (t, k) in enumerate(toy.rows(80))]
    report = review(toy.write_csv(tmp_path / "<b>.csv", rows), out=tmp_path, model=small_bundle)
    page = reading.read(browser, tmp_path / "report.html")
    assert page.inner_text("h1") == "Review of <b>.csv"
    assert page.inner_text("h1 + p") == report.summary
    assert label in page.inner_text("body")
    assert page.locator("img, b").count() == 0


def test_the_report_shows_an_unknown_word_only_if_it_is_ordinary_or_many_use_it():
    texts = [
        "my card zorvath will expire",
        *(f"{w} blipcoin" for w in "buy sell get add my".split()),
    ]
    texts += [f"the quorbex fee is {n}" for n in range(100, 106)]
    masks, detectors = (device_mask(Bundle(), detectors_only=only) for only in (False, True))
    shown = show(list(masks.many(texts)), detectors, Fakes(0))
    assert shown[0] == (texts[0], "my card [UNLISTED] will expire", True)
    assert shown[1] == (texts[1], texts[1], False)
    assert shown[-1].redacted == "the [UNLISTED] fee is [NUMBER]"
