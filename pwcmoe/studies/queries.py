"""Choose the rows that a bundle is measured on, so that it is not measured on what it learned."""

import random
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Self

from pwcmoe.bundle.schema import TWIN
from pwcmoe.bundle.store import BUILT_IN, Bundle
from pwcmoe.data import named
from pwcmoe.data.datasets import Data, Example, each_of, load_examples, load_files, name_of
from pwcmoe.data.importing import Importer
from pwcmoe.data.records import FileFormat
from pwcmoe.errors import PwcmoeError
from pwcmoe.progress import log
from pwcmoe.studies.phrases import count
from pwcmoe.training.split import are_its_rows, known_split, may_be_its_rows


@dataclass(frozen=True)
class Queries:
    name: str
    examples: list[Example]
    training: list[Example] | None
    """The rows for the on-device baseline to learn from, where they are known."""
    bundle: Bundle
    """The one to measure: for held-out rows, the twin that has not learned them."""

    def sample(self, count: int | None, seed: int) -> Self:
        if count is not None and count < 1:
            raise PwcmoeError("the number of queries must be 1 or more")
        if count is None or count >= len(self.examples):
            return self
        return replace(self, examples=random.Random(seed).sample(self.examples, count))

    @property
    def model(self) -> Path | None:
        """None for the built-in bundle, which a worker on another machine has too."""
        return None if self.bundle.path == BUILT_IN else self.bundle.path

    @property
    def described(self) -> str:
        return f"{count(len(self.examples), 'labelled query')} from {self.name}"

    @property
    def settings(self) -> dict[str, Any]:
        return {"data": self.name, "queries": len(self.examples)}


def load_queries(
    data: Data | None,
    bundle: Bundle,
    form: FileFormat | None = None,
    *,
    training: str | Path | None = None,
    held_out: bool = False,
) -> Queries:
    """A named set's test split, or a file. Of the bundle's own training data, its held-out rows."""
    bundle.check_classifies()
    bundle.check_needs_no_ledger()
    source, language = bundle.manifest.data, bundle.contract.language
    if data is None and source.name not in named.NAMES:
        raise PwcmoeError(f"{bundle.path} was trained on a file; name a file of labelled queries")
    data = source.name if data is None else data
    files = load_files(data, "train" if held_out else "test", form, Importer(language))
    examples, name, learned = list(chain(*files)), name_of(data), None
    # A test file that comes with its training file is not that file, whatever its length.
    same = are_its_rows if training and not held_out else may_be_its_rows
    if split := known_split(bundle.record, files, same):
        known = "" if known_split(bundle.record, files) else "as many rows as are in "
        log.info("The bundle was trained on %s%s, so only its held-out rows are used", known, name)
        bundle = twin_of(bundle)
        learned, examples = known_split(bundle.record, files, same) or split
        if not examples:
            raise PwcmoeError(f"none of the rows of {name} was held out; name a file of other rows")
        name = f"{name}, held-out rows"
    elif held_out and source.public is not None:
        raise PwcmoeError(f"{bundle.path} does not record its rows; name a file of other rows")
    elif held_out:
        raise PwcmoeError(f"the bundle was not trained on {name}, so it held out none of its rows")
    elif training is not None or all(each in named.NAMES for each in each_of(data)):
        learned = load_examples(training or data, "train", form, Importer(language))
    _check_labels(examples, bundle, name)
    return Queries(name, examples, learned, bundle)


def twin_of(bundle: Bundle) -> Bundle:
    if (twin := bundle.twin) is None:
        raise PwcmoeError(
            f"{bundle.path} has learned all of these rows, and lacks the {TWIN} folders of the "
            "twin that has not; name a file of other rows"
        )
    if twin is not bundle:
        log.info("It learned those too in the end, so its twin in %s stands in for it", twin.path)
    return twin


def _check_labels(examples: list[Example], bundle: Bundle, name: str) -> None:
    labels = {example.label for example in examples}
    unknown = sorted(labels.difference(bundle.labels, bundle.manifest.new_labels))
    if len(unknown) > len(labels) / 2:
        raise PwcmoeError(f"{name} does not have the labels of {bundle.path}: '{unknown[0]}', ...")
    if unknown:
        log.warning("labels that the bundle lacks count as errors: %s", ", ".join(unknown[:8]))
