"""Say what is wrong with a command line, without quoting an argument that may be a query."""

import difflib
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, get_args, get_type_hints

_QUERY_COMMANDS = ("classify", "reply", "mask", "suggest")
_WITHHELD = "not shown, since it may be a query"
_KINDS = {int: "a whole number", float: "a number", bool: "true or false"}
_A_FILE = "a file that exists"
# The flags of those commands whose errors would quote their value.
_NEEDS = {
    "--input": _A_FILE,
    "--model": "a bundle's folder",
    "--policy": _A_FILE,
    "--station": "HOST:PORT",
    "--select": "importance, random or FILE.py:NAME",
    "--link": "a link profile's name or file",
    "--language-model": "a Hugging Face model's name or folder",
    "--speech-model": "a speech model's name or folder",
    "--text-column": "one of the file's columns",
    "--encoding": "the name of the file's encoding",
    **dict.fromkeys(("--token-file", "--tls-cert", "--tls-key", "--tls-ca"), _A_FILE),
}
_FILE_NAME = re.compile(r"(?i).*\.(csv|tsv|tab|txt|jsonl?|ndjson|xls[xm]?|ods|ya?ml|parquet|toml)")


def parser_message(error: Any, arguments: Sequence[str]) -> str:
    """The parser's own messages quote what was typed, so all but two are written anew."""
    # Some versions of typer have their own copy of click, so its classes are known by name.
    kinds = {kind.__name__ for kind in type(error).__mro__}
    if kinds & {"MissingParameter", "BadOptionUsage"}:
        return str(error.format_message())
    if "BadParameter" in kinds:
        return _bad_value(error.param, error.ctx.command)
    command = error.ctx.command
    if "NoSuchOption" in kinds:
        flags = [flag for param in command.get_params(error.ctx) for flag in param.opts]
        typed = [a.partition("=")[0] for a in arguments if a.startswith(error.option_name)]
        advice = _suggestion([word for word in typed if word not in flags], flags)
        if command.name in _QUERY_COMMANDS:
            return f"no such flag{advice}; put -- before a query that starts with a dash"
        return f"no such flag{advice or f'; see {error.ctx.command_path} --help'}"
    if error.ctx.parent is None:
        advice = _suggestion(arguments[:1], list(command.commands))
        return f"no such command{advice or '; see pwcmoe --help, or try pwcmoe classify QUERY'}"
    advice = "; put the query in quotes" if command.name in _QUERY_COMMANDS else ""
    return f"too many arguments{advice}"


def without_queries(message: str, arguments: Sequence[str]) -> str:
    """A query that was taken for a file or a flag's value is quoted as one, whole or in part."""
    command, *rest = arguments or [""]
    if command not in _QUERY_COMMANDS:
        # These take a file in the place where the others take a query.
        first = rest[0] if rest else ""
        if " " in first and not (os.path.exists(first) or _FILE_NAME.fullmatch(first)):
            return message.replace(first, f"the argument ({_WITHHELD})")
        return message
    for flag, value in _possible_queries(rest):
        parts = filter(None, (part.strip() for part in re.split(r"[,:/\\]", value)))
        if any(re.search(rf"(?<!\w){re.escape(part)}(?!\w)", message) for part in parts):
            return f"{flag} needs {_NEEDS[flag]}; its value is {_WITHHELD}"
    return message


def _possible_queries(arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The values that may be a query, or its first word, after a flag that was left bare."""
    for i, argument in enumerate(arguments):
        flag, equals, attached = argument.partition("=")
        value, after, *_ = [*([attached] if equals else []), *arguments[i + 1 :], "", ""]
        # A plug-in's file is followed by a colon and a name.
        exists = value == "-" or os.path.exists(re.sub(r"(?<=\.py):\w+$", "", value))
        if flag not in _NEEDS or exists:
            continue
        one_ascii_word = re.fullmatch(r"[!-~]*", value)
        in_a_querys_place = flag == "--input" or re.fullmatch(r"[^-\s]\S*", after)
        if not one_ascii_word or (in_a_querys_place and not _FILE_NAME.fullmatch(value)):
            yield flag, value


def _bad_value(param: Any, command: Any) -> str:
    hint = get_type_hints(command.callback)[param.name]
    kind = next((_KINDS[t] for t in (hint, *get_args(hint)) if t in _KINDS), "a readable path")
    # Where typer keeps a lower limit depends on its version.
    least = getattr(getattr(param, "type", param), "min", None)
    name = f"{param.opts[0]} (or ${param.envvar})" if param.envvar else param.opts[0]
    return f"{name} needs {kind}" + ("" if least is None else f", {least} or more")


def _suggestion(typed: Sequence[str], known: Sequence[str]) -> str:
    close = [match for word in typed for match in difflib.get_close_matches(word, known, 1, 0.7)]
    return f" (did you mean {close[0]}?)" if close else ""
