"""Real language models, from fine-tuning to a filled reply."""

import json
import random
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import torch

import pwcmoe
from harness.processes import serving
from pwcmoe import (
    BundleError,
    Options,
    PwcmoeError,
    Replier,
    Server,
    ServerOptions,
    Station,
    WriterOptions,
)
from pwcmoe.bundle.config import UNTUNED_MODEL, load_config
from pwcmoe.bundle.store import Bundle
from pwcmoe.data.dialogues import Pair, load_dialogues
from pwcmoe.edge.ranker import IntegerRanker
from pwcmoe.edge.selection import Importance
from pwcmoe.mask.mask import Mask
from pwcmoe.mask.view import BLANK, PublicView
from pwcmoe.replies.history import HistoryCodec
from pwcmoe.replies.station.continuation import Continuation
from pwcmoe.replies.station.language_model import LanguageModel
from pwcmoe.replies.station.prompt import EXAMPLES, messages_of
from pwcmoe.training.job import Setup
from pwcmoe.training.loop import Loop
from pwcmoe.training.reply.blanking import blank_dialogues
from pwcmoe.training.reply.ranking import train_ranker
from pwcmoe.training.reply.scripts import scripts_of
from pwcmoe.training.reply.tuning import Tuner, score, token_examples
from pwcmoe.wire.uplink import IndexCodec
from pwcmoe.wire.v1.station_pb2 import ReplyPiece, ReplyRequest
from pwcmoe.wire.v1.station_pb2_grpc import BaseStationStub
from tests import toy
from tests.helpers import NO_PROXY, hub_model
from tests.studies.reading import read

PATIENT = Options(deadline_ms=60_000)
CPU = torch.device("cpu")
EXCHANGES = [("send [1] dollars to [2]", "Send [number 1] to [name 2]?"), ("yes", "Done.")]


@pytest.fixture(scope="module")
def tuned(tmp_path_factory, backbone, language_model):
    folder = tmp_path_factory.mktemp("tuned")
    data = toy.write_dialogues(folder / "dialogues.jsonl")
    config = {"backbone": str(backbone), "min_steps": 30, "projection_width": 16}
    config |= {"reply_epochs": 40, "reply_learning_rate": 0.02}
    pwcmoe.train(
        data, folder / "model", task="reply", config=config, language_model=str(language_model)
    )
    return folder / "model"


@pytest.fixture(scope="module", params=["causal", "encoder-decoder"])
def either(request, tmp_path_factory, language_model):
    if request.param == "causal":
        return str(language_model)
    return str(toy.write_language_model(tmp_path_factory.mktemp("t5"), seq2seq=True))


@pytest.fixture(scope="module")
def chat_model(tmp_path_factory, language_model):
    """Its template has no system role."""
    folder = shutil.copytree(language_model, tmp_path_factory.mktemp("chat") / "model")
    (folder / "chat_template.jinja").write_text(
        "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no') }}{% endif %}"
        "{{ m.role[0] }}:{{ m.content }}</s>{% endfor %}{% if add_generation_prompt %}a:{% endif %}"
    )
    return str(folder)


def test_a_chat_model_is_tuned_in_its_template_and_writes_several_lines(
    chat_model, backbone, tmp_path
):
    data, rows = tmp_path / "pairs.jsonl", []
    for n, name in enumerate(toy.PAYEES * 6):
        text = f"{toy.OPENINGS[n % 6]} send {n} dollars to {name}"
        rows.append({"text": text, "reply": f"Done.\r\nSend {n} to {name}?"})
    data.write_text("\n".join(map(json.dumps, rows)))
    config = {"backbone": str(backbone), "min_steps": 30, "projection_width": 16}
    config |= {"reply_epochs": 50, "reply_learning_rate": 0.02}
    pwcmoe.train(data, tmp_path / "model", task="reply", config=config, language_model=chat_model)
    reply = Replier(tmp_path / "model").reply("send 4,321 dollars to Zainab")
    assert (reply.reply, reply.complete) == ("Done.\nSend 4,321 to Zainab?", True)
    short = Replier(tmp_path / "model", writer=WriterOptions(max_reply_tokens=1))
    reply = short.reply("send 4,321 dollars to Zainab")
    assert (reply.complete, reply.edge_detail) == (False, "the reply reached its length limit")
    assert reply.reply in ("D", "Do", "Done")


def test_only_the_replies_and_their_ends_are_scored_in_a_template(chat_model):
    model = LanguageModel(chat_model, CPU)
    (example,) = token_examples(model, EXCHANGES)
    scored = model.tokenizer.decode([token for token in example.targets if token >= 0])
    assert scored == "".join(f"{reply}</s>" for _, reply in EXCHANGES)


def test_the_instructions_outlast_old_turns_and_must_fit(chat_model):
    model = LanguageModel(chat_model, CPU)
    messages = [{"role": "system", "content": "Be kind."}, *messages_of(EXCHANGES * 30, "bye")]
    text = model.tokenizer.decode(model.prompt(messages, 64))
    assert text.startswith("u:Be kind.\n\n")
    assert text.endswith("a:Done.</s>u:bye</s>a:")
    assert 0 < text.count("Done.") < 30
    with pytest.raises(PwcmoeError, match="too few for this system prompt"):
        Station(language_model=chat_model, writer=WriterOptions(system_prompt="Be kind. " * 99))


def test_a_temperature_varies_the_reply_and_a_dropped_reply_leaves_no_thread(language_model):
    def written(temperature):
        writer = WriterOptions(temperature=temperature, max_reply_tokens=8)
        replier = Replier(language_model=str(language_model), writer=writer)
        return {replier.reply("hello").reply for _ in range(6)}

    torch.manual_seed(0)
    assert len(written(0)) == 1 < len(written(2))
    tokens = LanguageModel(str(language_model), CPU).tokens([5, 6], 64, 0)
    next(tokens)
    tokens.close()
    assert "pwcmoe-generate" not in {thread.name for thread in threading.enumerate()}


def test_the_edge_ranks_words_with_numpy_alone(tuned, cli, tmp_path):
    code = (
        "import sys; sys.modules.update(onnxruntime=None, tokenizers=None, torch=None); "
        "from pwcmoe import Options, Replier; edge = Replier(sys.argv[1], station=sys.argv[2]); "
        "options = Options(max_tokens=3, deadline_ms=60_000); "
        "said = edge.reply('hello , what is my balance', options); "
        "print(said.complete, said.uplink.hex())"
    )
    with Server(Station(tuned), ServerOptions(listen="127.0.0.1:0")) as server:
        printed = subprocess.check_output([sys.executable, "-c", code, tuned, server.address])
    complete, uplink = printed.decode().split()
    codebook = Bundle(tuned).codebook
    sent = {codebook.words[i] for i in IndexCodec(codebook.code_bits).decode(bytes.fromhex(uplink))}
    assert (complete, len(sent), sent - {"what", "is", "my", "balance"}) == ("True", 3, set())
    files = {path.name for path in (tuned / "edge").iterdir()}
    assert files == {"model.safetensors", "part.json", "cues.toml", "tagger.npz"}
    exported = cli("export", "--target", "c", "--model", tuned, "--out", tmp_path / "c")
    assert exported.is_one_line_about("trained to reply")


def test_the_integers_give_the_shares_that_the_ranker_was_taught():
    torch.manual_seed(0)
    meanings, weights, rng = torch.randn(12, 24), torch.arange(12.0), random.Random(0)
    meanings[BLANK] = 0
    views = [PublicView(tuple(rng.sample(range(12), 5))) for _ in range(300)]
    targets = [(view, weights[list(view.indices)]) for view in views]
    ranker = train_ranker(Setup(config=load_config(task="reply")), meanings, targets[1:])
    shares = Importance(IntegerRanker(ranker))(PublicView((2, BLANK, 11, 7)))
    assert shares == pytest.approx([0.1, 0, 0.55, 0.35], abs=0.03)


def test_a_tuned_edge_drops_an_aside_and_keeps_its_users_turns(tuned):
    replier, aside = Replier(tuned), "My husband is ill and I have been up all night."
    text = f"{aside} Send 75 dollars to Zainab"
    reply = replier.reply(text, PATIENT)
    assert [text[t.start : t.end] for t in reply.tokens if t.fate == "sent"] == [
        "Send",
        "dollars",
        "to",
    ]
    assert reply.reply == "Send 75 to Zainab?"
    assert replier.reply(aside, PATIENT).skipped_because == "no_request"


def test_the_reply_names_a_payee_whom_the_station_never_saw(tuned):
    with serving("--model", tuned) as (_, address), Replier(tuned, station=address) as replier:
        chat, shown = replier.conversation(), []
        first = chat.say("send 4,321 dollars to Zainab", PATIENT, shown.append)
        second = chat.say("yes please", PATIENT)
    assert (first.reply, second.reply) == ("Send 4,321 to Zainab?", "Done, Zainab has the money.")
    assert len(shown) > 2
    assert b"Zainab" not in second.uplink
    assert not {name.lower() for name in toy.PAYEES} & set(Bundle(tuned).codebook.words)


def test_evaluate_reports_overlap_and_names_against_the_budget(tuned, cli, tmp_path, browser):
    data, training = (
        toy.write_dialogues(tmp_path / "test.jsonl", 8, seed=1),
        tuned.parent / "dialogues.jsonl",
    )
    run = cli(
        "evaluate", data, "--model", tuned, "--training", training, "--json", "--out", tmp_path
    )
    *cut, whole, nearest = run.lines[0]["tables"]["replies"]
    assert whole["names_named"]["value"] == whole["name_fills_right"]["value"] == 100
    assert whole["rouge_l"]["value"] > nearest["rouge_l"]["value"]
    assert whole["bleu"] > nearest["bleu"]
    assert cut[0]["bytes"] < whole["bytes"]
    first, later = run.lines[0]["tables"]["no_history"]
    assert (first["count"], first["history_bytes"], later["history_bytes"]) == (8, 0, 0)
    assert first["count"] + later["count"] == len(data.read_text().splitlines())
    assert later["names_named"]["value"] == 100
    finding = read(browser, tmp_path / "report.html").inner_text("h1 + p")
    assert f"replies score {whole['rouge_l']['value']:.1f} of 100" in finding


def test_a_reply_bundle_has_no_labels_and_needs_its_own_base_model(
    tuned, cli, language_model, tmp_path
):
    assert cli("classify", "hi", "--model", tuned).is_one_line_about("trained to reply")
    assert cli("sweep", "--model", tuned).is_one_line_about("trained to reply")
    assert "to reply" in cli("inspect", tuned).out
    kept = shutil.copytree(language_model, tmp_path / "kept")
    try:
        changed = LanguageModel(str(language_model), CPU).network
        torch.nn.init.ones_(changed.transformer.ln_f.bias)
        changed.save_pretrained(language_model)
        with pytest.raises(BundleError, match="no longer the model"):
            Station(tuned)
    finally:
        shutil.copytree(kept, language_model, dirs_exist_ok=True)


def test_tuning_also_sees_excerpts_and_requests_that_are_said_all_at_once(monkeypatch):
    monkeypatch.setattr("pwcmoe.training.reply.scripts._WHOLE_SHARE", 1)
    dialogue = (
        Pair("my card ends in 4321", "Card 4321."),
        Pair("send money to Raghav", "How much?"),
        Pair("make it 75 please", "Send 75 to Raghav?"),
        Pair("yes", "Raghav has it, from 4321."),
    )
    (turns,) = blank_dialogues([dialogue], Mask(codebook := Bundle().codebook))
    whole, excerpt, opening = scripts_of(turns, codebook, lambda view: [1.0] * len(view.indices))
    rng = random.Random(0)
    assert whole(rng)[2] == ("make it [3] please", "Send [number 3] to [name 2]?")
    assert opening(rng) == [
        ("send money to [1] make it [2] please", "Send [number 2] to [name 1]?")
    ]
    assert {tuple(reply for _, reply in excerpt(rng)) for _ in range(20)} == {
        ("How much?", "Send [number 2] to [name 1]?"),
        ("Send [number 1] to [?]?", "[?] has it, from [?]."),
    }


def test_private_values_are_blanked_on_both_sides():
    dialogue = (
        Pair("Send $1200 to Raghav.", "Send $1,200 to Raghav's account?"),
        Pair("And send it to kim@example.org", "Done, raghav. I wrote to kim@example.org."),
        Pair("What is my balance?", "It is $5,118.77, says Ottoline on 020 7946 0958."),
    )
    (turns,) = blank_dialogues([dialogue], Mask(Bundle().codebook))
    assert [turn.reply for turn in turns] == [
        "Send $[number 1] to [name 1]'s account?",
        "Done, [name 1]. I wrote to [2].",
        "It is $[?], says [?] on [?].",
    ]


def test_a_training_reply_keeps_titles_and_only_the_marks_that_no_fill_brings():
    dialogue = (
        Pair("Why is it -75.25 today?", "It is -75.25, so you owe $75.25."),
        Pair("Call me on +33 1 99 00 12 34", "I will call +33 1 99 00 12 34."),
        Pair("Send 40 to Dr. Farraday", "Dr. Farraday has it. That is -$40, and leaves -$9."),
    )
    (turns,) = blank_dialogues([dialogue], Mask(Bundle().codebook))
    assert [turn.reply for turn in turns] == [
        "It is [number 1], so you owe $[number 1].",
        "I will call [number 2].",
        "Dr. [name 3] has it. That is -$[number 3], and leaves -$[?].",
    ]


def test_writing_token_by_token_in_a_padded_batch_scores_as_training_does(either):
    model = LanguageModel(either, CPU)
    with torch.no_grad():
        logits, targets = score(model, token_examples(model, EXCHANGES))
    count = len(score(model, token_examples(model, EXCHANGES[:1]))[1])
    prompts = [model.prompt(messages_of(EXCHANGES[:n], EXCHANGES[n][0]), 64) for n in (0, 1)]
    continuation, last = Continuation(model, prompts), None
    for step in range(2):
        expected = logits[[step, count + step]]
        torch.testing.assert_close(continuation.logits(last), expected, atol=1e-3, rtol=1e-3)
        last = targets[[step, count + step]].tolist()
    assert model.text(targets[:count].tolist()) == (EXCHANGES[0][1], True)


def test_worlds_resume_after_a_crash_and_run_together_as_they_do_apart(
    either, tmp_path, monkeypatch
):
    config = pwcmoe.bundle.config.Config(reply_epochs=12, reply_learning_rate=0.02, lora_rank=2)
    worlds, real, steps = [[lambda _, n=n: EXCHANGES[n : n + 1]] for n in (0, 1)], Loop._step, []

    def fit(checkpoint):
        torch.manual_seed(0)
        tuner = Tuner(LanguageModel(either, CPU), config, 2)
        return tuner.fit(Loop(tuner, checkpoint, "run", 0, 0), worlds)

    def crash_once(self, *arguments):
        steps.append(real(self, *arguments))
        if len(steps) == 23:
            raise KeyboardInterrupt

    whole = fit(None)
    monkeypatch.setattr(Loop, "_step", crash_once)
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "checkpoint")
    torch.testing.assert_close(fit(tmp_path / "checkpoint"), whole)
    assert len(steps) < 30

    together, apart, prompt = LanguageModel(either, CPU), [], [5, 6, 7]
    for world in (0, 1):
        weights, alone = {k: v[world] for k, v in whole.items()}, LanguageModel(either, CPU)
        together.load_adapter(f"world{world}", 2, weights)
        alone.load_adapter("only", 2, weights)
        alone.merge_adapter()
        apart.append(Continuation(alone, [prompt]))
    mixed = Continuation(together, [prompt] * 2, ["world0", "world1"])
    for last in (None, [9]):
        expected = torch.cat([continuation.logits(last) for continuation in apart])
        torch.testing.assert_close(mixed.logits(last and last * 2), expected, atol=1e-3, rtol=1e-3)
    assert not torch.allclose(*expected, atol=1e-2)


def test_any_model_by_name_replies_for_a_classifiers_bundle_and_long_texts_fit(either, tmp_path):
    model, written = LanguageModel(either, CPU), set()
    # With weights as small as an untrained model's, every reply is empty or the same.
    torch.manual_seed(0)
    for matrix in (p for p in model.network.parameters() if p.ndim == 2):
        torch.nn.init.normal_(matrix, std=0.4)
    model.network.save_pretrained(folder := shutil.copytree(either, tmp_path / "model"))
    replier = Replier(language_model=str(folder))
    # A request holds 256 tokens. Here they are all alike, whichever are chosen.
    for text, sent in [("Hi Zainab", "hi [1]"), ("my " * 1600, " ".join(["my"] * 256))]:
        prompt = model.tokenizer(f"{EXAMPLES}User: {sent}\nAssistant:").input_ids
        prompt = prompt[64 - model.positions :]
        tokens = model.network.generate(torch.tensor([prompt]), max_new_tokens=64, do_sample=False)[
            0, 1 if model.seq2seq else len(prompt) :
        ]
        expected, ended = model.text(tokens.tolist())
        reply = replier.reply(text)
        assert (reply.reply, reply.complete, reply.edge_reason) == (expected, ended, None)
        written.add(expected)
    assert all(written)
    assert len(written) == 2 or model.seq2seq


def test_the_default_model_refers_to_blanks_with_no_training(cli):
    hub_model(UNTUNED_MODEL)
    run = cli("reply", "Send $250 to Marta Quill from my savings", "--json")
    assert "$250 to Marta Quill" in run.lines[0]["reply"]


def test_the_station_refuses_bad_requests_and_sheds_load(language_model, monkeypatch):
    station, release = Station(language_model=str(language_model)), threading.Event()
    good = {"fingerprint": Bundle().fingerprint, "indices": bytes.fromhex("0080")}
    good["indices"] = Replier(station=station).reply("hello").uplink
    options = ServerOptions(listen="127.0.0.1:0", max_replies=1)
    with (
        Server(station, options) as server,
        grpc.insecure_channel(server.address, NO_PROXY) as channel,
    ):
        stub = BaseStationStub(channel)

        def status(**changes):
            try:
                list(stub.Reply(ReplyRequest(**good | changes), 30))
            except grpc.RpcError as error:
                return error.code().name
            return "OK"

        assert status(fingerprint=1) == "FAILED_PRECONDITION"
        too_long = HistoryCodec(Bundle().codebook).encode([(good["indices"], "")] * 9)
        for history in (b"\x01", b"\xff", too_long):
            assert status(packed_history=history) == "INVALID_ARGUMENT"
        # Field 3, a history of one empty turn. Passed over, it would shift the blanks' numbers.
        plain = ReplyRequest.FromString(ReplyRequest(**good).SerializeToString() + b"\x1a\2\n\0")
        with pytest.raises(grpc.RpcError, match="only in packed_history"):
            list(stub.Reply(plain, 30))
        assert status(indices=b"") == "INVALID_ARGUMENT"
        assert status() == "OK"

        def held(self, messages):
            yield ReplyPiece(text="a")
            release.wait(30)
            raise ValueError(messages)

        monkeypatch.setattr("pwcmoe.replies.station.local_writer.LocalWriter.write", held)
        first = stub.Reply(ReplyRequest(**good), 30)
        assert next(first).text == "a"
        with ThreadPoolExecutor() as pool:
            assert pool.submit(status).result() == "RESOURCE_EXHAUSTED"
        release.set()
        with pytest.raises(grpc.RpcError) as failed:
            next(first)
        assert (failed.value.code().name, "hello" in failed.value.details()) == ("INTERNAL", False)


def test_a_file_of_pairs_needs_no_dialogue_column(tmp_path):
    (table := tmp_path / "pairs.csv").write_text("Question,Answer\nhi,Hello.\nbye,Goodbye.\n")
    assert load_dialogues(table) == [(Pair("hi", "Hello."),), (Pair("bye", "Goodbye."),)]
    table.write_text("conversation id,text,reply\n1,a,b\n1,c,d\n2,e,f\n,g,h\n,i,j\n")
    assert [len(dialogue) for dialogue in load_dialogues(table)] == [2, 1, 1, 1]


def test_conversations_whose_rows_are_mixed_are_refused(tmp_path):
    (table := tmp_path / "pairs.csv").write_text("dialogue,text,reply\n1,a,b\n2,c,d\n1,e,f\n")
    with pytest.raises(PwcmoeError, match="row 4: an earlier conversation"):
        load_dialogues(table)


@pytest.mark.parametrize(
    ("row", "flags", "cause"),
    [
        ({"text": "hi"}, [], "no reply column"),
        ({"text": "hi", "reply": " "}, [], "row 1: a text with no reply"),
        ({"text": "hi", "reply": "Hello."}, ["--language-model", "/nowhere"], "cannot load"),
        ({"text": "hi", "reply": "Hello."}, ["--worlds", 3], "worlds"),
        ({"text": "hi", "reply": "Hello."}, ["--worlds", 4], "too few"),
    ],
)
def test_a_mistake_gets_one_line(cli, tmp_path, row, flags, cause):
    (data := tmp_path / "rows.jsonl").write_text(json.dumps(row))
    run = cli("train", data, "--task", "reply", "--out", tmp_path / "model", *flags)
    assert run.is_one_line_about(cause)


def test_an_encoder_is_not_taken_for_a_language_model(cli, backbone):
    assert cli("reply", "hi", "--language-model", backbone).is_one_line_about("is an encoder")
