"""Hold a conversation with a real Rasa server whose parser is the gateway.

Its argument is the path of the `rasa` program, which needs an environment of its own.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from datetime import date, timedelta
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.common import MODELS, check, print_table, trained
from harness.processes import COMMAND, running

PROJECT = Path("examples/bank")
QUIET = os.environ | {"RASA_TELEMETRY_ENABLED": "false", "SQLALCHEMY_SILENCE_UBER_WARNING": "1"}
TURNS = [
    ("please send some money to Ana tomorrow", "How much?"),
    ("forty pounds fifty", f"Send 40.5 to Ana on {date.today() + timedelta(1)}?"),
    ("yes, go ahead", "Done."),
    ("how much is in my piggy bank", "Here is your savings account."),
    ("do you charge a fee", "Transfers are free."),
    ("who won the football", "Sorry, I can only help with transfers and balances."),
    ('/balance{"account": "current"}', "Here is your current account."),
]


def say(port, text):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as client:
        client.request("POST", "/webhooks/rest/webhook", json.dumps({"message": text}))
        return " ".join(message["text"] for message in json.load(client.getresponse()))


def wait_until_ready(rasa, port):
    for _ in range(300):
        assert rasa.poll() is None, "Rasa ended"
        with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=60)) as client:
            client.request("GET", "/")
            return client.getresponse().read().decode()
        time.sleep(1)
    raise TimeoutError("Rasa did not start")


def main(program):
    trained("bank", PROJECT, ["--quick"])
    gateway = [*COMMAND, "gateway", "--model", MODELS / "bank", "--listen", "127.0.0.1:0"]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()), "bank")
        shutil.copytree(PROJECT, folder)
        there = {"cwd": folder, "env": QUIET, "stdout": sys.stderr}
        subprocess.run([program, "train", "core"], check=True, **there)
        url = stack.enter_context(running(gateway))[1]
        endpoints = folder / "endpoints.yml"
        endpoints.write_text(endpoints.read_text().replace("http://127.0.0.1:5006", url))
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        serve = [program, "run", "-i", "127.0.0.1", "-p", str(port), "--connector", "rest"]
        rasa = stack.enter_context(subprocess.Popen(serve, **there))
        stack.callback(rasa.terminate)
        print(wait_until_ready(rasa, port))
        heard = [say(port, text) for text, _ in TURNS]
    turns = list(zip(TURNS, heard, strict=True))
    print_table([{"user": text, "Rasa": reply} for (text, _), reply in turns])
    check([("wrong turns", sum(reply != right for (_, right), reply in turns), "<=", 0)])


if __name__ == "__main__":
    main(os.path.abspath(sys.argv[1]))
