import itertools

import numpy as np
import pytest
import torch

from pwcmoe import Classifier, PwcmoeError, Station
from pwcmoe.basestation.cuda_graphs import Buckets, record_cuda_graph
from pwcmoe.bundle.store import BUILT_IN
from pwcmoe.wire.downlink import decode_scores
from pwcmoe.wire.v1.station_pb2 import ClassifyRequest
from tests import toy
from tests.helpers import ALL, STORED

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("device", ["torch-cpu", pytest.param("cuda", marks=cuda)])
@pytest.mark.parametrize("name", ["small", "paper", "built-in", "format 1"])
def test_torch_answers_as_onnx_runtime_does_from_the_same_weights(request, name, device):
    stored = {"built-in": BUILT_IN, "format 1": STORED / "default"}
    model = stored.get(name) or request.getfixturevalue(f"{name}_bundle")
    edge = Classifier(model, offline=True)
    queries = [edge.prepare(text, ALL) for text, _ in toy.rows(36)]
    answers, scores = [], []
    for hosted in (Station(model).models[0], Station(model, device=device).models[0]):
        results = hosted.run(
            [hosted.decode(ClassifyRequest.FromString(q.request)) for q in queries]
        )
        responses = [result.response.SerializeToString() for result in results]
        answers.append([q.finish(r) for q, r in zip(queries, responses, strict=True)])
        given = (result.response.scores for result in results)
        scores.append([decode_scores(each, len(edge.labels)) for each in given if each])
    onnx, ours = answers
    assert {answer.answered_by for answer in ours} == {"station"}
    clear = [i for i, answer in enumerate(onnx) if answer.confidence > 0.6]
    assert len(clear) >= 8
    assert [ours[i].label for i in clear] == [onnx[i].label for i in clear]
    # The merge could hide a wrong station behind a sure edge, so take its own best label too, for
    # every query. Rounding may swap two that are nearly tied, or any two where no label has 5%.
    for theirs, own in zip(*scores, strict=True):
        assert theirs[own.argmax()] > theirs.max() - 0.25 or theirs.max() < np.log(0.05)
    confidences = np.array([[answer.confidence for answer in side] for side in answers])
    alone = np.array([query.finish(None).confidence for query in queries])
    apart = np.abs(confidences[0] - confidences[1]).mean()
    assert apart < min(0.02, np.abs(alone - confidences[0]).mean() / 3)


def doubled(inputs, present):
    return [2 * inputs.sum(1), present.sum(1), inputs, inputs]


def test_a_model_that_cannot_be_recorded_is_tried_once_and_still_answers(caplog):
    tried, warmed = [], set()

    def forward(inputs, present):
        warmed.add(inputs.shape)
        return doubled(inputs, present)

    buckets = Buckets(forward, lambda _, x, present: tried.append(x.shape), torch.ones(()), 64)
    assert {(1, 16), (8, 64), (64, 8)} < warmed
    for rows, length in [(1, 3), (3, 9), (5, 20)]:
        inputs = torch.ones(rows, length)
        assert buckets(inputs, inputs.bool())[0].tolist() == [2 * length] * rows
    assert tried == [(1, 8)]
    assert caplog.text.count("cannot be recorded") == 1


def test_every_small_shape_is_recorded_before_the_first_request():
    recorded, replayed = [], set()

    def record(forward, inputs, present):
        recorded.append(shape := inputs.shape)
        return lambda *given: replayed.add(shape) or forward(*given)

    buckets = Buckets(doubled, record, torch.ones(()), 100)
    at_the_start = list(recorded)
    for rows, length in itertools.product(range(1, 70), range(1, 101, 3)):
        inputs = torch.ones(rows, length)
        assert buckets(inputs, inputs.bool())[0].tolist() == [2 * length] * rows
    assert recorded == at_the_start
    assert sorted(replayed) == sorted(recorded)
    assert len(recorded) == 7 + 6 + 5 + 4


@cuda
def test_a_failed_capture_leaves_the_thread_on_its_stream_and_the_gpu_usable():
    def waits_for_the_host(inputs, present):
        return doubled(inputs * inputs.max().item(), present)

    inputs, before = torch.ones(2, 8, device="cuda"), torch.cuda.current_stream()
    assert record_cuda_graph(waits_for_the_host, inputs, inputs.bool()) is None
    assert torch.cuda.current_stream() == before
    replay = record_cuda_graph(doubled, inputs, inputs.bool())
    assert replay(3 * inputs, inputs.bool())[0].tolist() == [48, 48]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no CUDA device")
def test_cuda_without_a_gpu_is_a_clear_error(paper_bundle):
    with pytest.raises(PwcmoeError, match="no CUDA device"):
        Station(paper_bundle, device="cuda")
