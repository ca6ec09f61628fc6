import os
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from harness.processes import COMMAND, running
from pwcmoe import CellSettings, PwcmoeError, simulate
from tests.helpers import eventually

HANG_S = 60
# A scheduler that says when it has begun, and then never ends unless `go` exists.
STUCK = """
import os, pathlib, time

class Stuck:
    def pick(self, waiting, now_s):
        while not os.path.exists("go"):
            pathlib.Path(f"stuck-{os.getpid()}").touch()
            time.sleep(600)
        return 0

class Dies:
    def pick(self, waiting, now_s):
        os._exit(1)

class Fails:
    def pick(self, waiting, now_s):
        raise ZeroDivisionError
"""


def command(study, toy_files, bundle):
    flags = {"simulate": "--queries 20", "sweep": "--over devices=5,6 --select random --rows 20"}
    shared = "--send all --scheduler mine.py:Stuck --workers 2 --out out"
    model = ["--model", bundle]
    return [*COMMAND, study, toy_files[1], *model, *flags[study].split(), *shared.split()]


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize(
    ("study", "moment", "send", "number", "status"),
    [
        ("sweep", "working", os.killpg, signal.SIGINT, 130),
        ("simulate", "working", os.kill, signal.SIGINT, 130),
        ("simulate", "working", os.kill, signal.SIGTERM, 143),
        ("simulate", "working", os.kill, signal.SIGKILL, -9),
        ("simulate", "starting", os.killpg, signal.SIGINT, 130),
        ("sweep", "starting", os.killpg, signal.SIGTERM, 143),
    ],
)
def test_a_signal_stops_a_study_and_its_workers_in_silence(
    small_bundle, toy_files, tmp_path, study, moment, send, number, status
):
    (tmp_path / "mine.py").write_text(STUCK)
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "text": True, "process_group": 0}
    with subprocess.Popen(command(study, toy_files, small_bundle), **options) as run:
        try:
            children = psutil.Process(run.pid).children
            if moment == "working":
                eventually(lambda: any(tmp_path.glob("stuck-*")), HANG_S)
            else:
                eventually(lambda: any("spawn" in str(c.cmdline()) for c in children()), HANG_S)
            family = children()
            send(run.pid, number)
            said = run.communicate(timeout=HANG_S)[1].splitlines()
            eventually(lambda: all(map(has_ended, family)), HANG_S)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)
    assert run.returncode == status
    assert [line for line in said if not line.startswith(("Name the model", "Answering"))] == []
    if (study, moment) == ("sweep", "working"):
        (kept,) = (tmp_path / "out/cache").iterdir()
        inode = kept.stat().st_ino
        (tmp_path / "go").touch()
        subprocess.run(
            command(study, toy_files, small_bundle), cwd=tmp_path, check=True, capture_output=True
        )
        assert (kept.stat().st_ino, len(list(kept.parent.iterdir()))) == (inode, 3)


def test_a_worker_that_fails_or_dies_is_reported_and_nothing_is_left_changed(
    small_bundle, toy_files, tmp_path
):
    def state():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        workers = [c for c in psutil.Process().children() if "spawn" in str(c.cmdline())]
        return handlers, signal.pthread_sigmask(signal.SIG_BLOCK, []), workers

    (tmp_path / "mine.py").write_text(STUCK)
    before = state()
    for name, error, sign in [("Dies", PwcmoeError, "died"), ("Fails", ZeroDivisionError, "mine")]:
        with pytest.raises(error) as raised:
            simulate(
                toy_files[1],
                model=small_bundle,
                cell=CellSettings(queries=20),
                send="all",
                schedulers=[f"{tmp_path}/mine.py:{name}"],
                out=tmp_path,
                workers=2,
            )
        assert sign in str(raised.value.__cause__ or raised.value)
    assert state() == before


def test_sigterm_unwinds_any_command_even_when_it_comes_twice(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os, signal, time\n"
        "try:\n"
        "    os.kill(os.getpid(), signal.SIGTERM)\n"
        "    time.sleep(600)\n"
        "finally:\n"
        "    os.kill(os.getpid(), signal.SIGTERM)\n"
        "    print('cleaned up')\n"
    )
    arguments = [*COMMAND, "classify", "my card", "--select", "mine.py:Mine"]
    run = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, timeout=HANG_S)
    assert (run.returncode, run.stdout, run.stderr) == (143, "cleaned up\n", "")


@pytest.mark.parametrize("node", ["serve", "ui"])
def test_a_server_takes_sigterm_as_its_ordinary_end(small_bundle, node):
    with running([*COMMAND, node, "--model", small_bundle, "--listen", "127.0.0.1:0"]) as (p, _):
        p.terminate()
        assert p.wait(HANG_S) == 0
