"""What the public word list gains and costs, beside a codebook of the data's own words alone.

A bundle that is trained already is only measured.
"""

import subprocess
import sys

import pwcmoe
from benchmarks.common import MODELS, check, data_path, print_table
from harness.processes import COMMAND
from pwcmoe.data.datasets import load_examples
from pwcmoe.data.spans import read_marked
from pwcmoe.studies.audit.leakage import exposed
from pwcmoe.studies.statistics import share
from pwcmoe.studies.trial import OFFLINE, UNLIMITED, Trial, correct

SPAN_FILES = ("presidio_synth", "hard_cases")
CODEBOOKS = {"list": "", "data": 'word_list = ""'}


def measure(name, data, flags, config):
    if not (out := MODELS / f"codebook-{name}").exists():
        MODELS.mkdir(exist_ok=True)
        (path := out.with_suffix(".toml")).write_text(config)
        command = [*COMMAND, "train", data, *flags, "--config", path, "--out", out]
        subprocess.run(command, check=True, stdout=sys.stderr)
    trial, examples = Trial(out), load_examples("banking77", "test")
    queries = trial.read([example.text for example in examples])
    answers = trial.answers(queries, UNLIMITED)
    column = {
        "words": len(trial.bundle.codebook) - 1,
        "% private": share([flag for query in queries for flag in query.masked.private]).value,
        "accuracy, no link": share(correct(trial.answers(queries, OFFLINE), examples)).value,
        "accuracy, --send all": share(correct(answers, examples)).value,
        "bytes up, --send all": sum(len(answer.uplink) for answer in answers) / len(answers),
    }
    for file in SPAN_FILES:
        rows = read_marked(data_path(f"pii/{file}.jsonl"))
        column[f"{file}, % exposed"] = exposed(rows, [trial.edge.mask(r.text) for r in rows]).value
    tables = pwcmoe.audit("banking77", model=out).tables
    column["inserted secrets, % exposed"] = tables["leakage"].rows[-1]["could_be_sent_percent"]
    column["swaps that change the view, %"] = tables["swaps"].rows[-1]["view_changed"].value
    for row in tables["inference"].rows:
        name = f"guessed: {row['target']}, {row['uplink']}, --send {row['send']}"
        column[name] = row["guessed"].value
    return column


def main():
    sizes = {
        "few": (data_path("few_shot/banking77_10.csv"), []),
        "all": ("banking77", ["--quick"]),
    }
    columns = {
        f"{size}-{kind}": measure(f"{size}-{kind}", *sizes[size], config)
        for size in sizes
        for kind, config in CODEBOOKS.items()
    }
    few, whole = columns["few-list"], columns["all-list"]
    print_table([{"": key} | {name: c[key] for name, c in columns.items()} for key in few])
    check(
        [
            ("% private with 10 rows a label", few["% private"], "<=", 3.5),
            ("% private with all rows", whole["% private"], "<=", 2.5),
            ("% of presidio_synth exposed", whole["presidio_synth, % exposed"], "<=", 0.6),
        ]
    )


if __name__ == "__main__":
    main()
