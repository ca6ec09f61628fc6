"""The `pwcmoe` command."""

import gc
import io
import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from pwcmoe import __version__
from pwcmoe.cli import demo, gateway, inspect, query, serve, studies, train, updates, usage
from pwcmoe.display import printable

_REPEAT_S = 1

_COMMANDS: tuple[Callable[..., None], ...] = (
    *(demo.demo, query.classify, query.reply, query.mask, query.suggest),
    *(serve.ui, serve.serve, gateway.gateway, train.train),
    *(studies.evaluate, studies.audit, studies.review, studies.sweep),
    *(studies.reproduce, studies.simulate, studies.capacity),
    *(inspect.inspect, inspect.export, train.join, train.train_ner),
    *(updates.keygen, updates.publish, updates.update),
)


def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Private split inference over a wireless link."""
    if version or context.invoked_subcommand is None:
        print(f"pwcmoe {__version__}" if version else context.get_help())
        raise typer.Exit


def _app(commands: Sequence[Callable[..., None]]) -> typer.Typer:
    made = typer.Typer(
        add_completion=False,
        # A traceback with local variables would show the query.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    made.callback(invoke_without_command=True)(_root)
    for command in commands:
        made.command()(command)
    return made


app = _app(_COMMANDS)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return level + record.getMessage()


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # At the default of 700, collecting during the imports slows the first answer.
    gc.set_threshold(20_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    handler, log = logging.StreamHandler(), logging.getLogger("pwcmoe")
    handler.setFormatter(_Formatter())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    # Building every command's flags would delay the first answer.
    named = [command for command in _COMMANDS if [command.__name__] == sys.argv[1:2]]
    try:
        with _stopped_by_signals():
            sys.exit((_app(named) if named else app)(prog_name="pwcmoe", standalone_mode=False))
    except typer.Abort:
        sys.exit(130)
    except Exception as error:
        if (message := _users_mistake(error)) is None:
            raise
        print(f"error: {printable(message)}", file=sys.stderr)
        sys.exit(2)


@contextmanager
def _stopped_by_signals() -> Iterator[None]:
    """SIGTERM unwinds the command as Ctrl-C does, and the exit status says which it was."""
    status, raised_s = 0, 0.0

    def interrupt(number: int, _: object) -> None:
        nonlocal status, raised_s
        # `timeout` and its like signal a process and then its group. The echo must not cut short
        # the cleaning up.
        if not status or time.monotonic() - raised_s > _REPEAT_S:
            status, raised_s = 128 + number, time.monotonic()
            raise KeyboardInterrupt

    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        for number, handler in before.items():
            if handler is not signal.SIG_IGN:
                signal.signal(number, interrupt)
        yield
    finally:
        # This replaces any exception: an interrupted import, for one, ends in an ImportError.
        if status:
            sys.exit(status)
        for number, handler in before.items():
            if signal.getsignal(number) is interrupt:
                signal.signal(number, handler)


def _users_mistake(error: Exception) -> str | None:
    from pwcmoe import extras
    from pwcmoe.errors import PlaintextError, PwcmoeError, StationRefusedError

    arguments = sys.argv[1:]
    if isinstance(error, ModuleNotFoundError):
        try:
            extras.require_whole("this command")
        except PwcmoeError as lacking:
            return str(lacking)
    if isinstance(error, StationRefusedError | PlaintextError):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return usage.without_queries(f"{error.filename}: {error.strerror}", arguments)
    if isinstance(error, PwcmoeError | OSError):
        return usage.without_queries(str(error), arguments)
    return usage.parser_message(error, arguments) if hasattr(error, "format_message") else None
