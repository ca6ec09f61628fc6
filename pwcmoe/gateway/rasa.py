"""An answer in the form of Rasa's parse results."""

import json
import re
from typing import Any

from pwcmoe.edge.answer import Answer
from pwcmoe.edge.slots import Slot

FALLBACK = "nlu_fallback"
_EXTRACTOR = "pwcmoe"
# What a button sends: `/intent`, or `/intent{"entity": "value"}`.
_COMMAND = re.compile(r"/([\w./-]+)(?:@(\d{1,9}(?:\.\d+)?))?\s*(\{.*\})?", re.DOTALL)


def without_a_model(text: str) -> dict[str, Any] | None:
    """The result for what is no query: an empty text, or a button's command.

    Rasa leaves both to its parser.
    """
    if not text.strip():
        return _result(text, [], [])
    if (command := _COMMAND.fullmatch(text.strip())) is None:
        return None
    try:
        given = json.loads(command[3] or "{}", parse_constant=str)
    except (ValueError, RecursionError):
        given = {}
    start = text.find("{")
    entities = [
        {"entity": name, "start": start, "end": len(text.rstrip()), "value": value}
        for name, values in given.items()
        for value in (values if isinstance(values, list) else [values])
    ]
    return _result(text, [(command[1], min(float(command[2] or 1), 1.0))], entities)


def parse_result(text: str, answer: Answer, threshold: float) -> dict[str, Any]:
    """`threshold` is the confidence that Rasa gives its fallback."""
    labels = {each.label: each.confidence for each in answer.ranking}
    # The retrieval intent `faq/fees` is the intent `faq`, and a choice among its responses.
    intents: dict[str, float] = {}
    for label, confidence in labels.items():
        intent = label.partition("/")[0]
        intents[intent] = min(intents.get(intent, 0.0) + confidence, 1.0)
    best, *others = intents.items()
    ranking = [best, *sorted(others, key=lambda each: -each[1])]
    if answer.unsure:
        ranking = [(FALLBACK, threshold), *(each for each in ranking if each[0] != FALLBACK)]
    result = _result(text, ranking, [_entity(slot) for slot in answer.slots])
    result["text_tokens"] = [[token.start, token.end] for token in answer.tokens]
    if "/" in answer.label:
        result["response_selector"] = _selected(answer.label, labels)
    own = {"answered_by": answer.answered_by, "uplink": answer.uplink.hex()}
    return result | {"pwcmoe": own | {"requests": [each.to_json() for each in answer.requests]}}


def _result(
    text: str, ranking: list[tuple[str, float]], entities: list[dict[str, Any]]
) -> dict[str, Any]:
    intents = [{"name": name, "confidence": confidence} for name, confidence in ranking]
    best = intents[0] if intents else {"name": None, "confidence": 0.0}
    return {"text": text, "intent": best, "entities": entities, "intent_ranking": intents}


def _entity(slot: Slot) -> dict[str, Any]:
    """A credential has its value too: the result repeats the whole text to the one who sent it."""
    entity = {
        "entity": slot.name,
        "start": slot.start,
        "end": slot.end,
        # A PIN's leading zeros are part of it.
        "value": slot.value if slot.resolved is None or slot.credential else slot.resolved,
        "text": slot.value,
        "extractor": _EXTRACTOR,
        "additional_info": {"type": slot.type, "unit": slot.unit},
    }
    return entity if slot.role is None else entity | {"role": slot.role}


def _selected(label: str, labels: dict[str, float]) -> dict[str, Any]:
    intent = label.partition("/")[0]
    ranking = [
        {"intent_response_key": name, "confidence": confidence}
        for name, confidence in labels.items()
        if name.startswith(f"{intent}/")
    ]
    response = ranking[0] | {"utter_action": f"utter_{label}"}
    return {"all_retrieval_intents": [intent], intent: {"response": response, "ranking": ranking}}
