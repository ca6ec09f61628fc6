"""The station on CUDA beside ONNX Runtime on one core, built-in bundle, `--send all`."""

from statistics import median
from unittest import mock

import torch

from benchmarks.common import check, print_table, times_ms
from pwcmoe import Classifier, Options, Station
from pwcmoe.data.datasets import load_examples
from pwcmoe.wire.v1.station_pb2 import ClassifyRequest

BATCHES = (1, 32, 256)


def measure(station, queries, truth):
    (hosted,) = station.models
    inputs = [hosted.decode(ClassifyRequest.FromString(query.request)) for query in queries]
    responses = [result.response.SerializeToString() for result in hosted.run(inputs)]
    labels = [query.finish(r).label for query, r in zip(queries, responses, strict=True)]
    row = {"accuracy": f"{100 * sum(map(str.__eq__, labels, truth)) / len(truth):.2f}"}
    for size in BATCHES:
        batches = [inputs[start : start + size] for start in range(0, len(inputs) - size, size)]
        row[f"ms for {size}"] = median(times_ms(hosted.run, batches[:500]))
    return row, labels


def main():
    edge, examples = Classifier(offline=True), load_examples("banking77", "test")
    asked = [
        (q, e.label) for e in examples if (q := edge.prepare(e.text, Options(send="all"))).request
    ]
    with mock.patch("pwcmoe.basestation.torch_backend.record_cuda_graph", None):
        eager = Station(device="cuda")
    stations = {"cpu": Station(), "cuda": Station(device="cuda"), "cuda, no graphs": eager}
    rows, labels = {}, {}
    for name, station in stations.items():
        rows[name], labels[name] = measure(station, *zip(*asked, strict=True))
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    print_table([{"back end": name} | row for name, row in rows.items()])

    def speed_up(size, over):
        return rows[over][f"ms for {size}"] / rows["cuda"][f"ms for {size}"]

    agreed = sum(map(str.__eq__, labels["cpu"], labels["cuda"])) / len(asked)
    check(
        [
            ("labels that agree with the CPU's, in %", 100 * agreed, ">=", 99.5),
            ("speed-up of one query from CUDA graphs", speed_up(1, "cuda, no graphs"), ">=", 1.5),
            ("speed-up of a batch of 32 over one core", speed_up(32, "cpu"), ">=", 3),
        ]
    )


if __name__ == "__main__":
    main()
