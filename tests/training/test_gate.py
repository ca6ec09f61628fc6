"""The messages that teach the gate, its integers, and the task's words."""

import random
from itertools import pairwise

import numpy as np
import pytest
import torch

from pwcmoe import Classifier
from pwcmoe.bundle.config import load_config
from pwcmoe.bundle.integers import STEPS_PER_NAT, unpack
from pwcmoe.bundle.store import Bundle
from pwcmoe.data.fakes import Fakes
from pwcmoe.edge.relevance import IntegerGate
from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.languages import codes, load_language
from pwcmoe.mask.mask import Mask
from pwcmoe.mask.view import BLANK
from pwcmoe.model.relevance import RelevanceGate
from pwcmoe.training.gate import fit
from pwcmoe.training.gate.messages import Messages, Role
from pwcmoe.training.gate.sending import capitalised, task_words
from pwcmoe.training.gate.talk import read_talk
from pwcmoe.training.job import Setup
from pwcmoe.training.small.packing import four_bits
from pwcmoe.training.small.phrases import PLACEHOLDER, Phrases, frames_of
from pwcmoe.training.small.variants import words_of

QUERIES = ["how do i water the orchid", "i want a trumpet", "my violin was stolen"]
CONFIG = load_config(overrides={"min_steps": 10})


def shared_words(queries):
    """An encoder for which two texts are alike as far as they share words."""
    vectors = torch.zeros(len(queries), 512)
    for row, words in zip(vectors, queries, strict=True):
        row[[random.Random(word).randrange(512) for word in words]] = 1
    return torch.nn.functional.normalize(vectors)


@pytest.fixture(scope="module")
def messages():
    setup, queries = Setup(config=CONFIG), list(map(words_of, QUERIES))
    talk = read_talk(setup, queries, shared_words, own=[words_of("the giraffe sleeps")])
    return Messages(setup, list(zip(queries, range(3), strict=True)), talk, Bundle().codebook)


def test_messages_hold_every_kind_and_are_as_the_mask_leaves_them(messages):
    drawn, words = messages.draw(2000, random.Random(0)), Bundle().codebook.words
    assert drawn == messages.draw(2000, random.Random(0))
    kinds = {frozenset(message.roles) for message in drawn}
    assert kinds >= set(map(frozenset, [[0], [1], [0, 1], [0, 1, 2]]))
    for view, roles in drawn:
        assert len(view) == len(roles) > 0
        assert (BLANK, BLANK) not in pairwise(view)
    marked = [{(words[i], role) for i, role in zip(*m, strict=True)} for m in drawn]
    # A query's words are also dropped: where it is taken back, refused or only mentioned.
    assert any(("water", Role.ASIDE) in each for each in marked)
    assert sum(("sleeps", Role.ASIDE) in each for each in marked) > 50
    assert not any(("sleeps", Role.REQUEST) in each for each in marked)


def test_talk_that_is_like_the_task_is_no_aside():
    def about_me(queries):
        is_so = torch.tensor([words[:1] == ["my"] for words in queries])
        return torch.stack([is_so, ~is_so], 1).float()

    setup = Setup(config=load_config(overrides={"min_steps": 20}))
    life = read_talk(setup, [["my", "knee", "hurts"]] * 3, about_me).frames["life"]
    whole = frames_of(load_language("en").talk["life"], Fakes(0))
    few, usual = (about_me(frames)[:, 0].mean() for frames in (life, whole))
    # A line is judged by one of its alternatives, so a few others are left.
    assert few < usual / 3


def test_a_request_is_refused_unless_the_rows_refuse_it_themselves():
    texts = ["Can I close it?", "I want to pay now", "I don't want to pay", "my parcel was opened"]
    phrases, rng = Phrases(list(map(words_of, texts)), Fakes(0)), random.Random(0)
    negated = [" ".join(phrases.negation(rng)) for _ in range(3000)]
    assert "i don't see any reason to close it ." in negated
    assert "my parcel was not opened" in negated
    assert not any("want to pay" in text for text in negated)


@pytest.mark.parametrize("code", codes())
def test_each_language_has_every_kind_of_talk_with_placeholders_that_training_fills(code):
    talk, fakes = load_language(code).talk, Fakes(0, code)
    assert talk.keys() == load_language("en").talk.keys()
    parts = {
        "beside": {"REQUEST"},
        "leads": {"REQUEST"},
        "inside": {"HEAD", "TAIL"},
        "retractions": {"DROPPED", "REQUEST"},
        "pairs": {"REQUEST", "SECOND"},
    }
    anywhere = {"THING", "ACTION", "MATTER", "PERSON", "PLACE", "SECRET"}
    for kind, lines in talk.items():
        for line in lines:
            found = {name[1:-1] for name in PLACEHOLDER.findall(line)} - anywhere
            assert found - ({"ASIDE"} if kind in ("beside", "inside") else set()) == parts.get(
                kind, set()
            ), line
            assert not set("(|)") & set(fakes.choose(line)), line


@torch.no_grad()
def test_the_gates_integers_do_what_its_torch_model_does(messages):
    torch.manual_seed(0)
    gate, count = RelevanceGate(16), len(Bundle().codebook)
    gate.score.weight *= 5
    arrays = four_bits(25 * torch.randn(count, 16)) | {"listed_rows": np.arange(count)}
    runtime = IntegerGate(fit.pack_gate(gate, arrays, messages, lenience=1.0))
    rows, table = unpack(arrays["table"], arrays["steps"], 16), fit._table(gate, arrays)[0]
    gaps, spread = [], []
    for view, _ in messages.draw(40, random.Random(1)):
        indices = torch.tensor([view])
        wanted = gate(table[indices], indices == BLANK, indices >= 0)[0]
        wanted[:, 0] = 0.6 * (wanted[:, 0] + 1)
        found = runtime(view, rows[view].astype(float))
        gaps.append(torch.tensor([found.scores, found.begins]).T / STEPS_PER_NAT - wanted)
        spread.append(wanted)
    assert torch.cat(gaps).abs().mean() < 0.1 * torch.cat(spread).std(0).min()


def test_a_task_needs_its_common_words_and_with_few_rows_those_near_them():
    codebook = Codebook(["", "pay", "bill", "invoice", "receipt", "divorce", "refund"], [3] * 7)
    meanings = torch.tensor([[0, 0], [1, 0], [1, 0], [0.9, 0], [0.95, 0], [0, 1], [0, 1.0]])

    def needed(queries, named=()):
        bits = np.unpackbits(task_words(queries, named, codebook, meanings, 3), bitorder="little")
        return {codebook.words[index] for index in bits.nonzero()[0]}

    many = [["pay", "bill", str(n)] for n in range(100)]
    assert needed([*many, ["divorce"]], [["refund"]]) == {"pay", "bill", "refund"}
    assert needed([*many[:3], ["invoice"]]) == {"pay", "bill", "invoice", "receipt"}


def test_a_capitalised_word_is_long_public_and_often_has_a_capital_inside_a_sentence():
    codebook = Bundle().codebook
    texts = ["Please take my Google card, my Visa and my money"] * 4 + ["my Money is with Okafor"]
    found = capitalised(list(Mask(codebook).many(texts)), codebook, 1)
    assert [codebook.words[index] for index in found] == ["google"]


@pytest.mark.parametrize("code", ["de", "es"])
def test_other_languages_get_a_gate(spoken, code):
    assert Classifier(spoken(code))._edge.local.gated
