"""The Dockerfile's install, the compose file's two nodes, a wheel and a git install."""

import json
import os
import re
import shutil
import subprocess
import sys
import urllib.request

import pytest

from pwcmoe import Classifier, Options, StationRefusedError
from tests.helpers import EVERYTHING, ROOT, STORED, TINY, program, running


def compose(*files, **variables):
    command = [program("docker-compose"), *(f"--file={name}" for name in files)]
    command += ["config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=os.environ | variables))


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """The `bin` of a clean environment, made by the COPY and RUN lines of the build stage."""
    if not EVERYTHING:
        pytest.skip("installs every dependency anew; set PWCMOE_TEST_EVERYTHING=1")
    folder = tmp_path_factory.mktemp("image")
    (source := folder / "src").mkdir()
    stage = (ROOT / "Dockerfile").read_text().replace("\\\n", "").split("\nFROM ")[1]
    for *names, _ in map(str.split, re.findall(r"^COPY (.*)", stage, re.MULTILINE)):
        for name in names:
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    (install,) = re.findall(r"^RUN (.*)", stage, re.MULTILINE)
    install = install.replace("/opt/pwcmoe", f"{folder}/venv").replace(
        "python ", f"{sys.executable} "
    )
    subprocess.run(install, shell=True, check=True, cwd=source, env=os.environ | {"EXTRAS": ""})
    shutil.rmtree(source)
    return folder / "venv/bin"


def test_only_the_page_is_published_and_only_on_loopback():
    config = compose("docker-compose.yml")
    edge, station = (config["services"].pop(name) for name in ("edge", "basestation"))
    assert not config["services"]
    assert [(port["host_ip"], port["target"]) for port in edge["ports"]] == [("127.0.0.1", 8080)]
    # With neither of these, `--scale basestation=3` has nothing to clash over.
    assert station.keys().isdisjoint({"ports", "container_name"})
    assert all(config["networks"][name]["internal"] for name in station["networks"])


def test_the_override_asks_for_a_gpu():
    station = compose("docker-compose.yml", "docker-compose.gpu.yml")["services"]["basestation"]
    assert station["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    assert station["environment"]["PWCMOE_DEVICE"] == "cuda"


@pytest.mark.parametrize(
    ("bundle", "label"), [(None, "lost_or_stolen_card"), (TINY["paper"], "lost_card")]
)
def test_the_two_services_run_as_two_processes_and_answer(image, tmp_path, bundle, label):
    services = compose("docker-compose.yml", PWCMOE_BUNDLE=str(bundle or ""))["services"]
    places = {"0.0.0.0:50051": "127.0.0.1:0", "0.0.0.0:8080": "127.0.0.1:0"}
    for volume in services["edge"]["volumes"]:
        places[volume["target"]] = volume["source"] if volume["type"] == "bind" else str(tmp_path)

    def here(text):
        return re.sub("|".join(map(re.escape, places)), lambda found: places[found[0]], text)

    def start(name):
        environment = {k: here(v) for k, v in services[name]["environment"].items()}
        return running(
            [image / "pwcmoe", *services[name]["command"]], env=environment, cwd=tmp_path
        )

    def is_healthy(name):
        _, python, *arguments = services[name]["healthcheck"]["test"]
        return subprocess.run([image / python, *map(here, arguments)]).returncode == 0

    with start("basestation") as (_, station):
        places["basestation:50051"] = places["127.0.0.1:50051"] = station
        assert is_healthy("basestation")
        with pytest.raises(StationRefusedError, match="token"):
            Classifier(bundle, station=station).classify("my card was stolen")
        with start("edge") as (_, url):
            places["127.0.0.1:8080"] = url.removeprefix("http://")
            assert is_healthy("edge")
            question = {"profile": "paper", "distance_m": 10, "text": "my card was stolen"}
            headers = {"Content-Type": "application/json"}
            request = urllib.request.Request(
                f"{url}/api/classify", json.dumps(question).encode(), headers
            )
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            answer = json.load(direct.open(request))["answer"]
    assert (answer["label"], answer["answered_by"]) == (label, "station")


def test_the_image_serves_a_pac_bundle(image, tmp_path):
    flags = ["--model", STORED / "pac", "--ledger", tmp_path / "ledger", "--listen", "127.0.0.1:0"]
    with running([image / "pwcmoe", "serve", *flags], cwd=tmp_path) as (_, station):
        edge = Classifier(STORED / "pac", station=station)
        answer = edge.classify("i lost my card", Options(deadline_ms=60_000))
    assert (answer.answered_by, answer.public_model) == ("station", False)


@pytest.mark.parametrize("how", ["wheel", "git"])
def test_an_install_runs_the_demo_from_an_empty_folder_without_torch(image, tmp_path, how):
    source = f"git+{ROOT.as_uri()}"
    if how == "wheel":
        subprocess.run(
            [image / "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True
        )
        (source,) = tmp_path.iterdir()
    reinstall = [image / "pip", "install", "-q", "--no-deps", "--force-reinstall", source]
    subprocess.run(reinstall, check=True)
    (empty := tmp_path / "empty").mkdir()

    def run(*command):
        return subprocess.run(command, capture_output=True, text=True, cwd=empty, env={})

    assert run(image / "python", "-c", "import torch").returncode == 1
    assert "card_arrival" in run(image / "pwcmoe", "demo").stdout
    training = run(image / "pwcmoe", "train", "banking77", "--out", "m")
    assert (training.returncode, "'train' extra" in training.stderr) == (2, True)
    assert not list(empty.iterdir())
