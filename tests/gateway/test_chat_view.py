"""What a chat model is sent of a request, and that it all comes back."""

import json
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pwcmoe import Policy, QueryError
from pwcmoe.bundle.store import Bundle
from pwcmoe.gateway.chat.answers import AnswerFiller
from pwcmoe.gateway.chat.view import ChatMask, prompt
from pwcmoe.replies.completions import encoded
from pwcmoe.replies.edge.typed_blanks import ChatFiller
from tests.helpers import data_file

ASIDE = "The weather has been mild lately, and the garden is doing rather well this year. "


def chat(*texts):
    roles = ["user", "assistant"] * len(texts)
    return {"messages": [{"role": r, "content": t} for r, t in zip(roles, texts, strict=False)]}


def contents(view):
    return [message["content"] for message in view.request["messages"]]


def tool(name, description="", **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}


def everywhere(name, mail, card, password):
    """A request with secrets in each place that can hold one."""
    first, last = name.split()
    arguments = json.dumps({"to": mail, "body": f"Hello,\n{name}", "card": int(card)})
    call = {"id": f"call_{last}", "function": {"name": f"mail_{last}", "arguments": arguments}}
    text = f"My name is {name}. My password is {password}. {ASIDE * 6}Is my card {card} blocked?"
    return {
        "messages": [
            {"role": "developer", "content": f"You work for {name} ({mail})."},
            {"role": "user", "name": first, "content": [{"type": "text", "text": text}]},
            {"role": "assistant", "reasoning_content": f"{password} is weak", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": json.dumps({name: password})},
            {"role": "user", "content": f"Did it reach {mail}?"},
        ],
        "tools": [
            tool(
                f"mail_{last}",
                f"Writes to {name}",
                to={"enum": [mail], "pattern": f"^{last}"},
                card={"type": "integer", "default": int(card)},
                **{f"{last}_copy": {"$ref": f"#/$defs/{last}"}},
            )
        ],
        "tool_choice": {"type": "function", "function": {"name": f"mail_{last}"}},
        "response_format": {"type": "json_schema", "json_schema": {"name": f"for_{last}"}},
        "prediction": {"type": "content", "content": password},
        "stop": [f"{first}:"],
        "metadata": {mail: password, "card": card},
        "user": mail,
        "model": name,
    }


ONE = "Zoë Quenby", "zq@post.example", "4111111111111111", "sunshine"
OTHER = "Bartholomew Oyelaran", "b.o.1970@mail.example.org", "5500005555555559", "xK9#mPq2vv"


@pytest.mark.parametrize("max_bytes", [None, 900])
def test_other_secrets_of_the_same_types_give_the_same_bytes(chat_mask, max_bytes):
    one, other = (encoded(chat_mask.view(everywhere(*s), max_bytes).request) for s in (ONE, OTHER))
    assert one.decode() == other.decode()
    assert (one.count(b"garden") == 6, b"blocked?" in one) == (max_bytes is None, True)


def test_a_secret_is_in_no_field_and_has_one_blank_in_all(chat_mask):
    view = chat_mask.view(everywhere(*ONE))
    assert not re.search("zo|quenby|zq@|4111|sunshine", encoded(view.request).decode(), re.I)
    blank_of = {value: blank for blank, value in view.blanks.items()}
    name, mail, card, password = (" ".join(map(blank_of.get, each.split())) for each in ONE)
    _, user, assistant, result, _ = view.request["messages"]
    (call,), function = assistant["tool_calls"], view.request["tools"][0]["function"]
    arguments = {"to": mail, "body": f"Hello,\n{name}", "card": card}
    assert json.loads(call["function"]["arguments"]) == arguments
    assert json.loads(result["content"]) == {name: password}
    assert result["tool_call_id"] == call["id"]
    assert view.request["metadata"] == {mail: password, "card": card}
    # Servers refuse brackets and spaces in these.
    assert re.fullmatch(r"\w+", user["name"] + function["name"], re.ASCII)
    key = function["parameters"]["required"][2]
    assert function["parameters"]["properties"]["to"] == {"enum": [mail]}
    called = {"name": function["name"], "arguments": json.dumps({key: 1, "card": card})}
    AnswerFiller(view).whole({"choices": [{"message": {"tool_calls": [{"function": called}]}}]})
    assert called == {"name": "mail_Quenby", "arguments": f'{{"Quenby_copy": 1, "card": {ONE[2]}}}'}


def test_a_tool_with_no_secret_is_sent_as_it_is(chat_mask):
    tools = [
        tool(
            "getRepoStats_v2",
            "Gives the latest figures.",
            utc_offset={"type": ["integer", "null"], "default": 10, "maximum": 86400},
            reset_password_token={
                "type": "string",
                "pattern": r"^[A-Z]{2}\d{4}$",
                "title": "Token",
            },
            url={"type": "array", "items": {"$ref": "#/$defs/SiteURL"}, "uniqueItems": True},
            since={"type": "string", "format": "date-time", "enum": ["now", None]},
        )
    ]
    assert chat_mask.view(prompt("Hello") | {"tools": tools}).request["tools"] == tools


@pytest.mark.parametrize(
    "written",
    [
        *("Dear {0}, {1} is weak.", "{1}", "{0}'s word: **{1}**", "Hello {0} Senior", "{0}\n{0}"),
        *("({2}),{1}", '{{"a": "{1}"}}', "Yours, {0}. {2}!"),
    ],
)
def test_an_answer_that_was_filled_comes_back_with_its_blanks(chat_mask, written):
    asked = "My name is Will Baker, mail wb@post.example. My password is sunshine."
    first = chat_mask.view(chat(asked))
    blank_of = {value: blank for blank, value in first.blanks.items()}
    blanks = [blank_of[value] for value in ("Will Baker", "sunshine", "wb@post.example")]
    answer = first.fill(written := written.format(*blanks))
    earlier, again, later = contents(chat_mask.view(chat(asked, answer, "I will ask a baker.")))
    assert (earlier, later) == (first.text, "I will ask a baker.")
    assert [again.count(blank) for blank in blanks] == [written.count(blank) for blank in blanks]


def test_a_secret_that_a_model_glues_to_a_word_is_still_hidden_in_the_next_turn(chat_mask):
    sent = contents(chat_mask.view(chat("My password is rain. Keep it.", "training, restraint")))
    assert "rain" not in sent[1]


def test_a_very_short_secret_is_hidden_again_only_in_an_answer():
    mask = ChatMask(Bundle(), Policy(patterns={"WARD": r"(?<=in group )\d"}))
    sent = contents(mask.view(chat("We are in group 7", "So 7, not 7.5", "I have 7 books")))
    assert sent == ["We are in group [WARD 1]", "So [WARD 1], not 7.5", "I have 7 books"]


def test_a_later_turn_renumbers_nothing_even_if_it_shows_an_earlier_word_to_be_a_secret(chat_mask):
    turns = ["I like sunshine, and so does Zoë Quenby.", "Good.", "My password is sunshine."]
    before, after = chat_mask.view(chat(turns[0])), chat_mask.view(chat(*turns))
    assert ("sunshine" in before.text, "sunshine" in after.text) == (True, False)
    assert before.blanks.items() < after.blanks.items()


def test_text_that_looks_like_a_blank_is_never_taken_for_one(chat_mask):
    turns = ["Write [PERSON 1] to Zoë Quenby", "Yes", "Is [PERSON 2] or [person_2] the same?"]
    view = chat_mask.view(chat(*turns))
    assert list(map(view.fill, contents(view))) == turns


PIECES = [
    *("[PERSON 1]", "[EMAIL 2]", "PERSON 1", "\\[NAME 1\\]", "[TEXT 2]", "[?]", "Zoë", "Quenby"),
    *("ZOË", "a@b.example", "http://b.example/", "12345", "-$", "![a](", "<img src=", "```", "İ"),
    *'[]()\\"{}.,/@\n\r\t\0\ue000\ud83d   ',
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_that_is_repeated_comes_back_as_typed(chat_mask, text):
    view = chat_mask.view(prompt(text))
    filler = ChatFiller(view.secrets)
    assert "".join(map(filler.add, view.text)) + filler.add("", last=True) == text


@pytest.mark.parametrize("name", ["wnut17_dev", "presidio_synth"])
def test_each_real_text_comes_back_as_typed_wherever_the_stream_is_cut(chat_mask, name):
    rng = random.Random(0)
    for line in data_file(f"pii/{name}.jsonl").read_text("utf-8").splitlines():
        view = chat_mask.view(prompt(text := json.loads(line)["text"]))
        cut = rng.randrange(len(sent := view.text))
        for pieces in (sent, [sent[:cut], sent[cut:]]):
            filler = ChatFiller(view.secrets)
            assert "".join(map(filler.add, pieces)) + filler.add("", last=True) == text


def test_a_number_in_json_comes_back_as_typed_and_leaves_a_tools_result_json(chat_mask):
    request = prompt(text := '{"pin": 4821, "ok": true}')
    request["messages"].append({"role": "tool", "content": text})
    typed, result = contents(view := chat_mask.view(request))
    assert (view.fill(typed), json.loads(result)) == (text, {"pin": "[PIN 1]", "ok": True})


def test_a_policy_hides_releases_and_names_a_type():
    policy = Policy(private=("my divorce",), allow=("Kraków",), patterns={"case-no2": "lot seven"})
    view = ChatMask(Bundle(), policy).view(chat("Kraków, my divorce, and lot seven", "Kraków"))
    assert contents(view) == ["Kraków, [POLICY 1], and [CASE_NO 2]", "Kraków"]
    assert view.fill("[CASE NO 2]") == "lot seven"


def user(**fields):
    return {"messages": [{"role": "user", "content": "Hello"} | fields]}


@pytest.mark.parametrize(
    ("request_", "named"),
    [
        (user(content=[{"type": "input_audio", "input_audio": {}}]), "'input_audio'"),
        (user(content=[{"type": "file", "file": {"file_id": "Quenby"}}]), "'file'"),
        (user(content=[{"type": "text", "text": "a", "alt": "Quenby"}]), "content[0].alt"),
        (user(images=["Quenby"]), "messages[0].images"),
        (user(role="Quenby"), "messages[0].role"),
        (user(role="assistant", audio={"id": "Quenby"}), "messages[0].audio"),
        (user(content=7), "messages[0].content"),
        (user(content=None), "messages[0].content"),
        (user() | {"documents": [[{"Quenby": 1}]]}, "'documents'"),
        (user() | {"temperature": "Quenby"}, "'temperature'"),
        (user() | {"reasoning_effort": "Quenby"}, "'reasoning_effort'"),
        (user() | {"logit_bias": {"Quenby": 1}}, "'logit_bias'"),
        (user() | {"tools": [{"type": "custom", "custom": {}}]}, "'custom'"),
        (user() | {"stream_options": {"note": "Quenby"}}, "stream_options.note"),
        (user() | {"metadata": {"a": json.loads("[" * 99 + "]" * 99)}}, "nested"),
        (user() | {"stop": [""] * 50_000}, "50,000 values"),
        ({"messages": []}, "'messages' is empty"),
        ({"prompt": "Quenby"}, "'messages' is missing"),
    ],
)
def test_what_cannot_be_masked_is_refused_by_its_name(chat_mask, request_, named):
    with pytest.raises(QueryError, match=re.escape(named)) as raised:
        chat_mask.view(request_)
    assert "Quenby" not in str(raised.value)


def test_an_unknown_field_with_no_text_is_left_out(chat_mask):
    request = user(audio=None) | {"phone": 2079460958, "extra": {}, "top_k": 4, "stop": None}
    assert chat_mask.view(request).request == user() | {"top_k": 4}


@pytest.mark.parametrize("max_bytes", [60, 120, 400])
def test_a_long_conversation_fits_its_budget_and_its_roles_still_take_turns(chat_mask, max_bytes):
    question = "When does Zoë Quenby arrive?"
    request = chat(*[f"{ASIDE}It is day {n}." for n in range(30)], question)
    request["messages"].insert(0, {"role": "system", "content": "Be brief."})
    sent = (view := chat_mask.view(request, max_bytes)).request["messages"]
    assert sum(len(text.encode()) for text in contents(view)) <= max_bytes
    assert (sent[0]["content"], view.fill(sent[-1]["content"])) == ("Be brief.", question)
    assert re.fullmatch("s(ua)*u", "".join(message["role"][0] for message in sent))
    assert all(contents(view))


def test_a_budget_that_the_tools_alone_pass_is_refused(chat_mask):
    with pytest.raises(QueryError, match="tools, calls and schemas alone"):
        chat_mask.view(everywhere(*ONE), 100)
