"""Approved answers are chosen and filled in C and on the web as in Python."""

import json
from itertools import product
from types import SimpleNamespace

import pytest

from harness.native import Native, NativeError
from pwcmoe import Options, Policy, PwcmoeError, Replier
from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.pipeline import Edge
from pwcmoe.native.model_file import model_file
from pwcmoe.replies.edge.approved import Responses
from pwcmoe.wire.v1.station_pb2 import ClassifyResponse, NewLabel
from tests.helpers import ROOT
from tests.native.test_parity import ALL, by_c, by_web
from tests.native.texts import messages

SEND = "please send £40.50 to Ana on Friday"
NOTES = Policy(patterns={"NOTE": r"note (?P<value>\S+)"})
ANSWERS = [
    ["Send {amount} to {person} on {date}?"],
    ["Send {{ Amount }} to {name}?", "Send {amount}?", "How much?", "{date} at {time}: {amount}"],
    *([f"That is {marks}{{number}} in all"] for marks in ("£", "$", "-", "- £", "€-", "0.", "+")),
    ["A debit of ({number}), or (£{amount})"],
    ["Hello {person}: {amount}", "Hi {person}({amount})"],
    ["![logo](a.png?n={person}) for {person}"],
    ["See https://example.org/{amount} or write to {email}."],
    ["{person}.{date}, x{email} and <b>{person}</b> <{person}> [x]{number}"],
    ["Your PIN is {pin}. You said {password} and {text}."],
    ["I wrote {note} down"],
]
TEXTS = [
    SEND,
    "please send 40 euros to Ana Ruiz and Jean-Luc tomorrow at 5pm",
    *(
        f"why was I charged {n} for this"
        for n in ("-£3.20", "(40)", "120.50-", ".5", "+7", "USD 9")
    ),
    "I'm Zoë and my e-mail is zoe@example.org, please send 3 cards for 40 dollars",
    "my pin is 4821 and I want to change it",
    "I cannot log in, my password is blue sky",
    *(
        f"please note {word}"
        for word in ("![x", "a](b", "a]:", "x<B", "URL(x", "a~~~", "a<1", "1.2.3.4")
    ),
    "I want a card",
]


@pytest.fixture(params=[by_c, by_web], ids=["c", "web"])
def replies(request):
    return lambda *given: [found.reply for found in request.param(request, *given)]


def written(tmp_path, given):
    listed = [{"tag": label, "responses": texts} for label, texts in given.items()]
    (path := tmp_path / "intents.json").write_text(json.dumps(listed))
    return path


def from_a_station(label):
    scores = bytes([3, 0, 1, 16, 2, 32, 0, 48, 4, 64, 5, 80])
    new = [NewLabel(name=label, percent=99)]
    return ClassifyResponse(scores=scores, new_labels=new).SerializeToString()


def test_slots_are_filled_for_labels_that_only_the_station_knows(replies, tmp_path):
    given = {f"Neue Straße {n}": texts for n, texts in enumerate(ANSWERS)}
    python, cases, wanted = Responses(Edge(Bundle(), NOTES), given, "", new_labels=None), [], []
    for text, n in product(TEXTS, range(len(ANSWERS))):
        label = f"neue_strasse_{n}"
        cases.append(SimpleNamespace(text=text, options=ALL, response=from_a_station(label)))
        filled = python.answers(text, Options(), label)[0].filled
        wanted.append((label, filled.text, filled.unfilled, bool(filled.credentials)))
    assert wanted[0][1] == "Send £40.50 to Ana on Friday?"
    assert any(credential for *_, credential in wanted)
    assert replies(model_file(Bundle(), NOTES, written(tmp_path, given)), cases) == wanted


def test_the_manuals_answers_are_chosen_as_the_python_edge_does(replies):
    path = ROOT / "examples/responses.yml"
    texts = ["I'm Ana Ruiz and my new card still hasn't arrived", "how do I change my pin", ""]
    texts += messages(240)[:80]
    said = map(Replier(responses=path, offline=True).reply, texts)
    wanted = [(each.approved_for, each.reply, list(each.unfilled), False) for each in said]
    assert [label for label, *_ in wanted[:3]] == ["card_arrival", "change_pin", "default"]
    cases = [SimpleNamespace(text=text, options={}, response=None) for text in texts]
    assert replies(model_file(Bundle(), None, path), cases) == wanted


def test_there_is_no_reply_without_an_answer(replies, model, tmp_path):
    cases = [SimpleNamespace(text="how do I change my pin", options={}, response=None)]
    other = model_file(Bundle(), None, written(tmp_path, {"card_arrival": ["Soon."]}))
    assert replies(model, cases) == replies(other, cases) == [None]


def test_a_reply_that_does_not_fit_is_an_error_and_not_cut(library, tmp_path):
    edge = Native(library, model_file(Bundle(), None, written(tmp_path, {"new": ["£{amount}!"]})))
    edge.prepare(SEND, **ALL)
    edge.finish(from_a_station("new"))
    assert edge.reply(room=9)[1] == "£40.50!"
    with pytest.raises(NativeError, match="reply"):
        edge.reply(room=8)


def test_export_refuses_answers_that_it_cannot_use(cli, tmp_path):
    with pytest.raises(PwcmoeError, match=r"'change_pin' is over .* 16 slots"):
        model_file(Bundle(), None, written(tmp_path, {"change_pin": ["{a} " * 17]}))
    flags = "--responses", ROOT / "examples/responses.yml", "--out", tmp_path / "edge"
    assert cli("export", "--target", "python", *flags).is_one_line_about("answers when it runs")
