"""What every private run does so that its budget is spent only once."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pwcmoe.bundle.device_model import DeviceModel, is_device_model
from pwcmoe.bundle.store import Bundle
from pwcmoe.dp.journal import Journal, open_journal
from pwcmoe.dp.settings import PrivateTraining
from pwcmoe.errors import BundleError, PwcmoeError
from pwcmoe.progress import log


def check_delta(settings: PrivateTraining, units: int) -> None:
    if settings.delta >= 1 / units:
        log.warning("δ should be well under 1/%d, or one unit could be revealed outright", units)


@contextmanager
def spending(out: Path, run: str, run_in_format_1: str = "") -> Iterator[Journal]:
    # Not the usual checkpoint, which an ordinary run would write over.
    with open_journal(out.with_name(f"{out.name}.journal"), run, run_in_format_1) as journal:
        if journal.state is None:
            _refuse_second_run(out)
        yield journal


def _refuse_second_run(out: Path) -> None:
    with suppress(BundleError):
        parts = [DeviceModel(out).stored] if is_device_model(out) else Bundle(out).parts.values()
        for part in parts:
            if (guarantee := part.record.guarantee) is not None:
                raise PwcmoeError(
                    f"{out} was trained privately already (ε = {guarantee.epsilon:g}), and another "
                    "run on the same data adds its own ε; choose another --out if you accept that"
                )
