"""Join a station to the HTTP integration of ChirpStack 4, a LoRaWAN network server.

Each uplink on one port is a compact frame. It goes to the station's `POST /v1/frame`, and the
answer into the device's queue, through chirpstack-rest-api. docs/wire-format.md has the steps.

CHIRPSTACK_SECRET      what the integration sends as `Authorization: Bearer SECRET`
CHIRPSTACK_API_TOKEN   an API key of the devices' tenant
PWCMOE_TOKEN           the station's token, if it has one
"""

import argparse
import asyncio
import base64
import hmac
import ipaddress
import json
import logging
import os
import re
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from aiohttp import ClientError, ClientSession, ClientTimeout, web

MAX_EVENT_BYTES = 256 << 10
"""An event has an entry for each gateway that heard the uplink."""
MAX_ANSWER_BYTES = 51
TIMEOUT_S = 5
WORTH_A_DOWNLINK = (200, 412)
"""An answer, or the news that the station lacks this contract. After any other failure the device
answers alone, told or not, and a gateway's time on air is scarce."""


class Bridge:
    def __init__(self, flags: argparse.Namespace, session: ClientSession) -> None:
        self.flags, self.session = flags, session

    async def event(self, request: web.Request) -> web.Response:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(given, f"Bearer {self.flags.secret}".encode()):
            raise refusal(web.HTTPUnauthorized, "an event lacks the shared secret")
        if request.query.get("event") != "up":
            return web.Response(status=204)
        expires = datetime.now(UTC) + timedelta(seconds=self.flags.expires_s)
        try:
            # The JSON form of a Protobuf message may leave out a field that is zero or empty.
            event = json.loads(await asyncio.wait_for(request.read(), TIMEOUT_S))
            if event.get("fPort") != self.flags.f_port or not event.get("data"):
                return web.Response(status=204)
            frame = base64.b64decode(event["data"], validate=True)
            device = re.fullmatch("[0-9a-fA-F]{16}", event["deviceInfo"]["devEui"])[0]
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError, TimeoutError):
            cause = "an event is not an uplink in JSON; check the integration's payload encoding"
            raise refusal(web.HTTPBadRequest, cause) from None
        await self.enqueue(device, await self.ask(frame), expires)
        return web.Response(status=204)

    async def ask(self, frame: bytes) -> bytes:
        url, token = f"{self.flags.station}/v1/frame", self.flags.station_token
        status, answer = await self.post("the station", url, token, data=frame)
        if status not in WORTH_A_DOWNLINK or not 0 < len(answer) <= MAX_ANSWER_BYTES:
            raise refusal(web.HTTPBadGateway, f"the station gave no answer, with status {status}")
        return answer

    async def enqueue(self, device: str, answer: bytes, expires: datetime) -> None:
        # An answer that missed its window must not take the next one's. To flush the queue would
        # do that too, but it would lose the downlinks of other programs.
        item = {
            "fPort": self.flags.f_port,
            "data": base64.b64encode(answer).decode(),
            "expiresAt": expires.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        url, token = f"{self.flags.api}/api/devices/{device}/queue", self.flags.api_token
        status, _ = await self.post("ChirpStack's API", url, token, json={"queueItem": item})
        if status != 200:
            raise refusal(web.HTTPBadGateway, f"ChirpStack queued nothing, with status {status}")

    async def post(self, name: str, url: str, token: str, **body: object) -> tuple[int, bytes]:
        """The status, and enough of the body to tell whether it is too long for an answer."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            async with self.session.post(
                url, headers=headers, allow_redirects=False, **body
            ) as got:
                try:
                    return got.status, await got.content.readexactly(MAX_ANSWER_BYTES + 1)
                except asyncio.IncompleteReadError as whole:
                    return got.status, whole.partial
        except (ClientError, TimeoutError) as error:
            cause = f"{name} cannot be reached ({type(error).__name__})"
            raise refusal(web.HTTPBadGateway, cause) from None


def refusal(kind: type[web.HTTPException], cause: str) -> web.HTTPException:
    """No cause holds a payload, a secret or a device's name."""
    print(cause, file=sys.stderr, flush=True)
    return kind(text=cause)


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def read_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="where ChirpStack posts its events (%(default)s)")
    add("--port", type=int, default=8095, help="and its port (%(default)s)")
    add("--station", default="http://127.0.0.1:8081", help="of pwcmoe serve --http (%(default)s)")
    add("--api", default="http://127.0.0.1:8090", help="of chirpstack-rest-api (%(default)s)")
    add("--f-port", type=int, default=10, help="the LoRaWAN port of frames (%(default)s)")
    add("--expires-s", type=float, default=2, help="an answer's life in the queue (%(default)s)")
    add("--allow-plaintext", action="store_true", help="beyond loopback, on a network you trust")
    flags = parser.parse_args()
    flags.station, flags.api = flags.station.rstrip("/"), flags.api.rstrip("/")
    flags.secret, flags.api_token, flags.station_token = (
        os.environ.get(name, "").strip()
        for name in ("CHIRPSTACK_SECRET", "CHIRPSTACK_API_TOKEN", "PWCMOE_TOKEN")
    )
    if not (flags.secret and flags.api_token):
        parser.error("set CHIRPSTACK_SECRET and CHIRPSTACK_API_TOKEN")
    if not (1 <= flags.f_port <= 223 and 0 < flags.expires_s <= 86_400):
        parser.error("--f-port is from 1 to 223, and --expires-s is above 0 and at most a day")
    urls = [urlsplit(url) for url in (flags.station, flags.api)]
    if not all(url.scheme in ("http", "https") and url.hostname for url in urls):
        parser.error("--station and --api start with http:// or https://, and name a host")
    for host in (flags.host, *(url.hostname for url in urls if url.scheme == "http")):
        if not (is_loopback(host) or flags.allow_plaintext):
            parser.error(f"{host} is not loopback, so it needs TLS or --allow-plaintext")
    return flags


async def serve(flags: argparse.Namespace) -> None:
    async with ClientSession(timeout=ClientTimeout(total=TIMEOUT_S)) as session:
        app = web.Application(client_max_size=MAX_EVENT_BYTES)
        app.router.add_post("/", Bridge(flags, session).event)
        # aiohttp would log each malformed request with its bytes.
        silent = logging.Logger("http", logging.CRITICAL)
        runner = web.AppRunner(app, access_log=None, logger=silent, auto_decompress=False)
        await runner.setup()
        try:
            await web.TCPSite(runner, flags.host, flags.port).start()
            print(f"Listening on {flags.host}:{runner.addresses[0][1]}", flush=True)
            await asyncio.Event().wait()
        except (OSError, OverflowError) as error:
            sys.exit(f"cannot listen: {error}")
        finally:
            await runner.cleanup()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(serve(read_flags()))
