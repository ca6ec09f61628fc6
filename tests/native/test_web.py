"""The exported page in Chromium, and the module under Node, against real servers."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from harness.processes import serving
from pwcmoe import Classifier, Options, Policy, Security, Server, ServerOptions, Station, export
from tests.pages import split_words

FRAME = "Hi, I'm {} and my new card still hasn't arrived at {}"
SECRETS = [("Maria Okafor", "14 Alder Road"), ("Hildegard Osterhagen", "2751 Quince Street")]


@contextmanager
def web_server(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def site(web_folder):
    with web_server(partial(SimpleHTTPRequestHandler, directory=web_folder)) as url:
        yield url


@pytest.fixture(scope="module")
def station(site):
    with serving("--http", "127.0.0.1:0", "--allow-origin", site) as (process, _):
        yield next(line for line in process.stderr if line.startswith("HTTP at")).split()[-1]


@pytest.fixture
def page(browser, site):
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.goto(site)
    expect(page.locator("#error")).to_be_empty()
    yield page
    assert not problems
    page.close()


def ask(page, text, station=""):
    page.fill("#station", station)
    page.fill("#query", text)
    page.keyboard.press("Enter")
    expect(page.locator("#tokens")).to_have_text(text)


def node(folder, script):
    opening = 'import { Classifier } from "./index.js";'
    opening += "const say = (x) => console.log(JSON.stringify(x));"
    command = ["node", "--input-type=module", "--eval", opening + script]
    return list(map(json.loads, subprocess.check_output(command, cwd=folder).splitlines()))


def test_no_request_holds_a_word_of_a_secret(page, station):
    made, python = [], Classifier(offline=True)
    page.on("request", lambda request: made.append(request))
    page.fill("#max-bytes", "11")
    page.check("#send-all")
    for secrets in SECRETS:
        ask(page, FRAME.format(*secrets), station)
        expect(page.locator("#tokens .private")).to_have_text(" ".join(secrets).split())
        expect(page.locator("#label")).to_contain_text("card_arrival")
        expect(page.locator("#by")).to_have_text("this tab and the station")
    one, other = ((r.url, r.all_headers(), r.post_data_buffer) for r in made)
    assert one == other
    assert one[0] == f"{station}/v1/classify"
    assert (
        one[2]
        == python.prepare(FRAME.format(*SECRETS[0]), Options(max_bytes=11, send="all")).request
    )
    words = [word.lower() for secrets in SECRETS for s in secrets for word in s.split()]
    assert [word for word in words if word.isalpha() and word in repr(one).lower()] == []


def test_the_page_says_why_each_word_stayed_and_why_there_was_no_call(page, station, built_in):
    made = []
    page.on("request", lambda request: made.append(request.url))
    ask(page, text := "My aunt is ill again. How do I change my pin?", station)
    expect(page.locator("#by")).to_contain_text("it is sure")
    kept = [text[t.start : t.end] for t in built_in.classify(text).tokens if t.why == "not_needed"]
    assert "again" in kept
    expect(page.locator("#tokens .not_needed")).to_have_text(kept)
    expect(page.locator("#requests")).to_contain_text("change_pin")
    expect(page.locator("#requests")).not_to_contain_text("aunt")
    assert made == []
    page.check("#send-all")
    page.fill("#max-bytes", "0")
    ask(page, "my card is late", station)
    expect(page.locator("#tokens .over_budget")).to_have_count(4)
    expect(page.locator("#ranking")).to_contain_text("%")


def test_with_no_station_it_makes_no_request_and_shows_markup_as_text(page):
    made = []
    page.on("request", lambda request: made.append(request.url))
    ask(page, "my card <img src=x> has not arrived 👍🏽 <b>Zoë</b>")
    expect(page.locator("#by")).to_contain_text("no station is named")
    assert (made, page.locator("#answer img, #answer b").count()) == ([], 0)
    page.fill("#query", "card " * 2001)
    page.keyboard.press("Enter")
    expect(page.locator("#error")).to_contain_text("limit")
    expect(page.locator("#answer")).to_be_hidden()


@pytest.mark.parametrize(("listed", "why"), [(False, "origin"), (True, "lacks this model")])
def test_a_station_that_refuses_leaves_the_tabs_own_answer(small_bundle, page, site, listed, why):
    options = ServerOptions(listen="127.0.0.1:0", http="127.0.0.1:0", allow_origins=[site] * listed)
    page.check("#send-all")
    with Server(Station(small_bundle), options) as server:
        ask(page, FRAME.format(*SECRETS[0]), server.http_url)
    expect(page.locator("#by")).to_contain_text(why)
    expect(page.locator("#label")).to_contain_text("card_arrival")


def test_a_word_is_marked_sent_only_if_an_answer_came(page, site, station):
    heard = []

    class Unlisting(BaseHTTPRequestHandler):
        def do_OPTIONS(self):
            if "down" not in self.path:
                self.send_error(403)

        def do_POST(self):
            heard.append(self.path)

    page.check("#send-all")
    with web_server(Unlisting) as refusing:
        for n, address in enumerate(["", refusing, f"{refusing}/down"]):
            ask(page, f"my card is late{'!' * n}", address)
            expect(page.locator("#answer .sent")).to_have_count(0)
            expect(page.locator("#uplink")).to_contain_text("nothing")
            expect(page.locator("#key dt")).to_have_text("not confirmed" if n else "no station")
    assert heard == []
    ask(page, "my card is late", station)
    expect(page.locator("#tokens .sent")).to_have_count(4)
    expect(page.locator("#uplink")).not_to_contain_text("nothing")
    ask(page, "my card is lost", site)
    expect(page.locator("#by")).to_contain_text("is not a station (status 501)")


def test_a_mistake_in_the_stations_fields_is_explained_beside_the_tabs_own_answer(page, site):
    security = Security(token="the-right-one")
    options = ServerOptions(
        listen="127.0.0.1:0", http="127.0.0.1:0", allow_origins=[site], security=security
    )
    page.check("#send-all")
    with Server(Station(), options) as server:
        url = server.http_url
        for address, token, where, cause in [
            (url, "another", "#by", "the station's token is missing or wrong"),
            (url, "пароль", "#error", "A token can have only"),
            (url.removeprefix("http://"), "", "#error", "must be an http:// or https:// URL."),
            (url.replace("//", "//me:pw@"), "", "#error", "cannot hold a login"),
        ]:
            page.fill("#token", token)
            ask(page, "how do I change my pin", address)
            expect(page.locator(where)).to_contain_text(cause)
            expect(page.locator("#label")).to_contain_text("change_pin")
    page.fill("#query", "a new query")
    expect(page.locator("#answer")).to_be_hidden()


@pytest.mark.parametrize(
    ("files", "status", "cause"),
    [
        ("*.bin", 404, "A file of it is missing"),
        ("*.wasm", 200, "The WebAssembly is damaged"),
        ("package.json", 200, "A file of it is missing or damaged"),
    ],
)
def test_a_model_that_cannot_be_loaded_is_explained(page, files, status, cause):
    page.route(f"**/{files}", lambda route: route.fulfill(status=status, body="<html>"))
    page.reload()
    expect(page.locator("#error")).to_contain_text(f"The model cannot be loaded. {cause}")
    expect(page.locator("button")).to_be_disabled()


def test_the_page_names_its_subject_and_splits_no_word_on_a_phone(page):
    expect(page.locator("#about")).to_contain_text("knows only online banking, in English")
    page.set_viewport_size({"width": 340, "height": 700})
    page.click("summary")
    ask(page, "I'm Hildegard Osterhagen, and my cheque deposit is not in my balance")
    expect(page.locator("#label")).to_contain_text("balance_not_updated_after_cheque")
    assert split_words(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_the_page_of_another_bundle_has_that_bundles_language_and_labels(page, spoken, tmp_path):
    labels = export(tmp_path, target="web", model=spoken("de")).labels
    with web_server(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as url:
        page.goto(url)
        expect(page.locator("#about")).to_contain_text("the subject of its labels, in German")
        expect(page.locator("#labels")).to_have_text(", ".join(labels))
        expect(page.locator("#query")).to_be_empty()


def test_it_answers_alone_when_the_station_is_late_down_or_wrong(web_folder):
    done, paths = threading.Event(), []

    class Faulty(BaseHTTPRequestHandler):
        def do_POST(self):
            paths.append(fault := self.path.split("/")[1])
            self.rfile.read(int(self.headers["Content-Length"]))
            if fault == "late":
                done.wait(30)
            elif fault != "down":
                self.send_response(307 if fault == "moved" else 200)
                self.send_header("Location", "/elsewhere/")
                self.end_headers()
                self.wfile.write(b"\x18\x01" * 9000 if fault == "large" else b"<html>")

    faults = ["late", "down", "wrong", "large", "moved"]
    with web_server(Faulty) as url:
        answers = node(
            web_folder,
            f"""const send = "all";
            for (const fault of {faults}) {{
              const edge = await Classifier.load({{ station: `{url}/${{fault}}` }});
              say(await edge.classify("my card has not arrived", {{ deadlineMs: 1500, send }}));
            }}""",
        )
        done.set()
    assert [answer["edgeReason"] for answer in answers] == ["deadline", *["unavailable"] * 4]
    assert {(a["label"], a["answeredBy"]) for a in answers} == {("card_arrival", "edge")}
    assert [answer["httpStatus"] for answer in answers] == [None, None, 200, 200, None]
    assert paths == faults


def test_queries_that_wait_together_each_get_their_own_answer(web_folder, station, built_in):
    texts = ["my card has not arrived", "how do I change my pin", "what is the exchange rate"]
    script = f"""const edge = await Classifier.load({{ station: "{station}" }});
      const ask = (text) => edge.classify(text, {{ deadlineMs: 30000, send: "all" }});
      (await Promise.all({texts}.map(ask))).forEach(say);"""
    found = [(a["label"], a["confidence"], len(a["tokens"])) for a in node(web_folder, script)]
    wanted = (built_in.classify(text, Options(send="all")) for text in texts)
    assert found == [
        (a.label, pytest.approx(a.confidence, abs=1e-3), len(a.tokens)) for a in wanted
    ]


def test_a_mistake_in_a_call_is_named(web_folder):
    calls = {
        "edge.prepare('a', { max_bytes: 3 })": "unknown option max_bytes",
        "edge.prepare('a', { maxBytes: -1 })": "whole number",
        r"edge.prepare('card \ud83d')": "surrogate",
        "edge.prepare('a', { send: 'some' })": "'needed' or 'all'",
        "edge.prepare(3)": "must be a string",
        "edge.classify('a', { deadlineMs: 0 })": "deadlineMs",
        "Classifier.load({ model: new Uint8Array(99) })": "damaged",
        "Classifier.load({ station: 'http://station.invalid' })": "not loopback",
        "Classifier.load({ wasm: new Uint8Array(99) })": "damaged",
        "Classifier.load({ token: 'пароль' })": "ASCII",
        "Classifier.load({ station: '127.0.0.1:8081' })": "URL",
    }
    tries = (f"try {{ await {call}; say('') }} catch (e) {{ say(`${{e}}`) }}" for call in calls)
    said = node(web_folder, "const edge = await Classifier.load();" + "".join(tries))
    for message, cause in zip(said, calls.values(), strict=True):
        assert message.startswith("PwcmoeError: ")
        assert cause in message


def test_plain_text_beyond_loopback_is_refused_before_any_call(web_folder):
    far = ["http://station.invalid", "HTTP:station.invalid", "http://127.0.0.1.station.invalid"]
    far += ["http://localhost@station.invalid", "http://192.0.2.1:8081", "http://[2001:db8::1]"]
    refused = [{"station": url} for url in far] + [{"station": far[0], "allowPlaintext": "no"}]
    relative = [{"station": url} for url in ("//station.invalid", "/station")]
    taken = [{"station": url} for url in ("https://station.invalid", "http://[::1]:1")]
    taken += [{"station": far[0], "allowPlaintext": True}]
    script = f"""globalThis.fetch = async (url) => {{ say(url.protocol); throw new Error() }};
      const ask = (edge) => edge.classify("my card", {{ send: "all" }});
      for (const settings of {json.dumps(refused + relative + taken)}) {{
        await Classifier.load(settings).then(ask, (e) => say(e.message));
      }}"""
    said = node(web_folder, script)
    causes = [("TLS" in line and "allowPlaintext" in line, "URL" in line) for line in said[:-3]]
    assert causes == [(True, True)] * len(refused) + [(False, True)] * len(relative)
    assert said[-3:] == ["https:", "http:", "http:"]


def test_the_script_calls_a_station_but_not_in_plain_text_unless_asked(web_folder, station):
    def run(*flags, text=""):
        command = ["node", web_folder / "classify.mjs", "--station", *flags]
        return subprocess.run(command, input=text, capture_output=True, text=True)

    refused = run("http://station.invalid")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "TLS" in refused.stderr
    assert "--allow-plaintext" in refused.stderr
    assert run("http://station.invalid", "--allow-plaintext").returncode == 0
    assert (
        json.loads(run(station, "--send", "all", text="my card is late").stdout)["answered_by"]
        == "station"
    )


def test_the_page_sends_plain_text_beyond_loopback_only_if_its_box_is_ticked(page):
    made = []
    page.route("**/v1/classify", lambda route: (made.append(route.request.url), route.abort()))
    page.check("#send-all")
    page.fill("#station", "http://station.invalid")
    page.keyboard.press("Enter")
    expect(page.locator("#error")).to_contain_text("needs TLS")
    assert made == []
    page.check("#allow-plaintext")
    ask(page, "my card is late", "http://station.invalid")
    assert made == ["http://station.invalid/v1/classify"]


def test_a_stricter_policy_reaches_a_browser_that_has_kept_the_old_files(
    browser, web_folder, tmp_path
):
    folder = shutil.copytree(web_folder, tmp_path / "web")
    (folder / "app.html").write_text("<title>An app of one's own</title>")
    # A browser keeps a file for a tenth of its age without asking.
    for path in folder.iterdir():
        os.utime(path, (1e9, 1e9))
    first_fate = """import("./index.js").then((module) => module.Classifier.load()).then(
      (edge) => edge.prepare("card", { send: "all" }).finish(null).tokens[0].fate,
      (error) => error.message)"""
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with web_server(handler) as url, browser.new_context() as context:

        def visit():
            (page := context.new_page()).goto(url)
            expect(page.locator("#error")).to_be_empty()
            ask(page, "my card is late")
            return page.locator("#tokens .private").all_inner_texts()

        def app():
            (page := context.new_page()).goto(f"{url}/app.html")
            return page.evaluate(first_fate)

        assert (visit(), app()) == ([], "sent")
        export(folder, target="web", policy=Policy(private=["card"]))
        assert visit() == ["card"]
        assert "reload the page" in app()
        assert app() == "private"
    assert len(list(folder.glob("*.bin"))) == 1
