"""What `classify` tells a person of each word, and of the call."""

from dataclasses import replace

import pytest

from pwcmoe import Request
from pwcmoe.cli import output

TEXT = "Zainab lost my card"


@pytest.mark.parametrize(
    ("flags", "why", "words", "key"),
    [
        ("--send all", "with the station", "<lost my card>", "<sent>"),
        ("--send all --max-tokens 0", "no word fits", "{lost my card}", "{over the budget}"),
        ("--skip-above 0", "no call, since it is sure", "lost my card", "not needed"),
        ("--expect name", "no call for a follow-up", "lost my card", "not needed"),
        ("--offline", "alone: offline", "lost my card", "kept, with no link"),
    ],
)
def test_each_word_has_its_fate_and_a_key(cli, small_bundle, flags, why, words, key):
    lines = cli("classify", TEXT, "--model", small_bundle, *flags.split()).out.splitlines()
    assert why in lines[0]
    assert (lines[1], lines[-1]) == (f"  [Zainab] {words}", f"  Key: [private]  {key}")


def test_it_says_how_many_tokens_a_request_had_no_room_for(cli, small_bundle):
    flags = ("--model", small_bundle, "--send", "all")
    assert "so 44 more were not sent" in cli("classify", "lost my card " * 100, *flags).out
    assert "not sent" not in cli("classify", TEXT, "--max-tokens", 1, *flags).out


def test_several_requests_are_listed_with_their_words(built_in):
    answer, one, two = built_in.classify("a b"), Request("x", 0.9, 0, 1), Request("y", 0.6, 2, 3)
    assert output.requests("a b", replace(answer, requests=(one,))) == []
    assert output.requests("a b", replace(answer, requests=(one, two))) == [
        "request 1: x (90%): a",
        "request 2: y (60%): b",
    ]
