"""Run pwcmoe's commands as real processes."""

import subprocess
import sys
from contextlib import contextmanager

COMMAND = [sys.executable, "-m", "pwcmoe"]


@contextmanager
def running(command, **options):
    """Start a server, and give its process and the last word of its first line: its address."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), **pipes, **options) as process:
        try:
            line = process.stdout.readline()
            assert line, process.stderr.read()
            yield process, line.split()[-1]
        finally:
            process.kill()


def serving(*flags, listen="127.0.0.1:0", **options):
    return running([*COMMAND, "serve", "--listen", listen, *flags], **options)
