"""The folders that `export` writes for C and for the web."""

import base64
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from pwcmoe import extras
from pwcmoe.bundle.about import about
from pwcmoe.bundle.schema import sha256
from pwcmoe.bundle.store import Bundle
from pwcmoe.bundle.writing import Files
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask.policy import Policy
from pwcmoe.native.model_file import model_file
from pwcmoe.native.record import write_export

C, WEB = Path(__file__).parent / "c", Path(__file__).parent / "web"
MODEL, WASM, UPDATER = "model.bin", "pwcmoe.wasm", "updates.js"
_SOURCES = (C / "src", C / "update", C / "update/monocypher")
_DIGITS = 16
_DEVELOPMENT = "development.js"
_WASM_FLAGS = (
    *("-target", "wasm32-freestanding", "-msimd128", "-mbulk-memory", "-std=c99", "-O3", "-g0"),
    *("-Wl,--no-entry", "-Wl,-z,stack-size=32768", "-fno-sanitize=undefined"),
)


def export_c(bundle: Bundle, out: Path, policy: Policy | None, responses: Path | None) -> None:
    files = _shipped(C) | _notice(bundle) | {MODEL: model_file(bundle, policy, responses)}
    write_export(out, "c", bundle.contract.fingerprint, files)


def export_web(bundle: Bundle, out: Path, policy: Policy | None, responses: Path | None) -> None:
    model = model_file(bundle, policy, responses)
    extras.require("web", "--target web")
    files = {name: content for name, content in _shipped(WEB).items() if not name.endswith(".c")}
    built = {MODEL: model, WASM: _compile(), UPDATER: files.pop(UPDATER)}
    files = _named_by_content(files | _notice(bundle), built)
    files |= {"about.json": _json(about(bundle)._asdict())}
    write_export(out, "web", bundle.contract.fingerprint, files)


def _named_by_content(files: Files, built: Files) -> Files:
    """A browser keeps a file whose name is unchanged, and npm a package whose version is."""
    package = json.loads(files["package.json"])
    module = whole = files["index.js"]
    for plain, content in built.items():
        name = plain.replace(".", f"-{sha256(content)[:_DIGITS]}.")
        files = files | {name: content}
        module = _pointing(module, plain, f"./{name}")
        if plain != UPDATER:
            package["exports"][f"./{plain}"] = f"./{name}"
        # A development server moves a package's module, or serves no file from a linked folder.
        inline = f"data:;base64,{base64.b64encode(content).decode()}"
        whole = _pointing(whole, plain, f"./{name}" if plain == UPDATER else inline)
        package["files"].append(name)
    files |= {"index.js": module, _DEVELOPMENT: whole}
    digest = sha256(b"".join(files[name] for name in package["files"]))
    # npm passes over what follows a `+`, and a part of digits alone may not start with 0.
    package["version"] += f"-sha{digest[:_DIGITS]}"
    return files | {"package.json": _json(package), "package-lock.json": _json(_lock(package))}


def _pointing(module: bytes, plain: str, address: str) -> bytes:
    return module.replace(f'"./{plain}"'.encode(), f'"{address}"'.encode())


def _lock(package: dict[str, Any]) -> dict[str, Any]:
    """For `npm ci` in the folder. It is as npm writes it, so that `npm install` is no edit."""
    named = {key: package[key] for key in ("name", "version")}
    own = named | {key: package[key] for key in ("license", "engines")}
    return named | {"lockfileVersion": 3, "requires": True, "packages": {"": own}}


def _json(value: object) -> bytes:
    return f"{json.dumps(value, indent=2)}\n".encode()


def _shipped(folder: Path) -> Files:
    paths = (path for path in sorted(folder.rglob("[!.]*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _compile() -> bytes:
    sources = [
        *(path for folder in _SOURCES for path in sorted(folder.glob("*.c"))),
        WEB / "glue.c",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            sys.executable,
            "-m",
            "ziglang",
            "cc",
            *_WASM_FLAGS,
            *(f"-I{f}" for f in _SOURCES),
        ]
        done = subprocess.run(
            [*command, *sources, "-o", WASM], cwd=scratch, capture_output=True, text=True
        )
        if done.returncode:
            cause = done.stderr.strip().partition("\n")[0]
            raise PwcmoeError(f"the WebAssembly compiler failed: {cause}")
        return Path(scratch, WASM).read_bytes()


def _notice(bundle: Bundle) -> Files:
    notice = (Path(__file__).parent / "NOTICE").read_text("utf-8")
    return {"NOTICE": f"{notice}\n{bundle.contract.codebook_credit or ''}\n".encode()}
