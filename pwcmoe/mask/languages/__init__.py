"""All that depends on the language is data, in one folder for each. See docs/languages.md."""

import tomllib
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pwcmoe.errors import PwcmoeError

KINDS = ("word", "first", "last", "topic", "rare", "person", "place")
LISTED = KINDS[:3]
"""The kinds that start a codebook: ordinary words, some of them first or last names too."""
PROPER = KINDS[-2:]
GROUPS = 240


class Entry(NamedTuple):
    zipf: float
    """The logarithm of how often it is among a billion words."""
    kind: str
    group: int
    """Words of like meaning share one."""


def read_word_list(text: str) -> dict[str, Entry]:
    """Commonest first."""
    rows = (line.split("\t") for line in text.splitlines() if not line.startswith("#"))
    return {word: Entry(float(zipf), kind, int(group)) for word, zipf, kind, group in rows}


ENGLISH = "en"
FOLDER = Path(__file__).parent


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

    @cached_property
    def talk(self) -> dict[str, list[str]]:
        """What training puts around a request, by its key in `talk/frames.toml` or its file."""
        kinds: dict[str, list[str]] = tomllib.loads(self.read("talk/frames.toml"))
        for path in sorted(self.folder.glob("talk/*.txt")):
            lines = path.read_text("utf-8").splitlines()
            kinds[path.stem] = [line for line in lines if line and line[0] != "#"]
        return kinds

    @property
    def credit(self) -> str:
        """What the word list says of its source, above the line that names its columns."""
        lines = [line[2:] for line in self.read("words.tsv").splitlines() if line.startswith("# ")]
        return " ".join(lines[:-1])

    def kind(self, word: str) -> str | None:
        entry = self.words.get(word) or self.words.get(word.removesuffix("'s"))
        return entry.kind if entry else None


def codes() -> list[str]:
    return sorted(path.parent.name for path in FOLDER.glob("*/language.toml"))


@cache
def load_language(code: str) -> Language:
    if code not in codes():
        raise PwcmoeError(f"unknown language '{code}'; choose from {', '.join(codes())}")
    return Language(FOLDER / code)
