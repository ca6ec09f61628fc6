"""One call to a model server: its connection, its events, and each way in which it can fail."""

import asyncio
import io
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime

import aiohttp
import httpx2
from aiohttp.http import HttpProcessingError

from pwcmoe.replies.endpoint import Endpoint
from pwcmoe.replies.faults import ModelServerError
from pwcmoe.wire.station import MAX_REPLY_S
from pwcmoe.wire.v1.station_pb2 import Fault

_DRAIN_S = 0.2
_ERROR_S = 2.0
_MAX_ERROR_BYTES = 1 << 14
_BROKEN = (aiohttp.ClientError, HttpProcessingError, OSError, ValueError)
_ERROR_FIELD = b"\nerror:"
"""llama.cpp's own, which a reader of the standard's fields would pass over."""


def session_for(endpoint: Endpoint) -> aiohttp.ClientSession:
    """For the running loop. Its owner limits the calls in hand, so this has no limit."""
    key = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        # A few compressed bytes could unpack past every limit.
        headers=key | {"Accept-Encoding": "identity", "Content-Type": "application/json"},
        auto_decompress=False,
        # A proxy would read a plain call, key and all.
        trust_env=endpoint.url.startswith("https:"),
    )


@asynccontextmanager
async def posted(
    session: aiohttp.ClientSession,
    endpoint: Endpoint,
    body: bytes,
    *,
    streamed: bool,
    limit_s: float = MAX_REPLY_S,
) -> AsyncIterator[aiohttp.ClientResponse]:
    """A response of status 200. Leaving early closes the connection, which is how a server is told
    to stop. A failure, here or while the body is read, raises `ModelServerError`."""
    timeout = aiohttp.ClientTimeout(limit_s, endpoint.timeout_s, endpoint.timeout_s)
    try:
        async with session.post(
            endpoint.url, data=io.BytesIO(body), allow_redirects=False, timeout=timeout
        ) as response:
            if response.status != 200:
                raise await _refusal(response)
            if streamed and response.content_type in ("application/json", "text/html"):
                raise ModelServerError(Fault.NOT_A_STREAM)
            yield response
            # A connection that is read to its end can carry the next call.
            await _rest(response, _DRAIN_S)
    except aiohttp.ClientSSLError:
        raise ModelServerError(Fault.TLS_FAILED) from None
    except aiohttp.ConnectionTimeoutError:
        raise ModelServerError(Fault.UNREACHABLE) from None
    except TimeoutError:
        raise ModelServerError(Fault.TIMED_OUT) from None
    except (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError, aiohttp.InvalidURL):
        raise ModelServerError(Fault.UNREACHABLE, wait_s=0) from None
    except aiohttp.ClientResponseError:
        raise ModelServerError(Fault.UNREADABLE) from None
    except _BROKEN:
        raise ModelServerError(Fault.BROKE_OFF, wait_s=0) from None


async def events_of(
    body: AsyncIterator[bytes], max_event_bytes: int, max_bytes: int
) -> AsyncIterator[str]:
    """The data of each server-sent event. httpx2 only parses them, and makes no call."""
    response = httpx2.Response(
        200,
        headers={"Content-Type": "text/event-stream"},
        content=_bounded(body, max_bytes),
        request=httpx2.Request("POST", ""),
    )
    try:
        async for event in httpx2.EventSource(response, max_event_size=max_event_bytes):
            if event.event == "error":
                raise ModelServerError(Fault.ERROR_EVENT, wait_s=0, said=event.data.encode())
            if data := event.data.strip():
                yield data
    except httpx2.SSEError:
        raise ModelServerError(Fault.TOO_LARGE) from None


async def _bounded(body: AsyncIterator[bytes], max_bytes: int) -> AsyncIterator[bytes]:
    """Up to the limit of a stream, in the standard's form."""
    total, before = 0, b"\n"
    async for received in body:
        if (total := total + len(received)) > max_bytes:
            raise ModelServerError(Fault.TOO_LARGE)
        # The field's name may have begun in the bytes before.
        joined = before + received
        yield joined.replace(_ERROR_FIELD, _ERROR_FIELD + b"\nevent: error\ndata:")[len(before) :]
        before = joined[1 - len(_ERROR_FIELD) :]
    # Some servers leave out the blank line after their last event.
    yield b"\n\n"


async def _rest(response: aiohttp.ClientResponse, wait_s: float) -> bytes:
    """As much of the body as comes soon, up to a limit."""
    data = b""
    with suppress(*_BROKEN):
        async with asyncio.timeout(wait_s):
            while more := await response.content.read(_MAX_ERROR_BYTES - len(data)):
                data += more
    return data


async def _refusal(response: aiohttp.ClientResponse) -> ModelServerError:
    status, said = response.status, await _rest(response, _ERROR_S)
    if b"insufficient_quota" in said:
        return ModelServerError(Fault.QUOTA_SPENT, said=said)
    passing = status in (408, 409, 429) or status >= 500
    wait_s = _retry_after_s(response.headers) if passing else None
    return ModelServerError(Fault.HTTP_ERROR, http_status=status, wait_s=wait_s, said=said)


def _retry_after_s(headers: Mapping[str, str]) -> float:
    """Retry-After is a number of seconds or a date (RFC 9110, section 10.2.3)."""
    given = headers.get("Retry-After", "0")
    with suppress(ValueError):
        return max(0.0, float(given))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(given).timestamp() - time.time())
    return 0.0
