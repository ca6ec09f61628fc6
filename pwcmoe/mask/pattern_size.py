"""How large a user's pattern grows when it is compiled.

The `regex` library writes a repeat's least count out in full, so nested repeats multiply.
"""

import regex

_MAX_PATTERN_SIZE = 100_000
_PIECE = regex.compile(
    r"(?P<repeat>\{\s*(?P<least>[\d\s]+)(?:,[\d\s]*)?\}|\+)\+?|(?P<open>\()|(?P<close>\))"
    r"|(?P<nothing>\s|[*?]\+?|\(\?#[^)]*\))|\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]|.",
    regex.DOTALL | regex.POSIX,
)


def check_pattern(name: str, pattern: str) -> None:
    """Raises a ValueError, whose message starts with `name`."""
    if not pattern:
        raise ValueError(f"{name} is empty")
    if grows_past(pattern, _MAX_PATTERN_SIZE + 2 * len(pattern)):
        raise ValueError(
            f"{name} has repeats that multiply to over {_MAX_PATTERN_SIZE:,} steps; "
            "nest fewer of them, or use smaller counts"
        )
    try:
        regex.compile(pattern)
    except RecursionError:
        raise ValueError(f"{name} nests its groups too deeply") from None
    except regex.error as error:
        raise ValueError(f"{name} is not a regular expression: {error}") from None


def grows_past(pattern: str, limit: int) -> bool:
    """Whether its characters and classes, with each repeat written out, may be over `limit`."""
    sizes, last = [0], 0
    for piece in _PIECE.finditer(pattern):
        if piece["repeat"]:
            least = int("".join((piece["least"] or "1").split())[:12] or 0)
            sizes[-1] += last * least
            last *= least + 1
        elif piece["nothing"]:
            continue
        elif piece["open"]:
            sizes.append(0)
        else:
            last = sizes.pop() if piece["close"] and len(sizes) > 1 else 1
            sizes[-1] += last
        if sizes[-1] > limit:
            return True
    return False
