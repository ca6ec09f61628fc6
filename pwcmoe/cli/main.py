"""The `pwcmoe` command."""

import io
import logging
import os
import sys
from typing import Annotated

import typer

from pwcmoe import __version__
from pwcmoe.cli import demo, inspect, output, query, serve, studies, train

app = typer.Typer(
    add_completion=False,
    # A traceback with local variables would show the query.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(demo.demo, query.classify, query.reply, query.mask, serve.ui, serve.serve, train.train),
    *(studies.evaluate, studies.audit, studies.sweep, studies.simulate),
    *(inspect.inspect, train.join, train.train_ner),
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Private split inference over a wireless link."""
    if version or context.invoked_subcommand is None:
        print(f"pwcmoe {__version__}" if version else context.get_help())
        raise typer.Exit


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return level + output.printable(record.getMessage())


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    handler, log = logging.StreamHandler(), logging.getLogger("pwcmoe")
    handler.setFormatter(_Formatter())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        sys.exit(app(prog_name="pwcmoe", standalone_mode=False))
    except typer.Abort:
        sys.exit(130)
    except Exception as error:
        if (message := _users_mistake(error)) is None:
            raise
        print(f"error: {output.printable(message)}", file=sys.stderr)
        sys.exit(2)


def _users_mistake(error: Exception) -> str | None:
    from pwcmoe.errors import PwcmoeError

    if isinstance(error, PwcmoeError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    if hasattr(error, "format_message"):
        # The parser would quote the words of a query that was typed without quotes.
        message = str(error.format_message())
        unquoted = "unexpected extra argument" in message
        return "too many arguments; put the query in quotes" if unquoted else message
    return None
