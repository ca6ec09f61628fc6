"""Where an OpenAI-compatible server is, and its key."""

from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

from pwcmoe.errors import PwcmoeError
from pwcmoe.wire.addresses import Address

_PATH = "/chat/completions"


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: str = field(repr=False)
    key: str = field(repr=False)
    timeout_s: float
    """How long the server may be silent."""

    @classmethod
    def parse(cls, url: str, key: str | None, timeout_s: float, allow_plaintext: bool) -> Self:
        check_access(key, timeout_s)
        parts = urlsplit(url := _completions_url(url))
        Address(parts.hostname or "", parts.port or 80).check_protected(
            parts.scheme == "https" or allow_plaintext, "an https:// --llm-url"
        )
        return cls(url, (key or "").strip(), timeout_s)


def check_access(key: str | None, timeout_s: float) -> None:
    if not 0 < timeout_s <= 600:
        raise PwcmoeError("llm_timeout_s must be above 0 and at most 600")
    if key is not None and not (key.isascii() and key.strip().isprintable()):
        raise PwcmoeError("the model server's key must be one line of printable ASCII")


def _completions_url(given: str) -> str:
    """A server's URL may be given with or without its path. No message quotes it, since it may
    hold a key."""
    try:
        url = urlsplit(given.strip())
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise PwcmoeError("--llm-url must be a URL, such as http://127.0.0.1:8000/v1")
    if "@" in url.netloc:
        raise PwcmoeError("--llm-url cannot hold a password; use --llm-key-file")
    return url._replace(path=(url.path.rstrip("/").removesuffix(_PATH) or "/v1") + _PATH).geturl()
