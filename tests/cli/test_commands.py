import re
import subprocess
import sys

import pytest

from harness.processes import COMMAND, running, serving
from tests.helpers import ROOT, STORED


def test_classify_prints_the_promised_json(cli):
    flags = "--send", "all", "--max-tokens", 2, "--json"
    (line,) = cli("classify", "I'm Ann Lee, my card was stolen", *flags).lines
    assert line["label"] == "lost_or_stolen_card"
    assert (line["answered_by"], line["edge_reason"], line["unsure"]) == ("station", None, False)
    assert line["tokens"][1] == {"start": 4, "end": 7, "fate": "private"}
    assert [token["fate"] for token in line["tokens"]].count("sent") == 2
    assert 0 < len(bytes.fromhex(line["uplink"])) < 5


def test_mask_prints_the_promised_json_and_its_reasons(cli):
    text = "Ann Lee would like to have a quokka"
    (line,) = cli("mask", text, "--json").lines
    assert line["redacted"] == "[PERSON] would like to have a [UNLISTED]"
    assert line["spans"][0].items() >= {"start": 0, "end": 7, "type": "PERSON"}.items()
    assert "  quokka: not in the codebook" in cli("mask", text).out
    assert "quokka" in cli("mask", text, "--detectors-only").out.splitlines()[0]


@pytest.mark.parametrize("command", ["classify", "mask"])
def test_a_bad_row_gives_an_error_in_its_place_and_a_failing_exit(cli, tmp_path, command):
    rows = [
        '{"text": "hello"}',
        "{broken",
        '{"text": 5}',
        f'{{"text": "{"a" * 10_001}"}}',
        '{"text": ""}',
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(rows))
    run = cli(command, "--input", tmp_path / "in.jsonl", "--json")
    assert ["error" in line for line in run.lines] == [False, True, True, True, False]
    assert run.status == 2


def test_offline_overrides_a_station_from_the_environment(cli, monkeypatch):
    monkeypatch.setenv("PWCMOE_STATION", "127.0.0.1:0")
    assert cli("classify", "my card", "--offline", "--json").lines[0]["edge_reason"] == "offline"


def test_inspect_lists_the_codebook(small_bundle, paper_bundle, cli):
    assert "balance" in cli("inspect", "--model", small_bundle).out.split("Codebook")[1]
    assert "balance" in cli("inspect", paper_bundle, "--json").lines[0]["codebook"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["classify"], "give one query"),
        (["classify", "--input", "absent.csv"], "absent.csv"),
        (["classify", "hi", "--model", "absent"], "absent is not a bundle"),
        (["classify", "hi", "--policy", "absent.toml"], "absent.toml"),
        (["classify", "hi", "--max-tokens", "many"], "--max-tokens"),
        (["classify", "hi", "--max-bytes", "-1"], "max_bytes"),
        (["classify", "hi", "--station", "nowhere"], "not HOST:PORT"),
        (["classify", "hi", "--station", "127.0.0.1:0", "--offline"], "not both"),
        (["classify", "hi", "--link", "6g"], "neither a file nor a link profile"),
        (["classify", "hi", "--select", "best"], "unknown selector 'best'"),
        (["train", "absent.csv", "--out", "m"], "neither a file nor a data set"),
        (["train", "banking77", "--out", "m", "--preset", "big"], "unknown preset"),
        (["serve", "--listen", "0.0.0.0:50051"], "--allow-plaintext"),
        (["serve", "--token-file", "absent"], "absent"),
        (["evaluate", "--model", STORED.with_name("format-2") / "paper"], "name a file"),
        (["simulate", "--devices", "0", "--out", "o"], "devices"),
        (["demo", "--model", "absent"], "absent is not a bundle"),
        (["frobnicate"], "no such command"),
    ],
)
def test_a_mistake_gives_one_line_and_status_2(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    run = cli(*arguments)
    assert run.is_one_line_about(cause)
    assert (run.out, list(tmp_path.iterdir())) == ("", [])


def test_a_model_that_differs_between_the_two_ends_gives_one_line(paper_bundle, cli):
    with serving("--model", paper_bundle) as (_, address):
        run = cli("classify", "my card", "--station", address, "--send", "all")
    assert run.is_one_line_about("does not host this model")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "pwcmoe", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "classify" in run.stdout
    assert not re.search(r"\| +(numpy|grpc|spacy|onnxruntime|torch)$", run.stderr, re.MULTILINE)


def test_the_demo_spans_budgets_from_no_tokens_to_all():
    shown = subprocess.check_output([*COMMAND, "demo"], text=True)
    budgets = [int(size) for size in re.findall(r"SNR -?[\d.]+ dB, budget (\d+) bytes", shown)]
    queries = [block.splitlines()[1] for block in shown.split("\n\n") if "SNR" in block]
    kept = [re.sub(r"<.*?>|\[.*?]", "", query).strip() for query in queries]
    assert (len(budgets), budgets[-1]) == (8, 0)
    by_default = shown.partition("--send all")[0]
    assert "  My husband hits me and I have moved out. " in by_default
    assert "no call, since it is sure" in by_default
    assert "[Maria Okafor]" in queries[0]
    assert not kept[0]
    assert any(rest and "<" in query for rest, query in zip(kept, queries, strict=True))


def test_the_udp_example_gets_an_answer_in_16_bytes():
    example = [sys.executable, ROOT / "examples/udp.py"]
    with running([*example, "station", 0]) as (_, address):
        command = [*example, "edge", address.rpartition(":")[2], "I'm Ana Ruiz, my card was stolen"]
        sizes, answer = subprocess.check_output(command, text=True).splitlines()
    assert sizes.endswith(" 16 bytes down")
    assert answer == "lost_or_stolen_card, answered by the station"
