"""Replies from an OpenAI-compatible server: a faulty mock, and transformers' real one."""

import asyncio
import email.utils
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from functools import partial
from unittest.mock import patch

import pytest
from aiohttp import web

from harness.model_server import CUT, DONE, event, model_server, refuses, says
from harness.openai_client import openai_client
from harness.processes import COMMAND, running, serving
from harness.relay import Relay
from pwcmoe import (
    Classifier,
    Options,
    PwcmoeError,
    Replier,
    Server,
    ServerOptions,
    Station,
    WriterOptions,
)
from pwcmoe.bundle.config import LANGUAGE_MODEL
from pwcmoe.replies.faults import ModelServerError
from pwcmoe.replies.station.chat_stream import pieces_of
from pwcmoe.replies.station.prompt import INSTRUCTIONS
from tests.helpers import eventually, hub_model

pytestmark = pytest.mark.usefixtures("sending_all")
PAYMENT = "Send $250 to Marta Quill from my savings"
KEY = "sk-a-key-for-tests"


@pytest.fixture(scope="module")
def upstream():
    with model_server() as mock:
        yield mock


@pytest.fixture
def start(upstream, monkeypatch):
    """Gives a station's address."""
    monkeypatch.setattr("pwcmoe.replies.station.model_server._BACKOFF_S", 0.01)
    with ExitStack() as stack:

        def station(**more):
            writer = WriterOptions(**{"llm_url": upstream.url, "llm_key": KEY} | more)
            options = ServerOptions(listen="127.0.0.1:0", max_replies=64)
            hosted = Station(language_model="any", writer=writer)
            return stack.enter_context(Server(hosted, options)).address

        yield station


@pytest.fixture
def edge(start):
    with Replier(station=start(llm_timeout_s=2)) as replier:
        yield replier


def test_the_server_gets_messages_the_settings_and_the_key_and_no_secret(upstream, tmp_path):
    (prompt := tmp_path / "prompt.txt").write_text("Wir sind die Bär-Bank.\r\nKurz!\r\n", "utf-16")
    (key := tmp_path / "key").write_text(f"{KEY}\r\n", "utf-8-sig")
    upstream.plays(says(" To [na", "me 1]:\n", "1. Check."), refuses(401, message=f"Bad {KEY}"))
    flags = ["--llm-url", upstream.url.removesuffix("/v1"), "--language-model", "team/model"]
    flags += ["--system-prompt", prompt, "--llm-key-file", key]
    with serving(*flags, "--temperature", 0.5, "--max-reply-tokens", 99) as (process, address):
        with Replier(station=address) as replier:
            chat, shown = replier.conversation(), []
            first, second = chat.say(PAYMENT, on_text=shown.append), chat.say("yes please")
        process.terminate()
        log = process.stderr.read()
    assert (first.reply, first.complete) == ("To Marta Quill:\n1. Check.", True)
    assert shown == ["To ", "Marta Quill:\n", "1. Check."]
    assert (second.reply, second.edge_reason) == ("", "unavailable")
    assert upstream.calls[1].body == {
        "model": "team/model",
        "stream": True,
        "max_tokens": 99,
        "temperature": 0.5,
        "messages": [
            {"role": "system", "content": f"Wir sind die Bär-Bank.\nKurz!\n\n{INSTRUCTIONS}"},
            {"role": "user", "content": "send [1] from my savings"},
            {"role": "assistant", "content": "To [name 1]:\n1. Check."},
            {"role": "user", "content": "yes please"},
        ],
    }
    assert upstream.calls[0].headers["Authorization"] == f"Bearer {KEY}"
    assert upstream.calls[0].peer == upstream.calls[1].peer
    assert "answered 401; check the key" in log
    assert KEY not in log


def test_the_command_calls_the_server_itself_with_no_torch(upstream):
    upstream.plays(says("For [name 1].\n\x1b[2JBye."))
    code = "import sys; sys.modules['torch'] = None; from pwcmoe.cli.main import main; main()"
    command = [sys.executable, "-c", code, "reply", PAYMENT, "--language-model", "any"]
    variables = os.environ | {"PWCMOE_LLM_URL": upstream.url, "PWCMOE_LLM_KEY": KEY}
    run = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert (run.stdout.splitlines()[:2], run.stderr) == (["For Marta Quill.", " [2JBye."], "")
    assert upstream.calls[0].headers["Authorization"] == f"Bearer {KEY}"


def test_events_are_read_however_they_are_framed(upstream, edge):
    chunks = [
        {"choices": []},
        {"choices": [{"delta": {"role": "assistant", "reasoning_content": "Hm."}}]},
        {"choices": [{"delta": {"content": "Grüße"}}], "error": None},
    ]
    stream = ": keep-alive\r\n\r\n" + "".join(
        "event: message\r\n"
        + "".join(
            f"data:{line}\r\n" for line in json.dumps(c, indent=1, ensure_ascii=False).split("\n")
        )
        + "\r\n"
        for c in chunks
    )
    upstream.plays([*(bytes([byte]) for byte in stream.encode()), DONE.strip()])
    reply = edge.reply(PAYMENT)
    assert (reply.reply, reply.complete) == ("Grüße", True)


@pytest.mark.parametrize("size", [1, 2, 3, 5, 7, 1000])
def test_llama_cpps_error_is_found_wherever_the_bytes_are_cut(size):
    async def body():
        for start in range(0, len(stream), size):
            yield stream[start : start + size]

    async def read():
        async for piece in pieces_of(body(), 60):
            texts.append(piece.text)

    stream, texts = event("An\nerror: no") + b'error: {"code": 500}\n\n' + DONE, []
    with pytest.raises(ModelServerError, match="reported an error") as raised:
        asyncio.run(read())
    assert ("".join(texts), raised.value.said) == ("An\nerror: no", b'{"code": 500}')


@pytest.mark.parametrize(
    "fault",
    [
        *(refuses(status) for status in (408, 429, 500, 503)),
        refuses(429, {"Retry-After": "soon"}),
        [CUT],
        [event(""), CUT],
        [b'data: {"error": {"message": "no memory"}}\n\n', DONE],
    ],
)
def test_a_fault_before_any_text_is_tried_again(upstream, edge, fault):
    upstream.plays(fault, fault, says("Done."))
    reply = edge.reply(PAYMENT)
    assert (reply.reply, reply.complete, len(upstream.calls)) == ("Done.", True, 3)


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_waited_for(upstream, as_date):
    wait = email.utils.formatdate(time.time() + 3, usegmt=True) if as_date else "1"
    upstream.plays(refuses(429, {"Retry-After": wait}), says("Done."))
    writer = WriterOptions(llm_url=upstream.url)
    assert Replier(language_model="any", writer=writer).reply(PAYMENT).complete
    assert upstream.calls[1].at_s - upstream.calls[0].at_s >= 1


@pytest.mark.parametrize(
    ("script", "calls", "detail"),
    [
        (refuses(429, {"Retry-After": "60"}), 1, "overloaded"),
        (refuses(503, {"Retry-After": "60"}), 1, "overloaded"),
        (refuses(429, code="insufficient_quota"), 1, "quota is spent"),
        (refuses(429), 3, "overloaded"),
        ([30], 1, "in time"),
        (refuses(500, message=f"{KEY} savings: system temperature"), 3, "answered 500"),
        (refuses(500, message="System role not supported"), 3, "answered 500"),
        (refuses(400, message=f"{KEY} savings"), 1, "answered 400"),
        (refuses(400, message="temperature"), 2, "answered 400"),
        (refuses(401, message=KEY), 1, "answered 401; check the key"),
        (refuses(404), 1, "answered 404; check the station's --llm-url"),
        (refuses(307, {"Location": "/v1/chat/completions"}), 1, "no redirect is followed"),
        ([lambda: web.json_response({"choices": []})], 1, "did not stream"),
        ([CUT], 3, "model server broke off"),
        ([b""], 3, "empty reply"),
        ([DONE], 1, "empty reply"),
        (says(" ", "\n"), 1, "empty reply"),
        (says("<think>Hm.</think>"), 1, "empty reply"),
        (says("<think>Hm", finish="length"), 2, "tokens on reasoning"),
        ([f'error: {{"message": "{KEY} savings"}}\n\n'.encode(), DONE], 3, "reported an error"),
        ([b'event: error\ndata: {"message": "savings"}\n\n', DONE], 3, "reported an error"),
        ([b'data: {"object": "error"}\n\n', DONE], 3, "reported an error"),
        ([b"data: " + b"x" * 1000 + b"\n"] * 300 + [30], 1, "too large"),
        ([b"data: ", *[b"x" * 1000] * 300, 30], 1, "too large"),
        ([event("<think>"), *[event("x" * 100_000)] * 90, 30], 1, "too large"),
        ([b": wait\n\n", 0.2] * 100, 1, "in time"),
    ],
)
def test_a_lasting_fault_ends_with_no_reply(upstream, edge, caplog, script, calls, detail):
    upstream.plays(script)
    reply = edge.reply(PAYMENT)
    assert (reply.reply, reply.complete, len(upstream.calls)) == ("", False, calls)
    assert detail in reply.edge_detail
    assert reply.edge_detail in caplog.text
    assert KEY not in caplog.text
    assert "savings" not in caplog.text


def test_a_server_that_is_not_there_or_has_no_tls_is_named(upstream, start):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with Replier(station=start(llm_url=f"http://127.0.0.1:{unheard.getsockname()[1]}")) as edge:
            assert edge.reply(PAYMENT).edge_detail == "the model server cannot be reached"
    writer = WriterOptions(llm_url=upstream.url.replace("http:", "https:"))
    with patch.dict(os.environ, no_proxy="*"):
        assert "TLS" in Replier(language_model="any", writer=writer).reply(PAYMENT).edge_detail


@pytest.mark.parametrize(
    ("rest", "detail"),
    [
        ([CUT], "broke off"),
        ([], "broke off"),
        ([b"data: {nonsense\n\n", DONE], "broke off"),
        ([b'data: {"choices": [{"delta": {"content": 5}}]}\n\n', DONE], "broke off"),
        ([b'data: {"error": {"message": "no memory"}}\n\n', DONE], "broke off"),
        ([b"data: " + b"x" * 2_000_000], "broke off"),
        ([30], "in time"),
        (says(finish="length"), "length limit"),
        (says(finish="content_filter"), "content filter"),
        ([b'error: {"code": 500}\n\n', DONE], "reported an error"),
    ],
)
def test_a_stream_that_breaks_after_text_is_never_begun_again(upstream, edge, rest, detail):
    upstream.plays([event("I will pay [1"), 0.05, *rest], says("Another."))
    reply = edge.reply(PAYMENT)
    assert (reply.reply, reply.complete, len(upstream.calls)) == ("I will pay ", False, 1)
    assert detail in reply.edge_detail


def test_a_reply_past_the_limit_is_cut_short_and_the_conversation_goes_on(upstream, edge):
    upstream.plays(says(*["Ünlisted" * 100] * 3), says("Fine."))
    chat = edge.conversation()
    reply = chat.say(PAYMENT)
    assert (reply.reply, reply.complete, reply.edge_reason) == ("Ünlisted" * 250, False, None)
    assert chat.say("thanks").reply == "Fine."
    assert upstream.calls[1].body["messages"][2]["content"] == reply.reply


def test_a_model_that_takes_other_parameters_gets_them(upstream, edge):
    upstream.plays(
        refuses(400, code="unsupported_parameter", param="max_tokens"),
        refuses(400, code="unsupported_value", param="temperature"),
        says("Done."),
    )
    assert edge.reply(PAYMENT).complete
    body = upstream.calls[-1].body
    assert body.keys() == {"model", "stream", "max_completion_tokens", "messages"}
    assert body["max_completion_tokens"] == 256


@pytest.mark.parametrize(
    "refusal",
    [
        refuses(400, message="System role not supported"),
        refuses(400, message="Conversation roles must alternate user/assistant"),
        refuses(500, message="Only user and assistant roles are supported!"),
        [b'error: {"message": "System role not supported"}\n\n'],
    ],
)
def test_a_server_that_takes_no_system_role_and_no_temperature_gets_neither(
    upstream, edge, refusal
):
    no_temperature = [lambda: web.Response(status=422, text="Extra input: temperature")]
    upstream.plays(no_temperature, refusal, says("Done."))
    assert [edge.reply(PAYMENT).complete for _ in range(2)] == [True, True]
    *_, first, second = upstream.calls
    assert (len(upstream.calls), second.body) == (4, first.body)
    assert "temperature" not in first.body
    assert first.body["messages"] == [
        {"role": "user", "content": f"{INSTRUCTIONS}\n\nsend [1] from my savings"}
    ]


def test_a_change_that_did_not_help_is_not_kept(upstream, edge):
    upstream.plays(refuses(400, message="temperature"), refuses(400), says("Done."))
    assert [edge.reply(PAYMENT).complete for _ in range(2)] == [False, True]
    assert upstream.calls[2].body == upstream.calls[0].body


@pytest.mark.parametrize("how", ["in the text", "beside it", "in silence"])
def test_a_model_may_reason_for_longer_than_the_edge_waits(upstream, start, monkeypatch, how):
    if how == "in silence":
        monkeypatch.setattr("pwcmoe.replies.station.reply_queue._QUIET_S", 0.1)
    monkeypatch.setattr("pwcmoe.replies.station.chat_stream._REASONING_PIECE_S", 0.1)
    thought = b'data: {"choices": [{"delta": {"reasoning_content": "Hm."}}]}\n\n'
    reasoning = {
        "in the text": [event("<think>"), *[event("Hm. " * 99), 0.1] * 20, event("</think>\n")],
        "beside it": [thought, 0.1] * 20,
        "in silence": [2],
    }
    upstream.plays([*reasoning[how], *says("For [name 1].")])
    with Replier(station=start()) as edge:
        reply = edge.reply(PAYMENT, Options(deadline_ms=1500))
    assert (reply.reply, reply.complete, len(upstream.calls)) == ("For Marta Quill.", True, 1)
    assert reply.downlink_bytes < 30


def test_a_model_that_spends_its_tokens_on_reasoning_is_given_more(upstream, edge):
    upstream.plays(says("<think>Hm", finish="length"), says("<think>Hm.</think>", "Done."))
    assert [edge.reply(PAYMENT).reply for _ in range(2)] == ["Done."] * 2
    assert [call.body["max_tokens"] for call in upstream.calls] == [256, 4352, 4352]


@pytest.mark.parametrize(
    "host", ["llm.invalid", "192.0.2.7:8000", "[2001:db8::7]", "localhost.invalid", "0.0.0.0"]
)
def test_plain_http_beyond_loopback_is_refused_before_any_connection(cli, monkeypatch, host):
    def forbidden(*_, **__):
        pytest.fail("a connection was begun")

    monkeypatch.setattr(socket, "getaddrinfo", forbidden)
    monkeypatch.setattr(socket.socket, "connect", forbidden)
    with pytest.raises(PwcmoeError, match=r"TLS.*--allow-plaintext"):
        WriterOptions(llm_url=f"HTTP://{host}/v1")
    run = cli("reply", "hi", "--llm-url", f"http://{host}/v1?key={KEY}", "--language-model", "m")
    assert run.is_one_line_about("--allow-plaintext")
    assert KEY not in run.err
    assert WriterOptions(llm_url=f"http://{host}/v1", allow_plaintext=True).allow_plaintext
    assert not WriterOptions(llm_url=f"https://{host}/v1").allow_plaintext


def test_a_plain_call_goes_through_no_proxy(upstream, monkeypatch):
    upstream.plays(says("Done."))
    with model_server() as proxy:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        writer = WriterOptions(llm_url=upstream.url)
        assert Replier(language_model="any", writer=writer).reply(PAYMENT).reply == "Done."
    assert proxy.calls == []


@pytest.mark.parametrize("script", [[60], [event("One"), 60]], ids=["waiting", "streaming"])
def test_an_edge_that_leaves_cancels_the_call(upstream, start, script):
    async def cancel():
        task = asyncio.create_task(replier.areply(PAYMENT, Options(deadline_ms=60_000)))
        await asyncio.to_thread(eventually, lambda: len(upstream.calls) == 2, 10)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    upstream.plays(script)
    with Replier(station=start()) as replier:
        assert replier.reply(PAYMENT, Options(deadline_ms=1000)).edge_reason == "deadline"
        asyncio.run(cancel())
        eventually(lambda: [call.left for call in upstream.calls] == [True, True], 10)


def test_labels_are_given_while_many_replies_wait(upstream, start):
    async def ask():
        waiting = [asyncio.create_task(replier.areply(PAYMENT, patient)) for _ in range(40)]
        await asyncio.to_thread(eventually, lambda: len(upstream.calls) == 40, 20)
        answer = await classifier.aclassify("my card was stolen", patient)
        assert (answer.answered_by, any(task.done() for task in waiting)) == ("station", False)

    upstream.plays([60])
    address, patient = start(), Options(deadline_ms=60_000)
    with Replier(station=address) as replier, Classifier(station=address) as classifier:
        asyncio.run(ask())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--llm-url", "http://127.0.0.1:9"], "needs --language-model"),
        (["--llm-url", "127.0.0.1:9", "--language-model", "m"], "must be a URL"),
        (["--llm-url", "http://127.0.0.1:x", "--language-model", "m"], "must be a URL"),
        (["--llm-url", f"http://me:{KEY}@127.0.0.1:9", "--language-model", "m"], "password"),
        (["--llm-url", "http://127.0.0.1:9", "--llm-key-file", __file__], "one line"),
        (["--llm-key-file", __file__], "needs --llm-url"),
        (["--system-prompt", __file__], "is for a --language-model"),
        (["--system-prompt", os.devnull, "--language-model", "m"], "is empty"),
        (["--temperature", "nan", "--language-model", "m"], "from 0 to 2"),
        (["--temperature", "1"], "need --language-model"),
        (["--max-reply-tokens", "0", "--language-model", "m"], "from 1 to"),
    ],
)
def test_a_mistake_gets_one_line(cli, flags, cause):
    run = cli("serve", "--listen", "127.0.0.1:0", *flags)
    assert run.is_one_line_about(cause)
    assert KEY not in run.err


@pytest.fixture(scope="module")
def real_server(tmp_path_factory):
    """Its address, and its model's name."""

    def listens():
        assert process.poll() is None, log.read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    name, log = hub_model(LANGUAGE_MODEL), tmp_path_factory.mktemp("server") / "log"
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", name]
    command += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            eventually(listens, 180)
            yield f"127.0.0.1:{port}", name
        finally:
            process.kill()


def test_a_real_server_answers_openais_client_through_the_gateway(real_server):
    address, name = real_server
    messages = [{"role": "user", "content": "Repeat this exactly: Marta Quill lives here."}]
    with Relay(address) as relay:
        flags = ["--llm-url", f"http://{relay.address}", "--language-model", name]
        with (
            running([*COMMAND, "gateway", "--listen", "127.0.0.1:0", *flags]) as (_, url),
            openai_client(url) as client,
        ):
            (model,) = client.models.list()
            ask = partial(
                client.chat.completions.create, model=model.id, max_tokens=12, temperature=0
            )
            whole, chunks = ask(messages=messages), list(ask(messages=messages, stream=True))
            messages += [whole.choices[0].message, {"role": "user", "content": "Who lives here?"}]
            later = ask(messages=messages)
    text = whole.choices[0].message.content
    assert "Marta Quill" in text
    assert "".join(c.delta.content or "" for each in chunks for c in each.choices) == text
    assert later.choices[0].message.content
    assert later.usage.prompt_tokens > whole.usage.prompt_tokens
    assert (relay.sent.count(b"[PERSON 1]"), b"marta" in relay.sent.lower()) == (4, False)


def test_a_real_server_writes_what_the_model_does_here_and_sees_no_secret(real_server):
    server, name = real_server
    patient, texts = Options(deadline_ms=120_000), [PAYMENT, "my card is 4111 1111 1111 1111"]
    here = Replier(language_model=name, writer=WriterOptions(max_reply_tokens=12)).conversation()
    expected = [here.say(text).reply for text in texts]
    with Relay(server) as relay:
        flags = ["--llm-url", f"http://{relay.address}", "--language-model", name]
        flags += ["--max-reply-tokens", 12, "--llm-timeout-s", 120]
        with serving(*flags) as (_, address), Replier(station=address) as replier:
            chat = replier.conversation()
            replies = [chat.say(text, patient) for text in texts]
    assert [reply.reply.strip() for reply in replies] == expected
    assert all(expected)
    assert {reply.edge_reason for reply in replies} == {None}
    assert b"send [1] from my savings" in relay.sent
    assert not [
        word for word in (b"marta", b"quill", b"$250", b"1111") if word in relay.sent.lower()
    ]
