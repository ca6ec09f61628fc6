"""The edge's half of a reply, against a real gRPC server that says what each test scripts."""

import asyncio
import threading
from contextlib import ExitStack
from itertools import pairwise

import grpc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.processes import serving
from pwcmoe import Options, Replier, StationRefusedError
from pwcmoe.bundle.store import Bundle
from pwcmoe.replies.history import HistoryCodec
from pwcmoe.replies.station.prompt import spell
from pwcmoe.wire.uplink import IndexCodec
from pwcmoe.wire.v1.station_pb2 import COMPLETE, CUT_SHORT, ReplyPiece, ReplyRequest
from tests.helpers import eventually, fake_station

pytestmark = pytest.mark.usefixtures("sending_all")
PAYMENT = "please send $1,250.50 to Zainab Okafor from my account"
CODEBOOK = Bundle().codebook


class Scripted:
    def __init__(self, stack):
        self.requests, self.script = [], None
        self.address = stack.enter_context(fake_station(reply=self._reply))
        self.replier = stack.enter_context(Replier(station=self.address))

    def _reply(self, data, context):
        self.requests.append(ReplyRequest.FromString(data))
        yield from self.script(context)

    def says(self, *pieces, ending=COMPLETE):
        self.script = lambda _: [*(ReplyPiece(text=p) for p in pieces), ReplyPiece(ending=ending)]
        return self.replier

    def read(self):
        """The last request, as the language model would have it."""
        last = self.requests[-1]
        turns = [*HistoryCodec(CODEBOOK).decode(last.packed_history), (last.indices, None)]
        said = spell([IndexCodec(CODEBOOK.code_bits).decode(sent) for sent, _ in turns], CODEBOOK)
        return [(text, reply) for text, (_, reply) in zip(said, turns, strict=True)]


@pytest.fixture(scope="module")
def station():
    with ExitStack() as stack:
        yield Scripted(stack)


@settings(max_examples=40)
@given(st.lists(st.integers(0, 50), max_size=8))
def test_blanks_are_filled_wherever_the_stream_is_cut_into_pieces(station, cuts):
    text, shown = "Pay $[number 1] to [name 1]'s bank [1] [see] [", []
    cuts = [0, *sorted(cuts), len(text)]
    replier = station.says(*(text[a:b] for a, b in pairwise(cuts)))
    reply = replier.conversation().say(PAYMENT, on_text=shown.append)
    filled = "Pay $1,250.50 to Zainab Okafor's bank $1,250.50 to Zainab Okafor [see] ["
    assert reply.reply == filled
    assert ("".join(shown), reply.complete, reply.unfilled) == (reply.reply, True, ())
    assert station.read() == [("please send [1] from my account", None)]


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        (PAYMENT, "[2]"),
        (PAYMENT, "[?]"),
        (PAYMENT, "[balance 1]"),
        ("my card is 4111 1111 1111 1111", "[name 1]"),
        ("send it to Zainab", "[number 1]"),
        ("send it to Zainab or Tomasz", "[name 1]"),
        ("what is my balance", "[1]"),
    ],
)
def test_a_reference_with_no_one_value_is_reported_and_never_guessed(station, text, reference):
    reply = station.says(f"It is {reference}.").reply(text)
    assert (reply.reply, reply.unfilled) == ("It is [?].", (reference,))


def test_a_value_that_looks_like_a_reference_is_not_filled_again(station):
    reply = station.says("[1]").reply("my card zq[2]zq was sent to my friend Zainab")
    assert reply.reply == "zq[2]zq"


@pytest.mark.parametrize(
    ("how", "reason", "detail"),
    [
        ("stops", "unavailable", "broke off"),
        ("fails", "unavailable", "broke off"),
        ("stalls", "deadline", "in time"),
        ("babbles", "unavailable", "broke off"),
        ("is cut short", None, "length limit"),
    ],
)
def test_a_stream_that_breaks_inside_a_reference_fills_nothing(station, how, reason, detail):
    def script(context):
        yield ReplyPiece(text="I will pay [1", ending=CUT_SHORT if how == "is cut short" else None)
        if how == "fails":
            context.abort(grpc.StatusCode.INTERNAL, "")
        if how == "stalls":
            left = threading.Event()
            context.add_callback(left.set)
            left.wait(10)
        if how == "babbles":
            yield ReplyPiece(text="x" * 3000)

    station.script = script
    reply = station.replier.reply(PAYMENT, Options(deadline_ms=1000))
    assert (reply.reply, reply.complete, reply.edge_reason) == ("I will pay ", False, reason)
    assert detail in reply.edge_detail


def test_the_history_holds_views_and_unfilled_replies_and_earlier_blanks_still_fill(station):
    chat = station.says("To [name 1]? Not [2].").conversation()
    chat.say("send money to Zainab")
    station.says("Sent [number 2] to [name 1].")
    assert chat.say("make it 75 please").reply == "Sent 75 to Zainab."
    # The second blank did not exist when the first reply named it.
    assert station.read() == [
        ("send money to [1]", "To [name 1]? Not [?]."),
        ("make it [2] please", None),
    ]


def test_a_turn_that_got_no_answer_is_left_out_of_the_history(station):
    station.script, chat = lambda _: [], station.replier.conversation()
    assert not chat.say("send money to Zainab").complete
    station.says("[1]")
    assert (chat.say("send money to Tomasz").reply, len(station.read())) == ("Tomasz", 1)


def test_when_old_turns_give_way_the_blanks_are_numbered_anew(station):
    chat = station.says("[1]").conversation()
    replies = [chat.say(f"send {100 + turn} please").reply for turn in range(12)]
    assert replies == [str(100 + max(turn - 8, 0)) for turn in range(12)]
    assert [text for text, _ in station.read()] == [f"send [{n}] please" for n in range(1, 10)]
    assert [reply for _, reply in station.read()] == ["[?]"] * 8 + [None]


@settings(max_examples=40)
@given(st.integers(0, 70))
def test_the_byte_limit_covers_the_history_too(station, limit):
    chat = station.says("Is that all?").conversation()
    for _ in range(3):
        reply = chat.say(PAYMENT, Options(max_bytes=limit))
        assert len(reply.uplink) <= limit
        if reply.uplink:
            assert (
                reply.uplink == station.requests[-1].indices + station.requests[-1].packed_history
            )
    assert reply.complete == (reply.edge_reason != "budget") == bool(reply.uplink)
    assert limit < 40 or len(station.read()) > 1


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize(
    ("start", "replies"),
    [("", ["Hi."] * 4), ("$[numb", ["Hi."] * 4), ("Pay", ["Hi.", "Hi.", "Pay", "Pay"])],
)
def test_a_reply_that_breaks_with_nothing_shown_goes_to_another_replica(
    station, start, replies, asynchronous
):
    def breaks(data, context):
        broken.append(data)
        yield ReplyPiece(text=start)
        context.abort(grpc.StatusCode.UNAVAILABLE, "")

    def ask():
        reply = asyncio.run(edge.areply(PAYMENT)) if asynchronous else edge.reply(PAYMENT)
        return reply.reply

    broken, _ = [], station.says("Hi.")
    station.requests.clear()
    with fake_station(reply=breaks) as bad, Replier(station=f"{bad},{station.address}") as edge:
        eventually(lambda: ask() is not None and broken and station.requests, 10)
        broken.clear()
        assert sorted(ask() for _ in range(4)) == replies
    assert broken


def test_asyncio_turns_stream_to_a_coroutine_and_keep_their_order(station):
    async def show(text):
        await asyncio.sleep(0.01)
        shown.append(text)

    async def talk():
        texts = ("send money to Zainab", "make it 75 please")
        return await asyncio.gather(*(chat.asay(text, on_text=show) for text in texts))

    chat, shown = station.says("To ", "[name 1].").conversation(), []
    assert [reply.reply for reply in asyncio.run(talk())] == ["To Zainab."] * 2
    assert shown == ["To ", "Zainab."] * 2
    assert [text for text, _ in station.read()] == ["send money to [1]", "make it [2] please"]


@pytest.mark.parametrize(
    ("options", "wait_s"),
    [(None, 9.98), (Options(max_bytes=30), 9.98), (Options(deadline_ms=2000), 1.98)],
)
def test_the_default_deadline_is_the_commands(options, wait_s):
    class Timed:
        def reply(self, request, wait_s):
            return iter([ReplyPiece(text=str(wait_s), ending=COMPLETE)])

    assert float(Replier(station=Timed()).reply("hello", options).reply) == wait_s


def test_a_token_limit_cuts_words_and_keeps_blanks(station):
    reply = station.says("ok").reply("Zainab lost my card and sent 75 back", Options(max_tokens=2))
    words = station.read()[0][0].split()
    assert (len(words), [w for w in words if w.startswith("[")]) == (4, ["[1]", "[2]"])
    assert [token.fate for token in reply.tokens].count("sent") == 2
    assert station.replier.reply("Zainab").complete


def test_the_command_prints_one_line_for_each_row(station, cli, tmp_path):
    station.says("Hello, [name 1].\x1b")
    (rows := tmp_path / "rows.txt").write_text(f"I am Zainab\n{'x' * 10_001}\nwhat is my balance\n")
    ask = ["reply", "--send", "all", "--input", rows, "--station", station.address]
    alone, together = (cli(*ask, "--json", *more) for more in ([], ["--conversation"]))
    assert alone.status == 2
    assert [line.get("reply") for line in alone.lines] == [
        "Hello, Zainab.\x1b",
        None,
        "Hello, [?].\x1b",
    ]
    assert together.lines[2]["reply"] == "Hello, Zainab.\x1b"
    assert alone.lines[0].keys() >= {"reply", "tokens", "uplink", "complete", "unfilled"}
    assert cli(*ask).out.startswith("Hello, Zainab. \n  <I am> [Zainab]\n")


def test_with_no_station_or_no_language_model_the_result_is_clear(cli):
    assert cli("reply", "hello", "--offline").out.startswith("(no reply: offline)")
    with serving() as (process, address), Replier(station=address) as replier:
        with pytest.raises(StationRefusedError, match="--language-model"):
            replier.reply("hello")
        process.kill()
        process.wait()
        assert replier.reply("hello").edge_reason == "unavailable"
