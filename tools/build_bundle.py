"""Train the built-in bundle again: `python -m tools.build_bundle FOLDER [--install]`.

It keeps the codebook, and so the contract by which devices in the field are answered. FOLDER also
gets the twin, to measure on held-out rows. `--install` then copies the rest into the package.
"""

import argparse
from functools import partial
from pathlib import Path

from pwcmoe.bundle.config import load_config
from pwcmoe.bundle.schema import STATION
from pwcmoe.bundle.store import BUILT_IN, Bundle
from pwcmoe.bundle.writing import part_file, write_files
from pwcmoe.data.records import FileFormat
from pwcmoe.studies.verdict import measure_verdict
from pwcmoe.training.job import Job
from pwcmoe.training.recipes.classifier import Classifier
from pwcmoe.training.run import run_training

ASIDES = Path(__file__).parents[1] / "examples/banking_asides.txt"
LONGER = {"budget_epochs": 3, "encoder_learning_rate": 1e-4, "student_epochs": 6}
"""On held-out rows the teacher alone gains a point by the first two."""
OUTLIER_SHARE = 0.15
"""People who try the built-in bundle ask it about anything."""


def train(out: Path) -> None:
    config = load_config(overrides=LONGER)
    job = Job(out=out, data="banking77", form=FileFormat(), preset="default", config=config)
    recipe = partial(
        Classifier, asides=ASIDES, codebook=Bundle().codebook, outlier_share=OUTLIER_SHARE
    )
    manifest = run_training(job, lambda job: recipe(job, measure_verdict).train())
    print(manifest.verdict)


def install(bundle: Bundle) -> None:
    fingerprint, part = Bundle().contract.fingerprint, bundle.station
    if bundle.contract.fingerprint != fingerprint:
        raise SystemExit(f"{bundle.path} has another contract than the built-in bundle")
    # The digest of the rows is under a key that only this machine has.
    data = part.record.data.model_copy(update={"rows_mac": None})
    part = part.model_copy(update={"record": part.record.model_copy(update={"data": data})})
    files = {name: bundle.read(name) for name in part.checksums}
    files |= part_file(STATION, part, fingerprint, files) | bundle.device_files()
    write_files(BUILT_IN, files)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--install", action="store_true")
    arguments = parser.parse_args()
    if arguments.install:
        install(Bundle(arguments.folder))
    else:
        train(arguments.folder.resolve())


if __name__ == "__main__":
    main()
