"""What the built-in bundle sends by default, and how it reads messages as people write them."""

import pytest

from pwcmoe import Classifier, Options, PwcmoeError
from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.masking import device_mask
from pwcmoe.edge.ranker import IntegerRanker, read_arrays
from pwcmoe.edge.thresholds import Thresholds
from pwcmoe.wire.uplink import MAX_TOKENS, IndexCodec

ALWAYS = Options(skip_above=1)
"""What is needed, however sure the edge is."""
ASIDE = "My brother has been very unwell and I spend most nights at his house."
FOREIGN = ["How do I fix the sound on my computer?", "Can you help me find a good book to read?"]


def words(text, answer, fate="sent", why=None):
    return [text[t.start : t.end] for t in answer.tokens if (t.fate, t.why) == (fate, why)]


def test_a_plain_query_is_answered_with_no_call(built_in):
    answer = built_in.classify(text := "How do I change my PIN?")
    assert (answer.label, answer.unsure, answer.uplink) == ("change_pin", False, b"")
    assert (answer.edge_reason, answer.skipped_because) == ("skipped", "sure")
    assert len(words(text, answer, "kept", "not_needed")) == len(answer.tokens)
    assert built_in.classify(text, Options(send="all")).answered_by == "station"


def test_a_query_in_doubt_calls_and_the_aside_stays_home(built_in):
    answer = built_in.classify(text := f"{ASIDE} I need help with my card")
    assert answer.answered_by == "station"
    assert words(text, answer) == "I need help with my card".split()
    codebook = Bundle().codebook
    heard = [codebook.words[i] for i in IndexCodec(codebook.code_bits).decode(answer.uplink)]
    assert heard == "i need help with my card".split()
    assert "brother" in words(text, built_in.classify(text, Options(send="all")))


def test_a_word_that_the_task_never_needs_is_not_sent_even_inside_a_request(built_in):
    answer = built_in.classify(text := "Why was my card payment for the piano declined?", ALWAYS)
    assert words(text, answer, "kept", "not_needed") == ["piano"]


@pytest.mark.parametrize("text", [ASIDE, "We watched a film and then it rained all evening."])
def test_a_message_that_is_all_aside_sends_nothing_and_is_unsure(built_in, text):
    answer = built_in.classify(text, ALWAYS)
    assert (answer.uplink, answer.skipped_because) == (b"", "no_request")
    assert (answer.unsure, answer.requests) == (True, ())


@pytest.mark.parametrize("text", FOREIGN)
def test_a_request_of_another_task_makes_no_call_unless_that_is_asked(built_in, text):
    answer = built_in.classify(text)
    assert (answer.uplink, answer.skipped_because, answer.unsure) == (b"", "no_request", True)
    assert built_in.classify(text, ALWAYS).answered_by == "station"


def test_an_edge_reads_its_gate_by_the_thresholds_that_it_stores():
    bundle = Bundle()
    view = device_mask(bundle)("How do I change my PIN?").view(bundle.codebook).indices
    usual, strict = (read_arrays(bundle) | Thresholds(request=n).arrays() for n in (30, 1000))
    assert len(IntegerRanker(usual).relevance(view).kept) == len(view)
    assert IntegerRanker(strict).relevance(view).kept == []


def test_slips_do_not_move_the_edges_own_answer(built_in):
    alone, frame = Options(max_tokens=0), f"{ASIDE} {{}} Give my best to the team."
    clean, slipped = (
        built_in.classify(frame.format(text), alone).ranking
        for text in (
            "Which currencies does Google Pay support for transfers?",
            "Which crurencies does Goole Pay supprot for trasnfers?",
        )
    )
    assert slipped == clean


def test_a_second_request_is_found_after_the_mention_of_a_password(built_in):
    answer = built_in.classify("I forgot my passcode and also what is the age limit?")
    assert [request.label for request in answer.requests] == ["passcode_forgotten", "age_limit"]


def test_each_word_has_its_reason(built_in):
    text = f"{ASIDE} Please cancel my transfer to Ottoline"
    answer = built_in.classify(text, Options(skip_above=1, max_tokens=2))
    assert words(text, answer) == ["cancel", "transfer"]
    assert {"my", "to"} <= set(words(text, answer, "kept", "over_budget"))
    assert "brother" in words(text, answer, "kept", "not_needed")
    assert "Ottoline" in words(text, answer, "private")
    alone = Classifier(offline=True).classify(text)
    assert {token.why for token in alone.tokens if token.fate == "kept"} == {"offline"}
    assert built_in.classify("4111 1111").skipped_because == "all_private"


def test_a_request_past_the_limit_of_a_message_is_read_and_what_is_cut_says_so(built_in):
    text = f"{ASIDE} " * 30 + "How do I change my PIN?"
    assert (answer := built_in.classify(text)).label == "change_pin"
    assert [text[r.start : r.end] for r in answer.requests] == ["How do I change my PIN?"]
    everything = built_in.classify(text, Options(send="all"))
    assert len(sent := words(text, everything)) == MAX_TOKENS
    assert "PIN" in sent
    public = sum(token.fate != "private" for token in everything.tokens)
    assert len(words(text, everything, "kept", "over_budget")) == public - MAX_TOKENS


@pytest.mark.parametrize(
    ("text", "label"),
    [
        (
            "Morning all. The app has been great on our travels and my wages land on time. I was "
            "charged twice for one purchase, though. Give my best to the team.",
            "transaction_charged_twice",
        ),
        ("Since I lost my job I hardly sleep, how do I get a refund", "request_refund"),
        ("Close my account. No wait, forget that. What is the age limit?", "age_limit"),
        ("Name: Wilhelmina Oyelaran\nactivate card", "activate_my_card"),
    ],
)
def test_the_one_request_of_a_message_is_found(built_in, text, label):
    answer = built_in.classify(text)
    assert (answer.label, answer.unsure) == (label, False)
    assert [request.label for request in answer.requests] == [label]


def test_a_short_query_is_not_read_as_the_start_of_a_longer_one(built_in):
    assert built_in.classify("where is my card").label == "card_arrival"


@pytest.mark.parametrize("send", ["needed", "all"])
@pytest.mark.parametrize(
    "text",
    [
        "I do not want to close my account",
        "I'd rather not change my PIN",
        "my card was not declined",
    ],
)
def test_a_refusal_or_a_denial_is_unsure(built_in, text, send):
    assert built_in.classify(text, Options(send=send)).unsure


def test_two_requests_come_in_the_order_of_the_text(built_in):
    text = "Zoë asks: what is the age limit? Also, my contactless is not working"
    answer = built_in.classify(text)
    assert [r.label for r in answer.requests] == ["age_limit", "contactless_not_working"]
    first, second = (text[r.start : r.end] for r in answer.requests)
    assert ("age limit" in first, second.endswith("my contactless is not working")) == (True, True)
    assert answer.label in {request.label for request in answer.requests}


def test_the_ranking_starts_with_the_answer_and_falls(built_in):
    answer = built_in.classify("My transfer has a problem")
    assert (answer.ranking[0].label, answer.ranking[0].confidence) == (
        answer.label,
        answer.confidence,
    )
    chances = [each.confidence for each in answer.ranking]
    assert (len(chances), chances) == (10, sorted(chances, reverse=True))
    assert 0 < chances[1] < sum(chances) <= 1


@pytest.mark.parametrize(
    "frame",
    ["{} here. I need help with my card", "I'm {} and where is my card", "Send {} my refund now"],
)
def test_how_a_name_is_spelled_does_not_move_the_answer(built_in, frame):
    names = ("Ana", "Zoë", "Lino", "Pinn", "Carda", "Bartholomew Okonkwo")
    assert len({built_in.classify(frame.format(name)).ranking for name in names}) == 1


@pytest.mark.parametrize(
    ("text", "label"), [("Activaton", "activate_my_card"), ("delte account", "terminate_account")]
)
def test_a_slip_is_not_taken_for_a_name(built_in, text, label):
    assert built_in.classify(text).label == label


def test_a_bundle_with_no_gate_sends_all_whatever_is_asked(paper_bundle):
    classify = Classifier(paper_bundle).classify
    answer = classify("what is my balance")
    assert (answer.answered_by, answer) == (
        "station",
        classify("what is my balance", Options(send="all")),
    )


def test_an_unknown_way_to_send_is_refused():
    with pytest.raises(PwcmoeError, match="send must be 'needed' or 'all'"):
        Options(send="some")
