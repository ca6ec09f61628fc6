"""Where a device's updates come from, and whose it believes."""

import os
import re
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from pwcmoe.errors import PwcmoeError
from pwcmoe.settings import Settings, read_toml
from pwcmoe.updates.header import MAX_SERIAL, check_channel
from pwcmoe.wire.addresses import Address


class Updates(Settings):
    """docs/updates.md describes each key."""

    version: Annotated[int, Field(ge=1, le=1)] = 1
    url: str | None = Field(None, repr=False)
    channel: str
    keys: Annotated[tuple[str, ...], Field(min_length=1)]
    every_s: Annotated[float, Field(ge=0.1, le=4e6)] | None = None
    timeout_s: Annotated[float, Field(gt=0, le=86_400)] = 300
    shipped_serial: Annotated[int, Field(ge=0, le=MAX_SERIAL)] = 0
    folder: Path | None = None
    token_file: Path | None = None
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    allow_plaintext: bool = False

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Its paths count from the file's own folder."""
        given, here = cls.parse(read_toml(path), str(path)), Path(path).absolute().parent
        paths = {k: here / v.expanduser() for k, v in given if isinstance(v, Path)}
        return given.model_copy(update=paths)

    @property
    def kept_in(self) -> Path:
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        return self.folder or state / "pwcmoe/updates"

    def check_protected(self) -> None:
        if self.url is not None:
            url = urlsplit(self.url)
            Address(url.hostname or "", url.port or 80).check_protected(
                url.scheme == "https" or self.allow_plaintext, "an https:// url for updates"
            )

    @field_validator("url")
    @classmethod
    def _is_a_url(cls, text: str | None) -> str | None:
        if text is not None:
            url = urlsplit(text := text.strip())
            if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
                raise ValueError("give the published folder's http:// or https:// URL")
            if "@" in url.netloc:
                raise ValueError("it cannot hold a password; use token_file")
        return text

    @field_validator("channel")
    @classmethod
    def _is_a_channel(cls, channel: str) -> str:
        try:
            return check_channel(channel)
        except PwcmoeError as error:
            raise ValueError(str(error)) from None

    @field_validator("keys")
    @classmethod
    def _are_keys(cls, keys: tuple[str, ...]) -> tuple[str, ...]:
        keys = tuple(key.strip().lower() for key in keys)
        # Anyone can sign for a point of small order, and a placeholder of zeros is one.
        if not all(re.fullmatch("[0-9a-f]{64}", key) and len(set(key)) > 4 for key in keys):
            raise ValueError("a public key is the 64 hex digits that `pwcmoe keygen` prints")
        return keys


def load_updates(updates: str | Path | Updates, allow_plaintext: bool = False) -> Updates:
    found = updates if isinstance(updates, Updates) else Updates.load(updates)
    return found.model_copy(update={"allow_plaintext": True}) if allow_plaintext else found
