"""The prose mask. In each case, exactly what stands between « and » is hidden."""

import re
from functools import cache
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pwcmoe.errors import DetectorError
from pwcmoe.mask.mask import Mask
from pwcmoe.mask.policy import Policy
from pwcmoe.mask.prose import ProseMask


@cache
def usual(language="en"):
    return ProseMask(Mask(None, language=language), language)


def marked(text, mask=None, mark="«{text}»"):
    parts, position = [], 0
    for span in (mask or usual()).secrets(text):
        hidden = mark.format(text=text[span.start : span.end], type=span.type)
        parts += [text[position : span.start], hidden]
        position = span.end
    return "".join([*parts, text[position:]])


def typed(case):
    return re.sub("[«»]", "", case)


@pytest.mark.parametrize(
    "case",
    [
        "Dear «Dr. Ngozi Eze», thanks for Monday. «Anil»'s notes are attached.",
        "Tell «Rose» that «Blue Harbour Trading Ltd» has moved to «Leeds».",
        "«Stripe» is hiring, and so is the «Ministry of Health and Welfare».",
        "ask «tendai» and «will baker» about it, they both work at «zalando»",
        "write to «sunny days bakery» that the cake was dry",
        "PLEASE TELL «OKONKWO» THAT WE ARE LATE",
        "Send it to «Rue de la Loi 16», please",
        "Post it to:\n«7 Orchard Lane, Flat 2»\n«Dunmore», «ON K1A 0B1»\n\nThanks",
        "See [the form](«https://forms.example.org/a_(b)?x=1»), or «help.me@example.org».",
        "It is on «little-shop.co.uk/about-us».",
        'File "/home/«bill»/app.py", line 12',
        "Call «+44 (20) 7946 0958» or «555-0143».",
        "My card ending «2019» was charged $«4,812.55».",
        "I was born on «3 May 1984», and my son is «7».",
        "The password is «open green door». What now?",
        '{"password":"«sunshine»","pin":«123»,"ok":true,"count":12}',
        "export TOKEN=«ghp_16C7e42F292c6912E7710c838347Ae178B4a»",
        "Here it is: «wood table egg winter box father pen coffee cat music window letter»",
        'Log in with «Sn0w!Field», or set pass: "«snowfield»".',
        "she is at «tech qorvia» in «fort worth texas»",
        "Mail «jo dot bell at gmail dot com», «a@b.org» «c@d.org» or «June», in April.",
        "I was at **«Stripe»** for a year.\n| «Notion» | Sales |\n### «Fresh Harvest»",
        "It is spelled «bee eye tea».",
        "Ask «Дмитрий» or «王伟» today",
        "Ask «Ｍａｒｉａ» or «Zo\u200bltan» on «٠٧٩١١١٢٣٤٥٦»",
    ],
)
def test_a_secret_is_hidden_whole_and_its_sentence_is_not(case):
    assert marked(typed(case)) == case


@pytest.mark.parametrize(
    "text",
    [
        "What are the key differences between a list and a tuple in Python?",
        "How do I hash a password safely? I forgot my password twice this week.",
        "Summarize this in 200 words. Sales rose 12.5% in 2023, from 1,500 to 2,000 units.",
        "Divide 144 by 12, and meet me at 9:30 on Friday 4 March.",
        "Skills: leadership, teamwork, communication, negotiation, budgeting, planning, coaching,"
        " recruiting, reporting, forecasting, marketing, research",
        "WORK EXPERIENCE\nSenior Software Engineer\n- Managed a team of 6\n- Wrote the API",
        "## Project Overview\n\n**Next Steps:** Translate it into French.",
        "Dear Hiring Manager,\nWill you consider [Company Name]?\nKind regards",
        "IN NO EVENT SHALL EITHER PARTY BE LIABLE FOR DAMAGES.",
        "def get_user_name(self, limit=10):\n    raise KeyError(self.getItemCount())",
        "I have had diabetes for years, and my husband is worried.",
        "Replace [PERSON 1] with a name.",
        "",
    ],
)
def test_ordinary_prose_is_sent_as_typed(text):
    assert marked(text) == text


def test_each_secret_has_the_type_that_a_model_needs():
    text = "Maria Lopez of Acme Ltd flew to Canada. Call 020 7946 0958, or mail m@acme.com."
    assert marked(text, mark="{type}") == (
        "PERSON of ORGANIZATION flew to PLACE. Call PHONE, or mail EMAIL."
    )


@pytest.mark.parametrize(
    ("frame", "secrets"),
    [
        (
            "Please tell {} that the meeting has moved, and copy the team.",
            ["Li", "Rose Hill", "Jean-Luc de la Tour", "zbigniew", "Dr. A. B. Okafor", "Иван"],
        ),
        ("{} paid 30 euros for lunch.", ["Bill", "Nkechi Obi", "Grace Baker"]),
        ("I joined {} in 2019 as an analyst.", ["Shell", "Bank of Ireland", "Smith & Sons Ltd"]),
        ("My password is {}. Why was it refused?", ["hunter2", "red wine", "$un-Shine!9"]),
        ("Ring {} after 5 and ask for help.", ["555-0143", "+49 30 901820", "(020) 7946 0958"]),
        ("Is {} safe to open?", ["www.bank.com", "https://a.example/b?c=d#e", "my-own-shop.net"]),
    ],
)
def test_which_secret_stands_in_a_place_does_not_change_its_neighbours(frame, secrets):
    assert {marked(frame.format(secret), mark="{{}}") for secret in secrets} == {frame}


@pytest.mark.parametrize(
    "case",
    [
        "My password is «green door». Thanks. Is «green door» too short?",
        "We like «Notion». «Notion» works well, and the notion of a wiki is old.",
        "«Ana» «Ruiz» wrote. Thank «Ana» for me.",
    ],
)
def test_a_secret_is_hidden_where_it_recurs(case):
    assert marked(typed(case)) == case


@pytest.mark.parametrize(
    ("policy", "case"),
    [
        ({"private": ["the merger"]}, "Keep «the merger» quiet."),
        ({"patterns": {"CASE": r"case \d"}}, "Close «case 7» today."),
        ({"allow": ["Acme", "Paris"]}, "I work at Acme in Paris with «Zoltan», at «z@acme.com»."),
        ({"allow": ["paris"], "private": ["paris"]}, "Fly to «Paris»."),
        ({"allow": ["sunshine"]}, "My password is «sunshine»."),
        ({"types": {"PLACE": False}}, "«Zoltan» flew to Canada."),
        ({"types": {"NUMBER": False}}, "Multiply 12345 by 67.891, and my pin is «4821»."),
    ],
)
def test_a_policy_hides_and_releases(policy, case):
    assert marked(typed(case), ProseMask(Mask(None, Policy(**policy)))) == case


def test_a_detector_that_fails_stops_the_prompt_without_quoting_it():
    class Broken:
        def find(self, query, hidden):
            raise ValueError(query.text)

    with pytest.raises(DetectorError, match=r"^the detector Broken failed with ValueError"):
        ProseMask(Mask(None, detectors=[Broken()])).secrets("hello")


@pytest.mark.parametrize(
    ("language", "case"),
    [
        ("de", "Bitte schreibe eine Antwort an «Frau Yilmaz» wegen der Rechnung."),
        ("es", "Escribe una carta a «Itziar Etxeberria» sobre la factura."),
    ],
)
def test_a_bundles_own_language_is_sent_too(language, case):
    assert marked(typed(case), usual(language)) == case


def test_a_language_that_the_package_lacks_is_hidden():
    assert marked("Kiitos paljon, friend", ProseMask(Mask(None), "fi")) == "«Kiitos paljon», friend"


def test_a_cue_is_found_at_any_place_in_a_long_text():
    case = "It is late. My password is «open green door {}». Go on. "
    whole = "".join(case.format(word) for word in ("red", "wall", "cup") for _ in range(150))
    # Each differs, so that none is hidden only as a recurrence.
    whole = re.sub("door", lambda found: f"door{found.start()}", whole)
    assert len(whole) > 20_000
    assert marked(typed(whole)) == whole


PIECES = [
    *"aA1.,-@/:(\"'&#_\n \t",
    "Zq",
    "of",
    "St",
    "Bank",
    "pin",
    "password",
    "is",
    "'s",
    "\ud800",
]


@settings(max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from(PIECES), max_size=14), st.sampled_from(["", " "]), st.text(max_size=5)
)
def test_spans_are_in_order_and_inside_any_text(pieces, between, more):
    text = between.join(pieces) + more
    spans = usual().secrets(text)
    assert all(0 <= span.start < span.end <= len(text) for span in spans)
    assert all(one.end <= other.start for one, other in pairwise(spans))
    assert "Zq" not in marked(text, mark="") or "Zq" not in text.split()
