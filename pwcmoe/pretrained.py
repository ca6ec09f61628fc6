"""What is the same for every Hugging Face model that is loaded."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pwcmoe.errors import PwcmoeError

if TYPE_CHECKING:
    from torch import nn


def quieten_transformers() -> None:
    from transformers.utils import logging

    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]


@contextmanager
def loading(kind: str, name: str) -> Iterator[None]:
    """A model that is missing, or of another kind, becomes an error of one line."""
    quieten_transformers()
    try:
        yield
    except (OSError, ValueError, ImportError, AttributeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise PwcmoeError(f"cannot load the {kind} '{name}': {cause}") from None


def weights_digest(network: "nn.Module") -> str:
    """Tells a model from another, or from a later one of the same name. Bundles store it."""
    starts = (p.detach().flatten()[:256].cpu().numpy().tobytes() for p in network.parameters())
    return hashlib.sha256(b"".join(starts)).hexdigest()
