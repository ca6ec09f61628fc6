"""A reply bundle's gate, for which each of the users' turns is a request."""

import random
from collections.abc import Sequence

import torch

from pwcmoe.bundle.integers import Arrays
from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.view import BLANK, PublicView
from pwcmoe.model.relevance import RelevanceGate
from pwcmoe.progress import log
from pwcmoe.training.backbone import Backbone
from pwcmoe.training.gate.fit import lenience, pack_gate, train_gate
from pwcmoe.training.gate.messages import Messages
from pwcmoe.training.gate.talk import read_talk
from pwcmoe.training.job import Setup
from pwcmoe.training.loop import Loop, flushing_denormals
from pwcmoe.training.small.examples import teacher

_COMPARED, _MIN_TURNS = 1000, 3
_HELD_OUT_SHARE = 0.1


def with_gate(
    setup: Setup, ranker: Arrays, views: Sequence[PublicView], codebook: Codebook
) -> Arrays:
    """The `ranker`, and a gate over its table. Like it, the gate has no checkpoint."""
    config, arrays = setup.config, dict(ranker)
    turns = sorted({view.indices for view in views if view.positions})
    if len(turns) < _MIN_TURNS:
        log.warning(
            "with so few different turns the edge gets no gate, and sends every public word"
        )
        return arrays
    random.Random(setup.seed).shuffle(turns)
    cut = max(int(_HELD_OUT_SHARE * len(turns)), 1)
    requests = [["" if i == BLANK else codebook.words[i] for i in turn] for turn in turns[cut:]]
    encode = teacher(Backbone(config.backbone, config.revisions), setup.processor)
    talk = read_talk(setup, requests[:_COMPARED], encode)
    # In a conversation, thanks and refusals are turns like any other.
    talk = talk._replace(frames=talk.frames | {"manners": []})
    messages = Messages(setup, [(words, -1) for words in requests], talk, codebook, negations=False)
    torch.manual_seed(setup.seed)
    gate = RelevanceGate(len(arrays["predictor.near.weight"]) // 3).to(setup.processor)
    with flushing_denormals():
        train_gate(
            gate, arrays, messages, config, Loop(gate, None, "", setup.seed, config.min_steps)
        )
    return arrays | pack_gate(gate, arrays, messages, lenience(gate, arrays, turns[:cut]))
