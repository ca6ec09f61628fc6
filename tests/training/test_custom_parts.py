"""A researcher's gate, expert, predictor and loss, from a file to a running station."""

import shutil

import pytest

import pwcmoe
from harness.processes import COMMAND, running
from pwcmoe import Classifier, PwcmoeError, Station
from pwcmoe.bundle.config import load_config
from pwcmoe.training.custom_checks import load_parts
from tests import toy
from tests.helpers import ROOT

EXAMPLES = {
    "gate": "CosineGate",
    "expert": "SwiGlu",
    "predictor": "BesideTheMean",
    "loss": "z_loss",
}
BAD = """
import torch
from torch import nn

seen, ONE = [], nn.Linear(48, 24)


def all_eight(inputs, experts):
    return nn.Linear(inputs, 8)


def one_for_all(inputs, hidden, outputs):
    return ONE


class Smuggler(nn.Linear):
    def __init__(self, *sizes):
        super().__init__(sizes[0], sizes[-1])

    def forward(self, tokens):
        seen.append(tokens.mean(0))
        return super().forward(tokens + seen[-2:][0])


class OverTheBatch(nn.Linear):
    def forward(self, tokens):
        return super().forward(tokens).softmax(0)


class Branching(nn.Linear):
    def forward(self, tokens):
        return super().forward(tokens) * (1 if tokens.abs().sum() > 0 else 2)


class Shaky(nn.Linear):
    def __init__(self, inputs):
        super().__init__(inputs, 1)

    def forward(self, vectors, present):
        return torch.rand(present.shape)


def for_each_row(log_p, labels, gates):
    return log_p[:, 0]


def first_expert_only(log_p, labels, gates):
    return -20 * sum(logits.log_softmax(1)[:, 0].mean() for logits in gates)
"""


def parts_in(folder, keys):
    for key in keys:
        shutil.copy(ROOT / f"examples/{key}.py", folder)
    return {key: f"{folder}/{key}.py:{EXAMPLES[key]}" for key in keys}


@pytest.fixture(scope="module")
def own(tmp_path_factory, toy_files, backbone):
    """Every example in one bundle. Their files now fail if anything runs them."""
    folder = tmp_path_factory.mktemp("parts")
    given = {"preset": "paper", "config": toy.config("paper", backbone), "top_k": 2}
    pwcmoe.train(toy_files[0], folder / "model", **given, **parts_in(folder, EXAMPLES))
    for key in EXAMPLES:
        (folder / f"{key}.py").write_text("raise RuntimeError('it ran')")
    return folder / "model"


def test_the_examples_are_evaluated_swept_and_served_without_their_code(
    own, toy_files, cli, tmp_path
):
    tables = cli("evaluate", toy_files[1], "--model", own, "--json").lines[0]["tables"]
    assert tables["tokens"][-1]["importance"]["value"] > 90
    assert tables["tokens"][1]["importance"]["value"] > tables["tokens"][1]["random"]["value"] + 10
    flags = "--model", own, "--out", tmp_path, "--workers", 1, "--rows", 30, "--json"
    swept = cli("sweep", toy_files[1], "--over", "tokens=20", *flags).lines[0]["tables"]
    assert swept["tokens"][0]["accuracy"]["value"] > 85
    with running([*COMMAND, "serve", "--model", own, "--listen", "127.0.0.1:0"]) as (_, address):
        with Classifier(own, station=address) as edge:
            first, second = (edge.classify(f"{n} lost my card") for n in ("Ana Ruiz", "Bo"))
        assert (first.label, first.answered_by) == ("lost_card", "station")
        assert first.uplink == second.uplink


def test_only_a_flag_lets_a_sweep_run_what_a_bundle_names(own, toy_files, cli, tmp_path):
    command = "sweep", toy_files[0], "--model", own, "--over", "lambda=0.1", "--out", tmp_path
    assert cli(*command).is_one_line_about("add --run-parts")
    assert cli(*command, "--run-parts").is_one_line_about("it ran")
    with pytest.raises(PwcmoeError, match="plugged-in"):
        Station(own, device="torch-cpu")


def test_the_default_presets_station_takes_a_gate_an_expert_and_a_loss(
    toy_files, backbone, tmp_path
):
    (tmp_path / "bad.py").write_text(BAD)
    parts = parts_in(tmp_path, ["gate", "expert"]) | {
        "loss": f"{tmp_path}/bad.py:first_expert_only"
    }
    config = toy.config("default", backbone) | {"station_learning_rate": 0.3, "lambda_lb": 0}
    manifest = pwcmoe.train(toy_files[0], tmp_path / "model", config=config, **parts)
    assert min(manifest.verdict.accuracy, manifest.verdict.accuracy_sending_all) > 90
    loads = pwcmoe.evaluate(toy_files[1], model=tmp_path / "model", queries=20).tables["experts"]
    assert next(row for row in loads.rows if row["group"] == "station")["load"] > 90


@pytest.mark.parametrize(
    ("key", "name", "cause"),
    [
        ("gate", "all_eight", "8 experts for a group of 2, so a private token could reach"),
        ("gate", "Smuggler", "keeps something .* a private token could reach the station"),
        ("expert", "Smuggler", "keeps something .* a private token could reach the station"),
        ("expert", "one_for_all", "shares weights"),
        ("gate", "OverTheBatch", "mixes the rows"),
        ("gate", "Branching", "cannot be stored as a graph"),
        ("predictor", "Shaky", "is random"),
        ("loss", "for_each_row", r"gives \[7\] where"),
        ("gate", "for_each_row", "fails: TypeError"),
    ],
)
def test_a_part_that_could_bend_the_rule_is_rejected(tmp_path, key, name, cause):
    (tmp_path / "bad.py").write_text(f"{BAD}# {key}")
    with pytest.raises(PwcmoeError, match=cause):
        load_parts(load_config("paper", {key: f"{tmp_path}/bad.py:{name}"}))


def test_parts_are_refused_where_they_would_not_be_used(toy_files, cli, tmp_path):
    (tmp_path / "bad.py").write_text(BAD)
    for flags, cause in [
        (("--gate", f"{tmp_path}/bad.py:all_eight"), "is rejected"),
        (("--predictor", "a.py:B"), "needs --preset paper"),
        (("--gate", "a.py:B", "--epsilon", 4), "without --epsilon"),
        (("--top-k", 7), "more than station_experts"),
    ]:
        assert cli("train", toy_files[0], "--out", tmp_path / "m", *flags).is_one_line_about(cause)
