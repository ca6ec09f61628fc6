"""The labels of a message: how they rank, and which requests it holds."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pwcmoe.bundle.integers import STEPS_PER_NAT
from pwcmoe.edge.thresholds import Thresholds
from pwcmoe.wire.uplink import Floats

RANKED = 10
MAX_CUTS = 3
"""How deep a message is cut, which makes eight requests at most."""


@dataclass(frozen=True, slots=True)
class Ranked:
    label: str
    confidence: float

    def to_json(self) -> dict[str, Any]:
        return {"label": self.label, "confidence": round(self.confidence, 4)}


@dataclass(frozen=True, slots=True)
class Request:
    """`start` and `end` are code points in the text as typed."""

    label: str
    confidence: float
    start: int
    end: int

    def to_json(self) -> dict[str, Any]:
        found = Ranked(self.label, self.confidence).to_json()
        return found | {"start": self.start, "end": self.end}


class Piece(NamedTuple):
    tokens: Sequence[int]
    chances: Floats
    """Of each label, from the edge alone."""


def ranked(chances: Mapping[str, float]) -> list[Ranked]:
    """Of equal ones, the first wins."""
    return [Ranked(*pair) for pair in sorted(chances.items(), key=lambda pair: -pair[1])[:RANKED]]


def pieces_of(
    tokens: Sequence[int],
    begins: Sequence[float],
    read: Callable[[Sequence[int]], Floats],
    by: Thresholds,
    cuts: int = MAX_CUTS,
) -> list[Piece]:
    """Two or more requests among these tokens, or none. `begins` has every token's score.

    The gate says where a further request may begin, and the two sides' labels whether it does.
    """
    places = range(by.min_tokens, len(tokens) - by.min_tokens + 1)
    if not (cuts and places) or max(begins) < by.begins:
        return []
    # The words that join two requests are dropped, and one of them may bear the score.
    scores = [max(begins[tokens[place - 1] + 1 : tokens[place] + 1]) for place in places]
    if (score := max(scores)) < by.begins:
        return []
    place = places[scores.index(score)]
    sides = [Piece(side, read(side)) for side in (tokens[:place], tokens[place:])]
    if not _are_two(sides[0].chances, sides[1].chances, float(read(tokens).max()), score, by):
        return []
    return [
        p for side in sides for p in pieces_of(side.tokens, begins, read, by, cuts - 1) or [side]
    ]


def _are_two(first: Floats, second: Floats, whole: float, score: float, by: Thresholds) -> bool:
    """Each side is sure of a label that the other rules out, and they are surer apart."""
    one, other = int(first.argmax()), int(second.argmax())
    if one == other or min(first[one], second[other]) <= by.min_confidence:
        return False
    shared = max(float(first[other] / first.sum() + second[one] / second.sum()), by.apart)
    evidence = math.log(first[one] * second[other]) - by.apart_weight * math.log(shared)
    evidence -= by.whole_weight * math.log(max(whole, by.apart))
    return evidence + by.gate_weight * score / STEPS_PER_NAT > 0


def with_requests(
    ranking: list[Ranked], requests: list[Request]
) -> tuple[list[Ranked], list[Request]]:
    """The label of the whole message stands if it is one of the `requests`, or is surer than they
    are. In the second case they are set aside. Otherwise the surest of them takes its place."""
    whole = ranking[0]
    same = [request for request in requests if request.label == whole.label]
    if len(requests) < 2:
        return ranking, []
    best = max(same or requests, key=lambda request: request.confidence)
    if not same and whole.confidence >= best.confidence:
        return ranking, []
    chances = {best.label: 0.0} | {each.label: each.confidence for each in ranking}
    return ranked(chances | {best.label: max(best.confidence, whole.confidence)}), requests
