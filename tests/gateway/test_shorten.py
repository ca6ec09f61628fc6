"""Fitting a blanked prompt to a budget."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pwcmoe.errors import QueryError
from pwcmoe.gateway.chat.shorten import Text, shorten

FILLER = [
    f"The {thing} was repaired after a long winter, and nobody complained about the cost."
    for thing in "roof fence boiler gate pump stove ladder cellar porch chimney".split()
]
FACT = "The orchard was planted by [PERSON 1] in 1921."
STORY = " ".join([*FILLER[:6], FACT, *FILLER[6:]])


def size(texts):
    return sum(len(text.encode()) for text in texts)


def test_a_prompt_that_fits_is_left_as_it_is():
    assert shorten([Text("user", STORY)], len(STORY)) == [STORY]


@pytest.mark.parametrize("question", ["Who planted the orchard?", "What did [PERSON 1] do?"])
@pytest.mark.parametrize(
    "layout",
    [
        [("system", "Answer briefly."), ("user", "Context: {story}\n\nQuestion: {question}")],
        [("user", "Answer briefly.\n{question}\n\n{story}")],
        [("user", "{story} {question} Answer briefly.")],
        [("system", "You help a farmer. {story} Answer briefly."), ("user", "{question}")],
        [("system", "Answer briefly."), ("user", "{question}"), ("tool", "{story}")],
        [("user", "{story}"), ("assistant", "Noted."), ("user", "{question} Answer briefly.")],
    ],
)
def test_the_question_the_instruction_and_the_answer_are_kept(layout, question):
    texts = [Text(role, text.format(story=STORY, question=question)) for role, text in layout]
    shorter = shorten(texts, 160)
    assert 120 < size(shorter) <= 160
    for needed in (question, "Answer briefly.", FACT):
        assert needed in "".join(shorter)


def test_labels_and_line_breaks_stay_and_a_gap_is_marked():
    text = f"Context: {STORY}\n\nQuestion: Who planted the orchard?"
    assert shorten([Text("user", text)], 105) == [
        f"Context: … {FACT} … \n\nQuestion: Who planted the orchard?"
    ]


def test_a_question_inside_a_pasted_text_is_not_the_users():
    pasted = " ".join([*FILLER[:5], *["Why would anyone keep such an old house?"] * 9, *FILLER])
    [shorter] = shorten([Text("user", f"Summarize this.\n\n{pasted}")], 100)
    assert shorter.startswith("Summarize this.")


def test_a_later_turn_is_worth_more_than_an_earlier_one():
    texts = [*(Text("assistant", line) for line in FILLER), Text("user", "Go on.")]
    assert shorten(texts, 100) == [*[""] * 9, FILLER[-1], "Go on."]


def test_what_must_be_kept_and_cannot_fit_is_an_error():
    texts = [Text("system", "Never give advice on law."), Text("user", "Who planted it?")]
    assert shorten([*texts, Text("tool", STORY)], 40) == [*(text for _, text in texts), ""]
    with pytest.raises(QueryError, match="need 40 bytes, and the budget is 39"):
        shorten(texts, 39)


def test_a_tools_json_stays_json_with_the_record_that_is_asked_for():
    rows = [{"name": f"[PERSON {n}]", "total": n + 0.5, "note": FILLER[n % 10]} for n in range(40)]
    texts = [
        Text("user", "What is the total of [PERSON 27]?"),
        Text("tool", json.dumps({"rows": rows})),
    ]
    assert json.loads(shorten(texts, 200)[1]) == {"rows": [rows[27]]}


def test_code_is_cut_by_lines_and_keeps_its_fences():
    lines = [f"    step_{n} = prepare({n})" for n in range(30)]
    lines[17] = "    total = price / quantity"
    text = "\n".join(["Why is quantity zero?", "```python", *lines, "```"])
    [shorter] = shorten([Text("user", text)], 80)
    assert shorter == "Why is quantity zero?\n```python\n…\n    total = price / quantity\n…\n```"


PIECES = [
    "[PERSON 12]",
    "[PHONE_NUMBER 3]",
    "word ",
    "é" * 70,
    ". ",
    ", ",
    "\n",
    "\n```\n",
    "A: ",
    '"',
]


@settings(max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=60), st.integers(4, 600), st.booleans())
def test_it_fits_and_cuts_no_blank(pieces, budget, as_json):
    text = json.dumps({"a": ["".join(pieces)] * 2}) if as_json else "".join(pieces)
    shorter = shorten([Text("tool", text), Text("user", "Why?")], budget)
    assert size(shorter) <= budget
    assert shorter[1] == "Why?"
    left = json.loads(shorter[0] or "{}").get("a", []) if as_json else shorter[:1]
    assert not re.search(r"[\[\]\d]", re.sub(r"\[[A-Z_]+ \d+\]", "", "".join(left)))
