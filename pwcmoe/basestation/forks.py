"""Refuse to fork while a server runs.

gRPC's asyncio server keeps a thread inside gRPC, which then skips half of its fork handlers. About
one child in four crashes within milliseconds, whatever it does, so the child is too late to check.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from pwcmoe.errors import PwcmoeError

_holders: set[object] = set()


@contextmanager
def no_forks() -> Iterator[None]:
    _watch()
    _holders.add(holder := object())
    try:
        yield
    finally:
        _holders.remove(holder)


@cache
def _watch() -> None:
    # Unlike a hook of `os.register_at_fork`, an audit hook can stop the call.
    sys.addaudithook(_refuse)


def _refuse(event: str, _: object) -> None:
    if _holders and event in ("os.fork", "os.forkpty"):
        raise PwcmoeError(
            "a process cannot fork while it runs a Server; fork before it starts or after it "
            "stops, or start workers with the 'spawn' method"
        )
