"""The answers that a Rasa file or an intents.json gives for its labels."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pwcmoe.data import documents
from pwcmoe.data.columns import LABEL_NAMES, Column
from pwcmoe.data.records import open_lines
from pwcmoe.data.tables import cell_text
from pwcmoe.errors import PwcmoeError

_LABEL = Column("label", None, LABEL_NAMES)


def load_responses(path: str | Path, encoding: str | None = None) -> dict[str, tuple[str, ...]]:
    """Each label's answers, as they were written. A file that has none gives an empty mapping.

    Rasa's `utter_NAME` answers the label NAME. An answer with no text, or that holds only on a
    condition or a channel, is left out.
    """
    path = Path(path)
    is_yaml = path.suffix.lower() in documents.YAML_SUFFIXES
    if not is_yaml and path.suffix.lower() != ".json":
        return {}
    with open_lines(path, encoding) as lines:
        document = (documents.parse_yaml if is_yaml else documents.parse_json)(path, lines)
    responses: dict[str, tuple[str, ...]] = {}
    for name, answers in _listed(document):
        label = " ".join(name.split())
        if texts := tuple(_texts(path, label, answers)):
            responses[label] = responses.get(label, ()) + texts
    return responses


def _listed(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        for member in value:
            yield from _listed(member)
    elif isinstance(value, dict):
        keys, answers = list(value), value.get("responses", value.get("response"))
        labels = [value[keys[i]] for i in _LABEL.find(keys)] or [value.get("name")]
        if answers is not None and isinstance(labels[0], str | int | float):
            yield cell_text(labels[0]), answers
        elif isinstance(answers, dict):
            yield from ((name.removeprefix("utter_"), texts) for name, texts in answers.items())
        else:
            for name, member in value.items():
                named = isinstance(member, dict) and isinstance(member.get("responses"), list)
                yield from _listed({"name": name} | member if named else member)


def _texts(path: Path, label: str, answers: Any) -> Iterator[str]:
    for answer in answers if isinstance(answers, list) else [answers]:
        if isinstance(answer, dict):
            general = "condition" not in answer and "channel" not in answer
            answer = answer.get("text", "") if general else ""
        if not isinstance(answer, str):
            raise PwcmoeError(f"{path}: a response for '{label}' is not text")
        if answer.strip():
            yield answer.strip()
