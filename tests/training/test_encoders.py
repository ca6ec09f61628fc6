"""The station's encoder is chosen apart from the edge's, and used as it was trained."""

import json
import shutil

import pytest
import torch
import transformers

from pwcmoe import Classifier, Options, Station, train
from pwcmoe.bundle.config import Config
from pwcmoe.bundle.layout import STATION_GRAPH, STATION_WEIGHTS, StationLayout
from pwcmoe.bundle.store import Bundle
from pwcmoe.mask.codebook import Codebook
from pwcmoe.model.aggregation import Aggregation
from pwcmoe.model.sides import StationSide
from pwcmoe.model.split import encoder_experts
from pwcmoe.training.backbone import Backbone
from pwcmoe.training.context import StationModel
from tests import toy
from tests.helpers import ALL, hub_model

CODEBOOK = Codebook(["", "i", "lost", "my", "card"], [3, 3, 2, 2, 2])
TEST = toy.rows(40, seed=1)


def with_conventions(backbone, folder, pooling, prompts=None):
    shutil.copytree(backbone, folder)
    (folder / "pool").mkdir()
    files = {
        "modules.json": [{"path": "pool", "type": "sentence_transformers.models.Pooling"}],
        "pool/config.json": pooling,
        "config_sentence_transformers.json": {"prompts": prompts},
    }
    for name, value in files.items():
        (folder / name).write_text(json.dumps(value))
    return str(folder)


def assert_reads_as_transformers_does(name, prefix, pool):
    encoder, pieces = Backbone(name, {}).encoder(CODEBOOK)
    side = StationSide(
        encoder, encoder_experts(Config(), encoder), Aggregation(encoder.width), None
    )
    # The longer message pads the shorter.
    ours = StationModel(side.eval(), pieces)([[3, 4], [1, 2, 3, 4]]).vector[0]
    typed = transformers.AutoTokenizer.from_pretrained(name)(
        f"{prefix}my card", return_tensors="pt"
    )
    theirs = transformers.AutoModel.from_pretrained(name)(**typed).last_hidden_state[0]
    torch.testing.assert_close(ours, pool(theirs), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ("sentence-transformers/all-MiniLM-L6-v2", ""),
        ("sentence-transformers/all-mpnet-base-v2", ""),
        ("intfloat/e5-small-v2", "query: "),
    ],
)
def test_an_untrained_station_gives_the_encoders_own_sentence_vector(name, prefix):
    assert_reads_as_transformers_does(hub_model(name), prefix, lambda hidden: hidden.mean(0))


@pytest.mark.parametrize(
    ("pooling", "position"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, 0),
        ({"pooling_mode": "lasttoken", "include_prompt": True}, -1),
    ],
)
def test_pooling_and_prefix_are_read_from_the_models_files(backbone, tmp_path, pooling, position):
    name = with_conventions(backbone, tmp_path / "e", pooling, {"query": "show a "})
    assert_reads_as_transformers_does(name, "show a ", lambda hidden: hidden[position])


def stations_own_labels(model, device):
    edge = Classifier(model, station=(station := Station(model, device=device)))
    answers = [edge.classify(text, Options(send="all", max_tokens=8)) for text, _ in TEST]
    assert {answer.answered_by for answer in answers} == {"station"}
    return [edge.labels[station.handle(edge.prepare(text, ALL).request)[2]] for text, _ in TEST]


def right(model, device):
    given = stations_own_labels(model, device)
    return sum(first == label for first, (_, label) in zip(given, TEST, strict=True))


def test_another_station_encoder_leaves_the_edge_its_size(guarded, toy_files, backbone, tmp_path):
    name = hub_model("intfloat/e5-small-v2")
    config = toy.config("default", backbone) | {"budget_epochs": 0, "station_pooling": "cls"}
    train(toy_files[0], out := tmp_path / "m", config=config, station_encoder=name)
    bundle = Bundle(out)
    assert bundle.verify()["edge"] == pytest.approx(Bundle(guarded).verify()["edge"], rel=0.02)
    layout = StationLayout.load(bundle)
    assert (layout.encoder["hidden_size"], layout.pooling) == (384, "cls")
    assert len(layout.pieces.before) == len(["[CLS]", "query", ":"])
    assert min(right(out, "cpu"), right(out, "torch-cpu")) >= 36


def test_a_station_too_large_for_a_graph_is_stored_for_torch_and_answers_the_same(
    toy_files, backbone, tmp_path, monkeypatch
):
    config, files = toy.config("default", backbone), {STATION_GRAPH, STATION_WEIGHTS}
    usual = train(toy_files[0], tmp_path / "usual", config=config)
    monkeypatch.setattr("pwcmoe.training.export._MAX_GRAPH_BYTES", 1000)
    large = train(toy_files[0], tmp_path / "large", config=config)
    assert usual.checksums.keys() & files == {STATION_GRAPH}
    assert large.checksums.keys() & files == {STATION_WEIGHTS}
    given = stations_own_labels(tmp_path / "large", "auto")
    assert given == stations_own_labels(tmp_path / "usual", "cpu")
    assert set(given) == set(toy.INTENTS)
