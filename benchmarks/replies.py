"""Replies against the budget, beside the same language model fine-tuned on the unmasked text.

It trains models/replies and models/unmasked.safetensors if they do not exist.
"""

import safetensors.torch
import torch

import pwcmoe
from benchmarks.common import MODELS, check, data_path, print_table
from pwcmoe.bundle.store import Bundle
from pwcmoe.data.dialogues import load_dialogues
from pwcmoe.evaluation.replies import overlap, read_truths, write_all
from pwcmoe.language.model import LanguageModel
from pwcmoe.training.loop import Loop
from pwcmoe.training.reply.tuning import Tuner
from pwcmoe.wire.dialogue import MAX_HISTORY

TRAINING, TEST = data_path("bank_replies/train.jsonl"), data_path("bank_replies/dev.jsonl")
BUNDLE, ADAPTER = MODELS / "replies", MODELS / "unmasked.safetensors"


def exchanges(path):
    return [[(pair.text, pair.reply) for pair in dialogue] for dialogue in load_dialogues(path)]


def unmasked(config):
    if not ADAPTER.exists():
        size = MAX_HISTORY + 1
        parts = [d[i : i + size] for d in exchanges(TRAINING) for i in range(0, len(d), size)]
        torch.manual_seed(0)
        tuner = Tuner(LanguageModel(config.language_model, torch.device("cpu")), config, 1)
        scripts = [lambda _, part=part: part for part in parts]
        safetensors.torch.save_file(tuner.fit(Loop(tuner, None, "", 0, 0), [scripts]), ADAPTER)
    model = LanguageModel(config.language_model, torch.device("cpu"))
    weights = {key: value[0] for key, value in safetensors.torch.load_file(ADAPTER).items()}
    model.load_adapter("unmasked", config.lora_rank, weights)
    model.merge_adapter()
    prompts = [
        model.prompt(dialogue[:i][-MAX_HISTORY:], text, tuned=True)
        for dialogue in exchanges(TEST)
        for i, (text, _) in enumerate(dialogue)
    ]
    return overlap(write_all(model, prompts), read_truths(TEST, load_dialogues(TEST), []))


if __name__ == "__main__":
    if not BUNDLE.exists():
        pwcmoe.train(TRAINING, BUNDLE, task="reply")
    baseline = {"system": "unmasked text"} | unmasked(Bundle(BUNDLE).manifest.config)
    rows = pwcmoe.evaluate(TEST, model=BUNDLE, training=TRAINING).tables["replies"].rows
    print_table([*rows, baseline])
    (whole,) = (row for row in rows if row.get("tokens") == "all")
    kept = whole["rouge_l"].value / baseline["rouge_l"].value
    check([("the share of the unmasked model's ROUGE-L", kept, ">=", 0.9)])
