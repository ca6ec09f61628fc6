"""The C call, and the web edge in Chromium and under Node."""

import json
import lzma
import shutil
import subprocess

import pytest

from harness.native import HERE
from pwcmoe import Policy, Security, Server, ServerOptions, Station, Updates
from pwcmoe.bundle.store import Bundle
from pwcmoe.native.model_file import model_file
from pwcmoe.updates.header import HEADER_BYTES
from tests.helpers import ROOT, program
from tests.native.test_web import node
from tests.updates.publisher import CHANNEL, FAULTS, LOOSER, NEW, OLD, POLICY, QUERY, STRICTER

NAME = f"{CHANNEL}.model.update"
TAKEN = "it may be taken"


@pytest.fixture(scope="module")
def check(c_folder, team, tmp_path_factory):
    """Gives the verdict, the label afterwards, and the update's size."""
    folder = shutil.copytree(c_folder, tmp_path_factory.mktemp("check") / "edge")
    libraries = "libpwcmoe_update.a", "libpwcmoe.a"
    subprocess.run(
        [program("make"), "-s", "CFLAGS=-O0 -Werror", *libraries], cwd=folder, check=True
    )
    command = ["cc", "-Isrc", "-Iupdate", HERE / "check_update.c", *libraries, "-o", "check"]
    subprocess.run(command, cwd=folder, check=True)
    shipped = (folder / "model.bin").read_bytes()

    def run(update, serial=0, model=shipped, keys=(team.public,), memory=200_000):
        for name, data in {"keys": bytes.fromhex("".join(keys)), "m": model, "u": update}.items():
            (folder / name).write_bytes(data)
        command = ["./check", "keys", CHANNEL, str(serial), str(memory), "m", "u", QUERY]
        return subprocess.check_output(command, cwd=folder, text=True).splitlines()

    return run


def test_c_takes_a_good_update_and_refuses_each_bad_one(check, team):
    good = team.update("model")
    assert check(good) == check(good, keys=(team.stranger, team.public))
    assert check(good) == [TAKEN, NEW, str(len(good))]
    assert check(good[:HEADER_BYTES]) == ["it was cut short", OLD, str(len(good))]
    assert check(good[:HEADER_BYTES], 20)[:2] == ["the device has it already", OLD]
    assert "more memory" in check(good, memory=1000)[0]
    assert "argument" in check(good, keys=("00" * 32,))[0]
    for fault, cause in FAULTS.items():
        verdict, label, _ = check(team.faulty(fault, "model"), 20)
        assert (cause in verdict, label) == (True, OLD), fault


def test_c_refuses_a_model_that_drops_any_part_of_its_policy(check, team):
    def built(policy, bundle=team.bundle):
        return model_file(Bundle(bundle), Policy(**policy))

    def verdict(model):
        return check(team.sign("model", 30, model), model=own)[0]

    own = built(POLICY, None)
    assert verdict(built(STRICTER)) == TAKEN
    for way, policy in LOOSER.items():
        assert "would loosen" in verdict(built(policy)), way
    assert "no relevance gate" in verdict(built(POLICY, ROOT / "tests/fixtures/format-2/default"))
    # What the device already lets through, an update may too.
    own = built(lenient := POLICY | {"allow": ("london", "paris"), "types": {"PERSON": False}})
    assert verdict(built(lenient | {"allow": ("paris",)})) == TAKEN


def test_c_still_takes_an_update_of_format_1(check):
    fixtures = ROOT / "tests/fixtures"
    model = lzma.decompress((fixtures / "model-file-1/model.bin.xz").read_bytes())
    update = (fixtures / "update-1/model.header").read_bytes() + model
    keys = Updates.load(fixtures / "update-1/updates.toml").keys
    assert (
        check(update, model=model_file(Bundle(fixtures / "format-2/default")), keys=keys)[0]
        == TAKEN
    )


def test_a_browser_gives_a_new_label_with_no_station_and_refuses_each_bad_update(
    browser, web_folder, team, host
):
    site, url, seen = host
    shutil.copytree(web_folder, site, dirs_exist_ok=True)
    (site / "app.html").write_text("<title>An app of one's own</title>")
    updates = {"url": "published", "channel": CHANNEL, "keys": [team.stranger[::-1], team.public]}
    load = """async (updates) => {
      window.edge = await (await import("./index.js")).Classifier.load({ updates });
    }"""

    def state():
        return page.evaluate("async (q) => [(await edge.classify(q)).label, edge.serial]", QUERY)

    def update():
        return page.evaluate("edge.update().catch(String)")

    def fetches():
        return [request for request in seen if "published" in request[0]]

    with browser.new_context() as context:
        (page := context.new_page()).goto(f"{url}/app.html")
        page.evaluate(load, updates)
        assert (state(), fetches()) == ([OLD, 0], [])
        assert "nothing is published" in update()
        page.evaluate("(q) => { window.waiting = edge.prepare(q) }", QUERY)
        team.publish(site / "published", 20)
        assert (update(), state(), update()) == (True, [NEW, 20], False)
        assert page.evaluate("waiting.finish(null).label") == OLD
        before_any, _, _, after_queries = fetches()
        assert before_any == after_queries
        page.reload()
        page.evaluate(load, updates)
        assert (state(), len(fetches())) == ([NEW, 20], 4)
        for fault, cause in FAULTS.items():
            (site / "published" / NAME).write_bytes(team.faulty(fault, "model"))
            assert f"UpdateError: the update was not taken: {cause}" in update()
            assert state() == [NEW, 20]
        (site / "published" / NAME).write_bytes(team.sign("model", 30))
        page.evaluate(load, updates | {"everyMs": 100})
        page.wait_for_function("edge.serial === 30")


def test_a_page_fetches_from_a_station_of_another_origin(browser, web_folder, team, host):
    site, url, _ = host
    shutil.copytree(web_folder, site, dirs_exist_ok=True)
    ports = {"listen": "127.0.0.1:0", "http": "127.0.0.1:0", "security": Security(token="sesame")}
    options = ServerOptions(**ports, allow_origins=[url], published=team.site)
    ask = """async ([station, token, updates, query]) => {
      const { Classifier } = await import("./index.js");
      const edge = await Classifier.load({ station, token, updates: { ...updates, token } });
      await edge.update();
      const answer = await edge.classify(query, { send: "all", deadlineMs: 30000 });
      return [answer.label, answer.answeredBy];
    }"""
    with Server(Station(team.bundle), options) as server, browser.new_context() as context:
        (page := context.new_page()).goto(url)
        station = server.http_url
        updates = {"url": f"{station}/v1/updates", "channel": CHANNEL, "keys": [team.public]}
        assert page.evaluate(ask, [station, "sesame", updates, QUERY]) == [NEW, "station"]


def test_node_keeps_an_update_in_its_folder_and_keeps_its_own_policy(web_folder, team, tmp_path):
    (own := tmp_path / "own.bin").write_bytes(model_file(Bundle(), Policy(**POLICY)))
    (older := tmp_path / "older").write_bytes(team.faulty("older", "model"))
    updates = {"channel": CHANNEL, "keys": [team.public], "folder": str(tmp_path / "kept")}
    script = f"""import {{ readFileSync as read }} from "node:fs";
      const [updates, good] = [{json.dumps(updates)}, read("{team.site / NAME}")];
      const tell = (work) => work.then(say, (error) => say(error.message));
      const load = (more, model) =>
        Classifier.load({{ updates: {{ ...updates, ...more }}, model }});
      await tell((await load({{}}, read("{own}"))).update(good));
      await tell((await load()).update(good));
      await tell((await load()).classify("{QUERY}").then((answer) => answer.label));
      await tell((await load()).update(read("{older}")));
      await tell(load({{}}, read("{own}")).then((edge) => edge.serial));
      await tell(load({{ shippedSerial: 25 }}).then((edge) => edge.serial));
      await tell(load({{ keys: ["{team.stranger}"] }}).then((edge) => edge.serial));
      await tell(load({{ url: "http://updates.invalid" }}));
      await tell(load({{ folder: undefined }}));
      await tell(load({{ keys: ["0".repeat(64)] }}));"""
    wanted = ["would loosen", True, NEW, "older", 0, 25, 0, "needs TLS", "need a folder", "keys"]
    for said, sign in zip(node(web_folder, script), wanted, strict=True):
        assert sign in said if isinstance(sign, str) else said == sign
