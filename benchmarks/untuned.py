"""How often a model with no tuning names the payee, on the turns whose true reply does.

Every public word is sent. Name models to try only those. With `train` first, it uses
training turns, which are the ones to choose the instructions on.
"""

import random
import sys
import time

from benchmarks.common import check, data_path, print_table
from pwcmoe import Options, WriterOptions
from pwcmoe.bundle.store import Bundle
from pwcmoe.data.dialogues import load_dialogues
from pwcmoe.edge.masking import device_mask
from pwcmoe.hardware import cores
from pwcmoe.replies.station.local_writer import LocalWriter
from pwcmoe.studies.replies import ReplyTrial, read_truths
from pwcmoe.training.reply.blanking import blank_dialogues

SMALL = [f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B")]
TRAINING_TURNS = 32
LENGTH = WriterOptions(max_reply_tokens=64)


def turns(split):
    path, bundle = data_path(f"bank_replies/{split}.jsonl"), Bundle()
    blanked = blank_dialogues(dialogues := load_dialogues(path), device_mask(bundle, None))
    truths = read_truths(path, dialogues, blanked)
    chosen = [i for i, truth in enumerate(truths) if truth.wanted]
    if split == "train":
        chosen = random.Random(0).sample(chosen, TRAINING_TURNS)
    return blanked, truths, chosen


def measure(name, blanked, truths, chosen):
    trial = ReplyTrial(Bundle(), LocalWriter(name, "cpu", cores(), LENGTH))
    cases, started = trial.cases(blanked, Options(send="all")), time.perf_counter()
    found = trial.measure(cases, truths, chosen)
    return {
        "model": name,
        "turns": len(chosen),
        "names named": found["names_named"].value,
        "ROUGE-L": found["rouge_l"].value,
        "seconds a reply": (time.perf_counter() - started) / len(chosen),
    }


if __name__ == "__main__":
    split = "train" if sys.argv[1:2] == ["train"] else "dev"
    asked, names = turns(split), sys.argv[1 + (split == "train") :]
    print_table(rows := [measure(name, *asked) for name in names or SMALL])
    check([("the best share of names", max(row["names named"] for row in rows), ">=", 70)])
