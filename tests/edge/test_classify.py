import asyncio
import math
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pwcmoe import BundleError, Classifier, LinkProfile, LiveLink, Options, PwcmoeError, Station
from pwcmoe.bundle.store import Bundle
from pwcmoe.wire.v1.station_pb2 import ClassifyResponse
from tests import toy
from tests.helpers import ALL

QUERY = "Hi, I'm Maria Okafor and my new card still hasn't arrived at 14 Alder Road"


def words(answer, fate, text=QUERY):
    return [text[token.start : token.end] for token in answer.tokens if token.fate == fate]


def test_the_built_in_bundle_answers_with_the_station_and_keeps_the_secrets(built_in):
    answer = built_in.classify(QUERY, ALL)
    assert (answer.label, answer.answered_by, answer.unsure) == ("card_arrival", "station", False)
    assert words(answer, "private") == ["Maria", "Okafor", "14", "Alder", "Road"]
    assert not words(answer, "kept")
    assert (answer.request_bytes, answer.downlink_bytes) == (len(answer.uplink) + 7, 14)


def test_a_small_budget_goes_to_the_words_that_matter(built_in):
    sent = words(built_in.classify(QUERY, Options(send="all", max_tokens=2)), "sent")
    assert len({"new", "card", "hasn't", "arrived"}.intersection(sent)) == 2


@given(st.integers(0, 16), st.sampled_from(["importance", "random"]))
def test_the_edge_sends_the_longest_prefix_that_fits(built_in, max_bytes, select):
    answer = built_in.classify(QUERY, Options(send="all", max_bytes=max_bytes, select=select))
    longer = Options(send="all", max_tokens=len(words(answer, "sent")) + 1, select=select)
    assert len(answer.uplink) <= max_bytes
    assert not words(answer, "kept") or len(built_in.classify(QUERY, longer).uplink) > max_bytes


def test_the_tightest_limit_holds(built_in):
    def under(**limits):
        return built_in.classify(QUERY, Options(send="all", **limits))

    on_lora = under(link=LinkProfile.load("lora"), snr_db=20, max_bytes=99)
    assert on_lora.uplink == under(max_bytes=10).uplink != under().uplink
    assert len(words(under(snr_db=20, max_tokens=3), "sent")) == 3
    assert under(snr_db=-60, max_tokens=3).edge_reason == "budget"


def test_a_sure_edge_skips_the_uplink_and_an_unsure_one_says_so(built_in):
    options = Options(send="all", skip_above=0.8)
    skipped = built_in.classify("how do I activate my card", options)
    assert (skipped.edge_reason, skipped.uplink, skipped.label) == (
        "skipped",
        b"",
        "activate_my_card",
    )
    vague = built_in.classify("is it on or not", options)
    assert (vague.answered_by, vague.unsure) == ("station", True)


@pytest.mark.parametrize("text", ["", "  \n", "Okafor 4111 1111", "i lost my card", "\ud800"])
@pytest.mark.parametrize("limits", [{}, {"max_tokens": 0}, {"skip_above": 0.5}], ids=str)
def test_an_empty_all_private_or_zero_budget_query_has_a_defined_answer(each_bundle, text, limits):
    edge = Classifier(each_bundle)
    for send in ("needed", "all"):
        answer = edge.classify(text, Options(send=send, **limits))
        assert answer.label in toy.INTENTS
        # The small edge has a fifth outcome, that no label fits, which takes a share from the four.
        no_label_fits = Bundle(each_bundle).edge.kind == "small-classifier" and answer.unsure
        assert (0 if no_label_fits else 0.25) <= answer.confidence <= 1
        assert bool(answer.uplink) == (answer.answered_by == "station")


def test_a_query_of_thousands_of_tokens_sends_at_most_256(each_bundle):
    text = "i lost my card today " * 450
    answer = Classifier(each_bundle).classify(text, ALL)
    assert (len(words(answer, "sent", text)), answer.answered_by) == (256, "station")


@pytest.mark.parametrize(
    "bad",
    [
        {"max_tokens": -1},
        {"max_bytes": 1.5},
        {"skip_above": 2},
        {"snr_db": math.nan},
        {"select": "x"},
        {"send": "some"},
    ],
)
def test_a_bad_option_is_named(bad):
    with pytest.raises(PwcmoeError, match=next(iter(bad))):
        Options(**bad)


@pytest.mark.parametrize("send", ["needed", "all"])
def test_a_selector_cannot_choose_a_private_token(built_in, send):
    class Everything:
        def rank(self, view, importance):
            return range(len(view.indices))

    with pytest.raises(PwcmoeError, match="public tokens"):
        built_in.classify(QUERY, Options(send=send, skip_above=1, select=Everything()))


@pytest.mark.parametrize("options", [Options(), ALL], ids=["needed", "all"])
def test_threads_and_asyncio_give_the_answers_of_one_thread(built_in, options):
    texts = [f"{text} for Ann Lee" for text, _ in toy.rows(40)]
    expected = [built_in.classify(text, options) for text in texts]
    assert "station" in {answer.answered_by for answer in expected}

    async def together():
        return await asyncio.gather(*(built_in.aclassify(text, options) for text in texts))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda text: built_in.classify(text, options), texts)) == expected
    assert asyncio.run(together()) == expected


def test_the_two_parts_deploy_apart_and_talk_in_plain_bytes(each_bundle, tmp_path):
    device = shutil.copytree(each_bundle, tmp_path / "e", ignore=shutil.ignore_patterns("station"))
    mast = shutil.copytree(each_bundle, tmp_path / "s", ignore=shutil.ignore_patterns("edge"))
    query = Classifier(device, offline=True).prepare("i lost my card", ALL)
    assert query.finish(Station(mast).handle(query.request)) == Classifier(each_bundle).classify(
        "i lost my card", ALL
    )
    assert query.finish(None).edge_reason == "deadline"
    with pytest.raises(BundleError, match="no station part"):
        Classifier(device)


def test_a_bare_label_is_taken_as_the_answer(built_in):
    answer = built_in.prepare(QUERY, ALL).finish(ClassifyResponse(label=3).SerializeToString())
    assert (answer.label, answer.answered_by) == (built_in.labels[3], "station")


def live_edge(bundle, snr_db):
    class Scripted:
        def __init__(self, *_):
            self.snr_db = snr_db

    profile = LinkProfile.load("nb-iot").replace(report_interval_ms=60_000)
    return Classifier(bundle, live=LiveLink(profile, make_link=Scripted))


def test_a_live_link_delays_a_query_in_real_time(small_bundle):
    edge, started_s = live_edge(small_bundle, lambda time_s: 10), time.monotonic()
    assert edge.classify("i lost my card", ALL).answered_by == "station"
    assert time.monotonic() - started_s > 0.3


def test_a_live_link_that_fades_after_it_was_measured_leaves_the_edge_to_answer(small_bundle):
    edge = live_edge(small_bundle, lambda time_s: 10 if time_s == 0 else -90)
    answer = edge.classify("i lost my card", Options(send="all", deadline_ms=600))
    assert (answer.label, answer.edge_reason) == ("lost_card", "deadline")
    assert answer.uplink
    assert (
        live_edge(small_bundle, lambda time_s: -90).classify("i lost my card", ALL).edge_reason
        == "budget"
    )


def test_with_no_learned_slots_it_gives_the_masks_typed_spans(built_in):
    text = "Zoë sent $250 to Priya Raman, and zqxvk is late"
    found = [(s.name, s.value, text[s.start : s.end]) for s in built_in.classify(text).slots]
    wanted = [("PERSON", "Zoë"), ("NUMBER", "$250"), ("PERSON", "Priya Raman")]
    assert found == [(name, value, value) for name, value in wanted]
