"""Named data sets: from `$PWCMOE_DATA/NAME/`, or from a checked cache of the upstream files."""

import hashlib
import os
import urllib.request
from pathlib import Path

from pwcmoe.errors import PwcmoeError

_GITHUB = "https://raw.githubusercontent.com"
_UPSTREAM = {
    "banking77": f"{_GITHUB}/PolyAI-LDN/task-specific-datasets/"
    "57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data",
    "clinc150": f"{_GITHUB}/clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de/data",
}
_SHA256 = {
    "banking77/train.csv": "b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b",
    "banking77/test.csv": "d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d",
    "clinc150/data_full.json": "36923c3705a59e08fe9c3883d8bc2dd966ef93e22cb78ac41171782a698d56e0",
}
NAMES = tuple(_UPSTREAM)
PUBLIC = "clinc150"
"""The public text of a private or PAC run that names none."""


def locate(name: str, file: str) -> Path:
    if folder := os.environ.get("PWCMOE_DATA"):
        path = Path(folder, name, file)
        if not path.is_file():
            raise PwcmoeError(f"{path} does not exist; unset PWCMOE_DATA to download {name}")
        return path
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = cache / "pwcmoe" / name / file
    expected = _SHA256[f"{name}/{file}"]
    if not (path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == expected):
        _download(f"{_UPSTREAM[name]}/{file}", expected, path)
    return path


def _download(url: str, sha256: str, path: Path) -> None:
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            data = response.read()
    except OSError as error:
        raise PwcmoeError(
            f"cannot download {url} ({error}); put the file in $PWCMOE_DATA/{path.parent.name}/"
        ) from None
    if hashlib.sha256(data).hexdigest() != sha256:
        raise PwcmoeError(f"{url} does not have the expected SHA-256")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
