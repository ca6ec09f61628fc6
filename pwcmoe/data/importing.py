"""Read an assistant's rows for any command, and keep what it has beside them for `train`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pwcmoe.data import documents, layouts
from pwcmoe.data.columns import Column, Record

if TYPE_CHECKING:
    from pwcmoe.data.assistants.assistant import Assistant


@dataclass
class Importer:
    language: str | None = None
    """Chooses among those of an assistant that has several."""
    assistant: "Assistant | None" = None
    """Once the rows are read, the one that they came from, if any."""

    def from_tree(
        self, path: Path, encoding: str | None, columns: Sequence[Column]
    ) -> Iterator[Record]:
        """A folder or a zip."""
        # The readers take a while to load, and most commands read no document.
        from pwcmoe.data.assistants.finding import in_tree
        from pwcmoe.data.assistants.tree import open_tree

        with open_tree(path, encoding) as tree:
            self.assistant = in_tree(tree, self.language)
        return self.assistant.records(columns)

    def from_document(self, path: Path, value: Any, columns: Sequence[Column]) -> Iterator[Record]:
        from pwcmoe.data.assistants.finding import in_document
        from pwcmoe.data.assistants.tree import Document

        self.assistant = in_document(Document(path, value), self.language)
        if self.assistant is not None:
            return self.assistant.records(columns)
        return layouts.read(path, documents.only_document(path, value), columns)
