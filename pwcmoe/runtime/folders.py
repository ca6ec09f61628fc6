"""The folders that `export` writes for C and for the web."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from pwcmoe import __version__, extras
from pwcmoe.bundle.store import Bundle
from pwcmoe.bundle.writing import Files, write_files
from pwcmoe.errors import PwcmoeError
from pwcmoe.outputs import FolderKind
from pwcmoe.privacy.policy import Policy
from pwcmoe.runtime.model_file import model_file

C, WEB = Path(__file__).parent / "c", Path(__file__).parent / "web"
MODEL, WASM, RECORD = "model.bin", "pwcmoe.wasm", "export.json"
_RECORD_VERSION = 1
_WASM_FLAGS = (
    *("-target", "wasm32-freestanding", "-msimd128", "-mbulk-memory", "-std=c99", "-O3", "-g0"),
    *("-Wl,--no-entry", "-Wl,-z,stack-size=32768", "-fno-sanitize=undefined"),
)


def export_c(bundle: Bundle, out: Path, policy: Policy | None) -> None:
    _write(bundle, out, _shipped(C) | {MODEL: model_file(bundle, policy)})


def export_web(bundle: Bundle, out: Path, policy: Policy | None) -> None:
    model = model_file(bundle, policy)
    extras.require("web", "--target web")
    files = {name: content for name, content in _shipped(WEB).items() if not name.endswith(".c")}
    _write(bundle, out, files | {MODEL: model, WASM: _compile()})


def _shipped(folder: Path) -> Files:
    paths = (path for path in sorted(folder.rglob("[!.]*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _compile() -> bytes:
    sources = [*sorted((C / "src").glob("*.c")), WEB / "glue.c"]
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "ziglang", "cc", *_WASM_FLAGS, f"-I{C / 'src'}"]
        done = subprocess.run(
            [*command, *sources, "-o", WASM], cwd=scratch, capture_output=True, text=True
        )
        if done.returncode:
            cause = done.stderr.strip().partition("\n")[0]
            raise PwcmoeError(f"the WebAssembly compiler failed: {cause}")
        return Path(scratch, WASM).read_bytes()


def _write(bundle: Bundle, out: Path, files: Files) -> None:
    notice = (Path(__file__).parent / "NOTICE").read_text("utf-8")
    files["NOTICE"] = f"{notice}\n{bundle.contract.codebook_credit or ''}\n".encode()
    record = {
        "export_version": _RECORD_VERSION,
        "pwcmoe": __version__,
        "fingerprint": bundle.contract.fingerprint,
        "files": sorted(files),
    }
    files[RECORD] = f"{json.dumps(record, indent=1)}\n".encode()
    kind = FolderKind(_written, files)
    kind.check(out := out.resolve())
    with kind.replacing(out) as folder:
        write_files(folder, files)


def _written(folder: Path) -> set[str]:
    try:
        record = json.loads((folder / RECORD).read_bytes())
        return {RECORD, *record["files"]} if record["export_version"] == _RECORD_VERSION else set()
    except (OSError, ValueError, KeyError, TypeError):
        return set()
