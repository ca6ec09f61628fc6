"""What a reply sends by default: no aside, and every short answer."""

from types import SimpleNamespace

import pytest

from pwcmoe import Classifier, Options, Replier
from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.ranker import IntegerRanker
from pwcmoe.mask.view import BLANK, PublicView
from pwcmoe.replies.edge.needed import Needed
from pwcmoe.replies.history import HistoryCodec
from pwcmoe.replies.station.prompt import spell
from pwcmoe.wire.uplink import MAX_TOKENS, IndexCodec
from pwcmoe.wire.v1.station_pb2 import COMPLETE, ReplyPiece

CODEBOOK = Bundle().codebook
QUESTION = "From your current account, or the travel one?"


class Station:
    def __init__(self, text=QUESTION):
        self.text, self.heard = text, None

    def reply(self, request, wait_s):
        earlier = [sent for sent, _ in HistoryCodec(CODEBOOK).decode(request.packed_history)]
        turns = map(IndexCodec(CODEBOOK.code_bits).decode, [*earlier, request.indices])
        self.heard = spell(list(turns), CODEBOOK)[-1]
        return iter([ReplyPiece(text=self.text, ending=COMPLETE)])


@pytest.fixture
def gate(monkeypatch):
    """Stands for any gate: it keeps from "send" to the end of that sentence, and nothing else."""

    def relevance(_, view):
        kept, inside = [], False
        for position, index in enumerate(view):
            if inside := inside or index == CODEBOOK.index("send"):
                kept.append(position)
                inside = index not in (BLANK, CODEBOOK.index("."))
        return SimpleNamespace(kept=kept)

    monkeypatch.setattr(IntegerRanker, "relevance", relevance)


@pytest.mark.usefixtures("gate")
@pytest.mark.parametrize(
    ("text", "heard"),
    [
        ("yes", "yes"),
        ("No, the second one.", "no, the second one."),
        ("Zainab", "[1]"),
        ("to Zainab please", "to [1] please"),
        ("my savings", "my savings"),
        ("the current travel account", "the current travel account"),
        ("Yes. My husband left me last night.", "yes."),
        ("My husband left me last night. Send the money.", "send the money."),
        ("My husband left me last night.", None),
        ("My husband, who left, is old", None),
        ("I am single", None),
        ("I take zoloft for it", None),
    ],
)
def test_a_short_answer_is_sent_and_an_aside_is_not(text, heard):
    chat = Replier(station=(station := Station())).conversation()
    chat.say("send money")
    station.heard = None
    reply = chat.say(text)
    assert station.heard == heard
    assert (reply.complete, reply.skipped_because) == (
        (True, None) if heard else (False, "no_request")
    )


@pytest.mark.usefixtures("gate")
def test_a_word_of_its_own_is_an_answer_only_after_a_question():
    replier = Replier(station=(station := Station("Done.")))
    chat = replier.conversation()
    chat.say("send money")
    for reply in (chat.say("my savings"), replier.reply("my savings")):
        assert (reply.uplink, reply.edge_reason) == (b"", "skipped")
        assert {token.why for token in reply.tokens} == {"not_needed"}
        assert "--send all" in reply.edge_detail
    replier.reply("my husband left me", Options(send="all"))
    assert station.heard == "my husband left me"


@pytest.mark.usefixtures("gate")
def test_the_blank_of_an_aside_is_neither_sent_nor_counted():
    chat = Replier(station=(station := Station("To [name 1]?"))).conversation()
    reply = chat.say("My sister Ottoline left home last night. Send it to Zainab")
    assert (station.heard, reply.reply) == ("send it to [1]", "To Zainab?")
    station.text = "[name 1], [name 2]"
    assert chat.say("Tomasz").reply == "Zainab, Tomasz"


@pytest.mark.parametrize(
    ("text", "is_sent"),
    [("i do not want the card", True), ("i want the card", False), ("i do not sleep", False)],
)
def test_a_refusal_in_the_tasks_words_is_sent_though_the_gate_drops_it(text, is_sent):
    view = PublicView(tuple(map(CODEBOOK.index, text.split())))
    needed = Needed(CODEBOOK, "en", {CODEBOOK.index("want"), CODEBOOK.index("card")})
    assert needed(view, [], "") == (view.positions if is_sent else [])


@pytest.mark.parametrize(
    ("text", "is_sent"), [("pay it to zq", True), ("i pay zq", False), ("give it to zq", False)]
)
def test_a_value_among_the_tasks_words_answers_a_question(text, is_sent):
    view = PublicView(tuple(map(CODEBOOK.index, text.split())))
    needed = Needed(CODEBOOK, "en", {CODEBOOK.index("pay")})
    assert needed(view, [], "To whom?") == list(range(len(view.indices) * is_sent))
    assert needed(view, [], "Done.") == []


@pytest.mark.usefixtures("gate")
@pytest.mark.parametrize("send", ["needed", "all"])
def test_words_past_the_limit_of_a_request_are_reported(send):
    text = "send it to Zainab" + " and to the other one" * 80
    reply = Replier(station=Station()).reply(text, Options(send=send))
    whys = [token.why for token in reply.tokens if token.fate != "private"]
    assert (whys.count(None), whys.count("over_budget")) == (MAX_TOKENS - 1, 404 - MAX_TOKENS)


def test_a_follow_up_makes_no_call():
    reply = Replier(station=Station()).reply("yes", Options(expect="confirmation"))
    assert (reply.uplink, reply.skipped_because, reply.edge_detail) == (b"", "follow_up", None)


def test_a_reply_calls_where_a_label_would_not(small_bundle):
    text, station = "what is my balance", SimpleNamespace(reply=lambda *_: iter(()))
    assert Classifier(small_bundle).classify(text).skipped_because == "sure"
    assert {t.fate for t in Replier(small_bundle, station=station).reply(text).tokens} == {"sent"}


@pytest.mark.parametrize(("code", "text"), [("de", "ja , die zweite"), ("es", "sí , la segunda")])
def test_each_language_has_its_short_answers(code, text):
    codebook = SimpleNamespace(words=["", *text.split()])
    assert Needed(codebook, code, ())(PublicView((1, 2, 3, 4)), [], "") == [0, 1, 2, 3]
