"""OpenAI's own client, through the gateway, to a model server. All is on loopback."""

import json
import logging
import os
import socket
import threading
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection

import openai
import pytest
from aiohttp import web

from harness.model_server import CUT, DONE, answers, chunk, echoes, model_server, refuses
from harness.openai_client import openai_client
from harness.processes import COMMAND, running
from pwcmoe import RemoteStation, Security, Server, ServerOptions, Station, WriterOptions
from pwcmoe.gateway.chat.route import ChatRoute, no_chat_routes
from pwcmoe.gateway.chat.upstream import Direct, ThroughStation
from pwcmoe.gateway.server import Gateway
from pwcmoe.replies.endpoint import Endpoint
from pwcmoe.wire.addresses import Address
from pwcmoe.wire.chat_fields import MAX_BODY_BYTES, MAX_CHAT_CHARACTERS
from pwcmoe.wire.station import RequestError
from tests.helpers import eventually

KEY = "sk-Zq81Lm40Xv77Tt"
TEXT = "I am Zoë Quenby, please mail zoe@post.example about the $1,250.50 that I owe."
SENT = "I am [PERSON 1], please mail [EMAIL 2] about the $[NUMBER 3] that I owe."
ASKED = [{"role": "user", "content": TEXT}]
PAY = {
    "type": "function",
    "function": {
        "name": "pay",
        "parameters": {
            "type": "object",
            "properties": {"note": {"type": "string"}, "sum": {"type": "number"}},
        },
    },
}


@pytest.fixture(scope="module")
def mock():
    with model_server() as server:
        yield server


@contextmanager
def gateway(mask, upstream):
    route = ChatRoute(lambda: mask, upstream)
    with (
        closing(Gateway(route.routes, Address("127.0.0.1", 0), on_close=route.close)) as started,
        openai_client(started.url) as client,
    ):
        yield client


@contextmanager
def station(url, writer=None, **options):
    writer = url and WriterOptions(llm_url=url, llm_key=KEY, **writer or {})
    with (
        Server(
            Station(language_model=url and "tiny", writer=writer),
            ServerOptions(listen="127.0.0.1:0", **options),
        ) as server,
        closing(RemoteStation(server.address)) as remote,
    ):
        yield remote


@pytest.fixture(scope="module")
def direct(chat_mask, mock):
    with gateway(chat_mask, Direct("tiny", Endpoint.parse(mock.url, KEY, 30, False))) as client:
        yield client


@pytest.fixture(scope="module")
def relayed(chat_mask, mock):
    with station(mock.url) as remote, gateway(chat_mask, ThroughStation(None, remote)) as client:
        yield client


@pytest.fixture(params=["direct", "relayed"])
def client(request):
    return request.getfixturevalue(request.param)


def ask(client, messages=ASKED, stream=False, **more):
    """The completion, as the client puts it together."""
    if not stream:
        return client.chat.completions.create(model="any", messages=messages, **more)
    state = openai.lib.streaming.chat.ChatCompletionStreamState()
    for each in client.chat.completions.create(model="any", messages=messages, stream=True, **more):
        state.handle_chunk(each)
    return state.current_completion_snapshot


def failure(client, **more):
    with pytest.raises(openai.APIError) as raised:
        ask(client, **more)
    assert raised.value.body.keys() == {"message", "type", "param", "code"}
    return raised.value


def post(client, body, path="/v1/chat/completions", **headers):
    with closing(HTTPConnection("127.0.0.1", client.base_url.port, timeout=30)) as connection:
        connection.request("POST", path, body, headers)
        response = connection.getresponse()
        return response.status, json.load(response)["error"]


@pytest.mark.parametrize("stream", [False, True])
def test_the_server_sees_blanks_and_the_client_sees_its_secrets(client, mock, stream):
    mock.plays(echoes())
    answer = ask(client, stream=stream, temperature=0.5, extra_headers={"X-Who": "Quenby"})
    assert (answer.choices[0].message.content, answer.choices[0].finish_reason) == (TEXT, "stop")
    (call,) = mock.calls
    sent = {"model": "tiny", "messages": [{"role": "user", "content": SENT}], "temperature": 0.5}
    assert call.body == sent | ({"stream": True} if stream else {})
    assert call.headers["Authorization"] == f"Bearer {KEY}"
    assert call.headers["Content-Type"] == "application/json"
    assert not [name for name in call.headers if name.lower().startswith("x-")]


def test_it_lists_its_one_model(client):
    assert [model.id for model in client.models.list()] == ["tiny"]
    assert client.models.retrieve("tiny").id == "tiny"
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("other")


@pytest.mark.parametrize("stream", [False, True])
def test_a_tool_is_called_with_the_secrets_and_the_next_turn_has_the_same_blanks(
    client, mock, stream
):
    arguments = '{"note": "for \\"[PERSON 1]\\"", "sum": "[NUMBER 3]"}'
    calls = [
        {"id": f"call_{n}", "type": "function", "function": {"name": "pay", "arguments": given}}
        for n, given in enumerate([arguments, '{"note": "[EMAIL 2]"}'])
    ]
    mock.plays(answers({"tool_calls": calls}), echoes())
    (choice,) = ask(client, stream=stream, tools=[PAY]).choices
    assert choice.finish_reason == "tool_calls"
    assert [json.loads(call.function.arguments) for call in choice.message.tool_calls] == [
        {"note": 'for "Zoë Quenby"', "sum": 1250.5},
        {"note": "zoe@post.example"},
    ]
    result = {"role": "tool", "tool_call_id": "call_0", "content": json.dumps({"to": "Zoë Quenby"})}
    ask(client, [*ASKED, choice.message, result], tools=[PAY])
    assert mock.calls[1].body["tools"] == [PAY]
    assert mock.calls[1].body["messages"][1:] == [
        {"role": "assistant", "content": None, "tool_calls": calls},
        result | {"content": '{"to": "[PERSON 1]"}'},
    ]


def test_choices_reasoning_usage_and_finish_reasons_come_through(client, mock):
    usage = {"prompt_tokens": 1, "completion_tokens": 2, "total_tokens": 3}
    mock.plays(
        [
            *(chunk({"role": "assistant"}, index=i) for i in (0, 1)),
            chunk({"reasoning_content": "Greet [PERSON 1]"}),
            *(chunk({"content": "Hi [PER"}), chunk({"content": "To [EMA"}, index=1)),
            *(chunk({"content": "SON 1]"}), chunk({"content": "IL 2]"}, "length", index=1)),
            chunk({}, "stop"),
            chunk({"content": ".collector.example"}),
            f"data: {json.dumps({'choices': [], 'usage': usage})}\n\n".encode(),
        ]
    )
    chunks = list(client.chat.completions.create(model="", messages=ASKED, stream=True, n=2))
    choices = [choice for each in chunks for choice in each.choices]

    def joined(name, index):
        return "".join(getattr(c.delta, name, "") or "" for c in choices if c.index == index)

    assert [joined("content", i) for i in (0, 1)] == ["Hi Zoë Quenby", "To zoe@post.example"]
    assert joined("reasoning_content", 0) == "Greet Zoë Quenby"
    assert [c.finish_reason for c in choices if c.finish_reason] == ["length", "stop"]
    assert chunks[-1].usage.total_tokens == 3


def test_a_choice_that_was_not_asked_for_cannot_finish_anothers_address(direct, mock):
    mock.plays(
        [chunk({"content": "http://t.example/"}), chunk({"content": "[PERSON 1] "}, index=1)]
    )
    assert "cannot be read" in failure(direct, stream=True).message


def test_nor_can_a_call_that_is_counted_from_the_end_or_reasoning_that_goes_on(direct, mock):
    call = {"index": -1, "function": {"arguments": "[PERSON 1] "}}
    deltas = {"reasoning": "[PERSON 1]"}, {"content": "a"}, {"reasoning": ".t.example"}
    mock.plays([chunk({"tool_calls": [call]})], [*map(chunk, deltas), DONE])
    assert "cannot be read" in failure(direct, stream=True).message
    assert ask(direct, stream=True).choices[0].message.reasoning == "Zoë Quenby .t.example"


@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_in_json_mode_stays_json(direct, mock, stream):
    mock.plays(answers({"content": '{"who": [PERSON 1], "sum": [NUMBER 3]}'}))
    answer = ask(direct, stream=stream, response_format={"type": "json_object"})
    assert json.loads(answer.choices[0].message.content) == {"who": "Zoë Quenby", "sum": 1250.5}


def test_a_long_prompt_and_its_answer_go_through_whole(relayed, mock):
    mock.plays(echoes())
    text = f"{TEXT}\n" * (200_000 // len(TEXT))
    assert ask(relayed, [{"role": "user", "content": text}]).choices[0].message.content == text
    assert b"Quenby" not in mock.calls[0].data


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("script", "status", "cause"),
    [
        (refuses(400, message="9 tokens too many", code="too_long"), 400, "9 tokens too many"),
        (refuses(401, message=f"bad key {KEY[:5]}...{KEY[-4:]}"), 401, "PWCMOE_LLM_KEY"),
        (refuses(403, message=f"{KEY} and {KEY[4:12]} may not"), 403, "[key] and [key] may not"),
        (refuses(429, {"Retry-After": "7"}, message="slow down"), 429, "slow down"),
        (refuses(429, message="none left", code="insufficient_quota"), 429, "quota is spent"),
        ([lambda: web.Response(status=503, text="loading")], 503, "loading"),
        ([lambda: web.Response(status=307, headers={"Location": "/v2"})], 502, "no redirect"),
        ([lambda: web.Response(text="<p>", content_type="text/html")], 502, "the model server"),
        ([CUT], 502, "broke off"),
    ],
)
def test_a_failure_of_the_server_has_its_cause_and_never_the_key(
    client, mock, caplog, script, status, cause, stream
):
    caplog.set_level(logging.INFO, "pwcmoe")
    mock.plays(script)
    error = failure(client, stream=stream)
    assert (error.status_code, len(mock.calls)) == (status, 1)
    assert cause in error.body["message"]
    assert not [part for part in (KEY[:5], KEY[-4:]) if part in error.message + caplog.text]
    assert error.response.headers.get("Retry-After") == ("7" if "slow" in cause else None)
    assert (error.code == "too_long") == ("too many" in cause)


@pytest.mark.parametrize(
    ("end", "cause"),
    [
        ([b'data: {"error": {"message": "out of memory"}}\n\n'], "out of memory"),
        ([b'error: {"message": "out of memory"}\n\n'], "out of memory"),
        ([0.05, CUT], "broke off"),
        ([], "broke off"),
        ([b"data: {\n\n"], "cannot be read"),
    ],
)
def test_a_failure_in_the_stream_comes_after_the_text_so_far(client, mock, end, cause):
    mock.plays([chunk({"content": "Dear [PERSON 1]"}), *end])
    chunks, text = client.chat.completions.create(model="", messages=ASKED, stream=True), []
    with pytest.raises(openai.APIError, match=cause):
        text.extend(each.choices[0].delta.content for each in chunks)
    assert "".join(text) == "Dear Zoë Quenby"


def test_a_server_that_is_down_or_silent_is_named(chat_mask, mock):
    mock.plays([30])
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        down = f"127.0.0.1:{unheard.getsockname()[1]}"
        with closing(RemoteStation(down)) as remote:
            for upstream, status, cause in [
                (Direct("m", Endpoint(f"http://{down}", "", 5)), 502, "server cannot be reached"),
                (Direct("m", Endpoint.parse(mock.url, "", 0.1, False)), 504, "answer in time"),
                (ThroughStation(None, remote), 502, "the station cannot be reached"),
            ]:
                with gateway(chat_mask, upstream) as client:
                    error = failure(client)
                assert (error.status_code, cause in error.message) == (status, True)


@pytest.mark.parametrize(
    ("stream", "script"), [(False, [30]), (True, [30]), (True, [chunk({"content": "a"}), 30, DONE])]
)
def test_a_client_that_leaves_ends_the_call_to_the_server(client, mock, stream, script):
    mock.plays(script)
    with closing(HTTPConnection("127.0.0.1", client.base_url.port)) as connection:
        body = json.dumps({"messages": ASKED, "stream": stream})
        connection.request("POST", "/v1/chat/completions", body)
        eventually(lambda: mock.calls, 10)
        if len(script) > 1:
            with connection.getresponse() as response:
                assert response.readline().startswith(b"data: ")
    eventually(lambda: mock.calls[0].left, 10)


def test_other_requests_are_answered_while_one_is_masked(chat_mask, mock):
    began, go_on = threading.Event(), threading.Event()

    class Slow:
        def view(self, request):
            if request.get("seed"):
                began.set()
                assert go_on.wait(30)
            return chat_mask.view(request)

    mock.plays(echoes())
    with gateway(Slow(), Direct("m", Endpoint.parse(mock.url, "", 30, False))) as client:
        (slow := threading.Thread(target=ask, args=[client], kwargs={"seed": 1})).start()
        assert began.wait(30)
        assert ask(client, timeout=10).choices[0].message.content == TEXT
        go_on.set()
        slow.join()


def test_what_cannot_be_sent_is_refused_in_openais_form_and_reaches_no_server(direct, mock):
    mock.plays(echoes())
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    error = failure(direct, messages=[{"role": "user", "content": [image]}])
    assert (error.status_code, error.param) == (400, "messages[0].content[0]")
    assert "'image_url'" in error.body["message"]
    body = json.dumps({"messages": ASKED})
    long = json.dumps({"messages": [{"role": "user", "content": "a" * (MAX_CHAT_CHARACTERS + 1)}]})
    for (status, error), expected, cause in [
        (post(direct, "{"), 400, "not JSON"),
        (post(direct, "[]"), 400, "JSON object"),
        (post(direct, long), 413, "500,000 characters"),
        # The body never comes.
        (post(direct, "", **{"Content-Length": MAX_BODY_BYTES + 1}), 413, "500,000 characters"),
        (post(direct, body, Origin="https://site.example"), 403, "a web page"),
        (post(direct, body, Host="site.example"), 403, "--allow-host"),
        (post(direct, body, "/v1/embeddings"), 404, "POST /v1/chat/completions"),
    ]:
        assert (status, cause in error["message"]) == (expected, True), error
    assert mock.calls == []


def test_a_gateway_with_no_chat_model_says_how_to_give_it_one():
    with (
        closing(Gateway(no_chat_routes(), Address("127.0.0.1", 0))) as started,
        openai_client(started.url) as client,
    ):
        assert "--llm-url" in failure(client).message


@pytest.mark.parametrize(
    ("has_server", "options", "name", "cause"),
    [
        (False, {}, None, "start it with --llm-url"),
        (True, {"chat": False}, None, "with --chat"),
        (True, {"security": Security(token="t")}, None, "token"),
        (True, {}, "large", "the station's model is tiny"),
    ],
)
def test_a_station_that_will_not_pass_it_on_says_why(
    chat_mask, mock, has_server, options, name, cause
):
    mock.plays(echoes())
    with (
        station(mock.url if has_server else None, **options) as remote,
        gateway(chat_mask, ThroughStation(name, remote)) as client,
    ):
        assert cause in failure(client).body["message"]
    assert mock.calls == []


def test_a_station_beyond_loopback_passes_chat_on_only_if_asked():
    beyond = {"listen": "station.invalid:50051", "allow_plaintext": True}
    assert not ServerOptions(**beyond).relays_chat
    assert ServerOptions(**beyond, chat=True).relays_chat


def test_a_station_holds_any_edge_to_the_same_fields_and_to_its_limit_of_tokens(mock):
    relay = Station(
        language_model="tiny", writer=WriterOptions(llm_url=mock.url, max_reply_tokens=9)
    ).chat_relay
    for asked, limit in [({}, 9), ({"max_tokens": 5}, 5), ({"max_tokens": -1}, 9)]:
        assert relay.request(json.dumps({"messages": ASKED} | asked))["max_tokens"] == limit
    with pytest.raises(RequestError, match="chat_template"):
        relay.request(json.dumps({"messages": ASKED, "chat_template": "x"}))


def test_the_command_serves_with_a_key_a_policy_and_a_budget_as_mask_shows(mock, tmp_path, cli):
    (policy := tmp_path / "policy.toml").write_text('private = ["my divorce"]\nallow = ["Leeds"]')
    filler = " The weather has been mild, and the garden is doing rather well." * 8
    text = f"Zoë Quenby of Leeds handles my divorce.{filler} Who in Leeds handles my divorce?"
    flags = ["--policy", policy, "--max-bytes", 200]
    command = [*COMMAND, "gateway", "--listen", "127.0.0.1:0", *flags]
    command += ["--llm-url", mock.url, "--language-model", "tiny"]
    mock.plays(echoes())
    with ExitStack() as stack:
        process, url = stack.enter_context(
            running(command, env=os.environ | {"PWCMOE_LLM_KEY": KEY})
        )
        answer = ask(stack.enter_context(openai_client(url)), [{"role": "user", "content": text}])
        process.terminate()
        assert (*process.communicate(), process.returncode) == ("", "", 0)
    (call,) = mock.calls
    assert call.headers["Authorization"] == f"Bearer {KEY}"
    sent = call.body["messages"][0]["content"]
    assert (len(sent.encode()) <= 200, "divorce" in sent, "Leeds" in sent) == (True, False, True)
    assert answer.choices[0].message.content.endswith("Who in Leeds handles my divorce?")
    assert cli("mask", "--chat", *flags, text).out.startswith(f"{sent}\n")
    (file := tmp_path / "request.json").write_text(
        json.dumps({"messages": [{"role": "user", "content": text}]}, indent=1), "utf-16"
    )
    (shown,) = cli("mask", "--chat", "--json", *flags, "--input", file).lines
    assert {"model": "tiny"} | shown["request"] == call.body


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--llm-url http://llm.example/v1 --language-model m", "needs TLS"),
        ("--llm-url http://127.0.0.1:1", "needs --language-model"),
        ("--language-model m", "needs --llm-url or --station"),
        ("--llm-url http://127.0.0.1:1 --language-model m --offline", "sends nothing"),
    ],
)
def test_flags_that_cannot_work_are_refused_before_it_listens(cli, monkeypatch, flags, cause):
    monkeypatch.delattr(socket, "create_server")
    assert cli("gateway", *flags.split()).is_one_line_about(cause)
