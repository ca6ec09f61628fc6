"""Give each secret of a request one blank, wherever it stands.

Texts are read in the order of the conversation, and a blank's number rests only on the texts before
its own. So a later turn renumbers nothing, although no state is kept between requests.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from pwcmoe.gateway.chat.readable import Readable
from pwcmoe.gateway.chat.recurrences import Recurrences
from pwcmoe.mask.masked import POLICY, Span
from pwcmoe.mask.policy import TYPES
from pwcmoe.mask.prose import ProseMask
from pwcmoe.replies.edge.json_filling import as_number
from pwcmoe.replies.edge.typed_blanks import MAX_TYPE_CHARACTERS, WRITTEN, Label
from pwcmoe.wire.chat_fields import Kind

_UNKNOWN_WORD = "WORD"
_BUILT_IN = {*TYPES, "ORGANIZATION", "NAME"}
_LONGEST_CUT = 1000
_NAMES = ("PERSON", "NAME")
_SHORT = (Kind.IDENTIFIER, Kind.CALL_ID, Kind.NAME, Kind.USER)
_IDENTIFIER = re.compile(r"[\w$.-]{1,128}", re.ASCII)
_PIECE = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_MADE_BY_A_SERVER = re.compile(
    r"(?:call|toolu|chatcmpl-tool|fc)[_-](?:\d\d_)?[^\W_]+|(?=.*\d)(?=.*[a-z])[^\W_]{9}"
    r"|(?:call_)?[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?=.*[a-z])[^\W_]{32}",
    re.ASCII,
)
_NO_WORD_OF_A_PATTERN = re.compile(r"\\.|\[[^\]]{0,99}\]|\{[\d,]*\}|[^\w@.\s-]")
_CORE = re.compile(r"(?:['\u2019]s\b)?[\W_]*+(.*[^\W_])?", re.DOTALL)
_GOES_ON = re.compile(r"\w|[^\w\s]\d")


class Blank(NamedTuple):
    type: str
    number: int

    def __str__(self) -> str:
        return f"[{self.type} {self.number}]"


class Numbering:
    """It holds the secrets of one request."""

    def __init__(self, mask: ProseMask) -> None:
        self._mask, self._secrets_of = mask, cache(mask.secrets)
        self._recurrences = Recurrences(mask.is_common)
        self.blanks: dict[str, Blank] = {}
        self.names: dict[str, str] = {}
        """Each identifier that holds a blank, and how it was typed."""
        self._as_numbers: dict[str, Blank] = {}
        """The blanks of amounts, by how they are filled into a tool's arguments."""
        self._given, self._typed = set[Label](), set[Label]()
        """The labels of the blanks, and of text that only looks like one."""
        self._number, self._identifiers = 0, set[str]()

    def blanked(self, texts: Sequence[tuple[str, Kind]]) -> list[str]:
        drafts = []
        for typed, kind in dict.fromkeys(texts):
            readable, before = Readable(typed), self._recurrences.count
            drafts.append((typed, kind, readable, before, self._first_reading(readable, kind)))
        sent = {}
        for typed, kind, readable, before, spans in drafts:
            if self._recurrences.count > before:
                spans = self._second_reading(readable, kind, spans)
            sent[typed, kind] = self._written(readable, kind, spans)
        return [sent[each] for each in texts]

    def _first_reading(self, readable: Readable, kind: Kind) -> list[Span]:
        text, found = readable.text, self._detected(readable, kind)
        if kind in (Kind.NAME, Kind.USER):
            whole = Span(0, len(text), "PERSON" if kind == Kind.NAME else "USERNAME")
            for span in found if self._mask.is_common(text.lower()) else [*found, whole]:
                self._recurrences.add(text[span.start : span.end], span.type)
            spans = [whole] if text else []
            self._give(text, kind, spans)
            return spans
        spans = readable.clipped(self._merged(text, kind, found, self._known(text, kind)))
        for span in spans:
            self._recurrences.add(text[span.start : span.end], span.type)
        # Where it can, a look-alike keeps its spelling, and no blank is then given that.
        alike = []
        for start, end in _gaps(spans, len(text)):
            for each in WRITTEN.finditer(text[start:end]):
                if (label := Label.of(each[0])) in self._given:
                    alike.append(Span(start + each.start(), start + each.end(), "TEXT"))
                else:
                    self._typed.add(label)
        spans = sorted([*spans, *alike], key=lambda span: span.start)
        self._give(text, kind, spans)
        return spans

    def _second_reading(self, readable: Readable, kind: Kind, spans: list[Span]) -> list[Span]:
        """Hide what only a later text, or a later place in this one, showed to be a secret."""
        if more := list(_outside(readable.text, self._known(readable.text, kind), spans)):
            spans = readable.clipped(sorted([*spans, *more], key=lambda span: span.start))
            self._give(readable.text, kind, spans)
        return spans

    def _detected(self, readable: Readable, kind: Kind) -> list[Span]:
        text = readable.text
        if kind == Kind.CALL_ID and _MADE_BY_A_SERVER.fullmatch(text):
            return []
        if _is_identifier(text, kind):
            self._identifiers.add(text)
            return list(self._in_identifier(text))
        if kind == Kind.PATTERN:
            return self._secrets_of(_NO_WORD_OF_A_PATTERN.sub(lambda m: " " * len(m[0]), text))
        spans = readable.clipped(self._secrets_of(text))
        # A key that a tool declares is read as it was there.
        keys = [
            key for key in readable.key_spans() if text[key.start : key.end] in self._identifiers
        ]
        return list(_outside(text, spans, keys))

    def _in_identifier(self, text: str) -> Iterator[Span]:
        """Programs have words of their own, so here one unknown word is no secret."""
        pieces, starts, words = list(_PIECE.finditer(text)), [0], list[str]()
        for piece in pieces:
            word, (start, end) = piece[0], piece.span()
            # In camel case a capital only starts a word.
            alone = not (text[start - 1 : start].isalpha() or text[end : end + 1].isalpha())
            proper = alone and word.istitle() and not self._mask.is_common(word.lower())
            words.append(word if proper else word.lower())
            starts.append(starts[-1] + len(piece[0]) + 1)
        for span in self._secrets_of(" ".join(words)):
            first, last = (bisect_right(starts, at) - 1 for at in (span.start, span.end - 1))
            own = words[first : last + 1]
            unknown = [word for word in own if len(word) > 3 and not self._mask.is_common(word)]
            telling = len(unknown) > 1 or not all(map(str.islower, unknown))
            if span.type != _UNKNOWN_WORD and (
                telling or any(map(str.istitle, own)) or span.type not in _BUILT_IN
            ):
                yield Span(pieces[first].start(), pieces[last].end(), span.type)

    def _known(self, text: str, kind: Kind) -> list[Span]:
        spans = self._recurrences.find(text, filled=kind == Kind.ANSWER)
        # An id is random, and holds any short secret by chance.
        shortest = {Kind.CALL_ID: 4, Kind.IDENTIFIER: 3, Kind.PATTERN: 3}.get(kind, 0)
        return [span for span in spans if span.end - span.start >= shortest]

    def _merged(self, text: str, kind: Kind, found: list[Span], known: list[Span]) -> list[Span]:
        """A secret that has a blank keeps it, unless it is only a part of another value."""
        kept = []
        for span in known:
            i = bisect_right(found, span.start, key=lambda each: each.start) - 1
            around = found[i] if i >= 0 and found[i].end >= span.end else None
            if around is None or self._stands_alone(text, kind, span, around):
                kept.append(span)
        return sorted([*kept, *_outside(text, found, kept)], key=lambda span: span.start)

    def _stands_alone(self, text: str, kind: Kind, span: Span, around: Span) -> bool:
        if around.end - around.start > _LONGEST_CUT:
            return False
        whole = text[around.start : around.end]
        if text[span.start : span.end] not in self.blanks or whole in self.blanks:
            return False
        before = text[max(around.start, span.start - 2) : span.start][::-1]
        if _GOES_ON.match(before) or _GOES_ON.match(text, span.end, around.end):
            return False
        if kind == Kind.ANSWER:
            return around.type not in ("URL", "EMAIL")
        return around.type in _NAMES and span.type in _NAMES

    def _give(self, text: str, kind: Kind, spans: Iterable[Span]) -> None:
        for span in spans:
            if self._blank(value := text[span.start : span.end], kind):
                continue
            spelled = _spelled(span.type)
            while (label := Label.of(f"{spelled}{self._number + 1}")) in self._typed:
                self._number += 1
            self._number += 1
            self._given.add(label)
            self.blanks[value] = Blank(spelled, self._number)
            if number := as_number(value):
                self._as_numbers.setdefault(number, self.blanks[value])
                self._recurrences.add(number, span.type)

    def _blank(self, value: str, kind: Kind) -> Blank | None:
        filled = self._as_numbers.get(value) if kind == Kind.ANSWER else None
        return self.blanks.get(value, filled)

    def _written(self, readable: Readable, kind: Kind, spans: list[Span]) -> str:
        text = readable.text
        blanks = [(s, b) for s in spans if (b := self._blank(text[s.start : s.end], kind))]
        assert len(blanks) == len(spans)
        if kind == Kind.NAME or (kind != Kind.USER and _is_identifier(text, kind)):
            sent = readable.rewritten((span, f"{b.type}_{b.number}") for span, b in blanks)
            if spans and kind == Kind.IDENTIFIER:
                self.names[sent] = text
            return sent
        # What a user typed must come back as typed, so there a number's blank gets no quotes.
        written = ((span, str(blank)) for span, blank in blanks)
        return readable.rewritten(written, quote_numbers=kind != Kind.PROSE)


def _is_identifier(text: str, kind: Kind) -> bool:
    return kind in _SHORT and bool(_IDENTIFIER.fullmatch(text))


def _spelled(kind: str) -> str:
    """A policy may name its pattern anything."""
    spelled = "_".join(re.findall("[A-Z]+", kind.upper()))[:MAX_TYPE_CHARACTERS].strip("_")
    return spelled if len(spelled) > 1 else POLICY


def _gaps(spans: Sequence[Span], length: int) -> Iterator[tuple[int, int]]:
    return zip([0, *(s.end for s in spans)], [*(s.start for s in spans), length], strict=True)


def _outside(text: str, spans: Iterable[Span], others: Sequence[Span]) -> Iterator[Span]:
    """What `others` leave of each span. A part that is cut off loses the marks at its ends."""
    for span in spans:
        i, parts, start = bisect_right(others, span.start, key=lambda s: s.end), [], span.start
        while i < len(others) and others[i].start < span.end:
            parts.append((start, others[i].start))
            start, i = others[i].end, i + 1
        if not parts:
            yield span
            continue
        for first, last in [*parts, (start, span.end)]:
            if first < last and (core := _CORE.match(text, first, last)) and core[1]:
                yield Span(*core.span(1), span.type)
