"""Why each word went or stayed, and why a query made no call."""

from collections import Counter
from collections.abc import Sequence

from pwcmoe.data.spans import MarkedText
from pwcmoe.edge.answer import Answer, TokenFate
from pwcmoe.mask.masked import Masked
from pwcmoe.studies.marked_words import words_of
from pwcmoe.studies.report import Row, Table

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
    return Table("What became of each word, in %", table)


def calls(answers: Sequence[Answer]) -> Table:
    counts = Counter(map(_call, answers))
    table: list[Row] = [
        {"call": name, "queries": counts[name], "percent": 100 * counts[name] / len(answers)}
        for name in dict.fromkeys([*_CALLS.values(), *counts])
    ]
    return Table("Whether the station was called", table)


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
        cells = {fate: " ".join(own) for fate, own in words.items()}
        table.append({"query": i + 1, **cells, "call": _call(answers[i])})
    return Table("Some queries, word by word", table, "A secret or private word shows as its type.")
