"""Shorten a prompt to a budget of bytes. It reads the prose view alone, after the blanks are in."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from pwcmoe.errors import QueryError
from pwcmoe.gateway.chat.importance import Relevance, is_request, is_rule
from pwcmoe.gateway.chat.passages import GAP, Passage, cut, part_of

_INSTRUCTING = ("system", "developer")
_LEAST_PART = 30
"""In bytes. Less of a clause is not worth sending."""
_LONG_PARAGRAPH, _OTHERS_BETWEEN = 300, 3
# What a passage is worth, beside the overlap of its sentence with the question.
_OWN, _BEFORE, _AFTER, _ANSWER, _SUBSTANCE, _RECENT, _SYSTEM = 0.3, 0.12, 0.03, 0.25, 0.2, 0.3, 0.5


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
    def paragraph(self) -> Passage:
        return self.paths[0][-1][0]

    @property
    def labelled(self) -> str:
        """With its paragraph's label, such as "Question:", if it is the first there."""
        return self.paragraph.text * (self.paths[0][-1][1] == 0) + self.text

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
        elif max_bytes - used >= _LEAST_PART and _keep_part(path, max_bytes - used - cost, size):
            break
    return [message.written().replace(2 * GAP, GAP) if message.kept else "" for message in messages]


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
    """The requests at either end of the user's last message, or else its two ends. One that stands
    further in, or inside a long paragraph, is likelier to be part of a pasted text."""
    prose = [sentence for sentence in sentences if sentence.is_prose and sentence.text.strip()]
    lengths = Counter[Passage]()
    for sentence in prose:
        lengths[sentence.paragraph] += len(sentence.text)
    found = set[int]()
    for order in (range(len(prose))[::-1], range(len(prose))):
        others = 0
        for n in order:
            is_long = lengths[prose[n].paragraph] > _LONG_PARAGRAPH
            is_outer = prose[n].paragraph is prose[order[0]].paragraph
            asks = is_request(prose[n].text) or is_request(prose[n].labelled)
            is_brief = len(prose[n].text) < _LONG_PARAGRAPH // 2
            if asks and (not is_long or (is_outer and (is_brief or not found))):
                found.add(n)
            elif is_long or (others := others + 1) > _OTHERS_BETWEEN:
                break
    if not found:
        found = {
            n for n in (0, len(prose) - 1) if prose and len(prose[n].text) < _LONG_PARAGRAPH // 2
        }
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
            cost += size(passage.text + passage.closing) + (size(passage.gap) or -1)
        if parts[n].kept:
            continue
        if not passage.gap:
            cost += 1
        else:
            open_sides = sum(0 <= m < len(parts) and not parts[m].kept for m in (n - 1, n + 1))
            cost += (open_sides - 1) * size(passage.gap)
    return cost + size(parts[n].text + parts[n].closing)


def _keep_part(path: _Path, spare: int, size: Callable[[str], int]) -> bool:
    """Cut a clause by the bytes that are missing, on the side away from what is kept."""
    (paragraph, n), parts = path[-1], path[-1][0].parts
    before, after = (0 <= m < len(parts) and parts[m].kept for m in (n - 1, n + 1))
    if parts[n].sentence < 0 or paragraph is path[0][0]:
        return False
    from_end = after and not before
    # Beside a clause that is left out, the gap is marked already.
    gap = GAP * (n == 0 if from_end else after or n == len(parts) - 1)
    room = size(parts[n].text) + spare - size(gap)
    if not (part := part_of(parts[n].text, lambda text: size(text) <= room, from_end=from_end)):
        return False
    parts[n].text = gap + part if from_end else part + gap
    _keep(path)
    return True


def _keep(path: _Path) -> None:
    for passage, n in path:
        passage.kept = passage.parts[n].kept = True
