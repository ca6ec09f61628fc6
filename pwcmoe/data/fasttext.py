"""fastText's format: `__label__NAME` and the text on one line."""

import re
from collections.abc import Iterable, Iterator, Sequence

from pwcmoe.data.columns import SEVERAL_LABELS, Column, Record, from_object

# fastText's own scripts leave a comma between the label and the text.
_LABEL = re.compile(r"(?<!\S)__label__(\S*[^\s,])(?:,| ,)?(?:\s+|$)")


def is_fasttext(line: str) -> bool:
    words = line.split()
    return any(re.fullmatch(r'__label__[^,;|"]+,?', word) for word in words[:1] + words[-1:])


def read(lines: Iterable[str], columns: Sequence[Column]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        labels = set(_LABEL.findall(line))
        if len(labels) > 1 and any(column.role == "label" for column in columns):
            yield Record(number, problem=SEVERAL_LABELS)
        elif line.strip():
            row = {"text": _LABEL.sub("", line).strip(), "label": min(labels, default="")}
            yield from_object(number, row, columns)
