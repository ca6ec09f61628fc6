"""The default recipe, on made-up rows with slots and a label for what is out of scope."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
import torch

from pwcmoe import BundleError, Classifier, Options, PwcmoeError, evaluate, train
from pwcmoe.bundle.integers import KINDS
from pwcmoe.bundle.layout import SMALL_EDGE
from pwcmoe.bundle.store import Bundle
from pwcmoe.data.columns import Entity
from pwcmoe.data.datasets import hold_out, load_examples
from pwcmoe.data.fakes import Fakes
from pwcmoe.edge.small import SmallModel
from pwcmoe.mask.mask import Mask
from pwcmoe.training.recipes import classifier as recipe
from pwcmoe.training.scrub import scrub
from pwcmoe.training.small.outliers import are_outliers
from tests import toy


@pytest.fixture(scope="module")
def run(tmp_path_factory, backbone):
    folder, packed, real = tmp_path_factory.mktemp("small"), [], recipe.pack
    config = toy.config("default", backbone) | {"width": 48, "epochs": 12, "projection_width": 23}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recipe, "pack", lambda *given: packed.append(given) or real(*given))
        train(
            data := toy.write_rasa(folder / "nlu.yml"),
            folder / "m",
            config=config,
            out_of_scope="other",
        )
    return SimpleNamespace(model=folder / "m", data=data, twin=packed[0], final=packed[1])


@torch.no_grad()
def test_the_integers_do_what_the_torch_model_does(run):
    (edge, examples, rows, _), runtime = run.final, SmallModel(Bundle(run.model))
    gaps, same_expert = [], []
    for row in rows[::5] + examples.asides[:20]:
        words, kinds = [examples.words[n] for n in row.words], torch.tensor([row.kinds])
        vectors = torch.from_numpy(runtime.vectors(words))[None]
        expected = edge(vectors, kinds, kinds >= 0)
        found = runtime.read(words, [KINDS[kind] for kind in row.kinds])
        inside = 1 / (1 + np.exp(-found.partial.log_mass))
        chances = np.append(inside * np.exp(found.partial.values), 1 - inside)
        gaps.append(abs(chances - expected.logits[0].softmax(0).numpy()).max())
        same_expert += (found.choices == expected.choices[0].numpy())[
            np.array(row.kinds) > 0
        ].tolist()
        if not any(row.kinds):
            odds = np.array(runtime.odds(row.words, range(len(words))))
            assert odds / odds.sum() == pytest.approx(
                edge.predictor(vectors)[0].softmax(0), abs=0.04
            )
            assert (
                torch.cosine_similarity(vectors, edge.table(torch.tensor([row.words])), 2).min()
                > 0.95
            )
    assert np.quantile(gaps, 0.97) < 0.04
    assert np.mean(same_expert) > 0.95


def test_all_that_decides_the_uplink_is_stored_as_integers(run):
    arrays = safetensors.numpy.load(Bundle(run.model).read(SMALL_EDGE))
    floats = {name for name, array in arrays.items() if array.dtype.kind == "f"}
    assert floats == {"trust", "scope", "unit", "relevance.cuts"}


def test_marked_slots_come_back_with_their_roles_and_change_nothing_that_is_sent(run, cli):
    edge, text = Classifier(run.model), "send $250 from Ottoline to Marta today"
    answer, other = edge.classify(text), edge.classify("send $7 from Zed to Q7x-Rb today")
    assert [(s.name, s.role, s.value) for s in answer.slots] == [
        ("amount", None, "$250"),
        ("person", "from", "Ottoline"),
        ("person", "to", "Marta"),
    ]
    assert (answer.label, answer.uplink) == ("transfer", other.uplink)
    assert "Marta" not in repr(answer)
    assert edge.classify("what is my balance").slots == ()
    (printed,) = cli("classify", text, "--model", run.model, "--offline", "--json").lines
    resolved = {"type": "amount", "resolved": 250, "unit": "USD"}
    assert (
        printed["slots"][0] == {"name": "amount", "start": 5, "end": 9, "value": "$250"} | resolved
    )
    assert "person (to): Marta" in cli("classify", text, "--model", run.model).out


def test_the_label_for_what_is_out_of_scope_is_unsure_at_any_confidence(run):
    edge, any_will_do = Classifier(run.model), Options(unsure_below=0)
    answers = [edge.classify(text, any_will_do) for text in ("sing a song", "show my balance")]
    assert [(a.label, a.unsure) for a in answers] == [("other", True), ("balance", False)]


@pytest.mark.parametrize("offline", [False, True])
def test_other_subjects_and_noise_are_unsure_among_only_five_labels(run, offline):
    edge = Classifier(run.model, offline=offline)
    for text in ("what is the weather tomorrow", "qzxv", "", "how tall is a giraffe"):
        assert edge.classify(text).unsure, text
    assert not any(edge.classify(text).unsure for text, _ in toy.rows(40, seed=1))


def test_a_label_for_out_of_scope_that_no_row_has_is_refused(cli, toy_files, tmp_path):
    failed = cli("train", toy_files[0], "--out", tmp_path / "m", "--out-of-scope", "oos")
    assert failed.is_one_line_about("no row has the label 'oos'")


def test_the_bundle_learns_every_row_and_its_twin_is_measured_on_those_held_out(run, tmp_path):
    examples = load_examples(run.data, "train")
    held, names = len(hold_out(examples, 0.1, 0)[1]), len(Bundle(run.model).labels)
    counts = [
        sum(row.label >= 0 for row in rows) - names for _, _, rows, _ in (run.twin, run.final)
    ]
    assert counts == [len(examples) - held, len(examples)]
    report = evaluate(run.data, model=run.model).to_json()
    assert report["settings"]["queries"] == held
    assert report["settings"]["revision"] == Bundle(run.model / "held-out").station.revision
    assert report["settings"]["revision"] != Bundle(run.model).station.revision
    assert report["tables"]["slots"][0]["f1"] > 90

    alone = shutil.copytree(run.model, tmp_path / "m", ignore=shutil.ignore_patterns("held-out"))
    assert Classifier(alone).classify("show my balance").label == "balance"
    with pytest.raises(PwcmoeError, match="has learned all of these rows"):
        evaluate(run.data, model=alone)


def test_a_later_format_of_the_edge_is_refused(run, monkeypatch):
    monkeypatch.setattr("pwcmoe.bundle.integers.VERSION", 0)
    with pytest.raises(BundleError, match="has format 2; upgrade"):
        Classifier(run.model)


def test_a_slot_follows_its_value_when_that_is_replaced():
    text = "my name is Thaddeus Quennell so send 4929 5817 to savings"
    marked = [Entity(11, 28, "name"), Entity(42, 46, "half"), Entity(50, 57, "account")]
    scrubbed, moved = scrub(Mask(None)(text), Fakes(3), marked)
    name, half, account = (scrubbed[entity.start : entity.end] for entity in moved)
    assert "Thaddeus" not in name
    assert scrubbed.startswith(f"my name is {name} so send ")
    assert scrubbed.endswith(f" {half} to {account}")
    assert (half.isdigit(), len(half), account) == (True, 4, "savings")


def test_a_made_up_query_near_a_row_is_no_outlier():
    own = torch.eye(8)[:2].repeat(5, 1)
    candidates = torch.nn.functional.normalize(torch.eye(8)[2:] + torch.eye(6, 8) * 2)
    assert are_outliers(candidates, own, 0.5) == [False, False, True, True, True, True]
