"""A station that is distilled into a shallow encoder."""

import numpy as np
import pytest
import torch

from pwcmoe import PwcmoeError, train
from pwcmoe.bundle.config import load_config
from pwcmoe.bundle.graph import Graph
from pwcmoe.bundle.layout import STATION_GRAPH, ShallowShape, StationLayout
from pwcmoe.bundle.store import Bundle
from pwcmoe.model.shallow import by_index, shallow_station
from pwcmoe.training.context import StationModel
from pwcmoe.training.export import export_stations
from pwcmoe.training.loop import Loop
from pwcmoe.training.student.choosing import student_layers
from pwcmoe.training.student.teacher import Teacher
from tests import toy
from tests.training.test_encoders import right


@pytest.fixture(scope="module")
def config(once):
    deep = once("deep backbone", lambda folder: toy.write_backbone(folder, layers=3))
    return toy.config("default", deep) | {
        "station_layers": 2,
        "student_experts": 3,
        "min_steps": 30,
    }


@pytest.fixture(scope="module")
def distilled(once, toy_files, config):
    return once("distilled", lambda folder: train(toy_files[0], folder / "m", config=config)) / "m"


def test_a_student_answers_on_both_back_ends(distilled):
    layout = StationLayout.load(Bundle(distilled))
    assert (layout.encoder, layout.shallow.layers, layout.shallow.heads) == (None, 2, 1)
    assert (Bundle(distilled).station.experts, Bundle(distilled).station.expert_width) == (3, 256)
    assert min(right(distilled, "cpu"), right(distilled, "torch-cpu")) >= 36


def test_a_run_that_stops_among_the_students_steps_resumes_to_the_same_model(
    distilled, toy_files, config, tmp_path, monkeypatch
):
    step, targets, since = Loop._step, Teacher.targets, []

    def counted(self, optimizer, loss):
        since.extend(since[:1])
        if len(since) == 80:
            raise KeyboardInterrupt
        step(self, optimizer, loss)

    with monkeypatch.context() as patch:
        patch.setattr(Loop, "_step", counted)
        patch.setattr(Teacher, "targets", lambda *given: since.append(1) or targets(*given))
        with pytest.raises(KeyboardInterrupt):
            train(toy_files[0], tmp_path / "m", config=config)
    assert train(toy_files[0], tmp_path / "m", config=config) == Bundle(distilled).manifest


def test_devices_of_a_whole_station_get_a_student_and_keep_their_edge(small_bundle, tmp_path):
    own = {"station_layers": 1, "min_steps": 30}
    # With an aside, these have more words than a student has positions.
    long = [(f"{'my card is missing ' * 70}{n}", "lost_card") for n in "abcdefgh"]
    data = toy.write_csv(tmp_path / "rows.csv", toy.rows() + long)
    train(data, out := tmp_path / "m", for_devices=small_bundle, config=own)
    assert Bundle(out).device_files() == Bundle(small_bundle).device_files()
    assert StationLayout.load(Bundle(out)).shallow.layers == 1
    assert Bundle(out).station.experts == 1
    assert min(right(out, "cpu"), right(out, "torch-cpu")) >= 36


@pytest.mark.parametrize(("experts", "top_k"), [(1, 1), (6, 1), (4, 2)])
@pytest.mark.parametrize("int8", [False, True])
def test_the_graph_gives_what_torch_does_whatever_shares_the_batch(experts, top_k, int8):
    torch.manual_seed(0)
    shape = ShallowShape(words=200, width=192, heads=3, inner_width=192, layers=2)
    station = StationModel(shallow_station(shape, experts, 192, top_k, 7).eval(), by_index(200))
    for weight in station.side.parameters():
        weight.data += 0.03 * torch.randn_like(weight)
    config = load_config(overrides={"int8": int8})
    (files,) = export_stations([station.side], station.reading, [torch.zeros(1, 1)], config)
    graph, rng = Graph(files[STATION_GRAPH]), np.random.default_rng(0)
    messages = [rng.integers(1, 200, length).tolist() for length in (1, 2, 5, 9, 30, 256)]
    inputs, present = (each.numpy() for each in station.inputs(messages))
    values, _, weights, choices = graph(inputs=inputs, present=present)
    with torch.no_grad():
        wanted = station(messages)
    assert np.median(abs(values - wanted.values.numpy())) < (0.03 if int8 else 1e-5)
    assert np.allclose(weights, wanted.weights, atol=0.1 if int8 else 1e-5)
    assert (choices == wanted.choices.numpy())[present].mean() >= (0.9 if int8 else 1)
    for row, message in enumerate(messages):
        alone = np.array([station.reading(message)])
        assert np.allclose(graph(inputs=alone, present=alone >= 0)[0], values[row], atol=0.01)


@pytest.mark.parametrize(
    ("rows", "own", "layers"),
    [
        (10_000, {}, 4),
        (9999, {}, 0),
        (100, {"station_layers": 3}, 3),
        (100, {"student_experts": 6}, 4),
        (20_000, {"station_layers": 0}, 0),
        (20_000, {"budget_epochs": 0}, 0),
        (20_000, {"station_encoder": "intfloat/e5-small-v2"}, 0),
        (20_000, {"language": "de"}, 0),
        (20_000, {"station_experts": 8}, 0),
        (20_000, {"gate": "mine.py:Gate"}, 0),
    ],
)
def test_unless_asked_only_the_usual_encoder_with_many_rows_is_distilled(rows, own, layers):
    assert student_layers(load_config(overrides=own), rows, labels=100) == layers


def test_a_few_labels_need_many_rows_too():
    assert [student_layers(load_config(), rows, labels=4) for rows in (4999, 5000)] == [0, 4]


@pytest.mark.parametrize(
    ("own", "cause"),
    [({"station_layers": 4}, "cannot pass the 3"), ({"encoder": False}, "needs encoder = true")],
)
def test_a_student_that_cannot_be_made_is_refused(toy_files, config, tmp_path, own, cause):
    with pytest.raises(PwcmoeError, match=cause):
        train(toy_files[0], tmp_path / "m", config=config | own)
