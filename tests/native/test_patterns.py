"""A policy's patterns hide the same tokens in C as in Python, or are refused by name."""

import random
from contextlib import suppress

import pytest
import regex

from harness.native import Native
from pwcmoe import Policy, PwcmoeError
from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.masking import device_mask
from pwcmoe.native.model_file import model_file
from pwcmoe.native.pattern_syntax import UnsupportedError
from pwcmoe.native.patterns import Patterns
from tests.native.texts import drawn

# Each has a text in which it hides words that are public otherwise.
WRITTEN = {
    r"(?i)\bTOP[ -]?UP\b": "a ｔｏｐ  up failed",
    r"(?<=my )\w+(?= (?:has|is) not)": "my card has not arrived",
    r"(?x) pay \s+ (?P<value> [^\W\d]+ )  # the word after": "can i pay\ttoday please",
    r"(?m)^why.*$": "hello\nwhy not\nthank you for the card",
    r"(?s)\(.*?\)": "the (new\nold) card is not (there) at all",
    r"(?:(?P<value>\w+), ){2}and": "one, card, fee, and the rest",
    r"\mex\w*+|[[:upper:]]{4}\M|\p{Sc}\Z": "the exchange is in my CARD now",
    r"(?#a comment)(?i:K)\w{,3}|{{.+}}": "i \u212anow that",
    r"card\u0020(?!has)\N{LATIN SMALL LETTER I}s|\d*": "card is here and card has gone",
    r"(?:very )?(?:late)??": "it is very late for the card",
}
ATOMS = [*",,!!a .I", r"\?", "[,!]", "[^,]", r"\W", r"\s", r"\w"]
REPEATS = [
    count + suffix
    for count in ("*", "+", "?", "{2}", "{1,3}", "{,2}", "{2,}")
    for suffix in ("", "", "?", "+")
]


def hidden_by_both(library, patterns, texts):
    policy = Policy(patterns={f"P{n}": p for n, p in enumerate(patterns)}, ner="none")
    mask, edge = device_mask(Bundle(), policy), Native(library, model_file(Bundle(), policy))
    for text in texts:
        edge.prepare(text)
        masked = mask(text)
        assert [t[2] == "private" for t in edge.finish().tokens] == masked.private, (patterns, text)
        yield set(masked.types)


def test_patterns_as_people_write_them(library):
    found = list(hidden_by_both(library, WRITTEN, [*WRITTEN.values(), *drawn(400)[::3]]))
    assert all(f"P{n}" in types for n, types in enumerate(found[: len(WRITTEN)]))


def made_up(draw, depth):
    kind = draw.random() if depth else 0
    parts = [made_up(draw, depth - 1) for _ in range(draw.randint(2, 3) * (kind >= 0.3))]
    if kind < 0.04 and depth:
        return draw.choice([r"\b", r"\B", "^", "$", ""])
    if kind < 0.3:
        item = draw.choice(ATOMS)
    elif kind < 0.8:
        item = f"(?:{('' if kind < 0.6 else '|').join(parts)})"
    else:
        item = f"({draw.choice(['?=', '?!', '?<=', '?<!', *['?P<value>'] * 4])}{parts[0]})"
    return item + (draw.choice(REPEATS) if draw.random() < 0.35 else "")


def test_patterns_made_at_random(library):
    draw, patterns = random.Random(0), []
    while len(patterns) < 40:
        pattern = draw.choice(["", "(?i)", "(?m)", "(?s)"]) + made_up(draw, 3) + made_up(draw, 1)
        with suppress(UnsupportedError):
            Patterns().add(regex.compile(pattern))
            patterns.append(pattern or "a")
    pieces, hits = [*",,!!? \n", " a ", " i ", " the card is "], 0
    for two in zip(patterns[::2], patterns[1::2], strict=True):
        texts = ["".join(draw.choices(pieces, k=draw.randint(0, 12))) for _ in range(25)]
        hits += sum(bool(types & {"P0", "P1"}) for types in hidden_by_both(library, two, texts))
    assert hits > 150


def test_a_pattern_that_would_backtrack_without_end_is_answered(library):
    policy = Policy(patterns={"RUN": r"(?:card |\w+ )+!|card"})
    edge = Native(library, model_file(Bundle(), policy))
    assert edge.prepare("card " * 2000) is None
    assert {fate for _, _, fate, *_ in edge.finish().tokens} == {"private"}


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (r"(?P<a>x)(?P=a)", "a backreference"),
        (r"(?>a|ab)c", "an atomic group"),
        (r"(?:ab)++", "a possessive repeat of a group"),
        (r"(?<=order\s+)\d+", "a lookaround that may read over 32"),
        (r"(?=(?P<value>a))", "its group `value` inside a lookaround"),
        (r"(\d*\s?)+x", "a repeat of something that may be empty"),
        (r"(?:order){e<=1}", "a brace that is no plain count"),
        (r"a(?i)b", "flags past its start"),
        (r"(?V1)[\w--\d]", "flags past its start, or a flag other"),
        (r"order \K\d+", r"'\\K'"),
        (r"\w{5000}", "over 4,096 steps"),
    ],
)
def test_what_cannot_be_the_same_is_refused(pattern, cause):
    with pytest.raises(PwcmoeError, match=f"pattern MINE, which has {cause}"):
        model_file(Bundle(), Policy(patterns={"MINE": pattern}))
