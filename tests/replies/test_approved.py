"""Approved answers, and when the station is called in their place."""

import asyncio
import json

import pytest

from pwcmoe import Options, PwcmoeError, Replier
from pwcmoe.wire.v1.station_pb2 import COMPLETE, ClassifyResponse, NewLabel, ReplyPiece
from tests.helpers import STORED

DOMAIN = """\
version: "3.1"
intents: [card_arrival]
responses:
  utter_card_arrival:
    - text: It is on its way.
    - text: |
        It is on its way, {person}.
        Allow a week.
  utter_transfer_fee_charged:
    - text: The fee on ${NUMBER} is shown before you pay.
  utter_Change PIN:
    - text: Use the app.
"""
TABLE = 'Intent;Answer\r\ncard_arrival;"It is on its way, {person}.\r\nAllow a week."\r\n;\r\n'
LATE = "I'm Ana Ruiz and my new card still hasn't arrived"


class Station:
    def __init__(self):
        self.requests = []

    def reply(self, request, wait_s):
        self.requests.append(request)
        return iter([ReplyPiece(text="From the "), ReplyPiece(text="model.", ending=COMPLETE)])


@pytest.fixture(scope="module")
def domain(tmp_path_factory):
    (path := tmp_path_factory.mktemp("rasa") / "domain.yml").write_text(DOMAIN)
    return path


@pytest.fixture(params=["say", "asay"])
def say(request):
    def run(chat, text, options=None):
        shown = []
        reply = getattr(chat, request.param)(text, options, shown.append)
        reply = asyncio.run(reply) if request.param == "asay" else reply
        assert "".join(shown) == reply.reply
        return reply

    return run


@pytest.mark.parametrize(
    ("text", "expected", "unfilled"),
    [
        (LATE, "It is on its way, Ana Ruiz.\nAllow a week.", ()),
        ("my new card still hasn't arrived", "It is on its way.", ()),
        ("how do i change my pin", "Use the app.", ()),
        ("why was I charged a fee for my $250 transfer", "The fee on $250 is", ()),
        ("why was I charged a fee for my €250 transfer", "The fee on €250 is", ()),
        ("why was I charged a fee for my transfer", "The fee on $[?] is", ("{NUMBER}",)),
        ("why was I charged a 5 fee for my 250 transfer", "The fee on $[?] is", ("{NUMBER}",)),
    ],
)
def test_a_covered_query_is_answered_here_and_sends_nothing(domain, say, text, expected, unfilled):
    reply = say(Replier(station=(station := Station()), responses=domain).conversation(), text)
    assert reply.reply.startswith(expected)
    assert (reply.unfilled, reply.complete, reply.edge_reason) == (unfilled, True, "skipped")
    assert (station.requests, reply.uplink) == ([], b"")


def test_the_model_answers_the_rest_and_hears_nothing_of_approved_turns(domain, say):
    chat = Replier(station=(station := Station()), responses=domain).conversation()
    assert say(chat, LATE).approved_for == "card_arrival"
    reply = say(chat, "what is the exchange rate")
    assert (reply.reply, reply.approved_for) == ("From the model.", None)
    assert [request.packed_history for request in station.requests] == [b""]


def test_a_private_word_chooses_the_answer_and_never_whether_to_call(domain, say):
    def turns(word):
        chat = Replier(station=(station := Station()), responses=domain).conversation()
        reply = say(chat, f"how do i {word}")
        say(chat, "what is the exchange rate")
        return reply.reply, station.requests

    (meant, calls), (other, same_calls) = turns("chagne pni"), turns("Zainab")
    assert (meant, other) == ("Use the app.", "From the model.")
    assert calls == same_calls
    assert len(calls) == 2


def test_a_private_word_that_overrules_the_public_ones_still_sends_nothing(domain):
    replier = Replier(station=(station := Station()), responses=domain)
    options = Options(skip_above=0)
    assert replier.reply("how do i change my pin Zainab", options).reply == "Use the app."
    reply = replier.reply("how do i change my pin blokced unblcok", options)
    assert (reply.reply, reply.complete, station.requests) == ("", False, [])
    assert "private ones" in reply.edge_detail


def test_with_no_link_they_answer_and_a_default_takes_the_rest(cli, tmp_path):
    (table := tmp_path / "answers.csv").write_text(f"{TABLE}default;Sorry.\r\n", "utf-8-sig")
    ask = ["--responses", table, "--offline"]
    assert cli("reply", LATE, *ask).out.splitlines()[:2] == [
        "It is on its way, Ana Ruiz.",
        "Allow a week. (approved for card_arrival)",
    ]
    (line,) = cli("reply", "what is the exchange rate", *ask, "--json").lines
    assert (line["reply"], line["approved_for"]) == ("Sorry.", "default")


def test_no_slot_is_filled_into_an_address(tmp_path):
    answer = "Soon, {person}: [track it](https://bank.example/t?who={person})"
    (table := tmp_path / "answers.csv").write_text(f"intent;answer\ncard_arrival;{answer}\n")
    reply = Replier(offline=True, responses=table).reply(LATE)
    assert reply.reply == "Soon, Ana Ruiz: [track it](https://bank.example/t?who=[?])"
    assert reply.unfilled == ("{person}",)


def test_a_covered_query_loads_no_language_model(domain):
    replier = Replier(responses=domain, language_model="/nowhere")
    assert replier.reply("how do i change my pin").reply == "Use the app."
    with pytest.raises(PwcmoeError, match="cannot load"):
        replier.reply("what is the exchange rate")


def test_learned_slots_fill_by_name_or_role(slotted, tmp_path, caplog):
    answers = {"utter_transfer": [{"text": "{amount} for {to}, {{nickname}}."}], "utter_x": ["y"]}
    (path := tmp_path / "domain.json").write_text(json.dumps({"responses": answers}))
    replier = Replier(slotted, offline=True, responses=path)
    assert replier.reply("send $45 from Ingrid to Kwame").reply == "$45 for Kwame, [?]."
    assert "no slot named 'nickname'" in caplog.text
    assert "no label is named 'x'" in caplog.text


@pytest.mark.parametrize(
    ("content", "model", "cause"),
    [
        ("intent,response\ngreet,Hello.\n", None, "no answer for any"),
        ("intent,words\ncard_arrival,Soon.\n", None, "no response column"),
        ("intent,response\ncard_arrival,Soon.\n,Hello.\n", None, "row 3: a response with no label"),
        (TABLE, STORED / "reply", "trained to reply"),
    ],
)
def test_a_mistake_gets_one_line(cli, tmp_path, content, model, cause):
    (table := tmp_path / "answers.csv").write_text(content)
    flags = ["--model", model] if model else []
    assert cli("reply", "hi", "--responses", table, "--offline", *flags).is_one_line_about(cause)


def test_an_answer_asks_for_a_slot_by_its_type(tmp_path):
    (path := tmp_path / "a.csv").write_text("label,response\ndefault,{amount} to {name} on {date}?")
    reply = Replier(offline=True, responses=path).reply("£40.50 for 2 tickets to Ana Ruiz, Friday")
    assert (reply.reply, reply.unfilled) == ("£40.50 to Ana Ruiz on Friday?", ())


class Upgraded(Station):
    """It knows a label that the edge lacks."""

    def __init__(self, name):
        super().__init__()
        self.name = name

    def call(self, request, timeout_s):
        self.requests.append(request)
        return ClassifyResponse(new_labels=[NewLabel(name=self.name, percent=95)])


@pytest.mark.parametrize(
    ("label", "text", "calls"),
    [("Open ISA", "An ISA with £500.", 1), ("open_pension", "From the model.", 2)],
)
def test_a_label_that_only_the_station_knows_has_its_answer(tmp_path, say, label, text, calls):
    (path := tmp_path / "a.csv").write_text("label,response\nopen_isa,An ISA with {amount}.")
    station = Upgraded(label)
    asked = "Can I open a new one for £500?"
    reply = say(Replier(station=station, responses=path).conversation(), asked)
    assert (reply.reply, len(station.requests), reply.edge_reason) == (text, calls, None)
    assert reply.uplink == b"".join(request.indices for request in station.requests)
    assert "sent" in {token.fate for token in reply.tokens}
