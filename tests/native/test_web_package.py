"""The exported package under npm, and in a Vite and TypeScript app."""

import json
import re
import shutil
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from pwcmoe import Policy, Station, export
from tests.helpers import EVERYTHING, ROOT, program
from tests.native.test_web import node

APP = Path(__file__).with_name("vite_app")
RESPONSES = ROOT / "examples/responses.yml"
VITE = ["node", "node_modules/vite/bin/vite.js"]
PORT = ["--host", "127.0.0.1", "--port", "0"]
SHOW = "(output, message) => (output.textContent = message)"


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def npm(folder, *arguments):
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
    return run(folder, program("npm"), *arguments, *flags)


def test_npm_ci_runs_in_the_folder_and_npm_install_edits_nothing(web_folder, tmp_path):
    folder = shutil.copytree(web_folder, tmp_path / "web")
    npm(folder, "ci")
    npm(folder, "install")
    for name in ("package.json", "package-lock.json"):
        assert (folder / name).read_bytes() == (web_folder / name).read_bytes()


def test_a_page_in_place_of_the_model_is_named(web_folder):
    """The host of a single-page app gives its page for any file that it lacks."""
    script = """const { readFileSync } = await import("node:fs");
      const source = readFileSync("index.js", "utf8");
      const moved = source.replaceAll("import.meta.url", "'http://127.0.0.1'");
      const module = await import(`data:text/javascript,${encodeURIComponent(moved)}`);
      const headers = { "Content-Type": "text/html" };
      globalThis.fetch = async () => new Response("<p>", { headers });
      await module.Classifier.load().catch((error) => say(`${error}`));"""
    (said,) = node(web_folder, script)
    assert re.fullmatch("PwcmoeError: cannot load .* gave a page in its place.*", said)


@contextmanager
def vite(app, *arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*VITE, *arguments, *PORT], cwd=app, **pipes) as process:
        try:
            plain = (re.sub(r"\x1b\[\d+m", "", line) for line in process.stdout)
            yield next(line for line in plain if "Local:" in line).split()[-1].rstrip("/")
        finally:
            process.terminate()
        assert not re.search("warn|error", process.stdout.read(), re.I)


@pytest.mark.skipif(not EVERYTHING, reason="set PWCMOE_TEST_EVERYTHING=1")
def test_an_app_gets_true_types_and_each_new_export_in_development_and_in_its_build(
    browser, tmp_path
):
    app, web = shutil.copytree(APP, tmp_path / "app"), tmp_path / "web"
    station = Station()

    def relay(route):
        """As an app's own server would."""
        route.fulfill(body=station.handle(route.request.post_data_buffer))

    def visit(url):
        with closing(browser.new_page()) as page:
            page.on("pageerror", lambda e: page.locator("output").evaluate(SHOW, e.message))
            page.route(f"{url}/station/**", relay)
            page.goto(f"{url}/?station={url}/station")
            shown = page.locator("output:not(:empty)").inner_text()
        assert shown.startswith("{"), shown
        seen = json.loads(shown)
        own, called = ((a["label"], a["answeredBy"]) for a in seen["answers"][:2])
        assert own == called == ("card_arrival", "station")
        return seen

    def in_both_servers():
        run(app, *VITE, "build")
        assert max(path.stat().st_size for path in app.glob("dist/assets/*.js")) < 50_000
        with vite(app) as development, vite(app, "preview") as built:
            seen = visit(development)
            assert visit(built) == seen
        return seen

    def rate(seen):
        return seen["answers"][2]["tokens"][-1]["fate"]

    export(web, target="web", responses=RESPONSES)
    first = npm(app, "pack", web, "--silent").strip()
    npm(app, "install", web)
    assert (app / "node_modules/pwcmoe-edge").is_symlink()
    export(web, target="web", responses=RESPONSES, policy=Policy(private=["rate"]))
    npm(app, "ci")
    assert rate(in_both_servers()) == "private"

    npm(app, "install", f"./{first}")
    npm(app, "ci")
    assert not (app / "node_modules/pwcmoe-edge").is_symlink()
    seen = in_both_servers()
    assert rate(seen) == "sent"
    # Vite has kept its own copy of the first package.
    npm(app, "install", "./" + npm(app, "pack", web, "--silent").strip())
    with vite(app) as development:
        assert rate(visit(development)) == "private"

    answers = seen["answers"]
    reasons = {None, "deadline", "unavailable", "skipped", "budget", "offline"}
    assert {answer["edgeReason"] for answer in answers} == reasons
    assert all(answers[0][key] for key in ("reply", "slots", "requests", "ranking"))
    assert (seen["serial"], seen["refused"], seen["size"]) == (3, True, len(answers[0]["uplink"]))
    members = dict.fromkeys(set(seen["members"]) - {"constructor"}, 0)
    # The compiler refuses a literal with a key too many or too few, or a value of another type.
    (app / "seen.ts").write_text(
        f"""import type {{ Answer, Classifier }} from "pwcmoe-edge";
        export const answers: Answer[] = {seen["source"]};
        export const members: Record<keyof Classifier, 0> = {json.dumps(members)};"""
    )
    run(app, "node", "node_modules/typescript/bin/tsc")
