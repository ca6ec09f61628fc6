"""No value is filled into an address, and code and links are not taken for references."""

import random
import re

import pytest

from pwcmoe.replies.edge.blanks import NAME, WHOLE, Blank, Part
from pwcmoe.replies.edge.filling import Filler
from tests.replies.markup import BESIDE_MARKUP, IN_AN_ADDRESS, SECRET, leaks, random_markup

VALUES = ["Quenby", "(73914)", "quenby@post.example", "post.example/reset?t=73914", "Jo Quenby"]


def blank(number):
    if not 1 <= number <= len(VALUES):
        return None
    end = len(value := VALUES[number - 1])
    return Blank(value, Part(0, end, WHOLE), (Part(0, end, NAME),))


def streamed(pieces):
    filler = Filler(blank)
    shown = "".join(map(filler.add, pieces)) + filler.add("", last=True)
    assert shown == filler.filled.text
    return shown, filler.filled.unfilled, filler.heard


def fill(written):
    whole = streamed([written])
    assert streamed(written) == whole
    for cut in range(1, len(written)):
        assert streamed([written[:cut], written[cut:]]) == whole
    return whole[0]


@pytest.mark.parametrize("written", IN_AN_ADDRESS)
def test_no_value_is_filled_into_an_address(written):
    for reference in ("[name 1]", "[name 5]"):
        assert not SECRET.search(fill(written.replace("%", reference)))


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("![a][name 2]", "![a][?]"),
        ("![a]$[2]", "![a]$[?]"),
        ("!{name 9}{name 9}(a ' [1] ')", "![?]{name 9}(a ' Quenby ')"),
        ("{name 9}: [1]", "[?]: [?]"),
        ("my-[4] or [4]-x.y", "my-[?] or [?]-x.y"),
        ("[1]+[3]", "[?]+quenby@post.example"),
    ],
)
def test_a_fill_does_not_itself_make_an_address(written, shown):
    assert fill(written) == shown


@pytest.mark.parametrize("written", BESIDE_MARKUP)
def test_a_value_beside_markup_is_filled(written):
    for reference in ("[1]", "[name 1]"):
        assert fill(written.replace("%", reference)) == written.replace("%", "Quenby")


def test_the_users_own_address_is_filled_and_so_is_a_value_after_one_that_was_not():
    assert fill("To [3], from ([4]).") == f"To {VALUES[2]}, from ({VALUES[3]})."
    assert streamed(["[a](b?c=[1]) for [1]"])[:2] == ("[a](b?c=[?]) for Quenby", ["[1]"])


@pytest.mark.parametrize(
    "written",
    [
        *("ports[1]", "f(x)[1]", "m[0][1]", "row[name]", "a_[1]", "`x = [1]`", "``a ` [1]``"),
        *("```js\nlet a = [1], b = {name: 1}\n```", "~~~\n[1]\n~~~", "````\n```\n[1]\n````"),
        *("[1](rates.html)", "![1](a.png)", "[name 1](me.html)", "[1][rates]", "[rates][1]"),
        *("[1]: rates.html", "Sources:\n[1]: https://t.example", "Write `<think>` first."),
    ],
)
def test_code_and_links_are_not_references(written):
    assert fill(written) == written


def test_a_reference_with_its_kind_is_filled_in_code():
    assert fill("`greet('[name 1]', a[1])`") == "`greet('Quenby', a[1])`"


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("\n<think>Is it [1]?\n\n`</think>\n\nYes, [1].", "Yes, Quenby."),
        ("One <THINK>a</THINK>two<thinking>b</thinking>.", "One two."),
        ("Yes.<think>But [1]", "Yes."),
        ("I think <thin ice> <th", "I think <thin ice> <th"),
    ],
)
def test_reasoning_is_not_shown(written, shown):
    assert fill(written) == shown


REFERENCES = ["[1]", "[name 1]", " [1] ", "[name 2]", " [2]", "{name 5}", " [5] "]


def test_a_commonmark_parser_finds_no_value_in_an_address():
    rng, filled, unguarded = random.Random(0), 0, 0
    for _ in range(3000):
        text = random_markup(rng, REFERENCES)
        whole, cut = streamed([text]), rng.randint(0, len(text))
        assert streamed(text) == streamed([text[:cut], text[cut:]]) == whole, text
        assert not leaks(whole[0]), text
        filled += "Quenby" in whole[0]
        unguarded += leaks(re.sub(r"\[(name )?1\]", "Quenby", text))
    assert min(filled, unguarded) > 200
