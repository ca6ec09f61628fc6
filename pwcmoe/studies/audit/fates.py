"""Why each word went or stayed, and why a query made no call."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from pwcmoe.data.spans import MarkedText
from pwcmoe.edge.answer import Answer, TokenFate
from pwcmoe.mask.masked import Masked
from pwcmoe.studies.audit.leakage import REASONS
from pwcmoe.studies.marked_words import words_of
from pwcmoe.studies.phrases import figure
from pwcmoe.studies.table import Column, Row, Table

# From the nearest to the station. A word of several tokens has the first fate that any has.
_FATES = ("sent", "over_budget", "not_needed", "private")
_CALLS = {
    None: "called",
    "sure": "no call: the device was sure",
    "no_request": "no call: no word was needed",
    "all_private": "no call: every word was private",
    "budget": "no call: no word fitted the budget",
}
_EXAMPLES = 6
_MEANINGS = {
    "private": ("Private", "hidden by the mask"),
    "not_needed": (
        "Not needed",
        "public, but kept on the device, since the task did not need them or there was no call",
    ),
    "over_budget": ("Did not fit", "wanted, but past the limit on a call's size"),
    "sent": ("Sent", "sent to the station"),
}
_CALL = Column(
    "Outcome",
    "Whether the device called the station, and if not, why.",
    names={_CALLS["budget"]: "no call: no word fitted the size limit"},
)


def _fate(token: TokenFate) -> str:
    return token.why or token.fate


def _call(answer: Answer) -> str:
    reason = answer.skipped_because or answer.edge_reason
    return _CALLS.get(reason, f"failed: {reason}")


def fates(rows: Sequence[MarkedText], masks: Sequence[Masked], answers: Sequence[Answer]) -> Table:
    counts = {"secret": Counter[str](), "ordinary": Counter[str]()}
    for row, masked, answer in zip(rows, masks, answers, strict=True):
        for word in words_of(row, masked.query):
            found = (_fate(answer.tokens[i]) for i in word.tokens)
            fate = min(found, key=_FATES.index, default="private")
            counts["ordinary" if word.secret is None else "secret"][fate] += 1
    table: list[Row] = [
        {"words": kind, "count": total, **{f: 100 * own[f] / total for f in reversed(_FATES)}}
        for kind, own in counts.items()
        if (total := own.total())
    ]
    defined = {
        "words": Column(
            "Words",
            "The words of the secrets, and all the others.",
            names={"secret": "Secret", "ordinary": "Other"},
        ),
        "count": Column("Number", "How many there were."),
        **{
            fate: Column(heading, f"The share that were {meaning}.", "%")
            for fate, (heading, meaning) in _MEANINGS.items()
        },
    }
    sent, words = (
        sum(own["sent"] for own in counts.values()),
        sum(map(Counter.total, counts.values())),
    )
    finding = f"{100 * sent / max(words, 1):.1f}% of all {words:,} words left the device."
    unused = [] if any(own["over_budget"] for own in counts.values()) else ["over_budget"]
    return Table("What became of each word?", table, defined, finding).without(*unused)


def calls(answers: Sequence[Answer]) -> Table:
    counts = Counter(map(_call, answers))
    table: list[Row] = [
        {"call": name, "queries": counts[name], "percent": 100 * counts[name] / len(answers)}
        for name in dict.fromkeys([*_CALLS.values(), *counts])
    ]
    defined = {
        "call": _CALL,
        "queries": Column("Queries", "How many had that outcome."),
        "percent": Column("Share", "The same, as a share of all queries.", "%"),
    }
    finding = (
        f"It was called for {figure(table[0]['percent'])}% of the queries. With no call, nothing "
        "at all leaves the device."
    )
    return Table("How often was the station called?", table, defined, finding)


def examples(
    rows: Sequence[MarkedText], masks: Sequence[Masked], answers: Sequence[Answer]
) -> Table:
    """Half of them are queries that called, if so many did."""
    called = [i for i, answer in enumerate(answers) if answer.uplink][: _EXAMPLES // 2]
    table = list[Row]()
    for i in sorted([*dict.fromkeys([*called, *range(len(rows))])][:_EXAMPLES]):
        query, words = masks[i].query, {fate: list[str]() for fate in reversed(_FATES)}
        marked = {t: s.type for s in rows[i].spans for t in query.tokens_in_text(s.start, s.end)}
        for t, (token, fate) in enumerate(zip(query.tokens, answers[i].tokens, strict=True)):
            kind = marked.get(t) or masks[i].types[t]
            words[_fate(fate)].append(f"[{kind}]" if kind else token.word)
        words["private"] = [kind for kind, _ in groupby(words["private"])]
        cells = {fate: " ".join(own) for fate, own in words.items()}
        table.append({"query": i + 1, **cells, "call": _call(answers[i])})
    defined = {
        "query": Column("Query", "Its number among the audited queries."),
        "call": _CALL,
        **{
            fate: Column(heading, f"Its words that were {meaning}.", blank="none")
            for fate, (heading, meaning) in reversed(_MEANINGS.items())
        },
    }
    shown = " ".join(str(row["private"]) for row in table)
    note = "Secrets and private words are shown only by their kind, in square brackets."
    note += "".join(f" [{kind}] is {why}." for kind, why in REASONS.items() if f"[{kind}]" in shown)
    return Table("What does that look like for one query?", table, defined, note=note)
