"""A tuned bundle's replies with no limit: with their history, with none, and to opening requests.

All rows but one are with `--send all`. It trains models/replies if that does not exist. With
`unmasked`, it also tunes the same model on the unmasked text, as models/unmasked.safetensors.
"""

import itertools
import sys

import safetensors.torch
import torch

import pwcmoe
from benchmarks.common import MODELS, check, data_path, print_table
from pwcmoe.bundle.store import Bundle
from pwcmoe.data.dialogues import Pair, load_dialogues
from pwcmoe.edge.masking import device_mask
from pwcmoe.hardware import cores
from pwcmoe.replies.station.language_model import LanguageModel
from pwcmoe.replies.station.local_writer import LocalWriter
from pwcmoe.replies.station.prompt import messages_of
from pwcmoe.studies.replies import ReplyTrial, nearest_replies, overlap, read_truths, write_all
from pwcmoe.studies.statistics import share
from pwcmoe.studies.trial import DEFAULT, UNLIMITED
from pwcmoe.training.loop import Loop
from pwcmoe.training.reply.blanking import blank_dialogues
from pwcmoe.training.reply.tuning import Tuner
from pwcmoe.wire.station import MAX_HISTORY

TRAINING, TEST = data_path("bank_replies/train.jsonl"), data_path("bank_replies/dev.jsonl")
BUNDLE, ADAPTER = MODELS / "replies", MODELS / "unmasked.safetensors"
RELEASED_ROUGE_L = 43.0
# Model-written.
REQUESTS = [
    "Please transfer {amount} to {name} from my checking account.",
    "Send {name} {amount}",
    "I want to send {amount} to {name}.",
    "Hello, can you transfer {amount} out of my savings to {name}?",
    "Move {amount} from my checking into {name}'s savings.",
    "I need to pay {name} {amount}, use my savings account",
    "Would you wire {amount} from checking to {name} for me?",
    "help me transfer {amount} to my sister {name}",
    "Let's make a transfer to {name} for {amount}.",
    "From my savings, send {amount} to {name}'s checking account.",
]
PAYMENTS = {"Ingrid": "$320", "Tomas Reyes": "$2,150", "Priya": "60 dollars", "Dembe": "90 bucks"}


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
        model.prompt(messages_of(dialogue[:i][-MAX_HISTORY:], text), model.reply_tokens)
        for dialogue in exchanges(TEST)
        for i, (text, _) in enumerate(dialogue)
    ]
    written = write_all(model, prompts, model.reply_tokens)
    return overlap(written, read_truths(TEST, load_dialogues(TEST), []))


def openings(trial, mask):
    asked = list(itertools.product(REQUESTS, PAYMENTS))
    pairs = [(Pair(frame.format(name=n, amount=PAYMENTS[n]), "."),) for frame, n in asked]
    cases = trial.cases(blank_dialogues(pairs, mask), UNLIMITED)
    replies = [case.fill(text) for case, text in zip(cases, trial.write(cases), strict=True)]
    for (pair,), reply in zip(pairs, replies, strict=True):
        print(pair.text, "->", reply, file=sys.stderr)
    return share([name in reply for (_, name), reply in zip(asked, replies, strict=True)])


def main():
    if not BUNDLE.exists():
        pwcmoe.train(TRAINING, BUNDLE, task="reply")
    bundle, dialogues = Bundle(BUNDLE), load_dialogues(TEST)
    trial = ReplyTrial(bundle, LocalWriter(bundle, "cpu", cores()))
    blanked = blank_dialogues(dialogues, mask := device_mask(bundle, None))
    truths, named = read_truths(TEST, dialogues, blanked), openings(trial, mask)
    every = range(len(truths))
    whole = trial.measure(trial.cases(blanked, UNLIMITED), truths, every)
    nearest = overlap(nearest_replies(load_dialogues(TRAINING), dialogues), truths)
    rows = [
        {"turns": "all, with history"} | whole,
        {"turns": "the same by default"}
        | trial.measure(trial.cases(blanked, DEFAULT), truths, every),
        *trial.with_no_history(blanked, truths, every, UNLIMITED),
        {"turns": "opening requests", "names_named": named},
        {"turns": "all, by the nearest training reply"} | nearest,
    ]
    targets = [
        ("ROUGE-L", whole["rouge_l"].value, ">=", RELEASED_ROUGE_L),
        ("bytes a turn", whole["bytes"] + whole["history_bytes"], "<=", 80),
        ("% of opening requests with the payee", named.value, ">=", 80),
    ]
    if "unmasked" in sys.argv:
        rows.append({"turns": "all, tuned and run unmasked"} | unmasked(bundle.manifest.config))
        kept = whole["rouge_l"].value / rows[-1]["rouge_l"].value
        targets.append(("the share of the unmasked model's ROUGE-L", kept, ">=", 0.9))
    print_table(rows)
    check(targets)


if __name__ == "__main__":
    main()
