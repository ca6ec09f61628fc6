"""All that depends on the language is data, in one folder for each. See docs/languages.md."""

import tomllib
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pwcmoe.errors import PwcmoeError
from pwcmoe.privacy.word_list import Entry, read_word_list

ENGLISH = "en"
_HERE = Path(__file__).parent


class Language:
    def __init__(self, folder: Path) -> None:
        self.code, self.folder = folder.name, folder
        self.settings: dict[str, Any] = tomllib.loads(self.read("language.toml"))
        self.name: str = self.settings["name"]

    def read(self, name: str) -> str:
        return (self.folder / name).read_text("utf-8")

    @cached_property
    def words(self) -> dict[str, Entry]:
        return read_word_list(self.read("words.tsv"))

    @property
    def credit(self) -> str:
        """What the word list says of its source, above the line that names its columns."""
        lines = [line[2:] for line in self.read("words.tsv").splitlines() if line.startswith("# ")]
        return " ".join(lines[:-1])

    def kind(self, word: str) -> str | None:
        entry = self.words.get(word) or self.words.get(word.removesuffix("'s"))
        return entry.kind if entry else None


def codes() -> list[str]:
    return sorted(path.parent.name for path in _HERE.glob("*/language.toml"))


@cache
def load_language(code: str) -> Language:
    if code not in codes():
        raise PwcmoeError(f"unknown language '{code}'; choose from {', '.join(codes())}")
    return Language(_HERE / code)
