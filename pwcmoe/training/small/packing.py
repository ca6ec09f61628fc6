"""Round a trained edge to the integers of its file."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from pwcmoe.bundle.evidence import ALONE, COVERAGE, EVIDENCE
from pwcmoe.bundle.integers import (
    LIMIT,
    SHIFT,
    STEPS_PER_NAT,
    TRANSITION_STEP,
    VERSION,
    unpack,
    word_key,
)
from pwcmoe.edge.merge import CLUES
from pwcmoe.model.small_edge import SmallEdge
from pwcmoe.training.batches import map_by_length, pad
from pwcmoe.training.small.examples import EdgeExample, EdgeExamples
from pwcmoe.wire.uplink import Floats

Arrays = dict[str, NDArray[Any]]
_WORD_ROWS = 5000
_SAMPLE = 2000
_SCORE = 1 / STEPS_PER_NAT
# The share of a layer's values that may be cut off at the limit.
_CLIPPED = 2e-4
_CERTAIN_NATS = 64


@torch.no_grad()
def pack(edge: SmallEdge, examples: EdgeExamples, rows: list[EdgeExample], listed: int) -> Arrays:
    """The first `listed` words are the codebook's. The merge is left neutral."""
    edge, group = edge.cpu().eval(), edge.experts
    inner = _units(edge, rows[:: len(rows) // _SAMPLE + 1] + examples.asides[:100])
    x, hidden = inner["local"], inner["attention"]
    arrays = _table(edge, examples, rows, listed, x)
    arrays |= dense("gate", group.gate.weight, group.gate.bias, x, _SCORE)
    for n in range(group.count):
        own, name = slice(n * group.hidden, (n + 1) * group.hidden), f"experts.{n}"
        middle = inner["experts.down"]
        arrays |= dense(f"{name}.up", group.up.weight[own], group.up.bias[own], x, middle)
        arrays |= dense(f"{name}.down", group.down.weight[:, own], group.down_bias[n], middle, x)
    layers = {
        "local": (x, hidden),
        "attention": (hidden, _SCORE),
        "head": (hidden, _SCORE),
        "predictor.near": (x, inner["predictor.score"]),
        "predictor.score": (inner["predictor.score"], _SCORE),
    }
    if (slots := edge.slots) is not None:
        layers["slots.score"] = inner["slots.score"], _SCORE
        both = (
            torch.cat([slots.near.weight, slots.whole.weight], 1),
            slots.near.bias + slots.whole.bias,
        )
        arrays |= dense("slots.near", *both, hidden, inner["slots.score"])
        arrays["transitions"] = as_bytes(slots.crf.transitions.T / (TRANSITION_STEP * _SCORE))
    for name, units in layers.items():
        weight, bias = edge.get_submodule(name).parameters()
        arrays |= dense(name, weight, bias, *units)
    return arrays | {
        "version": np.array(VERSION, np.int32),
        "unit": np.array(x, np.float32),
        "kinds": as_bytes(edge.kinds.weight / x),
        "sharpness": np.array(256, np.int32),
        "trust": np.zeros((EVIDENCE, 2), np.float32),
        "scope": np.zeros((2, CLUES), np.float32),
    }


def with_head(arrays: Arrays, weight: Tensor, centre: Tensor, trust: Floats) -> Arrays:
    """With the scores `weight @ (pool - centre)` for the integer pool, and that merge."""
    # The scores are stored as sharp as the edge alone needs them, so that rounding costs least.
    log_sharpness, trust = float((ALONE @ trust)[0]), trust.copy()
    trust[:COVERAGE, 0] -= log_sharpness
    weight = F.pad(weight.cpu() * math.exp(log_sharpness), (0, 0, 0, 1))
    head = dense("head", weight, torch.zeros(len(weight)), 1, _SCORE)
    # The pool is far from zero, so the bias must cancel the weights as they were rounded.
    head["head.bias"] -= (centre.cpu().numpy() @ head["head.weight"]).round().astype(np.int32)
    return always_in_scope(arrays | head | {"trust": trust})


def always_in_scope(arrays: Arrays) -> Arrays:
    """For an edge that was never shown what fits no label. Its last output is then never best."""
    weight, bias, scale = (arrays[f"head.{part}"].copy() for part in ("weight", "bias", "scale"))
    weight[:, -1], bias[-1], scale[-1] = 0, -_CERTAIN_NATS * STEPS_PER_NAT, 2**SHIFT
    scope = np.zeros((2, CLUES), np.float32)
    scope[:, 0] = _CERTAIN_NATS
    return arrays | {"head.weight": weight, "head.bias": bias, "head.scale": scale, "scope": scope}


def _units(edge: SmallEdge, rows: list[EdgeExample]) -> dict[str, float]:
    """What 1 stands for in the input of each layer."""
    seen: dict[nn.Module, list[Tensor]] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        seen.setdefault(layer, []).append(inputs[0].abs().flatten())

    def run(chunk: list[EdgeExample]) -> Tensor:
        words, present = pad([row.words for row in chunk], cpu := torch.device("cpu"))
        vectors = edge.table(words)
        reading = edge(vectors, pad([row.kinds for row in chunk], cpu)[0], present)
        if edge.slots is not None:
            edge.slots(reading)
        scores: Tensor = edge.predictor(vectors)
        return scores

    layers = {name: m for name, m in edge.named_modules() if isinstance(m, nn.Linear)}
    hooks = [layer.register_forward_pre_hook(note) for layer in layers.values()]
    map_by_length(run, rows, lambda row: len(row.words))
    for hook in hooks:
        hook.remove()
    peaks = {
        n: np.quantile(torch.cat(seen[m]), 1 - _CLIPPED) for n, m in layers.items() if m in seen
    }
    return {name: max(float(peak), 1e-3) / LIMIT for name, peak in peaks.items()}


def dense(name: str, weight: Tensor, bias: Tensor, given: float, wanted: float) -> Arrays:
    """`given` and `wanted` are the units of its input and its output."""
    steps = weight * given / wanted * 2**SHIFT
    scale = (steps.abs().amax(1) / LIMIT).ceil().clamp(min=1)
    # The half makes rounding down round to the nearest.
    offset = ((bias / wanted + 0.5) * 2**SHIFT / scale).round()
    return {
        f"{name}.weight": as_bytes(steps.T / scale),
        f"{name}.bias": offset.numpy().astype(np.int32),
        f"{name}.scale": scale.numpy().astype(np.int32),
    }


def _table(
    edge: SmallEdge, examples: EdgeExamples, rows: list[EdgeExample], listed: int, unit: float
) -> Arrays:
    """The words that matter most get a row, and each of the others shares the nearest one's."""
    known = len(examples.meanings)
    vectors = edge.table(torch.arange(known))
    used = torch.tensor([w for row in rows for w in row.words if w < known]).bincount(
        minlength=known
    )
    # A word that no example has counts by how near it is to one that the user's rows have.
    own = sorted({w for row in rows if row.label >= 0 for w in row.words if w < known})
    nearness = torch.cat(
        [(m @ examples.meanings[own].T).amax(1) for m in torch.split(examples.meanings, 1024)]
    )
    worth = used.log1p() + 4 * nearness
    worth[0] = torch.inf
    kept = worth.topk(min(_WORD_ROWS, known)).indices.sort().values
    nearest = torch.cat(
        [torch.cdist(some, vectors[kept]).argmin(1) for some in vectors.split(1024)]
    )
    spelling = edge.table.spelling.weight[:-1]
    numbers = (nearest + len(spelling)).numpy().astype(np.uint16)
    keys = np.array([word_key(word) for word in examples.words[listed:known]], np.uint32)
    return four_bits(torch.cat([spelling, vectors[kept]]) / unit) | {
        "spelling_rows": np.array(len(spelling), np.int32),
        "listed_rows": numbers[:listed],
        "other_keys": np.sort(keys),
        "other_rows": numbers[listed:][keys.argsort(kind="stable")],
    }


def four_bits(table: Tensor) -> Arrays:
    """Each row takes the step, of several, that loses least."""
    width, found = table.shape[1], []
    table = F.pad(table, (0, width % 2))
    for share in (0.6, 0.7, 0.8, 0.9, 1.0):
        steps = (share * table.abs().amax(1) * 16 / 15).round().clamp(1, LIMIT * 16 // 15)
        levels = ((table * 16 / steps[:, None] + 15) / 2).round().clamp(0, 15).to(torch.uint8)
        packed = (levels[:, ::2] | levels[:, 1::2] << 4).numpy(), steps.to(torch.uint8).numpy()
        found.append((*packed, np.square(unpack(*packed, width) - table[:, :width].numpy()).sum(1)))
    nibbles, sizes, errors = map(np.stack, zip(*found, strict=True))
    best = errors.argmin(0), np.arange(len(table))
    return {"table": nibbles[best], "steps": sizes[best]}


def as_bytes(values: Tensor) -> NDArray[np.int8]:
    return values.round().clamp(-LIMIT, LIMIT).to(torch.int8).contiguous().numpy()
