"""Train the small edge: on the user's rows, and to answer and read as the frozen encoder does."""

import random
from functools import cache
from itertools import chain

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pwcmoe.bundle.config import Config
from pwcmoe.bundle.integers import kind_number, spelling_rows
from pwcmoe.mask.masked import UNLISTED
from pwcmoe.model.relevance import RelevanceGate
from pwcmoe.model.small_edge import SmallEdge, WordTable
from pwcmoe.training.batches import pad
from pwcmoe.training.linear import fit_linear
from pwcmoe.training.loop import Loop, Stage, taking_over
from pwcmoe.training.small.drawing import GENERAL, Epoch, with_aside
from pwcmoe.training.small.examples import EdgeExample, EdgeExamples, Part
from pwcmoe.training.small.spreading import Spread

_SPELLING_ROWS = 1024
_BATCH = 64
_TEACHERS_LOG = 3
_SETTLING_EPOCHS = 15
_FEW_ROWS = 25
"""For a label. With more, the edge leans less on the encoder: its errors are then its own, and the
station can put them right."""
_LEAST_IMITATION = 0.25
_NUDGE = 0.04
"""How far a query's vectors are moved the worst way, as a share of their length (Miyato, Dai and
Goodfellow 2017)."""
_UNKNOWN_SHARE = 0.1
"""Of all words, those that are read by their spelling alone. Half of them lose even that."""
_UNKNOWN_SHARE_DISTILLED = 0.03
_LABEL_SMOOTHING = 0.04
_SLOT_WEIGHT = 0.6
_NAME_SHARPNESS = 25.0


class Student(nn.Module):
    """The edge, its gate, and a map from its vector to the encoder's that only training uses."""

    def __init__(self, config: Config, examples: EdgeExamples, labels: int) -> None:
        super().__init__()
        meanings = examples.meanings - examples.meanings.mean(0)
        meanings[0] = 0
        rows, width = config.spelling_rows or _SPELLING_ROWS, config.projection_width
        runs, present = pad([spelling_rows(word, rows) for word in examples.words], meanings.device)
        table = WordTable(
            meanings / meanings.std(),
            runs.masked_fill(~present, rows),
            rows,
            width or meanings.shape[1],
        )
        _start_from_main_directions(table, examples)
        self.edge = SmallEdge(config, table, labels, 2 * len(examples.slots) + 1)
        self.imitate = nn.Linear(self.edge.head.in_features, meanings.shape[1])
        self.gate = RelevanceGate(self.edge.kinds.embedding_dim)


@torch.no_grad()
def _start_from_main_directions(table: WordTable, examples: EdgeExamples) -> None:
    """Those in which the words differ most, with the user's words counting most."""
    used = torch.tensor([w for row in examples.training.own for w in row.words])
    counts = used.clamp(max=len(table.meanings) - 1).bincount(minlength=len(table.meanings))
    weights = counts.sqrt() / counts.sqrt().sum() + 0.3 / len(counts)
    spread, directions = torch.linalg.eigh(table.meanings.T @ (weights[:, None] * table.meanings))
    main = (directions / spread.clamp(min=1e-3) ** 0.25).T.flip(0)[: len(table.projection.weight)]
    table.projection.weight[: len(main)] = main * 0.5 / (table.meanings @ main.T).std()


def scarcity(rows: int, labels: int) -> float:
    """From 0 to 1: how far the edge must lean on the encoder."""
    return min(_FEW_ROWS * labels / rows, 1) ** 2


def train_edge(
    student: Student,
    examples: EdgeExamples,
    part: Part,
    config: Config,
    loop: Loop,
    spread: Spread,
    start: Student | None = None,
) -> None:
    """From `start`, it takes a shorter schedule. `spread` has the labels of the examples' log."""
    edge, processor = student.edge, student.imitate.weight.device
    meant = examples.vectors[[row.vector for row in part.own]].mean(0)
    leaning = scarcity(len(part.own) + spread.worth, edge.head.out_features - 1)
    imitation = config.distillation * max(leaning, _LEAST_IMITATION)
    targets = cache(lambda: _targets(examples, part, edge.head.out_features, spread))
    epoch = Epoch(edge, examples, part, config, spread, leaning)
    favour, stressed = epoch.favour.to(processor), epoch.stressed

    def loss(rows: list[EdgeExample]) -> Tensor:
        vectors, kinds, present = _inputs(edge, rows, _UNKNOWN_SHARE)
        reading, numbers = edge(vectors, kinds, present), [row.vector for row in rows]
        wanted = examples.vectors[numbers] - meant
        distance = 1 - F.cosine_similarity(student.imitate(reading.vector), wanted.to(processor))
        truth = targets()[numbers].to(processor)
        total = F.cross_entropy(reading.logits + favour, truth)
        if torch.rand(()) >= leaning:
            nudged = edge(_nudged(vectors, present, total), kinds, present)
            total = (total + F.cross_entropy(nudged.logits + favour, truth)) / 2
        total += imitation * distance.mean() + config.lambda_lb * reading.imbalance
        if edge.slots is not None and (marked := [i for i, r in enumerate(rows) if r.tags]):
            tags, tagged = pad([rows[i].tags or [] for i in marked], processor)
            scores = edge.slots(reading)[marked, : tags.shape[1]]
            total += _SLOT_WEIGHT * edge.slots.crf(scores, tags, tagged).sum() / len(rows)
        return total

    loop.run(
        Stage(
            name="edge on every row" if start else "edge",
            parameters=_parameters(student, config.learning_rate),
            epochs=config.epochs,
            divisor=2 if start else 1,
            rows=epoch.rows,
            batch_size=_BATCH,
            weight_decay=0.05,
            draw=epoch.draw,
            length=lambda row: len(row.words),
            loss=loss,
            begin=taking_over(student, start) if start else lambda: None,
        )
    )
    if start and examples.corrected:
        # Short epochs, since a correction that has just come right is soon unlearned in a long one.
        count = 2 * stressed.spare
        loop.run(
            Stage(
                name="edge's corrections",
                parameters=_parameters(student, config.learning_rate / 4),
                epochs=_SETTLING_EPOCHS,
                stretch=0,
                rows=count + stressed.spare,
                batch_size=_BATCH,
                weight_decay=0.05,
                draw=lambda rng: (
                    rng.choices(epoch.draw(rng), k=count)
                    + stressed.still_wrong(edge, part.own, rng)
                ),
                length=lambda row: len(row.words),
                loss=loss,
            )
        )


def distil_edge(
    student: Student, examples: EdgeExamples, names: Tensor, config: Config, loop: Loop
) -> None:
    """With no labelled row, it learns to read as the encoder does. Its head learns which of the
    labels' `names`, as the encoder's vectors, is nearest."""
    part, edge = examples.training, student.edge
    meant = examples.vectors[[row.vector for row in part.own]].mean(0)
    directions = _NAME_SHARPNESS * F.normalize(names - names.mean(0), eps=1e-3)
    general = min(int(len(part.own) * GENERAL), len(examples.general))

    def draw(rng: random.Random) -> list[EdgeExample]:
        rows = part.own + part.near + rng.sample(examples.general, general)
        return [with_aside(row, examples.asides, config.insert_share, rng) for row in rows]

    def loss(rows: list[EdgeExample]) -> Tensor:
        reading = edge(*_inputs(edge, rows, _UNKNOWN_SHARE_DISTILLED))
        found = student.imitate(reading.vector)
        wanted = (examples.vectors[[row.vector for row in rows]] - meant).to(found)
        distance = 1 - F.cosine_similarity(found, wanted).mean()
        # The names are weak labels, and must not shape what a later head reads.
        logits = edge.head(reading.vector.detach())[:, :-1]
        named = -(logits.log_softmax(1) * (wanted @ directions.to(found).T).softmax(1)).sum(1)
        total: Tensor = config.distillation * distance + named.mean()
        total += config.lambda_lb * reading.imbalance
        return total

    loop.run(
        Stage(
            name="edge",
            parameters=_parameters(student, config.learning_rate),
            epochs=config.epochs,
            rows=len(part.own) + len(part.near) + general,
            batch_size=_BATCH,
            weight_decay=0.05,
            draw=draw,
            length=lambda row: len(row.words),
            loss=loss,
        )
    )


def _parameters(student: Student, rate: float) -> list[tuple[list[nn.Parameter], float]]:
    slow = list(student.edge.table.projection.parameters())
    later = ("gate.", "edge.predictor.")
    trained = [p for name, p in student.named_parameters() if not name.startswith(later)]
    return [([p for p in trained if p is not slow[0]], rate), (slow, rate / 10)]


def _inputs(
    edge: SmallEdge, rows: list[EdgeExample], unknown_share: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The words' vectors, their kinds and where they are present."""
    words, present = pad([row.words for row in rows], edge.head.weight.device)
    chance = torch.rand(words.shape, device=words.device)
    unknown = chance < unknown_share
    kinds = pad([row.kinds for row in rows], words.device)[0]
    kinds = kinds.masked_fill(unknown & (kinds == 0), kind_number(UNLISTED))
    return edge.table(words.masked_fill(chance < unknown_share / 2, 0), unknown), kinds, present


def _nudged(vectors: Tensor, present: Tensor, loss: Tensor) -> Tensor:
    (worst,) = torch.autograd.grad(loss, vectors, retain_graph=True)
    lengths = (vectors.detach() * present[..., None]).square().sum((1, 2), keepdim=True).sqrt()
    return vectors + _NUDGE * lengths * F.normalize(worst.flatten(1)).view_as(vectors)


def _targets(examples: EdgeExamples, part: Part, outputs: int, spread: Spread) -> Tensor:
    """For each of the examples' vectors, what the head should say. Zeros teach nothing."""
    labels, targets = outputs - 1, torch.zeros(len(examples.vectors), outputs)
    marked = [*part.own, *chain(*examples.corrected)]
    own, near = ([row.vector for row in rows] for rows in (marked, part.near))
    truth = torch.tensor([row.label for row in marked])
    taught, told = examples.vectors[own], truth
    if more := spread.sample(_TEACHERS_LOG * len(part.own), random.Random(0)):
        taught = torch.cat(
            [taught, examples.vectors[[examples.log[row].vector for row, _ in more]]]
        )
        told = torch.cat([truth, torch.tensor([label for _, label in more])])
    # The rows that were added must not make their labels likelier.
    prior = (told.bincount(minlength=labels) + 1) / (
        truth[: len(part.own)].bincount(minlength=labels) + 1
    )
    teacher = fit_linear(taught, told, labels, prior.log())
    targets[near, :labels] = F.linear(examples.vectors[near], *teacher).softmax(1)
    targets[[row.vector for row in examples.log], :labels] = spread.chances
    targets[own, :labels] = (
        F.one_hot(truth, labels) * (1 - _LABEL_SMOOTHING) + _LABEL_SMOOTHING / labels
    )
    targets[[row.vector for row in part.outliers], labels] = 1
    return targets
