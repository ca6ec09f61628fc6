"""What the edge sends depends only on the public view, the settings and the link."""

import asyncio
import logging
import subprocess
import time
import urllib.request
from contextlib import ExitStack, closing, suppress

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from harness.model_server import model_server, refuses, says
from harness.processes import COMMAND, serving
from pwcmoe import (
    Classifier,
    LinkProfile,
    Options,
    RemoteStation,
    Replier,
    Security,
    Station,
    WriterOptions,
)
from pwcmoe.bundle.store import Bundle
from pwcmoe.mask.languages import codes
from pwcmoe.replies.history import HistoryCodec
from pwcmoe.wire.v1.station_pb2 import COMPLETE, ReplyPiece, ReplyRequest
from tests.helpers import fake_station

FRAMES = [
    "{} lost my card",
    "send money to {} please",
    "why was i charged a fee , {} , what is this extra fee",
    "{}",
    "what is my balance {}",
]
SECRETS = st.one_of(
    st.sampled_from(
        [
            "Hildegard von Osterhagen",
            "4111 1111 1111 1111",
            "7",
            "kim@example.org",
            "Дмитрий Шостакович",
            "山田太郎",
            "محمد",
            "GB33BUKB20201555555555",
            "lostcard stolenn refunds",
            "stolenn",
            "balnace",
            "zq " * 600 + "zq",
        ]
    ),
    st.text(st.characters(categories=["Lo", "Nd"]), min_size=1, max_size=40),
)
ANSWERS = "intent,answer\nlost_or_stolen_card,Sorry {person}.\nchange_pin,In the app.\n"
OPTIONS = st.builds(
    Options,
    send=st.sampled_from(["needed", "all"]),
    max_tokens=st.none() | st.integers(0, 6),
    max_bytes=st.none() | st.integers(0, 8) | st.integers(60, 400),
    snr_db=st.none() | st.floats(-38, -20),
    link=st.sampled_from([None, None, *map(LinkProfile.load, ("lora", "lorawan-eu868"))]),
    select=st.sampled_from(["importance", "random"]),
    seed=st.integers(0, 3),
    skip_above=st.none() | st.floats(0.2, 1),
    deadline_ms=st.just(30_000),
    now=st.none() | st.datetimes(),
    expect=st.sampled_from([None, None, None, None, "amount", "confirmation"]),
)


@pytest.fixture(
    scope="module",
    params=[(None, False), (None, True), ("paper_bundle", False)],
    ids=["indices", "indices on a stream", "embeddings"],
)
def watched(request):
    """An edge, and what a real gRPC server sees of each of its queries."""
    name, stream = request.param
    model = name and request.getfixturevalue(name)
    station, calls = Station(*[model] if model else []), []

    def record(data, context):
        calls.append((data, tuple(context.invocation_metadata())))
        return station.handle(data)

    with ExitStack() as stack:
        address = stack.enter_context(fake_station(record))
        remote = RemoteStation(address, security=Security(token="t"), stream=stream)
        edge = Classifier(model, station=stack.enter_context(closing(remote)))

        def see(text, options, use_async=False):
            calls.clear()
            if use_async:
                asyncio.run(edge.aclassify(text, options))
            else:
                edge.classify(text, options)
            return list(calls)

        yield see, lambda text: edge.mask(text).view(Bundle(model).codebook)


@settings(max_examples=120)
@given(st.sampled_from(FRAMES), SECRETS, SECRETS, OPTIONS, st.booleans())
def test_queries_with_one_view_give_the_same_calls(watched, frame, one, other, options, use_async):
    see, view = watched
    assume(view(frame.format(one)) == view(frame.format(other)))
    assert see(frame.format(one), options) == see(frame.format(other), options, use_async)


@settings(max_examples=40)
@given(OPTIONS)
def test_a_misspelt_word_is_sent_no_more_than_any_secret(watched, options):
    see, _ = watched
    seen = [see(f"my card was {word} today", options) for word in ("stoeln", "declnied", "zqxvk")]
    assert seen[0] == seen[1] == seen[2]


MARKED_FRAMES = {
    "en": ["I tried {} but it is wrong", "my password is {}", "{} is my password, help", "pay {}"],
    "de": ["ich habe {} versucht", "mein Passwort ist {}", "{} ist mein Passwort", "ruf {} an"],
    "es": ["he probado {} y no va", "mi contraseña es {}", "{} es mi clave", "llama a {} hoy"],
}
MARKS = st.text("!$#?.,*@&%()'\"-_:¿¡€", max_size=3)
MARKED = st.builds(
    "{}{}{}".format,
    MARKS,
    st.from_regex(r"[A-Za-zäñß]{0,7}[0-9]{1,6}[a-z]{0,3}", fullmatch=True) | st.just("Xqzvw"),
    MARKS,
)


@pytest.mark.parametrize("code", codes())
def test_marks_at_either_end_of_a_secret_change_no_byte(spoken, code):
    station, calls = Station(spoken(code)), []

    def record(data, context):
        calls.append(data)
        return station.handle(data)

    @settings(max_examples=150)
    @given(st.sampled_from(MARKED_FRAMES[code]), MARKED, MARKED)
    def check(frame, one, other):
        calls.clear()
        for secret in (one, other):
            edge.classify(frame.format(secret), Options(send="all", deadline_ms=30_000))
        assert len(calls) == 2
        assert calls[0] == calls[1]

    with fake_station(record) as address, Classifier(spoken(code), station=address) as edge:
        check()


@pytest.fixture(scope="module", params=["plain", "approved", "approved, by asyncio", "breaking"])
def overheard(request, tmp_path_factory):
    """What a real gRPC server sees of a conversation whose replies refer to its blanks."""
    calls, responses = [], None
    if "approved" in request.param:
        responses = tmp_path_factory.mktemp("approved") / "answers.csv"
        responses.write_text(ANSWERS)

    def record(data, context):
        calls.append((data, tuple(context.invocation_metadata())))
        if request.param == "breaking" and len(calls) % 2:
            yield ReplyPiece(text="[number 1]" if len(calls) > 4 else "[nu")
            return
        yield ReplyPiece(text="Is [1] [name 1], [number ")
        yield ReplyPiece(text="2] or [name 3]?", ending=COMPLETE)

    with (
        fake_station(reply=record) as address,
        Replier(station=address, responses=responses) as replier,
    ):

        def hear(texts, options, on_text=None):
            calls.clear()
            conversation = replier.conversation()
            for text in texts:
                with suppress(ZeroDivisionError):
                    if "asyncio" in request.param:
                        asyncio.run(conversation.asay(text, options, on_text))
                    else:
                        conversation.say(text, options, on_text)
            return list(calls)

        yield hear


@settings(max_examples=80)
@given(
    st.lists(st.tuples(st.sampled_from(FRAMES), SECRETS, SECRETS), min_size=1, max_size=3), OPTIONS
)
@example([("how do i {}", "chagne pni", "Hildegard")], Options())
def test_conversations_with_the_same_views_give_the_same_calls(overheard, built_in, turns, options):
    one, other = ([frame.format(secrets[i]) for frame, *secrets in turns] for i in (0, 1))
    views = [[built_in.mask(text).view(Bundle().codebook) for text in t] for t in (one, other)]
    assume(views[0] == views[1])
    assert overheard(one, options) == overheard(other, options)


def test_no_filled_text_is_sent_and_a_failing_reader_changes_no_call(overheard):
    texts = ["send money to Hildegard please", "what is my balance", "i lost my card"]
    calls = overheard(texts, Options())
    turns = HistoryCodec(Bundle().codebook).decode(
        ReplyRequest.FromString(calls[-1][0]).packed_history
    )
    assert "[name 1]" in turns[0][1]
    assert "Hildegard" not in repr(turns)
    assert overheard(texts, Options(), lambda filled: 1 / ("Hildegard" not in filled)) == calls


def test_conversations_with_the_same_views_give_a_model_server_the_same_bytes():
    def hear(secret):
        server.plays(refuses(503), says("For [1]:\n", "[name 1] or [number 1]."))
        chat = replier.conversation()
        assert all(chat.say(frame.format(secret)).complete for frame in FRAMES[1:3])
        return [(call.data, call.headers) for call in server.calls]

    with model_server() as server:
        settings = {"system_prompt": "Be kind.", "temperature": 0.7, "max_reply_tokens": 50}
        writer = WriterOptions(llm_url=server.url, llm_key="key", **settings)
        replier = Replier(language_model="any", writer=writer)
        first, *others = map(hear, ["Hildegard von Osterhagen", "4111 1111 1111 1111", "stolenn"])
    assert others == [first] * 2
    assert len(first) == 3


def test_the_watcher_does_see_a_change_in_the_public_words(watched):
    see, _ = watched
    first, second = (
        see("i lost my card", Options(send="all")),
        see("what is my balance", Options(send="all")),
    )
    assert len(first) == len(second) == 1
    assert first != second


def test_letter_case_and_spacing_are_not_sent(watched):
    see, _ = watched
    for options in (Options(send="all"), Options(skip_above=1)):
        assert see("I  LOST\tmy Card", options) == see("i lost my card", options) != []


def test_skipping_ignores_a_secret_that_makes_the_edge_surer(built_in):
    vague, telling = "what about my qzxv", "what about my passcodes pincodes"
    alone = [built_in.classify(text, Options(max_tokens=0)).confidence for text in (vague, telling)]
    assert abs(alone[0] - alone[1]) > 0.05
    for threshold in [step / 50 for step in range(51)]:
        options = Options(skip_above=threshold)
        assert (
            built_in.prepare(vague, options).request == built_in.prepare(telling, options).request
        )


def test_the_deadline_starts_after_masking(small_bundle):
    class Slow:
        def find(self, query, hidden):
            time.sleep(0.3)
            return []

    class Watching(Station):
        def call(self, request, timeout_s=None):
            timeouts.append(timeout_s)
            return super().call(request)

    timeouts = []
    edge = Classifier(small_bundle, station=Watching(small_bundle), detectors=[Slow()])
    assert (
        edge.classify("i lost my card", Options(send="all", deadline_ms=200)).answered_by
        == "station"
    )
    assert timeouts == [0.18]


def test_onnx_runtime_starts_no_telemetry(small_bundle, tmp_path):
    # With telemetry on, it stores a device identifier and a queue of events under the home folder.
    command = [*COMMAND, "classify", "i lost my card", "--model", small_bundle]
    subprocess.run(command, env={"HOME": str(tmp_path)}, check=True, capture_output=True)
    assert not list(tmp_path.rglob("Microsoft"))


def test_no_query_text_reaches_a_log_a_metric_or_an_error(small_bundle, cli, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    rows = tmp_path / "rows.jsonl"
    text = "Quennell says my card was swallowed"
    rows.write_text(f'{{"text": "{text}"}}\n{{"text": "{text * 400}"}}\n{{"text": "{text}\n')
    with serving("--metrics", "127.0.0.1:0") as (process, address):
        assert "Hosting" in process.stderr.readline()
        url = process.stderr.readline().split()[-1]
        runs = [
            cli("classify", "--input", rows, "--json", "--station", address, "--send", "all"),
            cli("classify", text, "--station", address, "--model", small_bundle, "--send", "all"),
            cli("classify", *text.split()),
        ]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        metrics = direct.open(url).read().decode()
        process.terminate()
        everything = "".join([*process.communicate(), metrics, caplog.text, *(r.err for r in runs)])
    assert 'pwcmoe_requests_total{status="OK"} 1.0' in metrics
    assert [run.status for run in runs] == [2, 2, 2]
    for word in ("Quennell", "swallowed"):
        assert word not in everything + str(runs[0].lines[1:])
