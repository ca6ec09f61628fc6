"""The one file that the C runtime reads. docs/edge-format.md describes it."""

import zlib
from functools import partial
from pathlib import Path

import numpy as np

from pwcmoe.bundle import integers
from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.credentials import names_credential
from pwcmoe.edge.pipeline import Edge
from pwcmoe.edge.ranker import read_arrays
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.policy import Policy
from pwcmoe.native import tables
from pwcmoe.native.answer_tables import answer_tables
from pwcmoe.native.gate_tables import gate_tables
from pwcmoe.native.mask_tables import mask_tables, type_names
from pwcmoe.native.patterns import Patterns
from pwcmoe.native.unicode import unicode_tables
from pwcmoe.native.value_tables import value_tables

MAGIC = b"PWCM"
VERSION = 3
_HEADER_BYTES = 16
_MAX_CODE_BITS = 32
_MAX_SLOTS = 1024


def model_file(
    bundle: Bundle, policy: Policy | None = None, responses: Path | None = None
) -> bytes:
    _check_runs(bundle)
    device, edge = Edge(bundle, policy), bundle.edge
    mask, types = device.mask, type_names(device.mask)
    words = tables.Words(bundle.codebook.words, "the codebook")
    order = [bundle.codebook.index(word) for word in words.words]
    arrays, patterns = read_arrays(bundle), Patterns()
    of_the_mask = mask_tables(mask, patterns)
    of_values = value_tables(device.slots, bundle.codebook, patterns, types)
    body = b"".join(
        (
            tables.number(bundle.fingerprint),
            tables.array([edge.unsure_below], "f4"),
            tables.names(bundle.labels),
            tables.names([] if edge.out_of_scope is None else [edge.out_of_scope]),
            tables.names(slot.name for slot in edge.slots),
            tables.names(slot.role or "" for slot in edge.slots),
            tables.names(types),
            tables.array([any(map(names_credential, (s.name, s.role))) for s in edge.slots], "u1"),
            tables.array(list(map(names_credential, types)), "u1"),
            unicode_tables(),
            bytes(patterns),
            bytes(words),
            _codes(bundle.codebook, order),
            of_the_mask,
            _experts(bundle, arrays, order),
            gate_tables(arrays, order, types),
            of_values,
            answer_tables(device, responses),
        )
    )
    header = map(tables.number, (VERSION, _HEADER_BYTES + len(body), zlib.crc32(body)))
    return b"".join((MAGIC, *header, body))


def _check_runs(bundle: Bundle) -> None:
    contract, kind = bundle.contract, bundle.edge.kind
    reasons = {
        "it was trained to reply": not bundle.classifies,
        "vectors cross its link, as in the paper preset": contract.carries_vectors,
        "its edge is ONNX graphs, from an earlier release": kind != "small-classifier",
        f"it has over {_MAX_SLOTS:,} kinds of slot": len(bundle.edge.slots) > _MAX_SLOTS,
        f"a word's code is over {_MAX_CODE_BITS} bits": (
            max(bundle.codebook.code_bits) > _MAX_CODE_BITS
        ),
    }
    for reason, holds in reasons.items():
        if holds:
            raise PwcmoeError(
                f"the C runtime cannot run {bundle.path}: {reason}; train a classifier with the "
                "default preset, or use --target python"
            )


def _codes(codebook: Codebook, order: list[int]) -> bytes:
    """The number of codes of each length, and each word's place among the codes."""
    ranks = np.argsort(np.argsort(codebook.code_bits, kind="stable"))
    counts = np.bincount(codebook.code_bits, minlength=_MAX_CODE_BITS + 1)
    return tables.array(counts, "u2") + tables.array(ranks[order], "u2")


def _experts(bundle: Bundle, arrays: integers.Arrays, order: list[int]) -> bytes:
    experts, layer = range(len(arrays["gate.bias"])), partial(tables.named_layer, arrays)
    others = zip(arrays["other_keys"].tolist(), arrays["other_rows"].tolist(), strict=True)
    parts = [
        tables.number(arrays["kinds"].shape[1]),
        tables.number(int(arrays["spelling_rows"])),
        tables.number(int(arrays["sharpness"])),
        tables.array(arrays["table"], "u1"),
        tables.array(arrays["steps"], "u1"),
        tables.array(arrays["listed_rows"][order], "u2"),
        tables.keyed(dict(others)),
        tables.array(arrays["kinds"], "i1"),
        tables.array(integers.EXPONENTIALS, "u2"),
        tables.array(arrays["trust"], "f4"),
        tables.array(arrays["scope"].reshape(-1, 2), "f4"),
        *map(layer, ("predictor.near", "predictor.score", "gate")),
        *(layer(*(f"experts.{n}.{half}" for n in experts)) for half in ("up", "down")),
        *map(layer, ("local", "attention", "head")),
    ]
    if bundle.edge.slots:
        parts += map(layer, ("slots.near", "slots.score"))
        parts.append(tables.array(arrays["transitions"].ravel(), "i1"))
    return b"".join(parts)
