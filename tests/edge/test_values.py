"""Slots with their resolved values, a team's terms, and follow-ups."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pwcmoe import Classifier, Options, PwcmoeError
from pwcmoe.bundle.schema import SlotKind
from pwcmoe.bundle.store import Bundle
from pwcmoe.bundle.tags import tags_of
from pwcmoe.bundle.terms import terms_file
from pwcmoe.edge.follow_ups import with_follow_up
from pwcmoe.edge.masking import device_mask
from pwcmoe.edge.slots import SlotFinder
from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.languages import LISTED, load_language
from pwcmoe.mask.mask import Mask
from pwcmoe.mask.slot_terms import SlotTerms, Terms

NOW = datetime(2026, 3, 11, 10, tzinfo=UTC)
LANGUAGES = ("en", "de", "es")
TERMS = SlotTerms(
    synonyms={"Munich": ("München",)},
    slots={
        "account": Terms(synonyms={"savings": ("nest egg", "rainy day fund"), "current": ()}),
        "payee": Terms(lookup=("Acme Gas", "the landlord")),
        "order": Terms(patterns=(r"\d{5}", r"ord-\d+")),
        "sum": Terms(type="amount"),
    },
)


@cache
def mask_of(language):
    if language == "en":
        return device_mask(Bundle())
    listed = [word for word, entry in load_language(language).words.items() if entry.kind in LISTED]
    words = ["", *listed[:4000], *".,?!¿¡:-"]
    return Mask(Codebook(words, [12] * len(words)), language=language)


def finder_of(language="en", kinds=(), terms=None):
    files = terms_file(terms or SlotTerms())
    edge = SimpleNamespace(slots=[SlotKind(name=name) for name in kinds], checksums=files)
    bundle = SimpleNamespace(edge=edge, contract=SimpleNamespace(language=language), read=files.get)
    return SlotFinder(bundle, mask_of(language))


def wordings(name):
    lines = (Path(__file__).parent / "wordings" / name).read_text("utf-8").splitlines()[1:]
    pairs = (line.replace("\\n", "\n").split(" =>") for line in lines)
    return {text: wanted.strip() for text, wanted in pairs}


def written(slots, *keys):
    parts = ([getattr(s, key) for key in keys] + [s.unit] * bool(s.unit) for s in slots)
    return "; ".join(" ".join(map(str, each)) for each in parts)


def learned(marked, terms=None):
    """The slots of a text in which the tagger marked each [words](slot)."""
    text, spans = "", []
    for part in marked.split("["):
        words, mark, rest = part.partition("](")
        name, _, rest = rest.partition(")")
        spans += [(len(text), len(text + words), name)] if mark else []
        text += words + rest
    kinds = [*dict.fromkeys(name for *_, name in spans)] or ["unused"]
    finder = finder_of(kinds=kinds, terms=terms)
    masked = finder.mask(text)
    places = [(masked.query.tokens_in_text(a, b), kinds.index(name)) for a, b, name in spans]
    slots = finder.find(masked, tags_of(places, len(masked.types)), NOW)
    assert all(text[slot.start : slot.end] == slot.value for slot in slots)
    return written(slots, "name", "type", "resolved")


@pytest.fixture(scope="module")
def offline():
    return Classifier(offline=True)


@pytest.mark.parametrize("language", LANGUAGES)
def test_values_resolve(language):
    finder, wanted = finder_of(language), wordings(f"{language}.txt")
    slots = {text: finder.find(finder.mask(text), (), NOW) for text in wanted}
    assert {text: written(each, "type", "resolved") for text, each in slots.items()} == wanted


@pytest.mark.parametrize("language", LANGUAGES)
def test_follow_ups_resolve(language, offline):
    finder, wanted, found = finder_of(language), wordings(f"{language}_follow_ups.txt"), {}
    plain = replace(offline.classify("hello"), slots=())
    for line in wanted:
        expect, _, text = line.partition(": ")
        answer = with_follow_up(plain, finder, finder.mask(text), Options(expect=expect, now=NOW))
        found[line] = written(answer.slots, "resolved")
        assert answer.unsure == (found[line] in ("", "None"))
    assert found == wanted


@pytest.mark.parametrize(
    ("now", "text", "resolved"),
    [
        (datetime(2024, 1, 31), "in a month", "2024-02-29"),
        (datetime(2026, 12, 31), "on 2 January", "2027-01-02"),
        (datetime(2026, 3, 13), "in one working day", "2026-03-16"),
        (datetime(2026, 3, 13), "this Friday", "2026-03-13"),
        (datetime(2026, 3, 13), "last Friday", "2026-03-06"),
        (datetime(2026, 3, 11, 23, tzinfo=ZoneInfo("America/Lima")), "tomorrow", "2026-03-12"),
        (datetime(2026, 3, 29, 0, 30, tzinfo=ZoneInfo("Europe/London")), "in 1 hour", "02:30"),
        (datetime.max, "tomorrow", None),
        (NOW, "in 999999999999 years", None),
    ],
)
def test_dates_follow_the_calendar_and_the_time_zone_of_now(offline, now, text, resolved):
    assert [slot.resolved for slot in offline.classify(text, Options(now=now)).slots] == [resolved]


def test_the_tagger_names_a_querys_private_words_once(offline, monkeypatch):
    tag, readings = Mask._tag, []

    def counted(mask, drafts, *, hide):
        readings.append(hide)
        tag(mask, drafts, hide=hide)

    monkeypatch.setattr(Mask, "_tag", counted)
    for _ in range(2):
        assert offline.classify("Zorvath Quillon", Options(expect="name")).label == "inform"
    assert readings == [True, False] * 2


def test_with_no_now_it_is_the_clock(offline):
    before = datetime.now().date().isoformat()
    (slot,) = offline.classify("do it today").slots
    assert slot.resolved in (before, datetime.now().date().isoformat())


@pytest.mark.parametrize(
    ("text", "slots"),
    [
        ("call 5551234567 or 5559876543", "PHONE 5551234567; PHONE 5559876543"),
        ("my card is 4111 1111 1111 1111", "CARD 4111 1111 1111 1111"),
        ("I live at 12 Sunday Lane", "PLACE 12 Sunday Lane"),
        ("it said £1,2345 today", "NUMBER None; DATE 2026-03-11"),
        ("I am 30 years old", "NUMBER 30"),
        ("my pin is 0012", "PIN 0012"),
    ],
)
def test_what_the_mask_knows_better_is_no_quantity(offline, text, slots):
    assert written(offline.classify(text, Options(now=NOW)).slots, "name", "resolved") == slots


@pytest.mark.parametrize(
    ("marked", "slots"),
    [
        ("send [forty](amount) euros", "amount amount 40 EUR"),
        ("send [forty](amount)", "amount amount 40"),
        ("send forty [euros](currency)", "currency text euros"),
        ("send it next [Friday](when)", "when date 2026-03-20"),
        ("wake me [tomorrow at 7 am](when)", "when datetime 2026-03-12T07:00"),
        ("wake me for [five thirty](time)", "time time 17:30"),
        ("stay [3](count) days", "count number 3"),
        ("play [7 Rings](song) today", "song text 7 Rings"),
        ("my zip is [60614](zip)", "zip text 60614"),
        ("show [£20 to £50](sum)", "sum amount 20 GBP; sum amount 50 GBP"),
        ("pay [Ana Ruiz and Kim Lee](payee)", "payee name Ana Ruiz; payee name Kim Lee"),
        ("play [Simon and Garfunkel](artist)", "artist text Simon and Garfunkel"),
        ("pay [Ana Ruiz\nLost card](payee)", "payee name Ana Ruiz"),
        ("pay [Ana Ruiz\nKofi Boateng](payee)", "payee name Ana Ruiz; payee name Kofi Boateng"),
        ("pay Mary-[Ann Smith](payee)-Lee", "payee name Mary-Ann Smith-Lee"),
    ],
)
def test_learned_slots_resolve(marked, slots):
    assert learned(marked) == slots


@pytest.mark.parametrize(
    ("marked", "slots"),
    [
        ("show my [Nest  Egg](account)", "account text savings"),
        ("show my nest [egg](account)", "account text savings"),
        ("show my rainy day fund", "account text savings"),
        ("show my nest\negg", ""),
        ("send [three](sum) pounds and [twenty pence](sum)", "sum amount 3.2 GBP"),
        ("send [three](sum) [pounds](currency)", "sum amount 3 GBP; currency text pounds"),
        ("pay [Min-jun](payee) Seo", "payee name Min-jun Seo"),
        ("fly to [münchen](city)", "city text Munich"),
        ("pay acme gas £5 today", "payee name acme gas; sum amount 5 GBP; DATE date 2026-03-11"),
        ("where are ORD-77 and 12345", "order text ORD-77; order text 12345"),
        ("send 12345 euros", "sum amount 12345 EUR"),
        ("I have 123456", "NUMBER number 123456"),
    ],
)
def test_a_teams_terms_find_slots_and_resolve_them(marked, slots):
    assert learned(marked, TERMS) == slots


@pytest.mark.parametrize(
    ("expect", "text", "slots"),
    [
        ("account", "the nest egg, please", "account savings"),
        ("account", "not current, my nest egg", "account savings"),
        ("account", "pizza", ""),
        ("payee", "the landlord", "payee the landlord"),
        ("sum", "forty", "sum 40"),
        ("order", "it is 00123", "order 00123"),
        ("city", "to münchen", "city Munich"),
        ("city", "what did you say?", ""),
        ("pin", "0012", "pin 0012"),
    ],
)
def test_a_follow_up_reads_a_teams_own_slot(offline, expect, text, slots):
    finder, plain = finder_of(kinds=["city"], terms=TERMS), offline.classify("hello")
    answer = with_follow_up(plain, finder, finder.mask(text), Options(expect=expect))
    assert written(answer.slots, "name", "resolved") == slots
    assert ("0012" in str(answer.to_json()["slots"])) == (expect == "order")


def test_a_lookup_table_is_stored_unreadable_and_a_pattern_has_a_policys_limits():
    assert b"cme" not in b"".join(terms_file(TERMS).values())
    with pytest.raises(PwcmoeError, match="repeats that multiply"):
        Terms.parse({"patterns": ["((a{999}){999}){999}"]}, "nlu.yml")


def test_a_follow_up_makes_no_call_whether_or_not_it_is_understood(built_in):
    for text, label in (("go ahead", "affirm"), ("not yet", "deny"), ("I lost my card", None)):
        answer = built_in.classify(text, Options(expect="confirmation"))
        assert (answer.uplink, answer.edge_reason, answer.unsure) == (b"", "skipped", not label)
        assert answer.label == (label or "lost_or_stolen_card")


def test_the_command_takes_now_and_expect(cli):
    now = ("--offline", "--now", "2026-03-11T10:00:00+00:00")
    (printed,) = cli("classify", "the 15th", "--expect", "date", "--json", *now).lines
    slot = {"name": "date", "start": 0, "end": 8, "value": "the 15th", "type": "date"}
    assert printed["slots"] == [slot | {"resolved": "2026-03-15", "unit": None}]
    assert "NUMBER: twenty quid = 20 GBP" in cli("classify", "send twenty quid", *now).out
    assert "write it as" in cli("classify", "hi", "--offline", "--now", "Friday").err
    assert "choose from amount," in cli("classify", "hi", "--offline", "--expect", "colour").err


@pytest.mark.parametrize("language", LANGUAGES)
@settings(max_examples=150, deadline=None)
@given(st.data())
def test_any_row_of_a_grammars_words_gives_slots_in_order(language, offline, data):
    finder = finder_of(language)
    word = st.sampled_from(sorted(finder.lenient_grammar.words)) | st.integers(0, 40).map(str)
    parts = data.draw(st.lists(st.tuples(word, st.sampled_from("     \n-.:")), max_size=12))
    masked = finder.mask("".join(map("".join, parts)))
    answer = replace(offline.classify("hello"), slots=finder.find(masked, (), NOW))
    expect = data.draw(st.sampled_from([None, "amount", "date", "time", "name", "confirmation"]))
    slots = with_follow_up(answer, finder, masked, Options(expect=expect)).slots
    ends = [end for slot in slots for end in (slot.start, slot.end)]
    assert ends == sorted(ends)
