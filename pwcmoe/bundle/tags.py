"""Slots as a tag for each token: 0 for none, 2n + 1 where slot n begins, and 2n + 2 inside it."""

from collections.abc import Iterator, Sequence


def tags_of(spans: Sequence[tuple[range, int]], tokens: int) -> list[int]:
    """From the tokens and the number of each slot. Where two overlap, the first holds."""
    tags = [0] * tokens
    for places, slot in spans:
        if not any(tags[places.start : places.stop]):
            for i in places:
                tags[i] = 2 * slot + (1 if i == places.start else 2)
    return tags


def spans_of(tags: Sequence[int]) -> Iterator[tuple[range, int]]:
    start = 0
    for end, tag in enumerate(tags, 1):
        slot = (tag - 1) // 2
        if end == len(tags) or not tag or tags[end] != 2 * slot + 2:
            if tag:
                yield range(start, end), slot
            start = end
