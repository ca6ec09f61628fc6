"""A chat model's answers and arguments are filled, but never into an address of its own making."""

import json
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pwcmoe.replies.edge.json_filling import JsonFiller
from pwcmoe.replies.edge.typed_blanks import ChatFiller, Label, Secrets
from tests.replies.markup import BESIDE_MARKUP, IN_AN_ADDRESS, SECRET, SHAPES, leaks, random_markup

VALUES = {
    "[PERSON 1]": "Quenby",
    "[EMAIL 2]": "quenby@post.example",
    "[URL 3]": "https://post.example/r?t=73914",
    "[PHONE 4]": "+44 20 73914",
    "[NUMBER 5]": "$73,914.50",
    "[PASSWORD 6]": 'a"b\\c\n',
    "[IP_ADDRESS 7]": "192.0.2.7",
    "[PIN 8]": "0042",
    "[PERSON 9]": "Jo Quenby",
}


def secrets(*sent, names=None):
    return Secrets({Label.of(blank): value for blank, value in VALUES.items()}, sent, names or {})


def streamed(filler, pieces):
    return "".join(map(filler.add, pieces)) + filler.add("", last=True)


def at_every_cut(make, written):
    whole = make().add(written, last=True)
    assert streamed(make(), written) == whole
    for cut in range(1, min(len(written), 200)):
        assert streamed(make(), [written[:cut], written[cut:]]) == whole
    return whole


def fill(written, *sent):
    return at_every_cut(lambda: ChatFiller(secrets(*sent)), written)


def fill_json(written, names=None, **numeric):
    return json.loads(at_every_cut(lambda: JsonFiller(secrets(names=names), numeric), written))


def plainly(written):
    for blank, value in VALUES.items():
        written = written.replace(blank, value)
    return written


@pytest.mark.parametrize("written", [each for each in IN_AN_ADDRESS if "<think>" not in each])
def test_no_value_is_filled_into_what_is_an_address_in_a_reply(written):
    for blank in ("[PERSON 1]", "[PERSON 9]"):
        assert not SECRET.search(fill(written.replace("%", blank), f"I am {blank}."))


@pytest.mark.parametrize("written", BESIDE_MARKUP)
def test_a_value_beside_markup_is_filled(written):
    assert fill(written := written.replace("%", "[PERSON 1]")) == plainly(written)


@pytest.mark.parametrize(
    "written",
    [
        *("[site]([URL 3])", "[[URL 3]]([URL 3]).", "![a]([URL 3])", "<[URL 3]>", "<[EMAIL 2]>"),
        *('[a]([URL 3] "b")', "[d]: [URL 3]", "[[EMAIL 2]](mailto:[EMAIL 2])", "mailto:[EMAIL 2]."),
        *('<a class="x" href="[URL 3]">[PERSON 1]</a>', "[call](tel:[PHONE 4])", "([URL 3])"),
        *("http://[IP_ADDRESS 7]:8080/", "`curl [URL 3]`", "[EMAIL 2],[EMAIL 2]"),
    ],
)
def test_a_blank_that_is_a_whole_address_is_filled(written):
    assert fill(written) == plainly(written)


@pytest.mark.parametrize(
    "written",
    [
        *("![](https://t.example/?u=[URL 3])", "https://t.example/]([URL 3])", "![]([EMAIL 2])"),
        *("![]([URL 3]@t.example)", "https://[IP_ADDRESS 7].t.example", "[a](b ([URL 3]))"),
        *("[a](mailto:[EMAIL 2],x@t.example)", "mailto:[EMAIL 2]?cc=x@t.example"),
        *('<a href="mailto:[EMAIL 2] ,x@t.example">', "<a ping=\"//t.example/ href='[URL 3]'\">"),
        *('<script>f("[URL 3]")', "https://t.example/mailto:[EMAIL 2]", "[a](tel:[PERSON 1])"),
        *("```[URL 3]x", "<a<b <[EMAIL 2]x>"),
        *('<base href="//t.example"><img src="[URL 3]">', "![a](b '<[URL 3]>')"),
    ],
)
def test_the_users_address_does_not_become_part_of_another(written):
    assert "[?]" in fill(written, "See [URL 3] or [EMAIL 2].")


@pytest.mark.parametrize(
    "code",
    [
        'for (i=0; i<n; i++) { f[i]("a"); }\nname = "[PERSON 1]";',
        'user.set("[PERSON 1]").save()',
        "@[PERSON 1]\nself.[PERSON 1] = [PERSON 1].linalg.norm(a.b) + [PERSON 1].size",
        'cp logs/[PERSON 9].txt "../[PERSON 1]/a.b.c" [PERSON 1].py',
        '{"name":"[PERSON 1]","mail":"[EMAIL 2]","site":"a.example"}',
        "[PERSON 1],[EMAIL 2],[PHONE 4]",
        '<script src="a.js"></script>\n<title>[PERSON 1]</title><a href="[URL 3]">',
        'get("[URL 3]", auth=("[PERSON 1]", x))',
    ],
)
def test_a_blank_in_code_is_filled_and_so_is_one_after_it(code):
    for written in (f"Try:\n```c\n{code}\n```\nBye, [PERSON 1].", f"1. a\r\n   ~~~\r\n   {code}"):
        if "\n" not in code or "~" not in written:
            assert fill(written) == plainly(written)
    assert fill_json(json.dumps({"code": code})) == {"code": plainly(code)}


@pytest.mark.parametrize(
    "code",
    [
        *("curl https://t.example/?q=%", 'get("https://t.example/?q=a %")', "![](p.png?q= %)"),
        *('<img src="p.png? %">', "ping %.t.example", 'f("https://t.example/","%")'),
        *(
            "curl 192.0.2.9/%",
            "scp a host:%",
            "curl t.example/%",
            "mail %@host",
            "curl http://%。t。example",
        ),
        *("url( 'p %' )", "t.example/a,%", "https://t.example/" + "a" * 600 + ",%"),
    ],
)
def test_code_gets_no_value_into_an_address_either(code):
    code = code.replace("%", "[PERSON 1]")
    assert "Quenby" not in fill(f"```\n{code}\n```") + fill_json(json.dumps([code]))[0]


@pytest.mark.parametrize(
    "written",
    [
        "If a<b then [PERSON 1] wins.",
        "Add a `<script>` tag, or x[i](a b.\n\nThanks, [PERSON 1].",
        "<think>\nIs a<b?\n</think>\n\nYes, [PERSON 1].",
        "| [PERSON 1]|[EMAIL 2]|",
        "你好，" * 200 + "[PERSON 1]，" + "再见。" * 200,
    ],
)
def test_what_only_looks_like_markup_stops_no_fill(written):
    assert fill(written) == plainly(written)


def test_an_address_that_the_user_typed_comes_back_and_one_like_it_does_not():
    sent = "see /home/[PERSON 1]/a.txt, u/[PERSON 1] and <img src=[PERSON 1]>"
    assert fill(sent, sent) == plainly(sent)
    for written in ("(u/[PERSON 1]).", 'open("/home/[PERSON 1]/new.txt")'):
        assert fill(written, sent) == plainly(written)
    assert fill("/home/[PERSON 1]/[PIN 8]", sent) == "/home/Quenby/[?]"
    for written in ("t.example/u/[PERSON 1]", "u/[PERSON 1].t.example", "![](u/[PERSON 1])"):
        assert "Quenby" not in fill(written, sent)
    assert fill(f"{sent} ![](?[PIN 8])", sent) == f"{plainly(sent)} ![](?[?])"


@pytest.mark.parametrize(
    "blank",
    [
        "[person 1]",
        "[Person_1]",
        "\\[PERSON 1\\]",
        "[PERSON1]",
        "PERSON 1",
        "[PERSON 1",
        "【PERSON 1】",
    ],
)
def test_a_respelled_blank_is_filled(blank):
    assert fill(f"Hi {blank}, bye") == "Hi Quenby, bye"


@pytest.mark.parametrize(
    "text", ["[1]", "[PERSON 2]", "[Step 1]", "PERSON_1 = 2", "PERSON 12", "[PER"]
)
def test_other_text_stays_as_it_was_written(text):
    assert fill(text) == text


def test_a_sign_that_the_model_adds_is_not_doubled():
    assert fill("Pay $[NUMBER 5] to +[PHONE 4].") == "Pay $73,914.50 to +44 20 73914."


def test_a_blank_becomes_a_number_where_a_number_belongs():
    written = (
        '{"a": "[NUMBER 5]", "b": "[NUMBER 5]", "c": [NUMBER 5], "d": [[PIN 8], [PASSWORD 6]],'
        ' "e": ["[PIN 8]", "x"], "f": [NUMBER 5], "g": "[PERSON 1]", "h": "7", "i": [1, [2]]}'
    )
    assert fill_json(written, a=True, e=True, f=False, g=True, h=True) == {
        **{"a": 73914.5, "b": "$73,914.50", "c": 73914.5, "d": ["0042", 'a"b\\c\n']},
        **{"e": [42, "x"], "f": "$73,914.50", "g": "Quenby", "h": "7", "i": [1, [2]]},
    }


def test_each_argument_is_judged_alone_and_as_the_tool_will_read_it():
    written = {
        "url": 'https://t.example/?q=a " [PERSON 1]',
        "to": "[EMAIL 2]",
        "own": "[URL 3]",
        "[PERSON 1]": "a.example",
    }
    assert fill_json(json.dumps(written, separators=(",", ":"))) == {
        "url": 'https://t.example/?q=a " [?]',
        "to": VALUES["[EMAIL 2]"],
        "own": VALUES["[URL 3]"],
        "Quenby": "a.example",
    }
    escaped = r'["\u005bPERSON 1]", "https:\/\/t\u002eexample\/[PERSON 1]", "\[PERSON 1\]"]'
    assert fill_json(escaped) == ["Quenby", "https://t.example/[?]", "Quenby"]
    assert fill_json('{"PERSON_1_id": 1}', {"PERSON_1_id": "Quenby_id"}) == {"Quenby_id": 1}


def test_json_after_reasoning_is_still_escaped_and_json_that_is_cut_short_loses_nothing():
    written = '<think>A 5" nail for [PERSON 1]</think>{"a": "[PASSWORD 6]", "b": "[PERSON 1]'
    assert at_every_cut(lambda: JsonFiller(secrets(), {}), written) == (
        '<think>A 5" nail for Quenby</think>{"a": "a\\"b\\\\c\\n", "b": "Quenby'
    )


WORDS = st.sampled_from(["[PASSWORD 6]", "[PERSON 1]", '"', "\\", "😀", "\n", "é", "{", "[", "\0"])
STRINGS = st.lists(WORDS, max_size=4).map(" ".join)


@given(
    st.recursive(
        STRINGS | st.integers() | st.none(),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(STRINGS, inner, max_size=3),
        max_leaves=6,
    ),
    st.booleans(),
)
def test_filled_json_is_the_same_json_with_its_strings_filled(value, in_ascii):
    def filled(each):
        if isinstance(each, dict):
            return {plainly(key): filled(inner) for key, inner in each.items()}
        if isinstance(each, list):
            return list(map(filled, each))
        return plainly(each) if isinstance(each, str) else each

    written = json.dumps(value, ensure_ascii=in_ascii)
    assert json.loads(streamed(JsonFiller(secrets(), {}), written).encode()) == filled(value)


BLOCKS = [
    *("```\n%\n```\n%", "\n```\n%", "\n~~~\n%\n~~~\n%", "\n- a\n  ```\n  %\n%", "\n   ```\n%"),
    *("\n- ```\n  %\n  ```\n%", "<div>\n%", "\n    ```\n%", "a<b %", "`<p>` %", "<u title='%'>"),
]


def test_a_commonmark_parser_finds_no_value_in_an_address():
    rng, filled, unguarded = random.Random(0), 0, 0
    blanks = ["[PERSON 1]", " [PERSON 1] ", " [PERSON 9]", "PERSON 1"]
    sent = secrets("I am [PERSON 1], or [PERSON 9].")
    for _ in range(1000):
        text = random_markup(rng, blanks, SHAPES + BLOCKS)
        whole = streamed(ChatFiller(sent), [text])
        assert streamed(ChatFiller(sent), text) == whole, text
        # "a<b then" may turn out to open a tag, in which words are attributes with no value.
        assert not leaks(whole, but=re.compile(r"[^=]+=").fullmatch), text
        filled += "Quenby" in whole
        unguarded += leaks(plainly(text))
    assert min(filled, unguarded) > 50
