"""`audit`: every privacy measurement, on marked texts or on queries with secrets inserted."""

import random
from dataclasses import replace
from pathlib import Path

from pwcmoe.data.datasets import Data, Example
from pwcmoe.data.fakes import Fakes
from pwcmoe.data.records import FileFormat
from pwcmoe.data.spans import has_spans, read_marked
from pwcmoe.edge.masking import device_mask
from pwcmoe.edge.options import Options
from pwcmoe.errors import PwcmoeError
from pwcmoe.hardware import cores
from pwcmoe.mask.policy import Policy
from pwcmoe.studies import columns
from pwcmoe.studies.asides import asides_table, load_asides
from pwcmoe.studies.audit import fates, leakage
from pwcmoe.studies.audit.inference import guessed, inference
from pwcmoe.studies.audit.inversion import inversion
from pwcmoe.studies.audit.mask_errors import mask_errors
from pwcmoe.studies.phrases import count
from pwcmoe.studies.queries import load_queries
from pwcmoe.studies.report import Report
from pwcmoe.studies.table import Row, Table
from pwcmoe.studies.trial import Trial, send_of

_OF_THE_UPLINK = ("fates", "calls", "examples", "asides", "mask_errors", "inversion", "inference")


def report_files(detectors_only: bool) -> list[str]:
    uplink = () if detectors_only else _OF_THE_UPLINK
    return [f"{table}.csv" for table in ("leakage", "held_back", "swaps", *uplink)]


def audit(
    data: Data | None = None,
    *,
    model: str | Path | None = None,
    policy: Policy | None = None,
    form: FileFormat | None = None,
    options: Options | None = None,
    asides: str | Path | None = None,
    detectors_only: bool = False,
    queries: int | None = None,
    seed: int = 0,
) -> Report:
    """`data` is JSON Lines with marked spans, or labelled queries, which get generated secrets.
    `asides` is JSON Lines with marked spans too: sentences to put beside the queries."""
    if detectors_only and asides is not None:
        raise PwcmoeError(
            "asides are measured by what is sent, and the detectors alone send nothing"
        )
    trial, options = Trial(model, policy, cores()), options or Options()
    remarks = load_asides(asides, trial.bundle.contract.language)
    examples: list[Example] | None = None
    if isinstance(data, str | Path) and has_spans(Path(data)):
        name, rows = Path(data).name, read_marked(Path(data))
        if queries is not None and 0 < queries < len(rows):
            rows = random.Random(seed).sample(rows, queries)
        texts = [row.text for row in rows]
    else:
        chosen = load_queries(data, trial.bundle, form).sample(queries, seed)
        name, examples = chosen.name, chosen.examples
        if chosen.bundle is not trial.bundle:
            trial = Trial(chosen.model, policy, cores())
        fakes = Fakes(seed, trial.bundle.contract.language)
        texts = [example.text for example in examples]
        rows = [fakes.insert(text) for text in texts]

    uplink: dict[str, Table] = {}
    if detectors_only:
        mask = device_mask(trial.bundle, policy, detectors_only=True)
        masks, answers = list(mask.many([row.text for row in rows])), None
    else:
        mask, read = trial.edge.mask, trial.read([row.text for row in rows])
        masks, answers = [query.masked for query in read], trial.answers(read, options)
        uplink = {
            "fates": fates.fates(rows, masks, answers),
            "calls": fates.calls(answers),
            "examples": fates.examples(rows, masks, answers),
            "asides": asides_table(trial, texts, examples, remarks, options, seed),
            "mask_errors": mask_errors(trial, rows, masks, examples, options.send, seed),
            "inversion": inversion(trial, rows, read, replace(options, send="all")),
            "inference": inference(trial, texts, policy or Policy(), options, seed),
        }
    tables = {
        "leakage": leakage.leakage(rows, masks, answers),
        "held_back": leakage.held_back(rows, masks),
        "swaps": leakage.swaps(rows, masks, mask, seed),
    }
    settings = {
        "data": name,
        "queries": len(rows),
        "secrets": "as marked" if examples is None else "generated and inserted",
        "mask": "detectors only" if detectors_only else "detectors and codebook",
        "model": trial.bundle.manifest.fingerprint,
        "send": None if detectors_only else send_of(trial.bundle, options.send),
        "asides": None if asides is None else Path(asides).name,
        "max_tokens": options.max_tokens,
        "max_bytes": options.budget_bytes,
        "seed": seed,
    }
    summary = _leaks(tables["leakage"].rows[-1])
    secrets = (
        "whose secrets the file marks" if examples is None else "each with made-up secrets added"
    )
    about = f"The audit followed {count(len(rows), 'query')} from {name}, {secrets}. "
    if answers is None:
        about += (
            "It tried the mask without its codebook, which no real device does, and sent nothing."
        )
    else:
        summary += f" {guessed(uplink['inference'].rows)}"
        about += columns.HOW_IT_SENDS[send_of(trial.bundle, options.send)]
        for unit, limit in {"token": options.max_tokens, "byte": options.budget_bytes}.items():
            about += "" if limit is None else f" It sends at most {count(limit, unit)}."
    return Report("Privacy audit", settings, tables | uplink, summary=summary, about=about)


def _leaks(total: Row) -> str:
    words, missed, sent = total["secret_words"], total["could_be_sent"], total["were_sent"]
    if not words:
        return "The data marks no secrets, so no leak of one could be counted."
    opening = f"Of {count(words, 'secret word')} in the test queries,"
    if not missed:
        return f"{opening} none could leave the device: the mask hid them all."
    if sent is None:
        return f"{opening} the mask missed {missed:,}, which could then leave the device."
    return f"{opening} the mask missed {missed:,}, and {sent or 'none'} of those left the device."
