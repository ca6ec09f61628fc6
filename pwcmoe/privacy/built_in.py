"""A language's cue rules and tagger: the package's own, or the copies in a bundle's edge part."""

from collections.abc import Callable
from functools import cache, cached_property

from pwcmoe.privacy.cues import Cues
from pwcmoe.privacy.languages import load_language
from pwcmoe.privacy.stored import CUES_FILE, TAGGER_FILE
from pwcmoe.privacy.tagger import Tagger


class BuiltIn:
    def __init__(self, read: Callable[[str], bytes]) -> None:
        self.read = read

    @cached_property
    def cues(self) -> Cues:
        return Cues(self.read(CUES_FILE))

    @cached_property
    def tagger(self) -> Tagger:
        return Tagger(self.read(TAGGER_FILE))


@cache
def built_in(code: str) -> BuiltIn:
    folder = load_language(code).folder
    return BuiltIn(lambda name: (folder / name).read_bytes())
