"""The built-in bundle and the mask on the public data sets."""

import json
import random
from functools import cache
from statistics import fmean

import pytest

from pwcmoe import Options
from pwcmoe.bundle.config import load_config
from pwcmoe.data.datasets import hold_out, load_examples, load_out_of_scope
from pwcmoe.data.fakes import Fakes, with_typos
from pwcmoe.data.spans import MarkedText, read_marked
from pwcmoe.mask.mask import Mask
from pwcmoe.mask.ner import NER_TYPES
from pwcmoe.studies.audit.leakage import exposed, swaps, words_of
from pwcmoe.studies.trial import Trial, correct
from pwcmoe.training.vocabulary import build_codebook
from tests.helpers import data_file
from tools.build_taggers import massive


@pytest.fixture(scope="module")
def trial():
    return Trial(None)


@pytest.fixture(scope="module")
def banking77(trial):
    data_file("banking77/test.csv")
    examples = load_examples("banking77", "test")
    return examples, trial.read([example.text for example in examples])


@cache
def mask_from(name, rows=None, code="en"):
    """That of a bundle trained on these rows."""
    examples = load_examples(data_file(name), "train")
    examples = random.Random(0).sample(examples, rows) if rows else examples
    found = Mask(None, language=code).many([e.text for e in hold_out(examples, 0.1, 0)[0]])
    return Mask(build_codebook(list(found), load_config(language=code), None), language=code)


@pytest.mark.parametrize(
    ("name", "percent"),
    [("pii/presidio_synth", 0.6), ("pii/hard_cases", 0), ("../cases/leaks", 5)],
)
def test_few_secret_words_could_be_sent(trial, name, percent):
    rows = read_marked(data_file(f"{name}.jsonl"))
    for mask in (trial.edge.mask, mask_from("banking77/train.csv")):
        assert exposed(rows, [mask(row.text) for row in rows]).value <= percent


@pytest.mark.parametrize(
    ("name", "percent"),
    [(None, 1.3), ("banking77/train.csv", 2.5), ("few_shot/banking77_10.csv", 3.5)],
)
def test_few_ordinary_tokens_are_private(trial, banking77, name, percent):
    mask = mask_from(name) if name else trial.edge.mask
    private = [flag for example in banking77[0] for flag in mask(example.text).private]
    assert 100 * sum(private) <= percent * len(private)


def test_few_ordinary_words_of_another_domain_are_taken_for_names(trial):
    rows = list(massive(data_file("massive/en/test.csv")))
    for read in (trial.edge.mask.explain, Mask(None)):
        taken = [
            any(masked.types[i] in NER_TYPES for i in word.tokens)
            for row, masked in ((row, read(row.text)) for row in rows)
            for word in words_of(row, masked.query)
            if word.secret is None
        ]
        assert 100 * sum(taken) <= 0.5 * len(taken)


@pytest.mark.parametrize("code", ["de", "es"])
def test_few_names_could_be_sent_in_other_languages(code):
    mask = mask_from(f"massive/{code}/train.csv", 3000, code)
    rows = [
        MarkedText(row.text, tuple(span for span in row.spans if span.type == "person"))
        for row in massive(data_file(f"massive/{code}/test.csv"))
    ]
    assert exposed(rows, [mask(row.text) for row in rows]).value <= 3


def test_swapping_a_secret_seldom_changes_the_view(trial, banking77):
    fakes = Fakes(0)
    rows = [fakes.insert(example.text) for example in banking77[0][::3]]
    table = swaps(rows, [trial.edge.mask(row.text) for row in rows], trial.edge.mask, 0)
    assert table.rows[-1]["view_changed"].value < 1


@pytest.mark.parametrize(
    ("options", "percent"),
    [
        (Options(max_tokens=0), 92.8),
        (Options(max_tokens=5), 92.5),
        (Options(send="all", max_bytes=11), 93.3),
        (Options(send="all"), 93.6),
        (Options(), 93.4),
    ],
)
def test_the_built_in_bundle_keeps_its_accuracy(trial, banking77, options, percent):
    examples, readings = banking77
    assert 100 * correct(trial.answers(readings, options), examples).mean() >= percent


def test_two_typos_cost_the_built_in_edge_little(trial, banking77):
    (examples, readings), rng, alone = banking77, random.Random(0), Options(max_tokens=0)
    misspelt = trial.read([with_typos(example.text, rng) for example in examples])
    clean, found = (correct(trial.answers(r, alone), examples).mean() for r in (readings, misspelt))
    assert 0 < 100 * (clean - found) <= 1.5


@pytest.mark.parametrize("options", [Options(max_tokens=0), Options()], ids=["alone", "together"])
def test_the_built_in_bundle_is_unsure_of_what_fits_no_label(trial, banking77, options):
    def unsure(readings):
        return 100 * fmean(answer.unsure for answer in trial.answers(readings, options))

    data_file("clinc150/data_full.json")
    assert unsure(trial.read(load_out_of_scope("clinc150"))) >= 90
    assert unsure(banking77[1]) <= 6


def test_it_is_unsure_of_noise_and_small_talk(built_in):
    lines = data_file("../cases/unsure.jsonl").read_bytes().splitlines()
    texts = [json.loads(line)["text"] for line in lines]
    assert [text for text in texts if not built_in.classify(text).unsure] == []


def test_a_plain_refusal_is_far_less_sure_than_its_request(built_in):
    asked, refused = (
        built_in.classify(f"I {w} to close my account") for w in ("want", "do not want")
    )
    assert refused.confidence < 0.6 < 0.9 < asked.confidence


def test_a_device_gets_at_most_620_kb(trial):
    assert sum(map(len, trial.bundle.device_files().values())) <= 620_000
