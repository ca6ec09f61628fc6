"""A folder that holds no assistant, but files of labelled rows."""

import re
from pathlib import Path

from pwcmoe.errors import PwcmoeError
from pwcmoe.progress import log

_SUFFIXES = ".csv .tsv .tab .xlsx .xlsm .xls .ods .parquet .jsonl .ndjson .json".split()
_FOR_TESTING = re.compile(r"(?<![a-z])(test(s|ing)?|val(id(ation)?)?|dev|eval)(?![a-z])")
# Hidden files, and the lock that Excel keeps beside an open workbook.
_NOT_THE_USERS = (".", "~$")


class NoAssistantError(PwcmoeError):
    pass


def is_file_of_rows(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in _SUFFIXES


def files_of_rows(folder: Path) -> list[Path]:
    """Those directly in it, in the order of their names."""
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith(_NOT_THE_USERS))
    files = list(filter(is_file_of_rows, entries))
    tests = [path for path in files if _FOR_TESTING.search(path.stem.lower())]
    if 0 < len(tests) < len(files):
        raise PwcmoeError(
            f"{folder} holds {tests[0].name}, which may be for testing; name the files to read"
        )
    if files and (others := [path.name for path in entries if path not in files]):
        log.warning("%s: these were not read: %s", folder, ", ".join(others[:8]))
    return files
