"""Print results for people. What a user typed is shown as text, never as markup or controls."""

import json
import sys
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pwcmoe.display import printable

if TYPE_CHECKING:
    from pwcmoe.edge.answer import Answer
    from pwcmoe.replies.edge.conversation import Reply
    from pwcmoe.studies.report import Report

_PIPE_COLUMNS = 160
_MARKS = {"private": "[{}]", "sent": "<{}>", "over_budget": "{{{}}}"}
_KEY = {
    "private": "[private]",
    "sent": "<sent>",
    "over_budget": "{over the budget}",
    "not_needed": "not needed",
    "offline": "kept, with no link",
}
_NO_CALL = {
    "sure": "no call, since it is sure",
    "no_request": "no call, since no word of a request can be sent",
    "all_private": "no call, since every word is private",
    "follow_up": "no call for a follow-up",
    "budget": "no call, since no word fits the budget",
}
_SPENT = "the privacy budget is spent, so the public model answered"
LEGEND = "  ".join(mark for fate, mark in _KEY.items() if fate != "offline")


def print_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def marked(text: str, answer: "Answer | Reply") -> str:
    """The query with each run of tokens marked by its fate."""
    runs: list[tuple[int, int, str]] = []
    for token in answer.tokens:
        fate: str = token.why or token.fate
        joins = bool(runs) and runs[-1][2] == fate
        runs.append((runs.pop()[0] if joins else token.start, token.end, fate))
    parts, position = [], 0
    for start, end, fate in runs:
        parts += [text[position:start], _MARKS.get(fate, "{}").format(text[start:end])]
        position = end
    return printable("".join(parts))


def key(answer: "Answer") -> list[str]:
    """What the marks of this answer mean."""
    fates = {token.why or token.fate for token in answer.tokens}
    marks = [mark for fate, mark in _KEY.items() if fate in fates]
    return [f"Key: {'  '.join(marks)}"] if marks else []


def requests(text: str, answer: "Answer") -> list[str]:
    """One alone is the answer's own label."""
    return [
        printable(
            f"request {n}: {each.label} ({each.confidence:.0%}): {text[each.start : each.end]}"
        )
        for n, each in enumerate(answer.requests, 1)
        if len(answer.requests) > 1
    ]


def _past_the_limit(answer: "Answer | Reply", blanks: int = 0) -> str:
    from pwcmoe.wire.uplink import MAX_TOKENS

    unsent = sum(token.why == "over_budget" for token in answer.tokens)
    if unsent and sum(token.fate == "sent" for token in answer.tokens) + blanks >= MAX_TOKENS:
        return f"a request holds {MAX_TOKENS} tokens, so {unsent:,} more were not sent"
    return ""


def summary(answer: "Answer") -> str:
    doubt = ", unsure" if answer.unsure else ""
    how = f"with the station, {len(answer.uplink):,} bytes up and {answer.downlink_bytes} down"
    if answer.public_model:
        how += f"; {_SPENT}"
    if answer.edge_reason:
        reason = answer.skipped_because or answer.edge_reason
        how = f"by the edge alone: {answer.edge_detail or _NO_CALL.get(reason, reason)}"
    if unsent := _past_the_limit(answer):
        how += f"; {unsent}"
    return printable(f"{answer.label} ({answer.confidence:.0%}{doubt}), {how}")


def slots(answer: "Answer") -> list[str]:
    lines = []
    for slot in answer.slots:
        name = f"{slot.name} ({slot.role})" if slot.role else slot.name
        meant = " ".join(str(part) for part in (slot.resolved, slot.unit) if part is not None)
        is_news = slot.resolved is not None and meant != slot.value
        lines.append(printable(f"{name}: {slot.value}" + f" = {meant}" * is_news))
    return lines


def print_piece(text: str) -> None:
    print(*map(printable, text.split("\n")), sep="\n", end="", flush=True)


def remarks(reply: "Reply") -> str:
    """What to print after a reply's text."""
    notes = [_SPENT] if reply.public_model else []
    if reply.approved_for is not None:
        notes.append(f"approved for {reply.approved_for}")
    # A reply's request also holds a blank for each private run.
    blanks = sum(fate == "private" for fate, _ in groupby(token.fate for token in reply.tokens))
    if unsent := _past_the_limit(reply, blanks):
        notes.append(unsent)
    if not reply.complete:
        state = "incomplete" if reply.reply else "no reply"
        notes.append(f"{state}: {reply.edge_detail or reply.edge_reason}")
    return printable(f" ({'; '.join(notes)})"[not reply.reply :]) if notes else ""


def print_report(report: "Report", as_json: bool, out: Path | None) -> None:
    from pwcmoe.progress import log
    from pwcmoe.studies import terminal

    if out is not None:
        log.info("Wrote %s", report.write(out))
    if as_json:
        print_json(report.to_json())
    else:
        terminal.print_report(report, None if sys.stdout.isatty() else _PIPE_COLUMNS)
