import csv
import http.client
import json
import re
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from harness.model_server import CUT, event, model_server, refuses, says
from harness.processes import COMMAND, running, serving
from pwcmoe import LinkProfile, RemoteStation, Security
from pwcmoe.bundle.store import Bundle
from pwcmoe.channel.live import LiveLink
from pwcmoe.ui.server import PageServer
from pwcmoe.ui.session import Session
from pwcmoe.ui.watch import StationWatch
from pwcmoe.wire.addresses import Address
from tests.pages import split_words


@pytest.fixture(scope="module")
def url():
    with running([*COMMAND, "ui", "--listen", "127.0.0.1:0"]) as (_, address):
        yield address


ARRIVAL = "Hi, I'm Maria Okafor and my new card still hasn't arrived at 14 Alder Road"


def send_all(page):
    """Most tests are of the link, which a query that the device is sure of never uses."""
    page.select_option("#send", "all")
    page.fill("#text", ARRIVAL)


@pytest.fixture
def page(opened):
    send_all(opened)
    return opened


@pytest.fixture
def opened(browser, url):
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda r: url in r.url or problems.append(r.url))
    page.goto(url)
    expect(page.locator("#snr")).to_contain_text("dB")
    yield page
    assert not problems
    page.close()


@contextmanager
def own_page(browser, address, model=None, token=None):
    """A page whose edge is in this process."""
    with (
        closing(RemoteStation(address, security=Security(token=token))) as station,
        closing(PageServer(Session(model, None, station), Address("127.0.0.1", 0))) as server,
        closing(browser.new_page()) as page,
    ):
        page.goto(f"http://{server.address}")
        expect(page.locator("#snr")).to_contain_text("dB")
        yield page


@pytest.fixture(scope="module")
def upstream():
    with model_server() as mock:
        yield mock


TOKEN = "the-right-token"


@pytest.fixture(scope="module")
def replier(upstream):
    flags = "--llm-url", upstream.url, "--language-model", "any", "--token", TOKEN
    with serving(*flags) as (_, address):
        yield address


@pytest.fixture
def served(browser, replier):
    with own_page(browser, replier, token=TOKEN) as page:
        send_all(page)
        yield page


def change(page, selector, value):
    """Changes a control of the link, which asks the last query again."""
    with page.expect_response("**/api/classify"):
        (page.select_option if selector == "#profile" else page.fill)(selector, value)
    expect(page.locator("#form")).not_to_have_attribute("aria-busy", "true")


def ask(page, text=None):
    if text is not None:
        page.fill("#text", text)
    with page.expect_response(lambda r: "classify" in r.url):
        page.click("#ask")
    expect(page.locator("#form")).not_to_have_attribute("aria-busy", "true")


def saved(page):
    with page.expect_download() as download:
        page.click("#export")
    return list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))


def test_by_keyboard_alone_it_shows_what_was_sent_and_then_a_cut_link(page):
    for key in (*["Tab"] * 4, "Home", *["Shift+Tab"] * 3, "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#together")).to_contain_text("card_arrival")
    expect(page.locator("#words .private bdi")).to_have_text(
        ["Maria", "Okafor", "14", "Alder", "Road"]
    )
    expect(page.locator("#received")).to_have_text(
        "hi , i'm and my new card still hasn't arrived at"
    )
    expect(page.locator("#size")).to_contain_text("bytes of payload")
    expect(page.locator("#reasons tr", has_text="Okafor")).to_contain_text("a person's name")
    expect(page.locator("#slots li")).to_have_text(
        ["PERSON: Maria Okafor", "ADDRESS: 14 Alder Road"]
    )
    expect(page.locator("#reply")).to_be_hidden()
    for _ in range(4):
        page.keyboard.press("Tab")
    page.keyboard.press("Space")
    expect(page.locator("#state")).to_have_text("You have cut the link. The station is up.")
    expect(page.locator("#together")).to_have_text("None: the link is cut.")
    expect(page.locator("#alone")).to_contain_text("card_arrival")
    expect(page.locator("#received")).to_have_text("Nothing.")
    expect(page.locator("#words li", has_text="arrived")).to_contain_text("no link")
    expect(page.locator("#snr")).to_have_text("no signal")


def test_by_default_an_aside_stays_and_the_page_says_why_there_was_no_call(opened):
    ask(page := opened, "My husband has left us. How do I change my PIN?")
    expect(page.locator("#words li", has_text="left")).to_contain_text("not needed")
    expect(page.locator("#reasons tr", has_text="left")).to_contain_text("an aside")
    expect(page.locator("#reasons tr", has_text="change")).to_contain_text("the device was sure")
    expect(page.locator("#together")).to_have_text("None: the device was sure, so it made no call.")
    expect(page.locator("#received")).to_have_text("Nothing.")
    expect(page.locator("#requests")).to_be_hidden()
    page.select_option("#send", "all")
    expect(page.locator("#received")).to_contain_text("has left us")
    assert [row["send"] for row in saved(page)] == ["needed", "all"]


def test_it_shows_each_of_several_requests(opened):
    ask(opened, "I lost my card, and how long does a transfer from abroad take?")
    requests = opened.locator("#requests li")
    expect(requests).to_contain_text(["lost_or_stolen_card", "transfer_timing"])
    expect(requests.first).to_contain_text("I lost my card")


def test_the_profile_and_the_distance_set_the_budget(page):
    page.select_option("#profile", "lora")
    page.fill("#distance", "0")
    expect(page.locator("#budget")).to_have_text(
        f"{LinkProfile.load('lora').budget_bytes(60)} bytes"
    )
    page.fill("#distance", "100")
    expect(page.locator("#budget")).to_have_text("0 bytes")


def test_what_a_user_types_stays_text_and_fits_a_phone(page):
    text = f'=cmd() <img src=x onerror="document.title=1"> {"x" * 200} my card'
    page.set_viewport_size({"width": 340, "height": 700})
    page.fill("#text", text)
    page.click("#ask")
    expect(page.locator("#words")).to_contain_text("onerror")
    page.click("#why-words summary")
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert [row["text"] for row in saved(page)] == [f"'{text}"]
    sections = page.locator("section:visible").all()
    assert min(sections, key=lambda s: s.bounding_box()["y"]).get_attribute("id") == "answer"
    assert page.locator("#together").bounding_box()["y"] < 700


def test_the_slider_trims_the_words_step_by_step(page):
    ask(page)
    counts = [page.locator("#words .sent").count()]
    for position in range(20, 101, 8):
        change(page, "#distance", str(position))
        counts.append(page.locator("#words .sent").count())
    assert counts == sorted(counts, reverse=True)
    assert (counts[0], counts[-1]) == (11, 0)
    assert len(set(counts)) >= 5
    expect(page.locator("#words .over_budget small")).to_have_text(["over the budget"] * 11)


def test_a_link_control_never_sends_a_draft_and_what_it_asks_again_is_saved(page):
    texts = []
    page.on("request", lambda r: r.method == "POST" and texts.append(r.post_data_json.get("text")))
    page.check("#fading")
    page.uncheck("#fading")
    ask(page, "my card was stolen")
    page.fill("#text", "a draft")
    with page.expect_response("**/api/classify"):
        page.check("#cut")
    assert list(filter(None, texts)) == ["my card was stolen"] * 2
    expect(page.locator("#received")).to_have_text("Nothing.")
    row, again = saved(page)
    assert (row["asked"], again["asked"]) == ("submitted", "again")
    assert (again["text"], again["reason"]) == ("my card was stolen", "the link is cut")
    assert (row["answered_by"], row["unsure"], row["profile"]) == ("station", "false", "paper")
    assert float(row["snr_db"]) < 0 < int(row["budget_bytes"])


def test_the_csv_keeps_an_overtaken_query_and_outlasts_an_error(page):
    held = []
    page.route("**/api/classify", lambda route: held.append(route), times=1)
    page.fill("#text", "my card was stolen")
    page.click("#ask")
    page.check("#fading")
    page.check("#cut")
    ask(page, "how do i change my pin")
    with page.expect_response("**/api/classify"):
        held[0].continue_()
    expect(page.locator("#alone")).to_contain_text("change_pin")
    ask(page, "a" * 10_001)
    first, second, third = (row for row in saved(page) if row["asked"] == "submitted")
    assert (first["label"], first["reason"]) == ("lost_or_stolen_card", "")
    assert (second["label"], second["reason"]) == ("change_pin", "the link is cut")
    assert (third["label"], "the limit is" in third["reason"]) == ("", True)


def test_a_password_is_not_saved(page):
    ask(page, "my pin is 4821 and the card is blocked")
    expect(page.locator("#slots")).to_contain_text("(not shown)")
    assert [row["text"] for row in saved(page)] == ["my pin is **** and the card is blocked"]


def test_an_empty_query_gets_a_prompt(page):
    page.fill("#text", " \n")
    page.click("#ask")
    expect(page.get_by_role("alert")).to_have_text("Type a query first.")
    expect(page.locator("#answer")).to_be_hidden()


def test_it_offers_a_reply_and_tells_a_dead_station_from_a_stopped_page(browser):
    with (
        model_server() as upstream,
        serving("--llm-url", upstream.url, "--language-model", "any") as (station, address),
        running([*COMMAND, "ui", "--listen", "127.0.0.1:0", "--station", address]) as (edge, url),
        closing(browser.new_page()) as page,
    ):
        upstream.plays(says("Sorry, [name 1].\n<b>Soon.</b>"))
        page.goto(url)
        expect(page.locator("#state")).to_have_text("The station is up.")
        send_all(page)
        ask(page)
        expect(page.locator("#station-title")).to_have_text("The station received")
        page.fill("#text", "a draft")
        page.click("#reply")
        expect(page.locator("#written")).to_have_text("Sorry, Maria Okafor.\n<b>Soon.</b>")
        heard = upstream.calls[0].body["messages"][-1]["content"]
        assert re.fullmatch(r"[a-z', ]*\[1] [a-z ]*new card [a-z' ]*arrived[a-z ]* \[2]", heard)
        station.kill()
        expect(page.locator("#state")).to_contain_text("The station cannot be reached")
        ask(page, "my card was stolen")
        expect(page.locator("#station-title")).to_have_text("Sent, but not known to be delivered")
        expect(page.locator("#reply")).to_be_hidden()
        edge.kill()
        expect(page.locator("#state")).to_contain_text("this page's program has stopped")
        expect(page.locator("#snr")).to_have_text("unknown")
        assert [row["asked"] for row in saved(page)] == ["submitted", "reply", "submitted"]


def test_a_model_servers_failure_is_not_blamed_on_the_station(served, upstream):
    ask(served)
    for script, cause in [
        (refuses(401), "No reply: the model server answered 401"),
        (says(), "No reply: the model server sent an empty reply"),
        (
            [event("Sorry, we "), 0.1, CUT],
            "It is incomplete: the reply broke off: the model server",
        ),
    ]:
        upstream.plays(script)
        served.click("#reply")
        expect(served.locator("#written-note")).to_contain_text(cause)
    expect(served.locator("#state")).to_have_text("The station is up.")


@pytest.mark.parametrize("downlink", [False, True])
def test_a_loss_on_the_radio_is_not_blamed_on_the_station(browser, replier, monkeypatch, downlink):
    lost = {"downlink": downlink}
    monkeypatch.setattr(LiveLink, "delay_s", lambda *_, **way: None if way == lost else 0)
    monkeypatch.setattr("pwcmoe.edge.over_link.time", SimpleNamespace(monotonic=float, sleep=id))
    with own_page(browser, replier, token=TOKEN) as page:
        send_all(page)
        ask(page)
        what = "station's answer" if downlink else "request"
        expect(page.locator("#together")).to_have_text(f"None: the radio link lost the {what}.")
        title = "The station received" if downlink else "Sent, but lost on the radio link"
        expect(page.locator("#station-title")).to_have_text(title)


def test_a_wrong_token_leaves_the_devices_own_answer_and_its_row(browser, replier):
    with own_page(browser, replier, token="another-token") as page:
        send_all(page)
        ask(page)
        expect(page.locator("#alone")).to_be_visible()
        expect(page.locator("#alone")).to_contain_text("card_arrival")
        expect(page.locator("#together")).to_contain_text("refused this edge's token")
        expect(page.locator("#station-title")).to_contain_text("refused")
        (row,) = saved(page)
    assert (row["text"], row["label"], row["answered_by"]) == (ARRIVAL, "card_arrival", "edge")
    assert "new card" in row["sent"]


def test_a_reply_outlasts_a_change_of_link_and_is_never_dropped_in_silence(served, upstream):
    page, held = served, []
    upstream.plays(says("Soon."), says("Later."))
    ask(page)
    page.route("**/api/reply", lambda route: held.append(route))
    page.click("#reply")
    change(page, "#distance", "0")
    held.pop().continue_()
    expect(page.locator("#written")).to_have_text("Soon.")
    change(page, "#distance", "1")
    expect(page.locator("#written")).to_have_text("Soon.")
    page.click("#reply")
    ask(page, "how do I change my pin")
    with page.expect_response("**/api/reply") as response:
        held.pop().continue_()
    response.value.finished()
    expect(page.locator("#written-note")).to_contain_text("earlier query is not shown")
    expect(page.locator("#written")).to_be_empty()
    replies = [(row["text"], row["reply"]) for row in saved(page) if row["asked"] == "reply"]
    assert replies == [(ARRIVAL, "Soon."), (ARRIVAL, "Later.")]


def test_an_old_result_never_passes_for_that_of_a_new_query(page):
    held = []
    ask(page, "my card was stolen")
    page.fill("#text", "how do I change my pin")
    expect(page.locator("#progress")).to_contain_text("your earlier query, “my card was stolen”")
    page.route("**/api/classify", lambda route: held.append(route))
    page.click("#ask")
    expect(page.locator("#progress")).to_have_text("Asking…")
    for part in ("#alone", "#words", "#received", "#fits"):
        expect(page.locator(part)).to_be_hidden()
    page.click("#chat button")
    expect(page.locator("#seen")).to_be_visible()
    page.fill("#prompt", "another prompt")
    expect(page.locator("#seen")).to_be_hidden()
    held.pop().continue_()
    expect(page.locator("#alone")).to_be_visible()
    expect(page.locator("#alone")).to_contain_text("change_pin")
    expect(page.locator("#progress")).to_be_empty()


def test_no_word_is_split_across_lines(page):
    text = "I'm Hildegard Schwarzenegger, and unfortunately my cheque deposit is not in my balance"
    page.select_option("#profile", "cell-10mhz")
    ask(page, text)
    expect(page.locator("#alone")).to_contain_text("balance_not_updated_after_cheque")
    page.get_by_text("All of its labels").click()
    page.click("#chat button")
    expect(page.locator("#seen")).to_be_visible()
    for width in (340, 375, 760, 1280):
        page.set_viewport_size({"width": width, "height": 700})
        assert split_words(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize(
    ("profile", "cause"),
    [
        ("cell-10mhz", "falls only in steps"),
        ("lora", "has one rate"),
        ("lorawan-eu868", "steps down to a slower rate"),
    ],
)
def test_it_says_what_distance_does_to_a_query_and_that_is_what_happens(
    served, monkeypatch, profile, cause
):
    page = served
    monkeypatch.setattr(LiveLink, "delay_s", lambda *_, **__: 0)
    page.select_option("#profile", profile)
    ask(page)
    expect(page.locator("#fits")).to_contain_text(cause)
    seen = []
    for position in ("0", "70", "100"):
        change(page, "#distance", position)
        _, budget, words, *airtime = page.locator("#steps [aria-current] td").all_inner_texts()
        expect(page.locator("#budget")).to_have_text(f"{budget} bytes")
        assert words == f"{page.locator('#words .sent').count()} of 11"
        seen.append((int(words.split()[0]), *airtime))
    assert seen[0][0] >= seen[1][0] > seen[2][0] == 0
    if profile == "lorawan-eu868":
        near, far = (int(re.sub(r"\D", "", airtime)) for _, airtime in seen[:2])
        assert (seen[1][0], far > 3 * near) == (11, True)
    page.select_option("#send", "needed")
    expect(page.locator("#fits")).to_contain_text("changes nothing for this query: the device was")


def test_it_says_when_the_duty_cycle_keeps_the_device_silent(served, monkeypatch):
    monkeypatch.setattr(LiveLink, "silent_s", lambda _: 41.5)
    served.select_option("#profile", "lorawan-eu868")
    ask(served)
    expect(served.locator("#together")).to_contain_text("stay silent for another 42 s")
    expect(served.locator("#silent")).to_contain_text("duty cycle")


def test_it_names_the_subject_and_language_of_any_bundle(opened, browser, replier, spoken):
    expect(opened.locator("#about")).to_contain_text("knows only online banking, in English")
    expect(opened.locator("#text")).to_have_value(re.compile("my card"))
    ask(opened, "¿Qué tiempo hace mañana?")
    expect(opened.locator("#unsure")).to_be_visible()
    with own_page(browser, replier, spoken("de"), TOKEN) as page:
        expect(page.locator("#about")).to_contain_text("the subject of its labels, in German")
        expect(page.locator("#labels")).to_have_text(", ".join(Bundle(spoken("de")).labels))
        expect(page.locator("#text")).to_be_empty()


def test_a_station_with_another_model_is_said_to_refuse(small_bundle):
    with serving("--model", small_bundle) as (_, at), closing(RemoteStation(at)) as remote:
        assert StationWatch(remote, Bundle().fingerprint).look() == ("refuses", False)


def test_a_query_that_is_too_long_is_explained(page):
    page.fill("#text", "a" * 10_001)
    page.click("#ask")
    expect(page.get_by_role("alert")).to_contain_text("the limit is 10,000")


QUESTION = {"profile": "paper", "distance_m": 100, "text": "my card"}


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        ({}, QUESTION, 200),
        ({"Origin": "http://other.example"}, QUESTION, 403),
        ({"Origin": "null"}, QUESTION, 403),
        ({"Host": "rebound.example"}, QUESTION, 403),
        ({"Content-Type": "text/plain"}, QUESTION, 403),
        ({}, QUESTION | {"profile": "pyproject.toml"}, 400),
        ({}, QUESTION | {"distance_m": -1}, 400),
        ({}, [], 400),
    ],
)
def test_other_origins_and_bad_requests_are_refused(url, headers, body, status):
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=10)
    headers = {"Content-Type": "application/json"} | headers
    connection.request("POST", "/api/classify", json.dumps(body), headers)
    response = connection.getresponse()
    assert response.status == status
    assert "Access-Control-Allow-Origin" not in response.headers


def test_a_direction_override_reaches_neither_the_page_nor_its_csv(page):
    page.fill("#text", "my ca\u202erd \u2067is\x1b lost")
    page.click("#ask")
    expect(page.locator("#reasons")).to_contain_text("lost")
    with page.expect_download() as download:
        page.click("#export")
    for shown in (page.text_content("#result"), download.value.path().read_text("utf-8-sig")):
        assert "card" in shown
        assert not set(shown) & set("\u202e\u2067\x1b")


def test_the_chat_view_shows_what_the_command_does_as_text(opened, cli):
    text = (
        "Tell Maria Okafor:\n<b>the rent</b> is late. "
        + "It rained all week. " * 9
        + "Will she pay?"
    )
    for budget in ("", "90"):
        opened.fill("#prompt", text)
        opened.fill("#chat-bytes", budget)
        opened.click("#chat button")
        flags = ["--max-bytes", budget] if budget else []
        (shown,) = cli("mask", "--chat", "--json", text, *flags).lines
        expect(opened.locator("#seen")).to_have_js_property("textContent", shown["redacted"])
        assert ("<b>the rent</b>" in shown["redacted"]) or budget
    expect(opened.locator("#blanks td")).to_have_text(["[PERSON 1]", "Maria Okafor"])
    opened.fill("#prompt", '{"messages": [{"role": "user", "content": [{"type": "file"}]}]}')
    opened.click("#chat button")
    expect(opened.locator("#chat-error")).to_contain_text("'file'")
    expect(opened.locator("#chat-result")).to_be_hidden()
