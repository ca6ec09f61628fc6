"""`evaluate` for a bundle that replies: overlap with the true replies, against the budget."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean

import sacrebleu
from rouge_score.rouge_scorer import RougeScorer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import pairwise_distances_argmin

from pwcmoe.bundle.store import Bundle
from pwcmoe.data.dialogues import Dialogue, load_dialogues
from pwcmoe.data.records import FileFormat
from pwcmoe.data.spans import has_spans, read_marked
from pwcmoe.edge.masking import device_mask
from pwcmoe.edge.options import Options
from pwcmoe.errors import PwcmoeError
from pwcmoe.hardware import cores
from pwcmoe.mask.policy import Policy
from pwcmoe.replies.edge.blanks import NAME, Blank, blanks_of
from pwcmoe.replies.edge.filling import Filler
from pwcmoe.replies.edge.reply_sender import ReplyPlan, ReplySender, Turn
from pwcmoe.replies.references import references, renumber
from pwcmoe.replies.station.hosted_replies import HostedReplies
from pwcmoe.replies.station.language_model import LanguageModel
from pwcmoe.replies.station.local_writer import LocalWriter
from pwcmoe.studies import columns
from pwcmoe.studies.phrases import count, figure, listed
from pwcmoe.studies.report import Report
from pwcmoe.studies.statistics import mean, share
from pwcmoe.studies.table import Column, Row, Table
from pwcmoe.studies.trial import send_of
from pwcmoe.training.batches import map_by_length
from pwcmoe.training.reply.blanking import Blanked, blank_dialogues

_BUDGETS = (1, 3, 6)
_BATCH = 32
_NEAREST, _COPIED = "nearest training reply", "no model is asked"
_MEASURES = {
    "rouge_l": Column("ROUGE-L", "The average over the turns. Higher is better."),
    "bleu": Column(
        "BLEU", "Another score of shared wording, from 0 to 100, that counts runs of up to 4 words."
    ),
    "names_named": Column(
        "Names kept",
        "Where the true reply has a name that the person gave, the share of replies that have it "
        "too. The station never sees a name: it writes a gap, which the device fills.",
        "%",
        blank="no name was due",
    ),
    "name_fills_right": Column(
        "Names right",
        "Of the names that the device filled in, the share that the person really gave as a name.",
        "%",
        blank="none filled in",
    ),
    "calls_percent": Column(
        "Calls",
        "The share of turns that call the station. The others are scored as empty replies.",
        "%",
        blank=_COPIED,
    ),
    "bytes": Column("Bytes sent", "The average size of a turn's words as sent.", blank=_COPIED),
    "history_bytes": Column(
        "History bytes", "The average size of the history that goes with them.", blank=_COPIED
    ),
}
_BY_BUDGET = {
    "tokens": replace(columns.MAX_TOKENS, blank=_COPIED),
    "system": Column(
        "Words chosen",
        "How the device picks the words to send. “Copied reply” uses no model: it repeats the "
        "reply to the most similar turn of the training file.",
        names={**columns.SELECTOR.names, _NEAREST: "copied reply"},
        blank="no need to choose",
    ),
    **_MEASURES,
}
_BY_PLACE = {
    "turns": Column("Turns", "Those that open a conversation, and those that come later in one."),
    "count": Column("Number", "How many there were."),
    **_MEASURES,
    "history_bytes": replace(_MEASURES["history_bytes"], shown="never"),
}


@dataclass(frozen=True)
class Case:
    """A turn as it would be sent, had every earlier reply been the true one."""

    plan: ReplyPlan
    blanks: Sequence[Blank]

    def blank(self, number: int) -> Blank | None:
        return None if (found := self.plan.blank(number)) is None else self.blanks[found - 1]

    def fill(self, written: str) -> str:
        return Filler(self.blank).add(written, last=True)


@dataclass(frozen=True)
class Truth:
    reply: str
    names: Sequence[str]
    """The names that the user has given so far."""

    @property
    def wanted(self) -> list[str]:
        return [name for name in self.names if _has(self.reply, name)]


def evaluate_replies(
    data: str | Path | None,
    bundle: Bundle,
    policy: Policy | None,
    form: FileFormat | None,
    training: str | Path | None,
    queries: int | None,
    seed: int,
) -> Report:
    bundle.check_needs_no_ledger()
    if data is None:
        raise PwcmoeError(f"{bundle.path} was trained to reply; name a file of texts and replies")
    dialogues = load_dialogues(data, form)
    blanked = blank_dialogues(dialogues, device_mask(bundle, policy))
    truths = read_truths(Path(data), dialogues, blanked)
    chosen = sorted(
        random.Random(seed).sample(range(len(truths)), min(queries or len(truths), len(truths)))
    )
    trial = ReplyTrial(bundle, LocalWriter(bundle, "cpu", cores()))
    budgets = [
        Options(max_tokens=n, select=s, seed=seed)
        for n in _BUDGETS
        for s in ("importance", "random")
    ]
    rows = [
        {"tokens": o.max_tokens or "all", "system": str(o.select) if o.max_tokens else ""}
        | trial.measure(trial.cases(blanked, o), truths, chosen)
        for o in [*budgets, Options()]
    ]
    alone = trial.with_no_history(blanked, truths, chosen, Options())
    truths = [truths[i] for i in chosen]
    if training is not None:
        nearest = nearest_replies(load_dialogues(training, form), dialogues)
        rows.append({"system": _NEAREST} | overlap([nearest[i] for i in chosen], truths))
    settings = {
        "data": Path(data).name,
        "turns": len(truths),
        "model": bundle.manifest.fingerprint,
        "revision": bundle.manifest.revision,
        "send": send_of(bundle, "needed"),
        "seed": seed,
    }
    whole = rows[len(budgets)]
    tables = {"replies": _by_budget(rows, whole), "no_history": _by_place(alone)}
    if not (has_history := any(row["turns"] == "later" for row in alone)):
        tables["replies"] = tables["replies"].without("history_bytes")
        tables["no_history"] = tables["no_history"].without(*_BY_PLACE)
    rival = "".join(
        f", where copying the most similar training reply scores {figure(row['rouge_l'])}"
        for row in rows[len(budgets) + 1 :]
    )
    history = f", and {figure(whole['history_bytes'])} more of history" * has_history
    summary = (
        f"The model's replies score {figure(whole['rouge_l'])} of 100 for wording shared with the "
        f"true replies (ROUGE-L){rival}. The device sends the station {figure(whole['bytes'])} "
        f"bytes a turn on average{history}."
    )
    about = (
        f"The model replied to {count(len(truths), 'turn')} from {Path(data).name}"
        + ", each with the true earlier replies as its history" * has_history
        + ". The scores compare wording, and cannot tell whether a reply is correct or helpful."
    )
    return Report("Evaluation of replies", settings, tables, summary=summary, about=about)


def _by_budget(rows: list[Row], whole: Row) -> Table:
    fewest = rows[0]
    finding = (
        f"ROUGE-L is {figure(fewest['rouge_l'])} with {count(fewest['tokens'], 'token')}, chosen "
        f"by importance, and {figure(whole['rouge_l'])} with no limit."
    )
    return Table("How few words are enough for a good reply?", rows, _BY_BUDGET, finding)


def _by_place(rows: list[Row]) -> Table:
    scores = listed(f"{figure(row['rouge_l'])} for {row['turns']} turns" for row in rows)
    note = (
        "Each turn is asked as if it opened a conversation, with no token limit. Only the names "
        "that it gives itself are counted."
    )
    finding = f"With no history, ROUGE-L is {scores}."
    return Table("How good is a reply with no history?", rows, _BY_PLACE, finding, note)


class ReplyTrial:
    """Turns go through the real sender and the station's reading, and are written in batches."""

    def __init__(self, bundle: Bundle, writer: LocalWriter) -> None:
        self._bundle, self._sender, self._writer = bundle, ReplySender(bundle), writer
        self._station = HostedReplies(bundle, writer)

    def cases(self, dialogues: Sequence[Sequence[Blanked]], options: Options) -> list[Case]:
        cases = []
        for dialogue in dialogues:
            history: list[Turn] = []
            blanks, numbers, earlier = list[Blank](), dict[int, int](), 0
            for turn in dialogue:
                view, own = turn.masked.view(self._bundle.codebook), blanks_of(turn.masked)
                plan = self._sender.plan(view, history, options)
                # A true reply counts every blank, and a conversation only those that were sent.
                for number, blank in plan.of_sent_blanks(view, [*enumerate(own, earlier + 1)]):
                    blanks.append(blank)
                    numbers[number] = len(blanks)
                earlier += len(own)
                if plan.reason is None:
                    reply = renumber(turn.reply, numbers.get)
                    history.append(Turn(plan.request.indices, plan.new_blanks, reply))
                cases.append(Case(plan, blanks))
        return cases

    def write(self, asked: Sequence[Case]) -> list[str]:
        """A turn that is not sent gets an empty reply."""
        sent = [case.plan.request for case in asked if case.plan.reason is None]
        prompts = [self._writer.prompt(self._station.decode(request)) for request in sent]
        written = iter(write_all(self._writer.model, prompts, self._writer.max_tokens))
        return [next(written) if case.plan.reason is None else "" for case in asked]

    def measure(self, cases: Sequence[Case], truths: Sequence[Truth], chosen: Sequence[int]) -> Row:
        asked, truths = [cases[i] for i in chosen], [truths[i] for i in chosen]
        written = self.write(asked)
        filled = [case.fill(text) for case, text in zip(asked, written, strict=True)]
        return overlap(filled, truths) | {
            "name_fills_right": share(list(_name_fills(asked, written, truths))),
            "calls_percent": 100 * fmean(case.plan.reason is None for case in asked),
            "bytes": fmean(len(case.plan.request.indices) for case in asked),
            "history_bytes": fmean(len(case.plan.history) for case in asked),
        }

    def with_no_history(
        self,
        dialogues: Sequence[Sequence[Blanked]],
        truths: Sequence[Truth],
        chosen: Sequence[int],
        options: Options,
    ) -> list[Row]:
        cases = self.cases([[turn] for turns in dialogues for turn in turns], options)
        opens = [n == 0 for turns in dialogues for n in range(len(turns))]
        own = [
            Truth(truth.reply, truth.names[0 if opens[i] else len(truths[i - 1].names) :])
            for i, truth in enumerate(truths)
        ]
        groups = {"first": [i for i in chosen if opens[i]]}
        groups["later"] = [i for i in chosen if not opens[i]]
        rows = list[Row]()
        for name, some in groups.items():
            if some:
                rows.append({"turns": name, "count": len(some), **self.measure(cases, own, some)})
                if not any(own[i].wanted for i in some):
                    rows[-1] |= {"names_named": None, "name_fills_right": None}
        return rows


def write_all(model: LanguageModel, prompts: Sequence[list[int]], max_tokens: int) -> list[str]:
    distinct, write = (
        sorted(set(map(tuple, prompts))),
        partial(model.write_all, max_tokens=max_tokens),
    )
    known = dict(zip(distinct, map_by_length(write, distinct, len, _BATCH, "Writing"), strict=True))
    return [known[tuple(prompt)] for prompt in prompts]


def read_truths(
    path: Path, dialogues: Sequence[Dialogue], blanked: Sequence[Sequence[Blanked]]
) -> list[Truth]:
    """The names are those that the file marks, or else those that the edge finds."""
    if has_spans(path):
        given = (
            [r.text[s.start : s.end] for s in r.spans if s.type == "PERSON"]
            for r in read_marked(path)
        )
    else:
        found = (blanks_of(turn.masked) for dialogue in blanked for turn in dialogue)
        given = ([name for blank in blanks if (name := blank.value(NAME))] for blanks in found)
    truths = []
    for dialogue in dialogues:
        names: list[str] = []
        for pair in dialogue:
            names = names + next(given)
            truths.append(Truth(pair.reply, names))
    return truths


def overlap(replies: Sequence[str], truths: Sequence[Truth]) -> Row:
    scorer, pairs = RougeScorer(["rougeL"]), list(zip(replies, truths, strict=True))
    named = [
        all(_has(reply, name) for name in truth.wanted) for reply, truth in pairs if truth.wanted
    ]
    return {
        "bleu": sacrebleu.corpus_bleu(replies, [[truth.reply for truth in truths]]).score,
        "rouge_l": mean([scorer.score(t.reply, reply)["rougeL"].fmeasure for reply, t in pairs]),
        "names_named": share(named),
    }


def nearest_replies(training: Sequence[Dialogue], asked: Sequence[Dialogue]) -> list[str]:
    """The reply of the training turn whose text, and the reply before it, are most alike."""

    def keys(dialogues: Sequence[Dialogue]) -> list[str]:
        befores = [before for d in dialogues for before in ["", *(pair.reply for pair in d[:-1])]]
        texts = [pair.text for dialogue in dialogues for pair in dialogue]
        return [
            re.sub(r"\w+", r"before_\g<0>", b) + f" {t}"
            for b, t in zip(befores, texts, strict=True)
        ]

    tfidf = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\w+|\S")
    known = tfidf.fit_transform(keys(training))
    replies = [pair.reply for dialogue in training for pair in dialogue]
    return [
        replies[i]
        for i in pairwise_distances_argmin(tfidf.transform(keys(asked)), known, metric="cosine")
    ]


def _name_fills(
    asked: Sequence[Case], written: Sequence[str], truths: Sequence[Truth]
) -> Iterator[bool]:
    for case, text, truth in zip(asked, written, truths, strict=True):
        for kind, number in references(text):
            blank = case.blank(number)
            if kind == NAME and blank is not None and (value := blank.value(NAME)) is not None:
                yield value.casefold() in {name.casefold() for name in truth.names}


def _has(text: str, name: str) -> bool:
    return bool(re.search(rf"\b{re.escape(name)}\b", text, re.IGNORECASE))
