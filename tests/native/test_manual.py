"""docs/devices.md, as a reader would follow it."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from harness.processes import serving
from tests.helpers import ROOT, program

HTTP = "127.0.0.1:8081"
COPY = "npm install --prefix . --install-links --offline ./web"
FATE = """import { Classifier } from "pwcmoe-edge";
const edge = await Classifier.load();
console.log(edge.prepare("rate", { send: "all" }).finish(null).tokens[0].fate);"""


def test_the_page_goes_from_a_bundle_to_each_target(tmp_path):
    for name in ("cc", "make", "cmake", "node", "npm", "arm-none-eabi-gcc", "qemu-system-arm"):
        program(name)
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/devices.md").read_text(), re.DOTALL)
    code = dict(reversed(blocks))
    lines = [line for language, block in blocks if language == "sh" for line in block.splitlines()]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    settings = {"cwd": tmp_path, "text": True, "env": os.environ | {"PATH": path}}
    (tmp_path / "app.c").write_text(code["c"])
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    printed = ""
    with ExitStack() as stack:
        for line in lines:
            if line.startswith("pwcmoe serve"):
                flags = line.replace(HTTP, "127.0.0.1:0").split()[2:]
                log = stack.enter_context(serving(*flags))[0].stderr
                address = next(said for said in log if "HTTP at" in said).strip().split("//")[1]
            elif not line.startswith(("pip ", "python3 -m http.server")):
                printed += subprocess.check_output(["bash", "-ec", line], **settings)
        (tmp_path / "app.mjs").write_text(code["js"].replace(HTTP, address))
        assert subprocess.check_output(["node", "app.mjs"], **settings) == "exchange_rate station\n"
    assert len(re.findall(r'(?m)^{"label": ?"card_arrival"', printed)) == 3
    assert "\nlost_or_stolen_card\n" in printed
    assert re.search(r"\n[0-9a-f]* change_pin\n", printed)
    assert "Sorry for the wait, Ana Ruiz." in printed
    assert (tmp_path / "edge/build/classify").is_file()

    # The page ends with a stricter policy, which every way to install it must have delivered.
    def run(line):
        return subprocess.check_output(["bash", "-ec", line], **settings)

    (tmp_path / "fate.mjs").write_text(FATE)
    assert run("node fate.mjs") == "private\n"
    assert '"private"' in run("echo rate | edge/classify")
    run(f"{COPY} && pwcmoe export --target web --out web && {COPY}")
    assert not (tmp_path / "node_modules/pwcmoe-edge").is_symlink()
    assert run("node fate.mjs") == "sent\n"
