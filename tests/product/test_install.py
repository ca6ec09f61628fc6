"""The Dockerfile's installs, the compose file's two nodes, wheels and git installs."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import urllib.request
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.model_server import echoes, model_server
from harness.processes import running, serving
from pwcmoe import Classifier, Options, Policy, StationRefusedError, extras
from tests.helpers import EVERYTHING, ROOT, SPACY_TAGGER, STORED, program

ALL = Options(send="all")


def compose(*files, **variables):
    command = [program("docker-compose"), *(f"--file={name}" for name in files)]
    command += ["config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=os.environ | variables))


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """Each image's `bin`, in a clean environment that the Dockerfile's own lines make."""
    if not EVERYTHING:
        pytest.skip("installs every dependency anew; set PWCMOE_TEST_EVERYTHING=1")
    folder = tmp_path_factory.mktemp("images")
    (source := folder / "src").mkdir()
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    stages = {stage.split()[2]: stage for stage in text.split("\nFROM ")[1:]}
    for *names, _ in map(str.split, re.findall(r"^COPY (.*)", stages["source"], re.MULTILINE)):
        for name in names:
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    for target in ("edge", "station"):
        (stage,) = re.findall(r"--from=(\S+)", stages[target])
        (install,) = re.findall(r"^RUN (.*)", stages[stage], re.MULTILINE)
        install = install.replace("/opt/pwcmoe", str(folder / target))
        install = install.replace("python ", f"{sys.executable} ")
        # Compiling every dependency would take most of the time.
        variables = {"EXTRAS": "", "PIP_COMPILE": "no"}
        subprocess.run(install, shell=True, check=True, cwd=source, env=os.environ | variables)
    shutil.rmtree(source)
    return {target: folder / target / "bin" for target in ("edge", "station")}


def run(*command, cwd):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd, env={})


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
    assert (station["build"]["target"], station["build"]["args"]) == (
        "station",
        {"EXTRAS": "[gpu]"},
    )


def test_the_override_adds_a_model_server_that_only_the_station_reaches():
    files = "docker-compose.yml", "docker-compose.llm.yml"
    services = compose(*files, PWCMOE_LANGUAGE_MODEL="mine")["services"]
    reach = {n for n, s in services.items() if s["networks"].keys() & services["llm"]["networks"]}
    assert reach == {"llm", "llm-download", "basestation"}
    assert "ports" not in services["llm"]
    variables = services["basestation"]["environment"]
    own = {k: v for k, v in variables.items() if re.search("LLM|LANG|PLAINTEXT", k)}
    with serving(env=own) as (_, at):
        assert Classifier(station=at).classify("my card was stolen", ALL).answered_by == "station"


@pytest.mark.parametrize("name", ["built-in", "paper", "with a policy"])
def test_the_two_services_run_as_two_processes_and_answer(images, tmp_path, name, request):
    bundle, text = None, "my card was stolen"
    if name == "paper":
        bundle = request.getfixturevalue("paper_bundle")
    if name == "with a policy":
        bundle, text = request.getfixturevalue("guarded"), f"{text} , this balance"
    services = compose("docker-compose.yml", PWCMOE_BUNDLE=str(bundle or ""))["services"]
    places = {"0.0.0.0:50051": "127.0.0.1:0", "0.0.0.0:8080": "127.0.0.1:0"}
    bins = {node: images[service["build"]["target"]] for node, service in services.items()}

    def here(text):
        return re.sub("|".join(map(re.escape, places)), lambda found: places[found[0]], text)

    def start(name):
        covered = [path.removeprefix("/model/") for path in services[name]["tmpfs"]]
        for volume in services[name]["volumes"]:
            places[volume["target"]] = str(tmp_path)
            if volume["type"] == "bind":
                seen = shutil.copytree(volume["source"], tmp_path / name)
                (part,) = (seen / folder for folder in covered if not folder.startswith("/"))
                shutil.rmtree(part)
                part.mkdir()
                places[volume["target"]] = str(seen)
        environment = {k: here(v) for k, v in services[name]["environment"].items()}
        return running(
            [bins[name] / "pwcmoe", *services[name]["command"]], env=environment, cwd=tmp_path
        )

    def is_healthy(name):
        _, python, *arguments = services[name]["healthcheck"]["test"]
        return subprocess.run([bins[name] / python, *map(here, arguments)]).returncode == 0

    with start("basestation") as (_, station):
        places["basestation:50051"] = places["127.0.0.1:50051"] = station
        assert is_healthy("basestation")
        with pytest.raises(StationRefusedError, match="token"):
            Classifier(bundle, station=station).classify("my card was stolen", ALL)
        with start("edge") as (_, url):
            places["127.0.0.1:8080"] = url.removeprefix("http://")
            assert is_healthy("edge")
            question = {"profile": "paper", "distance_m": 10, "text": text, "send": "all"}
            headers = {"Content-Type": "application/json"}
            request = urllib.request.Request(
                f"{url}/api/classify", json.dumps(question).encode(), headers
            )
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            answer = json.load(direct.open(request))["answer"]
    expected = Classifier(bundle).classify(text, ALL)
    assert expected.label in ("lost_card", "lost_or_stolen_card")
    assert (answer["label"], answer["answered_by"]) == (expected.label, "station")
    assert answer["uplink"] == expected.uplink.hex()
    unguarded = Classifier(bundle, policy=Policy().replacing()).classify(text, ALL)
    assert (unguarded.uplink != expected.uplink) == (name == "with a policy")


def test_the_image_serves_a_pac_bundle(images, tmp_path):
    flags = ["--model", STORED / "pac", "--ledger", tmp_path / "ledger", "--listen", "127.0.0.1:0"]
    with running([images["station"] / "pwcmoe", "serve", *flags], cwd=tmp_path) as (_, station):
        edge = Classifier(STORED / "pac", station=station)
        answer = edge.classify("i lost my card", Options(send="all", deadline_ms=60_000))
    assert (answer.answered_by, answer.public_model) == ("station", False)


def reinstall(image, how, folder, tmp_path):
    source = f"git+{ROOT.as_uri()}" + (f"#subdirectory={folder}" if folder else "")
    if how == "wheel":
        build = [image / "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT / folder]
        subprocess.run(build, check=True)
        (source,) = tmp_path.iterdir()
    install = [image / "pip", "install", "-q", "--no-deps", "--force-reinstall", source]
    subprocess.run(install, check=True)
    (empty := tmp_path / "empty").mkdir()
    return empty


@pytest.mark.parametrize("how", ["wheel", "git"])
def test_an_install_runs_the_demo_from_an_empty_folder_without_torch(images, tmp_path, how):
    empty = reinstall(image := images["station"], how, "", tmp_path)
    assert run(image / "python", "-c", "import torch", cwd=empty).returncode == 1
    assert "card_arrival" in run(image / "pwcmoe", "demo", cwd=empty).stdout
    training = run(image / "pwcmoe", "train", "banking77", "--out", "m", cwd=empty)
    assert (training.returncode, "'train' extra" in training.stderr) == (2, True)
    assert not list(empty.iterdir())


def test_a_plain_install_has_no_library_of_an_extra_and_names_the_one_that_is_needed(
    images, tmp_path
):
    image = images["station"]
    installed = run(image / "pip", "list", "--format", "freeze", cwd=tmp_path).stdout.lower()
    assert not re.search(r"^(spacy|scipy|scikit|matplotlib|faker|pyarrow|torch)", installed, re.M)
    program = "from pwcmoe import *; print(Report.__name__); evaluate()"
    python = run(image / "python", "-c", program, cwd=tmp_path)
    assert python.stdout == "Report\n"
    assert "pwcmoe.evaluate needs the 'studies' extra" in python.stderr.splitlines()[-1]
    study = run(image / "pwcmoe", "sweep", cwd=tmp_path)
    assert (study.returncode, study.stderr.count("\n")) == (2, 1)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "module", "extra"),
    [
        ("evaluate absent.csv", "sklearn", "studies"),
        ("audit absent.csv", "faker", "studies"),
        ("audit absent.csv --membership", "faker", "private"),
        ("sweep absent.csv", "matplotlib", "studies"),
        ("simulate absent.csv", "pebble", "studies"),
        ("reproduce", "scipy", "train"),
        ("train absent.csv", "scipy", "train"),
        ("mask hi --policy named.toml", "spacy", "spacy"),
        ("classify hi --policy stored.toml", "spacy", "spacy"),
    ],
)
def test_a_missing_extra_is_named_before_any_work(
    cli, monkeypatch, tmp_path, command, module, extra
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    tagger = shutil.copytree(SPACY_TAGGER, tmp_path / "tagger")
    for name, ner in {"named": "spacy:absent", "stored": f"builtin:{tagger}"}.items():
        (tmp_path / f"{name}.toml").write_text(f"ner = '{ner}'")
    assert cli(*command.split()).is_one_line_about(f'pip install ".[{extra}]"')
    assert len(list(tmp_path.iterdir())) == 3


def test_each_extra_brings_all_that_is_checked_for_and_those_that_measure_read_parquet():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    owners = packages_distributions()

    def brought(extra):
        for needed in map(Requirement, project["optional-dependencies"][extra]):
            yield canonicalize_name(needed.name)
            for other in needed.extras if needed.name == "pwcmoe" else ():
                yield from brought(other)

    for extra, modules in extras._MODULES.items():
        wanted = {canonicalize_name(owners[module][0]) for module in modules}
        assert wanted <= set(brought(extra)) & set(brought("dev")), extra
    for extra in ("train", "private", "flower", "reply", "dask"):
        assert {"pyarrow", "scikit-learn"} <= set(brought(extra)), extra


@pytest.mark.parametrize("how", ["wheel", "git"])
def test_the_edge_distribution_is_a_device_and_nothing_more(images, tmp_path, how):
    empty = reinstall(image := images["edge"], how, "packages/pwcmoe-edge", tmp_path)
    subprocess.run([image / "pip", "uninstall", "-qy", "onnxruntime", "tokenizers"], check=True)
    older = run(
        image / "pwcmoe", "classify", "hi", "--offline", "--model", STORED / "default", cwd=empty
    )
    assert (older.returncode, "'onnx' extra" in older.stderr) == (2, True)
    with serving() as (_, address):
        flags = "--station", address, "--link", "nb-iot", "--deadline-ms", 60_000, "--json"
        flags += "--send", "all"
        answer = json.loads(
            run(image / "pwcmoe", "classify", "my card was stolen", *flags, cwd=empty).stdout
        )
    assert (answer["label"], answer["answered_by"]) == ("lost_or_stolen_card", "station")
    installed = run(image / "pip", "list", "--format", "freeze", cwd=empty).stdout.lower()
    assert not re.search(
        r"^(spacy|scipy|scikit|matplotlib|faker|pyarrow|prometheus|pwcmoe=)", installed, re.M
    )
    assert not list(image.parent.rglob("banking77/station"))
    assert not list(image.parent.rglob("languages/*/talk"))
    gateway = image / "pwcmoe", "gateway", "--offline", "--listen", "127.0.0.1:0"
    with running(gateway, cwd=empty, env={}) as (_, url):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        parsed = json.load(direct.open(f"{url}/model/parse", b'{"text": "my card was stolen"}'))
    assert parsed["intent"]["name"] == "lost_or_stolen_card"
    with model_server() as mock:
        mock.plays(echoes())
        door = image / "pwcmoe", "gateway", "--listen", "127.0.0.1:0", "--llm-url", mock.url
        asked = {"role": "user", "content": "I am Maria Okafor"}
        with running([*door, "--language-model", "m"], cwd=empty, env={}) as (_, url):
            body = json.dumps({"messages": [asked]}).encode()
            (choice,) = json.load(direct.open(f"{url}/v1/chat/completions", body))["choices"]
    assert choice["message"]["content"] == asked["content"]
    assert b"Okafor" not in mock.calls[0].data
    for command in (
        "classify hi",
        "serve",
        "ui",
        "demo",
        "train banking77",
        "evaluate",
        "simulate",
    ):
        refused = run(image / "pwcmoe", *command.split(), cwd=empty)
        assert (refused.returncode, refused.stderr.count("\n")) == (2, 1), refused.stderr
        assert "only pwcmoe-edge is installed" in refused.stderr


def test_the_edge_distribution_asks_for_the_same_versions():
    whole, edge = (
        set(
            tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]["dependencies"]
        )
        for folder in (".", "packages/pwcmoe-edge")
    )
    assert edge < whole


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from pwcmoe import Classifier, Replier", "pwcmoe.basestation sqlite3 onnxruntime spacy"),
        (
            "import pwcmoe; pwcmoe.Classifier(offline=True).classify('pay Ann Lee 5 pounds')",
            "onnxruntime tokenizers torch grpc",
        ),
        (
            "import pwcmoe.wire.uplink, pwcmoe.mask.mask, pwcmoe.bundle.store",
            "onnxruntime spacy",
        ),
    ],
)
def test_an_import_loads_only_what_it_needs(code, unwanted):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert set(loaded.split()).isdisjoint(unwanted.split())
