"""Download an update. A request holds nothing but the settings: not even the device's serial."""

import ssl
import time
from urllib.parse import urlsplit

import httpx2

from pwcmoe.errors import UpdateError
from pwcmoe.updates.header import HEADER_BYTES, file_name
from pwcmoe.updates.settings import Updates
from pwcmoe.wire.security import Security

_SILENT_S = 30
_WHY = {
    **dict.fromkeys((301, 302, 303, 307, 308), "a redirect, which is not followed"),
    401: "the token is missing or wrong",
    404: "nothing is published there for this channel",
    409: "the station does not host the new edge's bundle",
}


def fetch(updates: Updates, most_bytes: int) -> bytes:
    """The file's start, of at most that many bytes."""
    if updates.url is None:
        raise UpdateError("there is no url to fetch it from")
    url = urlsplit(updates.url)
    url = url._replace(path=f"{url.path.rstrip('/')}/{file_name(updates.channel, 'python')}")
    file = updates.token_file
    token = None if file is None else file.read_text("utf-8-sig", "replace").strip()
    security = Security(
        token=token, tls_cert=updates.tls_cert, tls_key=updates.tls_key, tls_ca=updates.tls_ca
    )
    # A few compressed bytes could unpack past the limit.
    headers = {"Accept-Encoding": "identity", "Cache-Control": "no-cache", "User-Agent": "pwcmoe"}
    if most_bytes == HEADER_BYTES:
        headers["Range"] = f"bytes=0-{HEADER_BYTES - 1}"
    if security.authorization:
        headers["Authorization"] = security.authorization
    data, deadline_s = bytearray(), time.monotonic() + updates.timeout_s
    secure, failed = url.scheme == "https", f"cannot fetch it from {url.netloc}"
    try:
        with httpx2.stream(
            "GET",
            url.geturl(),
            headers=headers,
            timeout=min(_SILENT_S, updates.timeout_s),
            verify=_tls(security),
            # A proxy would read a plain call, token and all.
            trust_env=secure,
        ) as response:
            if (status := response.status_code) not in (200, 206):
                why = f", {_WHY[status]}" if status in _WHY else ""
                raise UpdateError(f"{failed}: status {status}{why}")
            for chunk in response.iter_raw():
                data += chunk
                if len(data) >= most_bytes:
                    break
                if time.monotonic() > deadline_s:
                    raise UpdateError(f"{failed}: it took over {updates.timeout_s:g} s")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        # With some of it here, its checks will say where it was cut.
        if not data:
            raise UpdateError(f"{failed}: {error or type(error).__name__}") from None
    return bytes(data[:most_bytes])


def _tls(security: Security) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=security.tls_ca)
    if security.tls_cert is not None:
        context.load_cert_chain(security.tls_cert, security.tls_key)
    return context
