"""The words that prose may send, and how far a capital makes each a name."""

import re
import tomllib
from collections import defaultdict
from enum import IntEnum
from functools import cache

from pwcmoe.mask.languages import ENGLISH, PROPER, codes, load_language

WORDS_FILE, SETS_FILE = "prose_words.txt", "prose.toml"
_NO_NAMES = ("terms", "headings", "generic", "titles")
_ALWAYS_LISTED = (*_NO_NAMES, "grammar", "leads", "calendar", "roles")
_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CLITIC = re.compile(r"'(?:s|ll|d|ve|re)\Z")


class Kind(IntEnum):
    """Each is likelier to be a name than the one before."""

    MARK = 0
    ORDINARY = 1
    SURNAME = 2
    """A few people are called so: "strong", "price"."""
    RARE = 3
    """A short word that is seldom used, or slang or jargon that no dictionary has."""
    BRAND = 4
    """It often has a capital, as "apple" and "target" do."""
    NAMESAKE = 5
    """People are called so: "bill", "rose"."""
    UNLISTED = 6
    NUMBER = 7


class Vocabulary:
    """English, which prompts in any language draw on, and the bundle's own language."""

    def __init__(self, code: str) -> None:
        # A bundle may be of a language that the package lacks. All of its words are then private.
        english, own = load_language(ENGLISH), load_language(code if code in codes() else ENGLISH)
        self.sets: dict[str, frozenset[str]] = defaultdict(frozenset)
        for language in (each for each in (english, own) if (each.folder / SETS_FILE).exists()):
            for name, words in tomllib.loads(language.read(SETS_FILE)).items():
                self.sets[name] |= frozenset(words.casefold().split())
        for name in ("roles", "headings"):
            self.sets[name] |= {f"{word}s" for word in self.sets[name]}
        parts = re.split(r"^\[(\w+)\]$", english.read(WORDS_FILE), flags=re.MULTILINE)
        sections = dict(zip(parts[1::2], map(str.split, parts[2::2]), strict=True))
        self.people, self.places = set(sections.pop("people")), set(sections.pop("places"))
        self.kinds: dict[str, Kind] = {}
        for name, listed in sections.items():
            self.kinds |= dict.fromkeys(listed, Kind[name.upper()])
        self.sets["plain"] = frozenset().union(*(self.sets[name] for name in _NO_NAMES))
        self.capital_nouns: bool = own.settings["capital_nouns"]
        if own is not english:
            lines = own.read("dictionary.txt").splitlines()
            self.kinds |= {line: Kind.ORDINARY for line in lines if not line.startswith("#")}
            for word, entry in own.words.items():
                if entry.kind in PROPER:
                    self.kinds.pop(word, None)
                    (self.people if entry.kind == "person" else self.places).add(word)
                elif entry.kind != "rare":
                    is_name = entry.kind in ("first", "last")
                    self.kinds[word] = Kind.NAMESAKE if is_name else Kind.ORDINARY
        for word in self.sets["companies"]:
            self.kinds.pop(word, None)
        for name in _ALWAYS_LISTED:
            self.kinds |= dict.fromkeys(self.sets[name], Kind.ORDINARY)
        self.kinds |= dict.fromkeys("abcdefghijklmnopqrstuvwxyz", Kind.ORDINARY)
        self.kinds |= dict.fromkeys(self.sets["months"], Kind.NAMESAKE)
        self.kinds |= dict.fromkeys("!\"#$%&'()*+,-./:;<=>?@[\\]^_{|}~", Kind.MARK)

    def guess(self, cased: str) -> Kind:
        """The kind of a token that is not listed as it stands."""
        if not cased[0].isalnum():
            # NFKC makes letters of some signs, such as those in circles and squares.
            return Kind.UNLISTED if any(map(str.isalnum, cased)) else Kind.MARK
        if not cased.isalpha():
            if any(map(str.isnumeric, cased)):
                return Kind.NUMBER
            return self.kinds.get(stem(cased.casefold()), Kind.UNLISTED)
        if cased.isascii() and not cased[1:].islower():
            # An identifier in code, as getUserName and KeyError are and BlueRiver is not.
            parts = _PARTS.findall(cased)
            is_code = cased[0].islower() and len(parts[0]) > 1
            if is_code or parts[-1] in ("Error", "Exception"):
                kinds = (self.kinds.get(part.lower(), Kind.UNLISTED) for part in parts)
                return Kind.ORDINARY if max(kinds) < Kind.UNLISTED else Kind.UNLISTED
        # Only a letter of an alphabet says little by itself.
        return Kind.ORDINARY if len(cased) == 1 and "α" <= cased <= "ω" else Kind.UNLISTED


def stem(word: str) -> str:
    """Without a possessive or a shortened verb."""
    return _CLITIC.sub("", word) if "'" in word else word


@cache
def vocabulary(code: str) -> Vocabulary:
    return Vocabulary(code)
