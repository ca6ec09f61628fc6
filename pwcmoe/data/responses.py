"""Approved answers by label, from a Rasa file, an intents.json or a table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pwcmoe.data import documents
from pwcmoe.data.columns import LABEL_NAMES, REPLY_NAMES, Column
from pwcmoe.data.records import open_lines, read_columns
from pwcmoe.data.tables import cell_text
from pwcmoe.errors import PwcmoeError

_LABEL = Column("label", None, LABEL_NAMES, flag=False)
_REPLY = Column("response", None, REPLY_NAMES, flag=False)


def load_responses(path: str | Path) -> dict[str, tuple[str, ...]]:
    """Each label's answers, as they were written.

    Rasa's `utter_NAME` answers the label NAME. An answer with no text, or that holds only on a
    condition or a channel, is left out.
    """
    path, responses = Path(path), dict[str, tuple[str, ...]]()
    for name, answers in _in_document(path) or _in_table(path):
        label = " ".join(name.split()).removeprefix("utter_")
        if texts := tuple(_texts(path, label, answers)):
            responses[label] = responses.get(label, ()) + texts
    return responses


def _in_document(path: Path) -> list[tuple[str, Any]]:
    is_yaml = path.suffix.lower() in documents.YAML_SUFFIXES
    if not is_yaml and path.suffix.lower() != ".json":
        return []
    with open_lines(path, None) as lines:
        document = (documents.parse_yaml if is_yaml else documents.parse_json)(path, lines)
    return list(_listed(document))


def _in_table(path: Path) -> Iterator[tuple[str, Any]]:
    for record in read_columns(path, [_LABEL, _REPLY], None, plain_text=False):
        if record.problem:
            raise PwcmoeError(f"{path}, row {record.row}: {record.problem}")
        label, text = record.fields
        if text.strip() and not label.strip():
            raise PwcmoeError(f"{path}, row {record.row}: a response with no label")
        yield label, text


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
            yield from answers.items()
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
            yield "\n".join(answer.strip().splitlines())
