"""How soon, and in how much memory, the command refuses a file that is past a limit."""

import io
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.common import check, print_table

MB = 10**6


def text(before, repeated, count, after, path):
    path.write_text(before + repeated * count + after)


def workbook(before, repeated, megabytes, after, path):
    import openpyxl

    empty, sheet = io.BytesIO(), "xl/worksheets/sheet1.xml"
    openpyxl.Workbook().save(empty)
    with zipfile.ZipFile(empty) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as out:
        for name in set(source.namelist()) - {sheet}:
            out.writestr(name, source.read(name))
        head, _, tail = source.read(sheet).partition(b"</sheetData>")
        with out.open(sheet, "w", force_zip64=True) as part:
            part.write(head + before)
            for _ in range(megabytes):
                part.write(repeated * (MB // len(repeated)))
            part.write(after + b"</sheetData>" + tail)


def parquet(megabytes, rows, path):
    import pyarrow.parquet

    texts = pyarrow.DictionaryArray.from_arrays([0] * rows, ["a" * megabytes * MB])
    table = pyarrow.table({"text": texts})
    pyarrow.parquet.write_table(table, path, compression="zstd", store_schema=False)


CELL = b'<row><c t="inlineStr"><is><t>', b"</t></is></c></row>"
ALIASES = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
CASES = [
    ("an empty file", "a.csv", partial(text, "", "", 0, "")),
    ("a 200 MB line", "a.txt", partial(text, "", "a", 200 * MB, "")),
    ("a 200 MB line", "a.csv", partial(text, "text,label\n", "a,", 100 * MB, "")),
    ("a 200 MB line", "a.json", partial(text, '["😀', "a", 200 * MB, '"]')),
    ("a 20 MB cell of many lines", "a.csv", partial(text, 'text\n"', "a cell\n", 3 * MB, '"')),
    ("a 20 MB cell", "a.json", partial(text, '[{"text": "', "a", 20 * MB, '"}]')),
    ("a 20 MB cell", "a.xlsx", partial(workbook, CELL[0], b"a", 20, CELL[1])),
    ("a 20 MB cell", "a.parquet", partial(parquet, 20, 1000)),
    ("400 KB that unpack to 400 MB", "a.xlsx", partial(workbook, b"", b"<row/>", 400, b"")),
    ("2 MB that unpack to 2 GB", "a.xlsx", partial(workbook, CELL[0], b"a", 2000, CELL[1])),
    ("a million levels", "a.json", partial(text, "", "[", MB, "")),
    ("a million levels", "a.yml", partial(text, "", "[", MB, "")),
    ("aliases that double 60 times", "a.yml", partial(text, "a0: &a0 [a]\n", ALIASES, 1, "")),
    ("a million levels of arrays", "a.toml", partial(text, "a = ", "[", MB, "")),
    ("a key of a million parts", "a.toml", partial(text, "", "a.", MB, "a = 1")),
]


def refuse(path):
    source = ["hello", "--policy"] if path.suffix == ".toml" else ["--input"]
    command = [sys.executable, "-m", "pwcmoe", "mask", *source, path]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        lines = process.stderr.read().splitlines()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != 2 or len(lines) != 1:
        raise SystemExit(f"{path.name} was not refused in one line: {lines[-3:]}")
    return {
        "seconds": time.perf_counter() - started,
        "CPU seconds": usage.ru_utime + usage.ru_stime,
        "peak MB": usage.ru_maxrss * 1024 / MB,  # Linux gives it in kibibytes
    }


def main():
    rows = []
    # A child's peak starts at its parent's, so another process writes the files.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as writer:
        for name, file, write in CASES:
            path = Path(folder, file)
            writer.submit(write, path).result()
            rows.append({"file": name, "format": path.suffix[1:], **refuse(path)})
            path.unlink()
    print_table(rows)
    slowest, largest = (max(row[column] for row in rows) for column in ("seconds", "peak MB"))
    check([("the slowest refusal, s", slowest, "<=", 5), ("the peak, MB", largest, "<=", 500)])


if __name__ == "__main__":
    main()
