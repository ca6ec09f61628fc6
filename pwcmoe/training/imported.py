"""What `train` takes from a team's assistant beside its rows, and what it says of that."""

from collections.abc import Collection, Sequence
from pathlib import Path

from pwcmoe.data import named
from pwcmoe.data.assistants.assistant import Assistant
from pwcmoe.data.assistants.finding import peek
from pwcmoe.data.assistants.terms import slot_terms
from pwcmoe.data.datasets import Example
from pwcmoe.data.records import FileFormat, is_tree
from pwcmoe.mask.languages import ENGLISH, codes
from pwcmoe.mask.slot_terms import SlotTerms
from pwcmoe.progress import log

_SHOWN = 8


def stated_settings(data: str | Path, form: FileFormat, language: str | None) -> dict[str, str]:
    """The keys of the config that an assistant's own files settle, unless the user does."""
    path, stated = Path(data), dict[str, str]()
    if data in named.NAMES or not (found := peek(path, is_tree(path), form.encoding, language)):
        return stated
    # A new project says English whatever it then holds, so that is still checked.
    if found.language in codes() and found.language != ENGLISH:
        stated["language"] = found.language
    labels = (row.cells.get("intent") for row in found.rows if isinstance(row.cells, dict))
    if found.fallback is not None and found.fallback in labels:
        stated["out_of_scope"] = found.fallback
    return stated


def take_terms(assistant: Assistant, examples: Sequence[Example], kept: bool) -> SlotTerms:
    """Says what was read and what was left out. `kept` is whether the bundle will store them."""
    terms, labels = slot_terms(assistant), {example.label for example in examples}
    own, read = terms.slots.values(), [_count(len(labels), "label")]
    synonyms = {way for each in (terms, *own) for ways in each.synonyms.values() for way in ways}
    counts = {
        "listed value": len({value for each in (terms, *own) for value in each.synonyms}),
        "synonym": len(synonyms),
        "lookup phrase": sum(len(each.lookup) for each in own),
        "regular expression": sum(len(each.patterns) for each in own),
    }
    if kept:
        read.insert(0, _count(len(examples), "row"))
        read += [f"{_count(len(own), 'slot')} ({_some(terms.slots)})"] if own else []
        read += [_count(count, noun) for noun, count in counts.items() if count]
    elif any(counts.values()):
        assistant.leave_out(
            "values, synonyms, lookup tables and regular expressions, which are not stored with "
            "--epsilon, --worlds or --for-devices"
        )
    log.info("Read %s: %s", assistant.title, ", ".join(read))
    for kind, names in assistant.left_out.items():
        log.info("Left out %s", f"{kind}: {_some(names)}" if names else kind)
    return terms


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _some(names: Collection[str]) -> str:
    more = len(names) - _SHOWN
    return ", ".join(list(names)[:_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
