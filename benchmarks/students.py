"""A student of sparse experts, beside a dense one of the same cost and one of the same size.

Each data set's teacher learns 25 rows a label, and all of its students get the same messages. They
are scored alone, with no edge, on other training rows. This chooses a design, so it reads no
test set.
"""

import random
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median, stdev

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from benchmarks.common import data_path, print_table, times_ms, write_examples
from pwcmoe.bundle.config import load_config
from pwcmoe.bundle.graph import Graph
from pwcmoe.bundle.layout import STATION_GRAPH
from pwcmoe.data.datasets import load_examples
from pwcmoe.data.records import FileFormat
from pwcmoe.mask.languages import load_language
from pwcmoe.mask.mask import Mask
from pwcmoe.model.custom_parts import BUILT_IN_PARTS
from pwcmoe.model.split import scoring_station
from pwcmoe.training.backbone import Backbone
from pwcmoe.training.batches import map_by_length
from pwcmoe.training.context import StationModel
from pwcmoe.training.corpus import Numbering, numbered
from pwcmoe.training.export import export_stations
from pwcmoe.training.job import Job
from pwcmoe.training.labelled import prepare_rows
from pwcmoe.training.loop import Loop, flushing_denormals
from pwcmoe.training.station import StationTrainer
from pwcmoe.training.student.choosing import new_student
from pwcmoe.training.student.distilling import distil
from pwcmoe.training.student.messages import made_up_messages
from pwcmoe.training.student.teacher import Teacher

DATA = {"Banking77": "banking77", "CLINC150": "clinc150", "MASSIVE": "massive/en/train.csv"}
STUDENTS = {"6 experts of 128": (6, 128), "dense, 128": (1, 128), "dense, 768": (1, 768)}
ROWS_PER_LABEL, MADE_UP, SCORED, LAYERS, SEEDS = 25, 4000, 2000, 4, range(3)
CONFIG = load_config(overrides={"student_epochs": 2, "validation_share": 0.01})


def loop(side, seed=0):
    return Loop(nn.ModuleList([side]), None, "", seed, CONFIG.min_steps)


def split(source):
    examples = load_examples(data_path(source) if "/" in source else source, "train")
    by_label = defaultdict(list)
    for example in random.Random(0).sample(examples, len(examples)):
        by_label[example.label].append(example)
    rest = [example for rows in by_label.values() for example in rows[ROWS_PER_LABEL:]]
    learned = [example for rows in by_label.values() for example in rows[:ROWS_PER_LABEL]]
    return learned, random.Random(0).sample(rest, SCORED)


def taught(name):
    """The teacher, its targets, and the messages to score with their labels."""
    learned, scored = split(DATA[name])
    data = write_examples(f"students-{name}.csv", learned)
    with tempfile.TemporaryDirectory() as out:
        job = Job(out=Path(out), data=data, form=FileFormat(), preset="default", config=CONFIG)
        _, labels, codebook, rows, _ = prepare_rows(job, None)
    encoder, pieces = Backbone(CONFIG.backbone, {}).encoder(codebook, CONFIG)
    whole = StationModel(scoring_station(CONFIG, encoder, len(labels)), pieces)
    corpus = numbered(rows, Numbering(codebook), len(labels), whole.processor)
    StationTrainer(
        model=whole,
        importance=lambda view: [1.0] * len(view.indices),
        corpus=corpus,
        names=[],
        outliers=[],
        config=CONFIG,
        loop=loop(whole.side),
        parts=BUILT_IN_PARTS,
    ).train()
    teacher, public = Teacher(whole), [(row.public, row.label) for row in corpus.training]
    made = made_up_messages(public, MADE_UP, teacher, codebook, load_language("en"))
    views = (masked.view(codebook) for masked in Mask(codebook).many([e.text for e in scored]))
    messages = [list(filter(None, view.indices)) for view in views]
    truth = torch.tensor([labels.index(example.label) for example in scored])
    return whole, teacher, teacher.targets([m for m, _ in public] + made), messages, truth


def scores(station, messages):
    rows = map_by_length(lambda chunk: station(chunk).values[:, :-1], messages, len)
    return torch.stack(rows).log_softmax(1)


def timed(station, messages):
    """In ONNX Runtime, for the first five words of real messages."""
    (files,) = export_stations([station.side], station.reading, [torch.zeros(1, 1)], CONFIG)
    graph = Graph(files[STATION_GRAPH])
    inputs = [station.reading(m[:5]) for m in messages if len(m) >= 5]
    inputs = np.array([each for each in inputs if len(each) == len(station.reading([1] * 5))])
    found = {"MB": len(files[STATION_GRAPH]) / 1e6}
    for size in (1, 16):
        batches = list(inputs[: 40 * size].reshape(40, size, -1))
        times = times_ms(lambda batch: graph(inputs=batch, present=batch >= 0), batches)
        found[f"ms a query, in batches of {size}"] = median(times) / size
    return found


def measure(name):
    whole, teacher, targets, messages, truth = taught(name)
    wanted = scores(whole, messages)
    right = 100 * (wanted.argmax(1) == truth).float().mean().item()
    yield {"data": name, "station": "the teacher", "accuracy": f"{right:.1f}"}, whole, messages
    for kind, (experts, width) in STUDENTS.items():
        config = CONFIG.model_copy(update={"student_experts": experts, "student_width": width})
        accuracies, distances = [], []
        for seed in SEEDS:
            student = StationModel(*new_student(whole.side, whole.reading, LAYERS, config))
            distil(
                teacher, student, lambda: targets, len(targets), config, loop(student.side, seed)
            )
            own = scores(student, messages)
            accuracies.append(100 * (own.argmax(1) == truth).float().mean().item())
            distances.append(F.kl_div(own, wanted, reduction="batchmean", log_target=True).item())
        row = {
            "data": name,
            "station": kind,
            "accuracy": f"{fmean(accuracies):.1f} ± {stdev(accuracies):.1f}",
            "nats from the teacher": f"{fmean(distances):.3f} ± {stdev(distances):.3f}",
        }
        print(row, file=sys.stderr, flush=True)
        yield row, student, messages


if __name__ == "__main__":
    with flushing_denormals():
        found = [each for name in sys.argv[1:] or DATA for each in measure(name)]
    print_table([row for row, *_ in found])
    first = found[: len(STUDENTS) + 1]
    print_table([{"station": row["station"]} | timed(*given) for row, *given in first])
