"""An assistant's slot types, as the terms that a bundle's edge keeps."""

from collections.abc import Iterable

from pwcmoe.data.assistants.assistant import Assistant, SlotType, built_in_type
from pwcmoe.mask.pattern_size import check_pattern
from pwcmoe.mask.slot_terms import MAX_PHRASE_TOKENS, SlotTerms, Terms, is_phrase


def slot_terms(assistant: Assistant) -> SlotTerms:
    """What cannot be used is added to the assistant's `left_out`."""
    used = {name for names in assistant.slots.values() for name in names}
    if unused := [name for name in assistant.types if name not in used]:
        assistant.leave_out("types that no slot has", *unused)
    return SlotTerms(
        synonyms=_synonyms(assistant, "synonyms", assistant.synonyms),
        slots={slot: _terms(assistant, slot) for slot in sorted(assistant.slots)},
    )


def _terms(assistant: Assistant, slot: str) -> Terms:
    joined, built_in = SlotType(), set()
    for name in assistant.slots[slot]:
        own = assistant.types.get(name)
        # Alexa's own types can be extended.
        if own is None or name.startswith("AMAZON."):
            built_in.add(built_in_type(name).get("value"))
        for value, ways in own.values.items() if own else ():
            joined.add(value, ways)
        joined.lookup += own.lookup if own else []
        joined.patterns += own.patterns if own else []
    built_in.discard(None)
    return Terms(
        type=built_in.pop() if len(built_in) == 1 else None,
        synonyms=_synonyms(assistant, slot, joined),
        lookup=_phrases(assistant, slot, joined.lookup),
        patterns=tuple(p for p in dict.fromkeys(joined.patterns) if _compiles(assistant, slot, p)),
    )


def _synonyms(assistant: Assistant, slot: str, listed: SlotType) -> dict[str, tuple[str, ...]]:
    values = _phrases(assistant, slot, listed.values)
    return {value: _phrases(assistant, slot, listed.values[value]) for value in values}


def _phrases(assistant: Assistant, slot: str, entries: Iterable[str]) -> tuple[str, ...]:
    listed = dict.fromkeys(filter(None, entries))
    if len(usable := tuple(filter(is_phrase, listed))) < len(listed):
        assistant.leave_out(f"entries with no word or over {MAX_PHRASE_TOKENS}, of", slot)
    return usable


def _compiles(assistant: Assistant, slot: str, pattern: str) -> bool:
    try:
        check_pattern(f"one of '{slot}'", pattern)
    except ValueError as error:
        assistant.leave_out("regular expressions", str(error))
        return False
    return True
