"""Progress on standard error: a bar on a terminal, a line for each tenth in a log."""

import logging
import sys
import time
from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar

from pwcmoe.display import printable

T = TypeVar("T")
log = logging.getLogger("pwcmoe")
_QUIET_S = 5


def _as_text(record: logging.LogRecord) -> bool:
    """A line can hold a label or a file's name, whichever handler shows it."""
    record.msg, record.args = printable(record.getMessage()), ()
    return True


log.addFilter(_as_text)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    total = len(items) if isinstance(items, Collection) else total
    if not log.isEnabledFor(logging.INFO) or not total:
        yield from items
    elif sys.stderr.isatty():
        from rich import progress
        from rich.console import Console
        from rich.markup import escape

        yield from progress.track(items, escape(description), total, console=Console(stderr=True))
    else:
        started = logged = time.monotonic()
        for done, item in enumerate(items, 1):
            yield item
            now = time.monotonic()
            if done * 10 // total > (done - 1) * 10 // total and now - logged > _QUIET_S:
                log.info("%s: %d%% in %.0f s", description, 100 * done // total, now - started)
                logged = now
