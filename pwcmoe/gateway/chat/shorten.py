"""Shorten a prompt to a budget of bytes. It reads the prose view alone, after the blanks are in."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from pwcmoe.errors import QueryError
from pwcmoe.gateway.chat.importance import Relevance, is_request, is_rule
from pwcmoe.gateway.chat.passages import GAP, Passage, cut

_INSTRUCTING = ("system", "developer")
_NEAR_AN_END = 3
"""A request stands within so many sentences of an end of its message, or of another request there.
One further in is likelier to be part of a pasted text."""
# What a passage is worth, beside the overlap of its sentence with the question.
_OWN, _BEFORE, _AFTER, _ANSWER, _SUBSTANCE, _RECENT, _SYSTEM = 0.3, 0.2, 0.1, 0.1, 0.1, 0.3, 0.5


class Text(NamedTuple):
    role: str
    text: str


_Path = tuple[tuple[Passage, int], ...]
"""The way from a message to one of its passages: each passage on it, and which part comes next."""


@dataclass(frozen=True, slots=True)
class _Sentence:
    """Or a line of code, or a JSON value."""

    message: int
    paths: list[_Path]
    clauses: list[str]
    is_prose: bool

    @property
    def text(self) -> str:
        return "".join(self.clauses)


def _utf8_bytes(text: str) -> int:
    return len(text.encode("utf-8", "surrogatepass"))


def shorten(
    texts: Sequence[Text], max_bytes: int, size: Callable[[str], int] = _utf8_bytes
) -> list[str]:
    """What is left of each text, which may be nothing. `size` must add up over a text's pieces."""
    if sum(size(text) for _, text in texts) <= max_bytes:
        return [text for _, text in texts]
    messages = [cut(text) for _, text in texts]
    sentences = [list(_sentences(n, message)) for n, message in enumerate(messages)]
    asking = max((n for n, (role, _) in enumerate(texts) if role == "user"), default=-1)
    question = _question(sentences[asking]) if asking >= 0 else []
    systems = (own for (role, _), own in zip(texts, sentences, strict=True) if role in _INSTRUCTING)
    needed = [*question, *(sentence for own in systems for sentence in _instructions(own))]
    used = 0
    for path in (path for sentence in needed for path in sentence.paths):
        used += _cost(path, size)
        _keep(path)
    if used > max_bytes:
        raise QueryError(
            f"the question and the instructions need {used:,} bytes, and the budget is "
            f"{max_bytes:,}; shorten them, or raise --max-bytes"
        )
    taken = set(map(id, needed))
    others = [sentence for own in sentences for sentence in own if id(sentence) not in taken]
    for path in _ranked(others, " ".join(sentence.text for sentence in question), texts):
        if used + (cost := _cost(path, size)) <= max_bytes:
            used += cost
            _keep(path)
    return [message.written() if message.kept else "" for message in messages]


def _paths(passage: Passage, above: _Path = ()) -> Iterator[tuple[_Path, Passage]]:
    for n, part in enumerate(passage.parts):
        path = (*above, (passage, n))
        yield from _paths(part, path) if part.parts else [(path, part)]


def _sentences(number: int, message: Passage) -> Iterator[_Sentence]:
    def sentence_of(found: tuple[_Path, Passage]) -> object:
        return found[1].sentence if found[1].sentence >= 0 else found[1]

    for key, group in groupby(_paths(message), sentence_of):
        paths, clauses = zip(*group, strict=True)
        yield _Sentence(number, list(paths), [c.text for c in clauses], isinstance(key, int))


def _question(sentences: Sequence[_Sentence]) -> list[_Sentence]:
    """The requests at either end of the last message of the user, or else its two ends."""
    prose = [sentence for sentence in sentences if sentence.is_prose and sentence.text.strip()]
    found = set()
    for order in (range(len(prose)), range(len(prose))[::-1]):
        others = 0
        for n in order:
            if is_request(prose[n].text):
                found.add(n)
            elif (others := others + 1) >= _NEAR_AN_END:
                break
    if not found:
        found = {n for n in (0, len(prose) - 1) if prose and len(prose[n].clauses) < 3}
    return [prose[n] for n in sorted(found)]


def _instructions(sentences: Sequence[_Sentence]) -> list[_Sentence]:
    return [s for n, s in enumerate(sentences) if s.is_prose and (n == 0 or is_rule(s.text))]


def _ranked(sentences: Sequence[_Sentence], question: str, texts: Sequence[Text]) -> list[_Path]:
    """Best first, and in their own order where they are worth the same."""
    relevance = Relevance(question, [sentence.text for sentence in sentences])
    overlaps = [relevance.overlap(sentence.text) for sentence in sentences]
    worths = []
    for n, sentence in enumerate(sentences):
        worth = overlaps[n]
        # What a sentence speaks of is often named only in the one beside it.
        for beside, weight in ((n - 1, _BEFORE), (n + 1, _AFTER)):
            if 0 <= beside < len(sentences) and sentences[beside].message == sentence.message:
                worth += weight * overlaps[beside]
        is_system = texts[sentence.message].role in _INSTRUCTING
        worth += _SYSTEM if is_system else _RECENT / (len(texts) - sentence.message)
        worth += _SUBSTANCE * relevance.substance(sentence.text)
        for path, clause in zip(sentence.paths, sentence.clauses, strict=True):
            own = _OWN * relevance.overlap(clause) + _ANSWER * relevance.could_answer(clause)
            worths.append((worth + own, path))
    return [path for _, path in sorted(worths, key=lambda pair: -pair[0])]


def _cost(path: _Path, size: Callable[[str], int]) -> int:
    """The bytes that keeping a passage adds, with what encloses it and the gaps beside it."""
    cost = 0
    for passage, n in path:
        parts = passage.parts
        if not passage.kept:
            cost += size(passage.text + passage.closing) + (-1 if passage.is_json else size(GAP))
        if parts[n].kept:
            continue
        if passage.is_json:
            cost += 1
        else:
            open_sides = sum(0 <= m < len(parts) and not parts[m].kept for m in (n - 1, n + 1))
            cost += (open_sides - 1) * size(GAP)
    return cost + size(parts[n].text + parts[n].closing)


def _keep(path: _Path) -> None:
    for passage, n in path:
        passage.kept = passage.parts[n].kept = True
