"""Take the device's share of the main source tree into a wheel or a source archive."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_LEFT_OUT = (
    *("basestation", "dp", "model", "native", "pac", "replies/station", "studies", "training"),
    "bundle/banking77/station",
    "mask/languages/*/talk",
)


class EdgeFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # A source archive holds its own copy of the files.
        here = Path(self.root)
        root = here if (here / "pwcmoe").is_dir() else here.parents[1]
        left_out = {found for name in _LEFT_OUT for found in (root / "pwcmoe").glob(name)}
        for path in (root / "pwcmoe").rglob("*"):
            if path.is_file() and path.suffix != ".pyc" and left_out.isdisjoint(path.parents):
                build_data["force_include"][str(path)] = path.relative_to(root).as_posix()
        in_wheel = self.target_name == "wheel"
        kept = "extra_metadata" if in_wheel else "force_include"
        build_data[kept][str(root / "LICENSE")] = "LICENSE"
