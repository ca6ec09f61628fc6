"""The exported folders under each compiler, the sanitizers, a fuzzer and emulated ARM cores."""

import json
import os
import shutil
import subprocess
from functools import cache

import pytest

from harness.native import HERE, build, on_the_board
from pwcmoe import Options, Policy
from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.pipeline import Edge, PlannedQuery
from pwcmoe.mask.slot_terms import SlotTerms, Terms
from pwcmoe.native.model_file import model_file
from tests.edge.test_credentials import CREDENTIALS
from tests.helpers import ROOT, missing, program
from tests.native.texts import drawn, of_values, one_line_each

SANITIZERS = "-fsanitize=address,undefined -fno-sanitize-recover=all"
LONG = ["a b," * 250, "\ufdfa" * 1000, "4929 " * 200, ("my card has not arived " * 44)[:1000]]
ASKED = [
    "My aunt is ill again. How do I change my pin? And also why was my top up declined?",
    "I'm Zoë Okafor, the weather was awful all week, and my crad has not arrived",
]
KEYS = ("label", "unsure", "skipped_because", "uplink", "tokens")
# C resolves no value.
SLOT_KEYS = ("name", "start", "end", "value", "role")


@pytest.fixture(scope="module")
def texts():
    return one_line_each([*drawn(400), *of_values("en", 40), *ASKED]) + LONG


@pytest.fixture
def folder(c_folder, tmp_path):
    program("make")
    return shutil.copytree(c_folder, tmp_path / "edge")


@pytest.fixture(scope="module", params=["c", "web"])
def example(request, tmp_path_factory):
    source = request.getfixturevalue(f"{request.param}_folder")
    if request.param == "web":
        return ["node", source / "classify.mjs"]
    folder = shutil.copytree(source, tmp_path_factory.mktemp("example") / "edge")
    subprocess.run([program("make"), "-C", folder, "CFLAGS=-O1"], check=True)
    return [folder / "classify"]


@cache
def edge_of(model):
    return Edge(Bundle(model))


@cache
def reading(text, model):
    """Every build is held to the same texts, so Python reads each once."""
    return edge_of(model).prepare(text, Options()).query


def compared(answer):
    slots = [{key: slot[key] for key in SLOT_KEYS if key in slot} for slot in answer["slots"]]
    requests = [(each["label"], each["start"], each["end"]) for each in answer["requests"]]
    more = {"slots": slots, "requests": requests, "ranked": len(answer["ranking"])}
    return {key: answer[key] for key in KEYS} | more


def by_python(texts, model=None, **options):
    planned = (PlannedQuery(reading(text, model), Options(**options)) for text in texts)
    return [compared(query.answer(None).to_json()) for query in planned]


def by_example(command, texts):
    given = "".join(f"{text}\n" for text in texts).encode()
    lines = subprocess.check_output(command, input=given).splitlines()
    return [compared(json.loads(line)) for line in lines]


def needs(compiler, flags, tmp_path, source="int main(void) { return 0; }"):
    command = [program(compiler), *flags.split(), "-xc", "-", "-o", tmp_path / "probe"]
    if subprocess.run(command, input=source, text=True, check=False).returncode:
        missing(f"needs {compiler} with {flags}")


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", "-O3"),
        ("gcc", f"-O1 -DPWCMOE_PORTABLE {SANITIZERS}"),
        ("clang", "-O3 -DPWCMOE_NO_AVX2"),
        ("clang", f"-O1 -march=native {SANITIZERS}"),
    ],
)
def test_each_build_has_no_warning_and_agrees_with_python(
    folder, texts, slotted, slotted_file, compiler, flags
):
    needs(compiler, flags, folder)
    subprocess.run(["make", "-C", folder, f"CC={compiler}", f"CFLAGS={flags} -Werror"], check=True)
    texts, command = (
        texts + [text * 10 for text in LONG],
        [folder / "classify", "--max-bytes", "11"],
    )
    assert by_example(command, texts) == by_python(texts, max_bytes=11)
    command = [folder / "classify", "--model", slotted_file]
    assert by_example(command, texts) == by_python(texts, slotted)


def test_the_library_calls_no_allocator_and_has_no_variable(folder):
    subprocess.run(["make", "-C", folder, "CFLAGS=-O1 -fno-pic", "libpwcmoe.a"], check=True)
    listed = subprocess.check_output([program("nm"), "-P", folder / "libpwcmoe.a"], text=True)
    symbols = [line.split()[:2] for line in listed.splitlines() if not line.endswith(":")]
    outside = {name for name, kind in symbols if kind == "U" and not name.startswith("pwc")}
    assert outside <= {"memcpy", "memmove", "memset", "memcmp", "__stack_chk_fail"}
    assert {kind.upper() for _, kind in symbols} == {"T", "R", "U"}


def test_a_cortex_m4_agrees_with_python(folder, texts, slotted, slotted_file):
    program("arm-none-eabi-gcc"), program("qemu-system-arm")
    for bundle in (None, slotted):
        wanted = [f"{a['uplink']} {a['label']}" for a in by_python(texts, bundle, max_bytes=11)]
        assert on_the_board(folder, texts, "BOARD_FLAGS=-O2 -Werror") == wanted
        shutil.copy(slotted_file, folder)


@pytest.mark.parametrize(
    ("compiler", "flags", "emulator", "instructions"),
    [
        ("aarch64-linux-gnu-gcc", "-static", "qemu-aarch64", ("smlal", "sqshrn", "tbl")),
        (
            "arm-none-eabi-gcc",
            "-mcpu=cortex-a7 -mfpu=neon -mfloat-abi=hard --specs=rdimon.specs",
            "qemu-arm",
            ("vmlal.s16", "vqshrn.s64", "vtbl.8"),
        ),
    ],
    ids=["64 bits", "32 bits"],
)
def test_neon_runs_and_agrees_with_python(
    folder, texts, slotted, slotted_file, compiler, flags, emulator, instructions
):
    needs(compiler, flags, folder)
    # Left to itself, the compiler might vectorise the plain loops with the same instructions.
    settings = f"CC={compiler}", f"CFLAGS={flags} -O2 -fno-tree-vectorize -Werror"
    subprocess.run(["make", "-C", folder, *settings], check=True)
    loops = [compiler, *flags.split(), "-O2", f"-I{folder}/src", HERE / "neon.c", "-o", "loops"]
    subprocess.run(loops, cwd=folder, check=True)
    subprocess.run([program(emulator), folder / "loops"], check=True)

    # The 32-bit build's C library has room for only a short command line.
    (folder / "queries.txt").write_bytes("".join(f"{text}\n" for text in texts).encode())
    command = [emulator, "-d", "in_asm", "-D", "ran.txt", "classify", "--input", "queries.txt"]
    for bundle in (None, slotted):
        printed = subprocess.check_output([*command, "--max-bytes", "11"], cwd=folder)
        found = [compared(json.loads(line)) for line in printed.splitlines()]
        assert found == by_python(texts, bundle, max_bytes=11)
        ran = set((folder / "ran.txt").read_text().split())
        assert ran >= set(instructions)
        shutil.copy(slotted_file, folder / "model.bin")


@pytest.fixture
def full_file(slotted, tmp_path, monkeypatch):
    """With every table that a model can have."""
    terms = {"person": Terms(lookup=("my card",), patterns=(r"\d{2}\b",), type="name")}
    monkeypatch.setattr("pwcmoe.edge.slots.stored_terms", lambda _: SlotTerms(slots=terms))
    (answers := tmp_path / "answers.csv").write_text(
        "label,response\ndefault,-£{amount} {person}\na,({number})\n"
    )
    (path := tmp_path / "full.bin").write_bytes(
        model_file(Bundle(slotted), Policy.load(ROOT / "examples/policy.toml"), answers)
    )
    return path


def test_a_fuzzer_finds_no_crash_and_no_hang(c_folder, texts, full_file, tmp_path):
    flags = f"-O1 -fsanitize=fuzzer {SANITIZERS}"
    needs("clang", flags, tmp_path, "int LLVMFuzzerTestOneInput(char *d, long n) { return 0; }")
    # The layers' loops take one path for any input, and to trace it is a third of a run's time.
    # The sanitizers still watch them.
    (untraced := tmp_path / "untraced.txt").write_text(
        "src:*/integers.c\nsrc:*/dot.h\nsrc:*/model.h"
    )
    more = [*flags.split(), f"-fsanitize-coverage-ignorelist={untraced}"]
    more += ["-Wl,--wrap=pwc_passes_checksum", HERE / "fuzz.c"]
    fuzzer = build(c_folder, tmp_path / "fuzz", *more, compiler="clang")
    (corpus := tmp_path / "corpus").mkdir()
    scores = (
        bytes([0x12, 12, 0, 0, 1, 16, 2, 32, 3, 48, 4, 64, 5, 80]) + b"\x32\x05\x0a\x01a\x10\x09"
    )
    framed = b"\xc0\0\0" + scores[2:14] + b"\x09\x01a"
    for n, text in enumerate(texts[::4]):
        changes = bytes([n, 16, 0, 1]) * (n % 2)
        switches, response = 4 * (n % 2) + 16 * (n % 3 > 0), scores
        if n % 5 == 0:
            switches, response = switches + 32, framed
        head = bytes([switches, 0, n % 12, len(response)]) + changes
        (corpus / str(n)).write_bytes(head + response + text.encode()[:300])
    for model in (c_folder / "model.bin", full_file):
        command = [fuzzer, "-seed=1", "-runs=15000", "-max_len=400", "-timeout=20", corpus]
        # Linux gives a child its parent's peak memory, so only single allocations are limited.
        command += ["-rss_limit_mb=0", "-malloc_limit_mb=64"]
        settings = {"env": os.environ | {"PWCMOE_FUZZ_MODEL": str(model)}, "cwd": tmp_path}
        run = subprocess.run(command, capture_output=True, text=True, check=False, **settings)
        assert run.returncode == 0, run.stderr[-3000:]
        assert "Done 15000 runs" in run.stderr


def test_an_example_takes_the_budget_flags(example, texts):
    command = [*example, "--max-tokens", "2", "--skip-above", "0.7", "--send", "all"]
    assert by_example(command, texts) == by_python(texts, max_tokens=2, skip_above=0.7, send="all")


def test_an_example_prints_no_credential(example, slotted, slotted_file):
    texts = [*CREDENTIALS, "send $40 to zip code 60614", "my password is send $730 to Marta"]
    found = by_example(example, texts)
    assert found == by_python(texts)
    assert [s["value"] for a in found for s in a["slots"] if "value" in s] == ["$40", "60614"]
    learned = by_example([*example, "--model", slotted_file], texts)
    assert learned == by_python(texts, slotted)
    assert {"value" in slot for slot in learned[-1]["slots"]} == {False}


def test_an_example_reads_a_file_from_windows(example, tmp_path):
    (tmp_path / "queries.txt").write_bytes("\ufeffI am Zoë Okafor\r\n\r\nmy card".encode())
    found = by_example([*example, "--input", tmp_path / "queries.txt"], [])
    assert found == by_python(["I am Zoë Okafor", "", "my card"])


def test_an_example_names_each_bad_line_and_answers_the_rest(example):
    given = b"my card \xff\n" + b"card " * 90_000 + b"\nmy pin is \x1b[2J\xc2\x9b1234\n"
    run = subprocess.run(example, input=given, capture_output=True, check=False)
    assert ["label" in json.loads(line) for line in run.stdout.splitlines()] == [False, False, True]
    assert (run.returncode, run.stderr.count(b"error: line")) == (2, 2)
    assert run.stdout.decode().replace("\n", "").isprintable()


@pytest.mark.parametrize(
    "flags",
    [
        ["--max-bytes", "1.5"],
        ["--max-bytes"],
        ["--skip-above", "2"],
        ["--send", "some"],
        ["--bytes", "3"],
        ["--model", __file__],
        ["--input", "no-such-file"],
    ],
    ids=lambda flags: flags[0],
)
def test_an_example_refuses_a_bad_flag(example, flags):
    run = subprocess.run([*example, *flags], input=b"my card\n", capture_output=True, check=False)
    assert (run.returncode, run.stdout, run.stderr[:7]) == (2, b"", b"error: ")
