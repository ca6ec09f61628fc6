"""The commands and snippets of the README and the guides, as a reader would run them."""

import inspect
import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
from typer.main import get_command

import pwcmoe
from harness.processes import COMMAND, running
from pwcmoe.bundle.config import Config, read_presets
from pwcmoe.channel.profile import LinkProfile
from pwcmoe.cli.main import app
from tests.helpers import ROOT, hub_model, program

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These set up an environment; test_install.py covers them.
SET_UP = ("make ", "pip ", "docker ", "PWCMOE_BUNDLE=", "python3 -m venv", ". ")
OTHER_PROGRAMS = re.compile(r"(^|`)(pip|docker|npm|python3?|cmake) [^`\n]*|--install-links", re.M)
STATION, GATEWAY = "127.0.0.1:50051", "http://127.0.0.1:5006"


def follow(page, folder, cli, monkeypatch, with_log=False):
    shutil.copytree(ROOT / "examples", folder / "examples")
    monkeypatch.chdir(folder)
    address, gateway, outputs = "127.0.0.1:0", "http://127.0.0.1:0", []
    with ExitStack() as stack:
        for language, block in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL):
            if language == "python":
                script = [sys.executable, "-c", block.replace(STATION, address)]
                outputs.append(subprocess.check_output(script, text=True))
                continue
            for line in block.replace("\\\n", "").splitlines():
                if line.startswith(SET_UP):
                    continue
                name, *arguments = shlex.split(line.replace(STATION, address), comments=True)
                if name == "curl":
                    direct = [program(name), "--noproxy", "*"]
                    direct += [argument.replace(GATEWAY, gateway) for argument in arguments]
                    outputs.append(subprocess.check_output(direct, text=True))
                    continue
                assert name == "pwcmoe"
                if arguments[0] in ("serve", "ui", "gateway"):
                    command = [*COMMAND, *arguments, "--listen", "127.0.0.1:0"]
                    started = stack.enter_context(running(command))[1]
                    address = started if arguments[0] == "serve" else address
                    gateway = started if arguments[0] == "gateway" else gateway
                else:
                    run = cli(*arguments)
                    assert run.status == 0, run.err
                    outputs.append(run.err * with_log + run.out)
    return "".join(outputs)


def test_the_readme_runs_and_shows_what_it_prints(tmp_path, cli, monkeypatch):
    printed = follow(ROOT / "README.md", tmp_path, cli, monkeypatch)
    for shown in re.findall(r"```text\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL):
        assert re.sub(r"\d+%", "", shown) in re.sub(r"\d+%", "", printed)


def test_the_own_data_guide_goes_from_a_csv_to_serving_and_publishing(tmp_path, cli, monkeypatch):
    hub_model(Config().backbone)
    printed = follow(ROOT / "docs/own-data.md", tmp_path, cli, monkeypatch)
    for sign in ("the station adds", "TF-IDF on the device", "Secret words", "who gives them"):
        assert sign in printed
    assert "refund station\n" in printed
    assert "to_label.csv has the 20 most worth a label" in printed
    assert "gift card" in (tmp_path / "out/review/report.html").read_text()
    assert any((tmp_path / "site").iterdir())


def test_the_assistant_guide_goes_from_a_rasa_project_to_a_transfer(
    tmp_path, cli, monkeypatch, backbone
):
    # The real encoder would double the time, and the guide above has it.
    presets = read_presets()
    presets["quick"] |= {"backbone": str(backbone)}
    monkeypatch.setattr("pwcmoe.bundle.config.read_presets", lambda: presets)
    printed = follow(page := ROOT / "docs/assistants.md", tmp_path, cli, monkeypatch, with_log=True)
    for shown in re.findall(r"```text\n(.*?)```", page.read_text(), re.DOTALL):
        assert shown in printed
    parsed = json.loads(printed.splitlines()[-1])
    assert parsed["intent"]["name"] == "balance"
    assert [(e["entity"], e["value"]) for e in parsed["entities"]] == [("account", "savings")]
    holders = [
        file for file in tmp_path.glob("models/**/*.json") if "piggy bank" in file.read_text()
    ]
    assert {file.relative_to(tmp_path).parts[2] for file in holders} == {"edge"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file(page):
    prose = re.sub(r"`[^`\n]+`", "", page.read_text())
    targets = re.findall(r"]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("reference.md", pwcmoe.__all__),
        ("configuration.md", Config.model_fields),
        ("channel.md", LinkProfile.model_fields),
        ("private-training.md", pwcmoe.PrivateTraining.model_fields),
        ("privacy.md", pwcmoe.Policy.model_fields),
    ],
)
def test_every_public_name_and_key_is_described(page, names):
    text = (ROOT / "docs" / page).read_text()
    assert [name for name in names if not re.search(rf"`{name}\b", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_flag_and_import_that_a_page_shows_exists(page):
    text, top = page.read_text().replace("\\\n", ""), get_command(app)
    flags = {
        name: {"--help", *(flag for p in command.params for flag in p.opts + p.secondary_opts)}
        for name, command in {"": top, **top.commands}.items()
    }

    def unknown(text, known):
        return set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*", text)) - known

    code = "\n".join(re.findall(r"```sh.*?```|`[^`\n]+`", text, re.DOTALL))
    for name, rest in re.findall(r"(?:^|`)pwcmoe ([a-z][a-z-]*)([^`\n#|&]*)", code, re.MULTILINE):
        assert name in flags
        assert unknown(rest, flags[name]) == set(), name
    assert unknown(OTHER_PROGRAMS.sub("", text), set().union(*flags.values())) == set()
    for names in re.findall(r"from pwcmoe import ([\w, ]+)", text):
        assert set(names.split(", ")) <= set(pwcmoe.__all__)


def test_the_reference_lists_the_commands_and_only_names_and_arguments_that_exist():
    text = (ROOT / "docs/reference.md").read_text()

    def rows(heading):
        table = re.search(rf"^\| {heading} \|.*?\n\n", text, re.MULTILINE | re.DOTALL)[0]
        return [line.split("|")[1:3] for line in table.strip().splitlines()[2:]]

    commands = {name for cell, _ in rows("command") for name in re.findall("`(.*?)`", cell)}
    assert commands == get_command(app).commands.keys()
    for cell, use in rows("name") + rows("error"):
        shown = re.findall(r"`(\w+)(.*?)`", cell)
        for name, arguments in shown:
            thing = getattr(pwcmoe, name)
            if wanted := set(re.findall(r"[(*, ](\w+)(?=[=,)])", arguments)):
                assert wanted <= {*inspect.signature(thing).parameters, *vars(thing)}, name
        for method in re.findall(r"`([a-z_]+)\((?!\w+=\.\.\.)", use):
            assert hasattr(getattr(pwcmoe, shown[0][0]), method), (cell, method)


def test_every_public_name_can_be_imported():
    assert [getattr(pwcmoe, name).__name__ for name in pwcmoe.__all__] == pwcmoe.__all__


def test_the_approved_answer_in_the_manual_is_what_the_command_prints(cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    page = (ROOT / "docs/replies.md").read_text()
    command, shown = re.search(r"```sh\npwcmoe (reply .*)\n```\s+```text\n(.*)", page).groups()
    assert cli(*shlex.split(command)).out.splitlines()[0] == shown


def test_the_chat_guide_shows_what_the_command_prints_and_a_policy_that_works(cli, tmp_path):
    page = (ROOT / "docs/chat.md").read_text()
    command, shown = re.search(r"pwcmoe (mask .*)\n```\s+```text\n([^`]*)", page).groups()
    assert cli(*shlex.split(command)).out == shown
    (policy := tmp_path / "policy.toml").write_text(re.search(r"```toml([^`]*)", page)[1], "utf-8")
    seen = cli("mask", "--chat", "--policy", policy, "In Kraków my divorce cost 48213.").out
    assert seen.startswith("In Kraków [POLICY 1] cost 48213.")
