import csv
import http.client
import json

import pytest
from playwright.sync_api import expect

from harness.processes import COMMAND, running


@pytest.fixture(scope="module")
def url():
    with running([*COMMAND, "ui", "--listen", "127.0.0.1:0"]) as (_, address):
        yield address


@pytest.fixture
def page(browser, url):
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda r: url in r.url or problems.append(r.url))
    page.goto(url)
    expect(page.locator("#snr")).to_contain_text("dB")
    yield page
    assert not problems
    page.close()


def test_by_keyboard_alone_it_shows_what_was_sent_and_then_a_cut_link(page):
    for key in ("Tab", "Tab", "Tab", "Home", "Shift+Tab", "Shift+Tab", "Enter"):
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
    for _ in range(3):
        page.keyboard.press("Tab")
    page.keyboard.press("Space")
    expect(page.locator("#together")).to_have_text("None: the link is cut.")
    expect(page.locator("#alone")).to_contain_text("card_arrival")
    expect(page.locator("#received")).to_have_text("Nothing.")
    expect(page.locator("#words li", has_text="arrived")).to_contain_text("kept")
    expect(page.locator("#snr")).to_have_text("no signal")


def test_the_profile_and_the_distance_set_the_budget(page):
    page.select_option("#profile", "lora")
    page.fill("#distance", "0")
    expect(page.locator("#budget")).to_have_text("11 bytes")
    page.fill("#distance", "100")
    expect(page.locator("#budget")).to_have_text("0 bytes")


def test_what_a_user_types_stays_text_and_fits_a_phone(page):
    text = f'=cmd() <img src=x onerror="document.title=1"> {"x" * 200} my card'
    page.set_viewport_size({"width": 340, "height": 700})
    page.fill("#text", text)
    page.click("#ask")
    expect(page.locator("#words")).to_contain_text("onerror")
    page.click("summary")
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    with page.expect_download() as download:
        page.click("#export")
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [row["text"] for row in rows] == [f"'{text}"]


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
