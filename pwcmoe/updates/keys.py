"""Ed25519 keys and signatures, by the `cryptography` package."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pwcmoe.errors import PwcmoeError, UpdateError
from pwcmoe.outputs import check_folder
from pwcmoe.updates.header import HEADER_BYTES, SIGNED_BYTES, Header

try:
    from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import (
        Ed25519PrivateKey,
        Ed25519PublicKey,
    )
except ModuleNotFoundError:
    raise PwcmoeError("signed updates need pwcmoe-edge's 'updates' extra") from None

_MAX_PEM_BYTES = 4096


def create_key(path: Path) -> str:
    """Write a private key that only its owner can read, and give the public one."""
    key = Ed25519PrivateKey.generate()
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    check_folder(path.parent)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise PwcmoeError(f"{path} exists, and a key is never written over a file") from None
    try:
        with open(descriptor, "wb") as file:
            file.write(pem)
            file.flush()
            os.fsync(descriptor)
    except BaseException:
        path.unlink()
        raise
    return public_key(key)


def load_key(path: Path) -> Ed25519PrivateKey:
    """No message names the path, since a script may have given the key itself in its place."""
    try:
        with path.open("rb") as file:
            pem = file.read(_MAX_PEM_BYTES)
    except OSError as error:
        raise PwcmoeError(f"cannot read the file that --key names: {error.strerror}") from None
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        if isinstance(key := serialization.load_pem_private_key(pem, None), Ed25519PrivateKey):
            return key
    raise PwcmoeError(
        "--key must be an Ed25519 private key in PEM with no password, as `pwcmoe keygen` writes"
    )


def public_key(key: Ed25519PrivateKey) -> str:
    return key.public_key().public_bytes_raw().hex()


def signed(header: Header, body: bytes, key: Ed25519PrivateKey) -> bytes:
    return bytes(header) + key.sign(bytes(header)) + body


def check_signature(update: bytes, keys: Iterable[str]) -> None:
    signature, message = update[SIGNED_BYTES:HEADER_BYTES], update[:SIGNED_BYTES]
    for key in keys:
        with suppress(InvalidSignature):
            return Ed25519PublicKey.from_public_bytes(bytes.fromhex(key)).verify(signature, message)
    raise UpdateError("its signature is not from a pinned key")
