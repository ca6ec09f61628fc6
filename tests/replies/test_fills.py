"""What a reference is filled with, however the station spells it and cuts it into pieces."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pwcmoe import Replier
from pwcmoe.bundle.store import Bundle
from pwcmoe.replies.history import HistoryCodec
from pwcmoe.replies.references import references, renumber
from pwcmoe.wire.v1.station_pb2 import COMPLETE, CUT_SHORT, ReplyPiece

pytestmark = pytest.mark.usefixtures("sending_all")
PAYEE = "send the money to Ottoline Farraday please"


class Dictated:
    def __init__(self):
        self.replier = Replier(station=self)

    def reply(self, request, wait_s):
        self.request = request
        yield from (ReplyPiece(text=piece) for piece in self.pieces)
        yield ReplyPiece(ending=self.ending)

    def say(self, text, pieces, ending=COMPLETE, chat=None):
        self.pieces, self.ending, shown = pieces, ending, []
        reply = (chat or self.replier.conversation()).say(text, on_text=shown.append)
        assert "".join(shown) == reply.reply
        return reply.reply, reply.unfilled

    def fill(self, text, written):
        whole = self.say(text, [written])
        assert self.say(text, list(written)) == whole
        for cut in range(1, len(written)):
            assert self.say(text, [written[:cut], written[cut:]]) == whole
        return whole

    def history(self, *turns):
        chat = self.replier.conversation()
        for text, written in [*turns, ("thanks", "")]:
            self.say(text, [written], chat=chat)
        turns = HistoryCodec(Bundle().codebook).decode(self.request.packed_history)
        return [reply for _, reply in turns]


@pytest.fixture(scope="module")
def station():
    return Dictated()


@pytest.mark.parametrize(
    ("text", "written", "shown"),
    [
        ("send €75, please", "Send $[number 1]?", "Send €75?"),
        ("send 75€ please", "Send $[number 1]?", "Send €75?"),
        ("send €75, please", "Send $[1]?", "Send €75?"),
        ("send 75€ please", "Send $[1]?", "Send 75€?"),
        ("send -€75 please", "Send $[number 1]?", "Send -€75?"),
        ("why is it 5%?", "It is [1].", "It is 5%."),
        ('is it for "Ottoline"?', "For [1], yes.", "For Ottoline, yes."),
    ],
)
def test_a_fill_has_the_unit_that_was_typed_and_none_of_the_sentences_marks(
    station, text, written, shown
):
    assert station.fill(text, written) == (shown, ())


@pytest.mark.parametrize("reference", ["[1]", "[number 1]"])
@pytest.mark.parametrize(
    "number",
    [
        *("-75.25", "−8", "–8", "－8", "+12", "±3", ".45", "-.45", "-$75", "-£1,075.25", "-EUR 75"),
        *("(75.25)", "($75.25)", "75.25-", "3-5", "2024-03-09", "(415) 555-0132"),
        *("+33 1 99 00 12 34", "+1 (415) 555-0132", "(+33) 1 99 00 12 34", "+33 (0)1 99 00 12 34"),
    ],
)
def test_a_number_keeps_its_marks(station, number, reference):
    assert station.fill(f"why is it {number} today", reference) == (number, ())


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("it was 75.", "75"),
        ("it was $75 today", "75"),
        ("it was $-75 today", "-75"),
        ("it was $.45 today", ".45"),
        ("the fee - 75 today", "75"),
        ("the fee-75 today", "75"),
        ("the fee —75 today", "75"),
        ("the fee --75 today", "75"),
        ("the fee was 75- why", "75"),
        ("I lost my card.75 is gone", "75"),
        ("I lost my card. 75 is gone", "75"),
        ("the fee was ...75 today", "75"),
        ("the fee (it was 75) is wrong", "75"),
        ("the fee (75 in all) is wrong", "75"),
        ("call me (415-555-0132) today", "415-555-0132"),
        ("my account is (020) 7946 0123", "(020) 7946 0123"),
        ("send Ottoline Farraday -75 please", "-75"),
    ],
)
def test_other_punctuation_is_no_part_of_a_number(station, text, number):
    assert station.fill(text, "[number 1]") == (number, ())


@pytest.mark.parametrize(
    ("typed", "written", "shown"),
    [
        ("-75", "It is -[number 1].", "It is -75."),
        ("-75", "It is - [1].", "It is -75."),
        ("−75", "-[number 1]", "-75"),
        ("-75", "-$[number 1]", "-$75"),
        ("-75", "$[number 1]", "$-75"),
        ("-75", "[1]-[1]", "-75--75"),
        ("-75", "([number 1])", "(-75)"),
        ("-$75", "$[number 1]", "-$75"),
        ("-$75", "-$[1]", "-$75"),
        ("-$75", "-[number 1]", "-$75"),
        ("$75", "$[number 1]", "$75"),
        ("75", "Fee - [number 1]", "Fee - 75"),
        (".45", "$.[number 1]", "$.45"),
        ("-.45", "-0.[number 1]", "-0.45"),
        (".45", "No.[number 1]", "No..45"),
        ("(75.25)", "([number 1])", "(75.25)"),
        ("($75.25)", "$[number 1]", "($75.25)"),
        ("75.25-", "-[number 1]", "-75.25"),
        ("+33 1 99 00 12 34", "+[number 1]", "+33 1 99 00 12 34"),
        ("(415) 555-0132", "([number 1])", "((415) 555-0132)"),
    ],
)
def test_a_mark_that_the_reply_has_too_is_written_once(station, typed, written, shown):
    assert station.fill(f"why is it {typed} today", written) == (shown, ())


def test_numbers_that_differ_in_sign_are_two(station):
    assert station.fill("is it 75 or -75 today", "[number 1]") == ("[?]", ("[number 1]",))


def test_a_reply_that_is_cut_short_shows_the_marks_that_it_held_back(station):
    assert station.say(PAYEE, ["The fee is -$"], CUT_SHORT) == ("The fee is -$", ())


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("Dr. ", "Farraday"),
        ("Dr ", "Farraday"),
        ("Dr.", "Farraday"),
        ("dr. ", "farraday"),
        ("Miss ", "Ottoline Farraday"),
        ("Prof. Dr. ", "Ottoline Farraday"),
        ("Ms. ", "O'Dowd-Farraday"),
        ("Mr. ", "van den Broek"),
        ("Mr. ", "Lord"),
        ("Mrs. ", "Ximena de la Fuente"),
        ("Captain ", "Tariq bin Yusuf al-Harbi"),
        ("", "Ottoline Lord"),
        ("", "von Arnim"),
        ("", "Jeanne d'Albret"),
        ("", "Marco dell'Acqua"),
        ("Mrs.", "Farraday"),
        ("", "Caspar J. Farraday Jr"),
    ],
)
def test_a_name_loses_its_title_and_keeps_its_particles(station, title, name):
    text = f"Send it to {title}{name} today"
    assert station.fill(text, "[name 1]; [1]") == (f"{name}; {title}{name}", ())


def test_two_titled_names_are_still_two(station):
    text = "Send it to Dr. Farraday or Mr. Oyelaran"
    assert station.fill(text, "[name 1]") == ("[?]", ("[name 1]",))


@pytest.mark.parametrize(
    "reference",
    [
        *("[Name 1]", "[NAME_1]", "[name1]", "[name-1]", "[ name  1 ]", "[name #1]", "[name: 1]"),
        *("[#1]", "[ 1]", r"\[1\]", r"\[name\_1\]", "[**name 1**]", "[1: name]", "[blank 1]"),
        *("[full name 1]", "[PayeeName1]", "[name of payee 1]", "［1］", "【name 1】"),
        *("{name 1}", "{{name_1}}", "<name 1>"),
    ],
)
def test_a_respelled_reference_is_filled(station, reference):
    assert station.fill(PAYEE, f"To {reference}.") == ("To Ottoline Farraday.", ())


@pytest.mark.parametrize(
    "reference",
    [
        *("[Name 2]", "[Phone Number 1]", "[Balance 1]", "[amount1]", "[email address 1]"),
        *("[Merchant_1]", "[name]", "[name one]", "[name ?]", "[name 1, name 2]", r"\[?\]"),
    ],
)
def test_one_that_cannot_be_filled_is_listed_as_it_was_written(station, reference):
    assert station.fill(PAYEE, f"To {reference}.") == ("To [?].", (reference,))


@pytest.mark.parametrize(
    "text",
    [
        *("[sic]", "[see page 1]", "[Step 1]", "[May 2024]", "[mp3]", "[COVID-19]", "[1-3]", "[]"),
        *("[1, 2]", "[1.5]", "[-1]", "[1 day]", "[which card?]", "[open until 5]", "{1}", "<b>"),
        *("a < name 1 > b", "C:\\", "[name 1", "0.5 - $"),
    ],
)
def test_ordinary_text_stays_as_it_is(station, text):
    assert station.fill(PAYEE, text) == (text, ())


def test_the_history_has_plain_references_and_the_stations_own_marks(station):
    written = r"\[Name_1\], - [Account Number 1], $[1], [E-mail Address 1], [NAME 2] [see 1]"
    plain = "[name 1], - [number 1], $[1], [value 1], [?] [see 1]"
    for secret in ("75", "Ottoline", "+33 1 99 00 12 34"):
        assert station.history((f"why is it {secret} today", written)) == [plain]
    assert station.history(("why is it -$75 today", written)) == [plain]


def test_the_history_has_code_and_addresses_as_written_and_no_reasoning(station):
    written = "<think>[1]?</think> `x = [7]`, row[7], [7](a.html), ![](b?c=[Name 1])"
    kept = "`x = [7]`, row[7], [7](a.html), ![](b?c=[name 1])"
    for secret in ("75", "Ottoline", "kim@example.org"):
        assert station.history((f"why is it {secret} today", written)) == [kept]


@pytest.mark.parametrize("written", ["", " \n", "<think>Hm.</think>", "<think>Hm, [1]"])
def test_an_empty_reply_is_not_complete_and_not_remembered(station, written):
    assert station.history((PAYEE, written)) == []
    station.pieces = [written]
    reply = station.replier.reply(PAYEE)
    assert (reply.reply, reply.complete, reply.edge_reason) == ("", False, "unavailable")
    assert "empty" in reply.edge_detail


def test_a_reply_that_is_cut_short_fills_the_whole_references_that_it_held_back(station):
    assert station.say(PAYEE, ["To [1]"], CUT_SHORT) == ("To Ottoline Farraday", ())
    assert station.say(PAYEE, ["To [1].ex"], CUT_SHORT) == ("To [?].ex", ("[1]",))


def test_output_for_programs_has_no_credential(station):
    chat = station.replier.conversation()
    station.say("my pin is 7391 and it does not work", ["Oh."], chat=chat)
    station.pieces = ["[name 2], is it [1]?"]
    reply = chat.say(PAYEE)
    assert reply.reply == "Ottoline Farraday, is it 7391?"
    assert reply.to_json()["reply"] == "Ottoline Farraday, is it ****?"


FRAGMENTS = [*"[]{}<>\\ _#?1-+$.0(`\n:", "name", "Number", "city", "[1]", "[number 1]", "{{", "}}"]


@settings(max_examples=300)
@given(
    st.sampled_from(["-75", "-$.45", "(75.25)", "Ottoline"]),
    st.lists(st.sampled_from(FRAGMENTS), max_size=12),
)
def test_any_reply_is_filled_alike_whole_and_letter_by_letter(station, secret, fragments):
    text, written = f"why is it {secret} today", "".join(fragments)
    assert station.say(text, list(written)) == station.say(text, [written])
    numbers = [number and number + 5000 for _, number in references(written)]
    assert [n for _, n in references(renumber(written, lambda n: n + 5000))] == numbers


def test_two_titles_go_together_where_the_codebook_lacks_both(small_bundle):
    station = Dictated()
    station.replier = Replier(small_bundle, station=station)
    found = station.fill("send money Mr. and Mrs. Farraday today", "[name 1]; [1]")
    assert found == ("Farraday; Mr. and Mrs. Farraday", ())
