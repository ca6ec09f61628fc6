"""Learning from a log and from corrections."""

import random
from collections import Counter

import pytest
import torch
from torch.nn import functional as F

from pwcmoe import Classifier, Options, train
from pwcmoe.bundle.config import load_config
from pwcmoe.bundle.store import Bundle
from pwcmoe.data.datasets import Example
from pwcmoe.data.records import FileFormat
from pwcmoe.mask.mask import Mask
from pwcmoe.training import unlabelled
from pwcmoe.training.job import Job
from pwcmoe.training.labelled import prepare_rows
from pwcmoe.training.linear import fit_linear
from pwcmoe.training.small.spreading import spread
from pwcmoe.training.traffic import Traffic
from tests import toy

LABELS, WIDTH = 8, 48


def world(sizes, seed):
    """So many unit vectors around each label's centre, and their labels."""
    centres = torch.randn(LABELS, WIDTH, generator=torch.Generator().manual_seed(0))
    labels = torch.arange(LABELS).repeat_interleave(torch.tensor(sizes))
    noise = torch.randn(len(labels), WIDTH, generator=torch.Generator().manual_seed(seed))
    return F.pad(F.normalize(centres[labels] + 1.3 * noise), (0, WIDTH)), labels


@pytest.mark.parametrize(
    "sizes", [[100] * 8, [400, 200, 100, 50, 25, 12, 0, 0]], ids=["even", "lopsided"]
)
def test_spreading_mends_most_mistakes_of_the_labelled_rows_alone(sizes):
    (known, labels), (rows, truth) = world([2] * LABELS, 1), world(sizes, 2)
    alone = F.linear(rows, *fit_linear(known, labels, LABELS)).argmax(1) != truth
    chances = spread(known, labels, rows, LABELS).chances
    assert (read := chances.any(1)).float().mean() > 0.9
    assert (chances.argmax(1) != truth)[read].sum() < alone[read].sum() / 2


def test_rows_that_are_like_no_labelled_one_get_no_label():
    (known, labels), (rows, _) = world([3] * LABELS, 1), world([20] * LABELS, 2)
    foreign = rows.flip(1)
    found = spread(known, labels, torch.cat([rows, foreign]), LABELS)
    assert found.trusted[: len(rows)].sum() > 0.8 * len(rows)
    assert not found.chances[len(rows) :].any()
    for useless in (foreign, rows[:0]):
        assert spread(known, labels, useless, LABELS).sample(80, random.Random(0)) == []


def test_a_common_label_gets_no_more_than_its_share_of_a_sample():
    (known, labels), (rows, _) = world([3] * LABELS, 1), world([500] + [30] * 7, 2)
    chosen = spread(known, labels, rows, LABELS).sample(80, random.Random(0))
    assert Counter(label for _, label in chosen) == dict.fromkeys(range(LABELS), 10)


def test_a_log_is_worth_only_what_it_gives_the_rarer_labels():
    known, labels = world([3] * LABELS, 1)
    even, narrow = (world(sizes, 2)[0] for sizes in ([60] * 8, [240, 240] + [0] * 6))
    assert spread(known, labels, even, LABELS).worth > 150
    assert spread(known, labels, narrow, LABELS).worth < 10


def job_of(toy_files, tmp_path, **traffic):
    given = {"data": toy_files[0], "form": FileFormat(), "out": tmp_path, "preset": "default"}
    return Job(config=load_config(), traffic=Traffic(**traffic), **given)


def test_a_log_is_scrubbed_and_holds_each_wording_once_and_no_labelled_row(toy_files, tmp_path):
    texts = [
        "Show my BALANCE",
        "any news",
        "Any  news",
        "I'm Ottoline Okafor, card 4111111111111111",
    ]
    job, mask = job_of(toy_files, tmp_path, log=texts), Mask(Bundle().codebook)
    rows = unlabelled.masked_log(job, [Example("show my balance", "balance")], mask)
    plain, personal = sorted((row.query.text for row in rows), key=len)
    assert (plain.lower().split(), personal[:4]) == (["any", "news"], "I'm ")
    assert not any(secret in personal for secret in ("Ottoline", "Okafor", "41111111"))


def test_only_a_sample_of_a_long_log_is_read(toy_files, tmp_path, monkeypatch):
    monkeypatch.setattr(unlabelled, "MAX_ROWS", 7)
    job = job_of(toy_files, tmp_path, log=[text for text, _ in toy.rows(100)])
    assert len(unlabelled.masked_log(job, [], Mask(Bundle().codebook))) == 7


def test_a_correction_overrules_its_wording_and_is_never_held_out(toy_files, tmp_path):
    text = prepare_rows(job_of(toy_files, tmp_path)).split[1][0].text
    correction = Example(text.upper(), "new")
    split, labels, *_ = prepare_rows(job_of(toy_files, tmp_path, corrections=[correction]))
    assert (split[0][0], "new" in labels) == (correction, True)
    assert text not in {example.text for example in [*split[0], *split[1]]}


def test_corrections_come_out_right_and_the_log_adds_no_word(
    small_bundle, toy_files, backbone, tmp_path
):
    # Each goes against dozens of the rows.
    corrections = [("i want to pay the rent again", "fees"), ("please show my balance now", "new")]
    lines = [f"{text} orchid" for text, _ in toy.rows(200, seed=2)]
    (log := tmp_path / "log.txt").write_text("\n".join(lines))
    train(
        toy_files[0],
        tmp_path / "model",
        config=toy.config("default", backbone),
        unlabelled=log,
        corrections=toy.write_csv(tmp_path / "corrections.csv", corrections),
    )
    classify, alone = Classifier(tmp_path / "model").classify, Options(max_tokens=0)
    for text, label in corrections:
        assert classify(text).label == classify(text, alone).label == label
    others = [row for row in toy.rows(60, seed=3) if "rent" not in row[0] and "show" not in row[0]]
    assert sum(classify(text).label == label for text, label in others) >= 0.9 * len(others)
    added = {*Bundle(tmp_path / "model").codebook.words} - {*Bundle(small_bundle).codebook.words}
    assert added <= {"new"}
