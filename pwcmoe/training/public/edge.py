"""A small edge that no private row has shaped: it learns to read as the backbone does."""

from collections.abc import Sequence
from typing import TypeVar

import torch
from torch import Tensor

from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.languages import load_language
from pwcmoe.mask.masked import Masked
from pwcmoe.training.gate.fit import pack_gate, train_gate
from pwcmoe.training.gate.messages import Messages
from pwcmoe.training.gate.sending import sending, sure_above
from pwcmoe.training.gate.talk import read_talk
from pwcmoe.training.job import Setup
from pwcmoe.training.loop import Loop, flushing_denormals
from pwcmoe.training.small.edge import Student, distil_edge
from pwcmoe.training.small.examples import EdgeExamples, ExampleWriter, Part
from pwcmoe.training.small.outliers import Encode
from pwcmoe.training.small.packing import Arrays, always_in_scope, pack
from pwcmoe.training.small.predictor import train_predictor, view_of_example
from pwcmoe.training.small.variants import Synonyms, Variants, Words

T = TypeVar("T")
_ROWS_PER_STEP = 25
"""How many queries are made up for each of `min_steps`."""
_TOPIC_WORDS, _FRAMES = 150, 300
_JOINED_SHARE = 0.25
_COMPARED = 1000
_LENIENCE = 2.0
"""The gate sees no real query, and none may say how much of one it keeps."""
_CAUTION = 3.0
"""This edge gives any scrap a label, so the gate alone must rule out a further request."""


def distil(
    setup: Setup, examples: EdgeExamples, names: Sequence[Words], codebook: Codebook, encode: Encode
) -> tuple[Arrays, Tensor]:
    """The whole edge in integers, with a head that knows only the labels' names, and the matrix
    that takes its pool to the backbone's space."""
    config, part = setup.config, examples.training
    torch.manual_seed(setup.seed)
    student = Student(config, examples, len(names)).to(setup.processor).eval()
    loop = Loop(student, None, "", setup.seed, config.min_steps)
    with flushing_denormals():
        distil_edge(student, examples, encode(names), config, loop)
        train_predictor(
            student.edge, part, list(map(view_of_example, examples.asides)), config, loop
        )
        arrays = pack(student.edge, examples, part.own + part.near, len(codebook))
        requests = examples.public(part.own)
        queries = [words for words, _ in requests]
        talk = read_talk(setup, queries[:_COMPARED], encode)
        messages = Messages(setup, requests, talk, codebook)
        train_gate(student.gate, arrays, messages, config, loop)
    # The edge of a PAC bundle never learns from a row, so it is never sure enough to spare a call.
    sure = 1 if config.worlds else sure_above(scarcity=1)
    # Made-up queries lack the words in which people report a problem.
    arrays |= sending(
        queries, [*names, *talk.frames["asks"]], codebook, examples.meanings, config, sure
    )
    arrays |= pack_gate(student.gate, arrays, messages, _LENIENCE, _CAUTION)
    return always_in_scope(arrays), student.imitate.weight.detach().T


def public_examples(
    setup: Setup,
    sentences: Sequence[Masked],
    asides: Sequence[Masked],
    names: Sequence[Words],
    codebook: Codebook,
    encode: Encode,
) -> EdgeExamples:
    """Queries that are made up around the labels' names stand in for the user's own."""
    language = load_language(setup.config.language)
    writer, variants = ExampleWriter(codebook, language, []), Variants(language, setup.seed)
    meanings, rng = encode([[word] for word in writer.known]), variants.rng
    synonyms, near = Synonyms(writer.known, meanings), [writer.typed(m) for m in sentences]
    frames, own = list(writer.texts), []
    if named := [(label, name) for label, name in enumerate(names) if name]:
        meant = encode([name for _, name in named])
        topics = _nearest(meant, meanings[1:], writer.known[1:], _TOPIC_WORDS)
        fitting = _nearest(meant, encode(frames), frames, _FRAMES)

        def query(n: int) -> Words:
            chosen = rng.choice((fitting[n], frames))
            return variants.about(named[n][1], topics[n], chosen, synonyms)

        for _ in range(_ROWS_PER_STEP * max(setup.config.min_steps, 1)):
            words = query(n := rng.randrange(len(named)))
            if rng.random() < _JOINED_SHARE:
                words += query(rng.choice((n, rng.randrange(len(named)))))
            own.append(writer.made(words, named[n][0]))
    else:
        # No label has a word in it.
        own, near = [row._replace(label=0) for row in near], []
    general = [writer.made([word]) for word in writer.known[1:]]
    vectors = encode(writer.texts)
    return EdgeExamples(
        training=Part(own, near, []),
        held_out=Part([], [], []),
        general=general,
        asides=[writer.typed(masked) for masked in asides],
        vectors=vectors,
        meanings=meanings,
        words=writer.numbering.words,
        slips={},
        slots=[],
    )


def _nearest(wanted: Tensor, vectors: Tensor, items: Sequence[T], count: int) -> list[list[T]]:
    best = (wanted @ vectors.T).topk(min(count, len(items))).indices
    return [[items[i] for i in row] for row in best.tolist()]
