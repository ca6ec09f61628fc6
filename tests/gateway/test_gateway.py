"""The gateway over real sockets, on loopback."""

import json
import re
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from http.client import HTTPConnection

import pytest

from harness.processes import COMMAND, running, serving
from pwcmoe import Classifier, Options, Slot, StationRefusedError
from pwcmoe.edge.requests import Ranked
from pwcmoe.gateway import rasa, server
from pwcmoe.gateway.parse import Parser, ParseRoute
from pwcmoe.gateway.server import Gateway
from pwcmoe.wire.addresses import Address
from tests.helpers import eventually

OPTIONS = Options(unsure_below=0.5)
TEXT = "I'm Ana Ruiz and my card was stolen"


@pytest.fixture(scope="module")
def edge():
    return Classifier(offline=True)


@contextmanager
def gateway(classify, options=OPTIONS, **more):
    with (
        closing(ParseRoute(lambda: Parser(classify, options))) as parse,
        closing(Gateway(parse.routes, Address("127.0.0.1", 0), **more)) as started,
    ):
        yield started


@pytest.fixture(scope="module")
def url(edge):
    with gateway(edge.classify, hosts=["Parser"]) as started:
        yield started.url


def ask(url, body=None, path="/model/parse", **headers):
    with closing(HTTPConnection(url.removeprefix("http://"), timeout=30)) as client:
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        client.request("GET" if body is None else "POST", path, data, headers)
        response = client.getresponse()
        return response.status, json.load(response)


def test_a_parse_is_the_edges_answer_in_rasas_form(url, edge):
    text = "😀 my card was stolen yesterday with £40.50 on it"
    asked = {"text": text, "token": None, "message_id": "a", "now": "2026-03-11T10:00:00+00:00"}
    (status, parsed), answer = ask(url, asked), edge.classify(text)
    assert (status, parsed["text"], answer.unsure) == (200, text, False)
    assert parsed["intent"] == {"name": answer.label, "confidence": answer.confidence}
    ranking = [{"name": each.label, "confidence": each.confidence} for each in answer.ranking]
    assert (parsed["intent_ranking"], len(ranking)) == (ranking, 10)
    found = {text[e["start"] : e["end"]]: e for e in parsed["entities"]}
    assert (found["yesterday"]["value"], found["£40.50"]["value"]) == ("2026-03-10", 40.5)
    assert found["£40.50"]["additional_info"] == {"type": "amount", "unit": "GBP"}


def test_unsure_is_rasas_fallback_with_the_best_guess_behind_it(edge):
    with gateway(edge.classify, Options(unsure_below=1)) as started:
        parsed = ask(started.url, {"text": TEXT})[1]
    assert parsed["intent"] == {"name": "nlu_fallback", "confidence": 1}
    names = [intent["name"] for intent in parsed["intent_ranking"][:2]]
    assert names == ["nlu_fallback", edge.classify(TEXT).label]


def test_a_follow_up_is_read_as_what_was_expected(url):
    parsed = ask(url, {"text": "forty", "expect": "amount"})[1]
    assert parsed["intent"]["name"] == "inform"
    assert [(e["entity"], e["value"]) for e in parsed["entities"]] == [("amount", 40)]


def test_a_retrieval_intent_a_role_and_a_pin_are_given_as_rasa_gives_them(edge):
    slots = Slot("city", 0, 1, "a", "to"), Slot("pin", 2, 6, "0042", credential=True, resolved=42)
    ranking = Ranked("faq/fees", 0.5), Ranked("pay", 0.25), Ranked("faq/hours", 0.125)
    answer = replace(
        edge.classify(TEXT), label="faq/fees", unsure=False, slots=slots, ranking=ranking
    )
    parsed = rasa.parse_result("a 0042", answer, 0.5)
    assert [tuple(i.values()) for i in parsed["intent_ranking"]] == [("faq", 0.625), ("pay", 0.25)]
    assert parsed["response_selector"]["faq"]["response"]["utter_action"] == "utter_faq/fees"
    assert [(e.get("role"), e["value"]) for e in parsed["entities"]] == [
        ("to", "a"),
        (None, "0042"),
    ]


@pytest.mark.parametrize(
    ("text", "intent", "entities"),
    [
        (" ", (None, 0), []),
        ("/restart", ("restart", 1), []),
        ('/order@0.5{"size": "big", "n": [1, 2]}', ("order", 0.5), ["big", 1, 2]),
        ("/order{not JSON}", ("order", 1), []),
    ],
)
def test_a_button_or_an_empty_text_never_reaches_the_model(text, intent, entities):
    with gateway(None) as started:
        parsed = ask(started.url, {"text": text})[1]
    assert tuple(parsed["intent"].values()) == intent
    assert [entity["value"] for entity in parsed["entities"]] == entities


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b"Ana", {}, 400, "not JSON"),
        (b"\xff\xfe\0", {}, 400, "not JSON"),
        pytest.param(b"[" * 100_000, {}, 400, "not JSON", id="deep"),
        ({"query": "Ana"}, {}, 400, "text: Field required"),
        ({"text": ["Ana"]}, {}, 400, "valid string"),
        ({"text": "Ana " * 3000}, {}, 400, "10,000"),
        ({"text": "Ana", "now": "soon"}, {}, 400, "now must be"),
        ({"text": "Ana", "expect": "hue"}, {}, 400, "cannot expect"),
        ({"text": "Ana " * 70_000}, {}, 413, "over 262,144 bytes"),
        ({"text": "Ana"}, {"Origin": "https://example.com"}, 403, "web page"),
        ({"text": "Ana"}, {"Origin": "null"}, 403, "web page"),
        ({"text": "Ana"}, {"Host": "example.com"}, 403, "--allow-host"),
        (None, {}, 405, "no such call"),
    ],
)
def test_a_bad_request_gets_its_cause_and_is_not_quoted(url, body, headers, status, cause):
    code, failure = ask(url, body, **headers)
    assert (code, failure["code"], failure["status"]) == (status, status, "failure")
    assert cause in failure["message"]
    assert "Ana" not in failure["message"]


@pytest.mark.parametrize("host", ["localhost:1", "[::1]:1", "parser:5006"])
def test_it_answers_to_its_own_names(url, host):
    assert ask(url, path="/health", Host=host) == (200, {"status": "ok"})


@pytest.mark.parametrize(
    ("error", "status"), [(KeyError(TEXT), 500), (StationRefusedError("no token"), 503)]
)
def test_a_failure_is_logged_without_the_text(caplog, error, status):
    def fail(*_):
        raise error

    with gateway(fail) as started:
        code, failure = ask(started.url, {"text": TEXT})
    assert (code, len(caplog.records)) == (status, 1)
    assert "Ana" not in caplog.text + failure["message"]


def test_idle_connections_make_way_for_a_query(edge, monkeypatch):
    monkeypatch.setattr(server, "MAX_CONNECTIONS", 4)
    with gateway(edge.classify) as started, ExitStack() as stack:
        address = Address.parse(started.url.removeprefix("http://"))
        idle = [socket.create_connection((address.host, address.port), 10) for _ in range(8)]
        for client in idle:
            stack.enter_context(client)
        assert ask(started.url, {"text": TEXT})[0] == 200
        assert [client.recv(1) for client in idle[:5]] == [b""] * 5


def test_a_slow_query_delays_no_other_and_is_finished_at_a_stop(edge):
    began, may_end = threading.Event(), threading.Event()

    def classify(text, options):
        if text == TEXT:
            began.set()
            assert may_end.wait(30)
        return edge.classify(text, options)

    def is_closed():
        try:
            socket.create_connection(("127.0.0.1", port), 10).close()
        except ConnectionError:
            return True

    with gateway(classify, grace_s=30) as started, ThreadPoolExecutor() as pool:
        port = int(started.url.rpartition(":")[2])
        slow = pool.submit(ask, started.url, {"text": TEXT})
        assert began.wait(30)
        assert ask(started.url, {"text": "where is my card"})[0] == 200
        stopped = pool.submit(started.close)
        eventually(is_closed, 30)
        may_end.set()
        assert slow.result()[0] == 200
        stopped.result()


def test_the_command_asks_its_station_logs_no_text_and_stops_cleanly(edge):
    flags = "gateway", "--listen", "127.0.0.1:0", "--send", "all", "--deadline-ms", 30_000
    with serving() as (_, at), running([*COMMAND, *flags, "--station", at]) as (process, url):
        parsed = ask(url, {"text": TEXT})[1]
        alone = ask(url, {"text": "forty", "expect": "amount"})[1]
        assert (alone["entities"][0]["value"], alone["pwcmoe"]["uplink"]) == (40, "")
        assert ask(url, b"Ana", path="/Ana?text=Ana")[0] == 404
        process.send_signal(signal.SIGTERM)
        assert (process.communicate(timeout=30), process.returncode) == (("", ""), 0)
    expected = Classifier().classify(TEXT, Options(send="all"))
    assert parsed["pwcmoe"] == {
        "answered_by": "station",
        "uplink": expected.uplink.hex(),
        "requests": expected.to_json()["requests"],
    }


def test_beyond_loopback_it_needs_its_owners_word_and_a_taken_port_is_named(cli, url):
    refused = cli("gateway", "--listen", "0.0.0.0:0", "--model", "absent")
    assert refused.is_one_line_about("--allow-plaintext")
    taken = cli("gateway", "--offline", "--listen", re.sub(".*/", "", url))
    assert taken.is_one_line_about("cannot listen")
