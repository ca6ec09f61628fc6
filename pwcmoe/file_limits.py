"""The most that a user's file may hold. docs/files.md states each limit."""

from pathlib import Path

from pwcmoe.errors import PwcmoeError

MAX_LINE_CHARACTERS = 5_000_000
MAX_CELL_CHARACTERS = 1_000_000
MAX_COLUMNS = 20_000
MAX_DOCUMENT_CHARACTERS = 50_000_000
MAX_TOML_CHARACTERS = 10_000_000
MAX_ALIASED_CHARACTERS = 1_000_000
MAX_DEPTH = 100
MAX_LOG_ROWS = 200_000
MAX_LOG_CHARACTERS = 50_000_000
MAX_FILES = 100_000
MAX_UNPACKED_BYTES = 200_000_000
# Real sheets pack to a tenth or a twentieth. A small file may pack as it likes.
_MAX_PACKING, _SMALL_BYTES = 100, 20_000_000

LONG_CELL = f"a cell is over {MAX_CELL_CHARACTERS:,} characters"
TOO_WIDE = f"over {MAX_COLUMNS:,} columns"
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"


def too_deep(value: object) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        members = (v.values() if isinstance(v, dict) else v for v in level)
        level = [v for values in members for v in values if isinstance(v, dict | list)]
    return bool(level)


def check_unpacked(path: Path, unpacked_bytes: int, packed_bytes: int) -> None:
    if unpacked_bytes > MAX_UNPACKED_BYTES:
        raise PwcmoeError(f"{path} unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB")
    if unpacked_bytes > max(_SMALL_BYTES, _MAX_PACKING * packed_bytes):
        raise PwcmoeError(f"{path} unpacks to over {_MAX_PACKING} times its size")
