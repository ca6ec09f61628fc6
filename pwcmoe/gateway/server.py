"""Serve routes to programs, and to no web page. It knows nothing of what the routes do."""

import asyncio
import threading
from collections.abc import Callable, Collection, Coroutine, Iterable
from contextlib import ExitStack
from http import HTTPStatus
from typing import Any, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

from pwcmoe.gateway.openai_errors import Failure
from pwcmoe.log_limit import limited_log
from pwcmoe.progress import log
from pwcmoe.wire.addresses import Address, is_own_host
from pwcmoe.wire.connections import REQUEST_S
from pwcmoe.wire.listener import Listener
from pwcmoe.wire.security import Security

MAX_CONNECTIONS = 128
# A query of 10,000 characters, each written as two escapes, with room to spare.
MAX_BODY_BYTES = 256 << 10
# Longer than clients keep a connection for reuse, so that none is closed under a request.
_IDLE_S = 4 * REQUEST_S
_OPENAI_PATHS = ("/v1/", "/chat/", "/models")
_T = TypeVar("_T")


class RefusalError(Exception):
    """A request gets this status. The message must not quote it."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class Gateway:
    """Serves on a thread of its own, from construction until `close`.

    It answers to `localhost`, an IP address, the host in `listen`, and the names in `hosts`.
    `on_close` runs on its loop, once the last request is over.
    """

    def __init__(
        self,
        routes: Iterable[web.RouteDef],
        listen: Address,
        *,
        hosts: Collection[str] = (),
        grace_s: float = 5,
        on_close: Callable[[], Coroutine[Any, Any, None]] | None = None,
    ) -> None:
        self._hosts, self._loop = (listen.host, *hosts), asyncio.new_event_loop()
        thread = threading.Thread(target=self._loop.run_forever, name="pwcmoe-gateway", daemon=True)
        thread.start()
        with ExitStack() as stack:
            stack.callback(self._loop.close)
            stack.callback(thread.join)
            stack.callback(self._loop.call_soon_threadsafe, self._loop.stop)
            stack.enter_context(limited_log())
            if on_close is not None:
                stack.callback(lambda: self._run(on_close()))
            listener = Listener(
                [web.get("/health", _health), *routes],
                most=MAX_CONNECTIONS,
                max_body_bytes=MAX_BODY_BYTES,
                idle_s=_IDLE_S,
                grace_s=grace_s,
                middlewares=[self._guarded],
            )
            self.url = self._run(listener.start(listen, Security()))
            stack.callback(lambda: self._run(listener.stop()))
            self._stack = stack.pop_all()

    def close(self) -> None:
        """Take no more requests, and finish those in hand within the grace period."""
        self._stack.close()

    def _run(self, work: Coroutine[Any, Any, _T]) -> _T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    @web.middleware
    async def _guarded(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        failure = _openai_failure if request.path.startswith(_OPENAI_PATHS) else _rasa_failure
        # A browser names the page's origin with every POST, and a program has no need to.
        if "Origin" in request.headers:
            return failure(HTTPStatus.FORBIDDEN, "a web page may not call the gateway")
        if not is_own_host(request.headers.get("Host", ""), self._hosts):
            advice = "reach the gateway as localhost or by its IP address, or give --allow-host"
            return failure(HTTPStatus.FORBIDDEN, advice)
        try:
            return await handler(request)
        except RefusalError as refusal:
            return failure(refusal.status, str(refusal))
        except web.HTTPRequestEntityTooLarge:
            status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE
            return failure(status, f"the body is over {MAX_BODY_BYTES:,} bytes")
        except web.HTTPError as error:
            calls = "POST /v1/chat/completions, GET /v1/models and POST /model/parse"
            return failure(HTTPStatus(error.status), f"the gateway has no such call, only {calls}")
        except TimeoutError:
            return failure(HTTPStatus.REQUEST_TIMEOUT, "the body did not arrive in time")
        except Exception as error:
            # Its message, or a traceback, could quote the query.
            log.error("a request to the gateway failed with %s", type(error).__name__)
            return failure(HTTPStatus.INTERNAL_SERVER_ERROR, "the gateway failed on this request")


async def _health(_: web.Request) -> web.Response:
    """The edge answers without its station, so the station is not asked."""
    return web.json_response({"status": "ok"})


def _openai_failure(status: HTTPStatus, message: str) -> web.Response:
    return Failure(status.value, message).response()


def _rasa_failure(status: HTTPStatus, message: str) -> web.Response:
    reason = status.phrase.replace(" ", "")
    body = {"status": "failure", "code": status.value, "reason": reason, "message": message}
    return web.json_response(body, status=status.value)
