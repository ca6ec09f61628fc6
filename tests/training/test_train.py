import logging
import re
import shutil

import pytest
import torch

from pwcmoe import Classifier, Options, Policy, PwcmoeError, Server, ServerOptions, Station, train
from pwcmoe.bundle import evidence
from pwcmoe.bundle.store import Bundle
from pwcmoe.data.datasets import Example
from pwcmoe.training.corpus import check_labels
from pwcmoe.training.loop import Loop
from pwcmoe.training.recipes import classifier, paper
from tests import toy
from tests.helpers import STORED, hub_model

NAMES = ["Thaddeus Quennell", "Grace Okonjo", "marguerite vasquez"]


def watch(monkeypatch, name):
    """Record the arguments and the result of one step of a real run."""
    real, seen = getattr(paper, name), {}

    def watched(*arguments):
        seen.update(arguments=arguments, result=real(*arguments))
        return seen["result"]

    monkeypatch.setattr(paper, name, watched)
    return seen


def test_split_inference_over_a_socket_equals_the_unsplit_torch_model(
    toy_files, backbone, tmp_path, monkeypatch
):
    exported = watch(monkeypatch, "export_model")
    few = toy.config("paper", backbone) | {"min_steps": 12, "epochs": 1}
    train(toy_files[0], tmp_path / "m", preset="paper", config=few)
    context, _, _, embeddings = exported["arguments"]
    texts = ["I am Ann Lee and my card 4111 1111 is missing", "show my balance", "Zed 42", ""]
    with (
        Server(Station(tmp_path / "m"), ServerOptions(listen="127.0.0.1:0")) as server,
        Classifier(tmp_path / "m", station=server.address) as edge,
    ):
        for text in texts:
            answer, masked = edge.classify(text), edge.mask(text)
            words = [token.word for token in masked.query.tokens]
            private = torch.tensor([[*masked.private, False]])
            public = torch.tensor([[*(not flag for flag in masked.private), False]])
            vectors = torch.from_numpy(embeddings([*words, ""]))[None]
            outputs, _ = context.model.route(vectors, private, public)
            logits, _ = context.model.unsplit(outputs, private | public)
            sent = int(public.sum())
            known = evidence.exchange(sent, len(words), 1) if sent else evidence.ALONE
            expected = (context.model.merge.trust(torch.from_numpy(known)) * logits[0]).softmax(-1)
            assert answer.label == edge.labels[expected.argmax()]
            assert answer.confidence == pytest.approx(expected.max().item(), abs=2e-3)


def test_names_in_the_data_are_not_trained_on_and_are_nowhere_in_the_bundle(
    backbone, tmp_path, monkeypatch
):
    frames = ["{1} , my name is {0}", "this is {0} , {1}", "{1} , card 4929 5817 2210 9931"]
    rows = toy.rows()
    rows += [
        (frames[i % 3].format(NAMES[i % 4 % 3], t), k) for i, (t, k) in enumerate(toy.rows(90))
    ]
    data = toy.write_csv(tmp_path / "Quennell.csv", rows)
    embedded, real = set(), classifier.pack

    def pack(edge, examples, learned, *rest):
        embedded.update(examples.words[number] for row in learned for number in row.words)
        return real(edge, examples, learned, *rest)

    monkeypatch.setattr(classifier, "pack", pack)
    policy = Policy(private=("rent",), allow=("overdraft",))
    config = toy.config("default", backbone)
    manifest = train(data, tmp_path / "m", config=config, policy=policy)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "m").rglob("*.*")).lower()
    for secret in [*" ".join(NAMES).lower().split(), "5817 2210"]:
        assert secret.encode() not in stored
    assert "balance" in embedded
    assert embedded.isdisjoint(["thaddeus", "quennell", "okonjo", "marguerite", "5817"])
    codebook = Bundle(tmp_path / "m").codebook.words
    assert ("overdraft" in codebook, "rent" in codebook) == (True, False)
    assert min(manifest.verdict.accuracy, manifest.verdict.accuracy_sending_all) > 85
    assert re.search(r"adds -?[\d.]+ ± [\d.]+ points for [\d.]+ bytes", str(manifest.verdict))


def test_an_interrupted_run_spares_the_old_bundle_and_resumes_to_the_same_model(
    toy_files, backbone, tmp_path, monkeypatch
):
    out, config = shutil.copytree(STORED / "paper", tmp_path / "m"), toy.config("default", backbone)
    (out / "notes.txt").write_text("mine")
    real, steps, stop_at = Loop._step, [], [None]

    def step(self, optimizer, loss):
        steps.append(loss.item())
        if len(steps) == stop_at[0]:
            raise KeyboardInterrupt
        real(self, optimizer, loss)

    monkeypatch.setattr(Loop, "_step", step)
    whole = train(toy_files[0], tmp_path / "whole", config=config)
    total, stop_at[0] = len(steps), len(steps) - 10
    steps.clear()
    with pytest.raises(KeyboardInterrupt):
        train(toy_files[0], out, config=config)
    assert Bundle(out).manifest == Bundle(STORED / "paper").manifest
    steps.clear()
    assert train(toy_files[0], out, config=config) == whole
    assert 10 < len(steps) < total / 3
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m", "whole"]
    assert (out / "notes.txt").read_text() == "mine"


def test_a_hub_encoder_of_another_family_trains_and_serves_on_both_back_ends(backbone, tmp_path):
    data = toy.write_csv(tmp_path / "rows.csv", toy.rows(120))
    config = toy.config("default", backbone) | {"budget_epochs": 0}
    name = hub_model("distilbert/distilroberta-base")
    train(data, tmp_path / "m", config=config, station_encoder=name)
    for device in ("cpu", "torch-cpu"):
        edge = Classifier(tmp_path / "m", station=Station(tmp_path / "m", device=device))
        answer = edge.classify("my card was stolen", Options(send="all", max_tokens=3))
        assert (answer.label, answer.answered_by) == ("lost_card", "station")


def test_rare_and_duplicate_labels_are_warned_of(caplog):
    examples = [Example(*row) for row in [*toy.rows(), ("show my balance", "Lost Card")]]
    with caplog.at_level(logging.WARNING):
        check_labels([*examples, Example("Show my  balance", "balance")])
    assert "rare labels, with under 10 rows: Lost Card (1)" in caplog.text
    assert "look like duplicates, kept apart: Lost Card / lost_card" in caplog.text
    assert "different labels: Lost Card / balance" in caplog.text


def test_the_verdict_gives_both_baselines_and_says_which_of_them_win(toy_files, backbone, tmp_path):
    config = toy.config("default", backbone) | {"validation_share": 0.3, "min_steps": 5}
    verdict = train(toy_files[0], tmp_path / "m", config=config).verdict
    assert 50 < verdict.frozen_accuracy <= 100
    figures = {"accuracy": 80.0, "tfidf_accuracy": 80.0, "frozen_accuracy": 86.4}
    figures |= {"calls_percent": 20.0, "accuracy_sending_all": 90.5}
    behind = str(verdict.model_copy(update=figures))
    assert behind.endswith("loses to the frozen encoder on unmasked text by 6.4 points.")
    ahead = str(verdict.model_copy(update=figures | {"accuracy": 90.0}))
    assert ahead.endswith(
        "TF-IDF gets 80.0%, the frozen encoder on unmasked text gets 86.4%). That is with the "
        "default --send needed, where 20% of queries call; --send all gets 90.5%."
    )


def test_a_few_held_out_rows_give_no_verdict(cli, tmp_path, backbone):
    data = toy.write_csv(tmp_path / "rows.csv", toy.rows(40))
    manifest = train(data, tmp_path / "m", config=toy.config("paper", backbone), preset="paper")
    assert "too few for a verdict" in str(manifest.verdict)
    assert "±" not in cli("inspect", tmp_path / "m").out


@pytest.mark.parametrize("flags", ["", "--epsilon 4", "--worlds 2", "--task reply"])
def test_text_without_spaces_is_refused_for_that_cause(cli, tmp_path, flags):
    rows = "".join(f"我想查询余额{'吗' * n},{n % 2},好的\n" for n in range(20))
    (data := tmp_path / "rows.csv").write_text(f"text,label,reply\n{rows}", "utf-8")
    run = cli("train", data, "--out", tmp_path / "m", *flags.split())
    assert run.is_one_line_about("without spaces")


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"epoch": 1}, "unknown key 'epoch'"),
        ({"tau": 0}, "tau"),
        ({"uplink": "embeddings"}, "uplink"),
    ],
)
def test_a_bad_config_is_refused_by_name(toy_files, tmp_path, config, cause):
    with pytest.raises(PwcmoeError, match=cause):
        train(toy_files[0], tmp_path / "m", config=config)
