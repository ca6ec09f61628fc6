"""The signed start of an update. docs/updates.md describes it, and `native/c/update` reads it."""

import hashlib
import re
import struct
from dataclasses import dataclass
from typing import Self

from pwcmoe.errors import PwcmoeError, UpdateError

MAGIC, VERSION = b"PWCU", 1
TARGETS = {"python": 1, "model": 2}
"""The body is a zip of a bundle's contract and edge, or the `model.bin` of the C and web edges."""
CHANNEL = "[a-z0-9][a-z0-9_-]{0,38}"
MAX_SERIAL = 2**32 - 1
MAX_BODY_BYTES = 64 << 20
_LAYOUT = struct.Struct("<4s5I40s64s")
SIGNED_BYTES = _LAYOUT.size
HEADER_BYTES = SIGNED_BYTES + 64


@dataclass(frozen=True, slots=True)
class Header:
    """It holds the body's digest, so a device can judge an update before it fetches the rest."""

    target: int
    serial: int
    body_bytes: int
    fingerprint: int
    channel: str
    sha512: bytes

    @classmethod
    def of(cls, body: bytes, target: str, channel: str, serial: int, fingerprint: int) -> Self:
        if len(body) > MAX_BODY_BYTES:
            raise PwcmoeError(f"the edge is over the {MAX_BODY_BYTES >> 20} MiB of an update")
        digest = hashlib.sha512(body).digest()
        return cls(TARGETS[target], serial, len(body), fingerprint, channel, digest)

    @classmethod
    def parse(cls, update: bytes) -> Self:
        """Nothing in it can be believed until its signature has been checked."""
        if not MAGIC.startswith(update[:4]):
            raise UpdateError("it is not a pwcmoe update")
        if len(update) < HEADER_BYTES:
            raise UpdateError(f"it was cut short, after {len(update)} bytes")
        _, version, target, serial, size, fingerprint, name, digest = _LAYOUT.unpack_from(update)
        if version != VERSION:
            raise UpdateError(f"it has format {version}, which this version lacks; upgrade pwcmoe")
        return cls(target, serial, size, fingerprint, name.rstrip(b"\0").decode("latin-1"), digest)

    def __bytes__(self) -> bytes:
        numbers = VERSION, self.target, self.serial, self.body_bytes, self.fingerprint
        return _LAYOUT.pack(MAGIC, *numbers, self.channel.encode(), self.sha512)

    def body(self, update: bytes) -> bytes:
        body, whole = update[HEADER_BYTES:], HEADER_BYTES + self.body_bytes
        if len(update) < whole:
            raise UpdateError(f"it was cut short, after {len(update):,} of {whole:,} bytes")
        if len(update) > whole:
            raise UpdateError(f"it is longer than the {whole:,} bytes that were signed")
        if hashlib.sha512(body).digest() != self.sha512:
            raise UpdateError("its content does not match its signature")
        return body


def check_channel(channel: str) -> str:
    if not re.fullmatch(CHANNEL, channel):
        raise PwcmoeError("a channel's name is up to 39 of a-z, 0-9, - and _, such as shop-app")
    return channel


def file_name(channel: str, target: str) -> str:
    return f"{channel}.{target}.update"
