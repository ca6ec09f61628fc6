"""Serve the page, and only to itself: no other web origin may call the edge."""

import json
import socket
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any

from pwcmoe.errors import PwcmoeError
from pwcmoe.log_limit import limited_log
from pwcmoe.progress import log
from pwcmoe.ui.session import ChatPrompt, LinkChoice, Question, Session
from pwcmoe.wire.addresses import Address, is_own_host
from pwcmoe.wire.connections import BACKLOG, REQUEST_S, Connections

_MAX_BODY_BYTES = 2 << 20
_MAX_CONNECTIONS = 64
_SCRIPTS = ("page", "link", "result", "history", "chat", "shared")
_FILES = {
    "/": ("index.html", "text/html"),
    **{f"/{name}.js": (f"{name}.js", "text/javascript") for name in _SCRIPTS},
    "/page.css": ("page.css", "text/css"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class PageServer(ThreadingHTTPServer):
    """Serves on a thread of its own, from construction until `close`."""

    request_queue_size = BACKLOG

    def __init__(self, session: Session, listen: Address) -> None:
        self.session, self.wanted = session, listen
        self.connections = Connections(_MAX_CONNECTIONS)
        self.address_family = self.wanted.family
        try:
            super().__init__((self.wanted.host, self.wanted.port), _Handler)
        except OSError as error:
            raise PwcmoeError(f"cannot listen on {listen}: {error.strerror}") from None
        self.address = str(Address(self.wanted.host, self.server_port))
        threading.Thread(target=self.serve_forever, name="pwcmoe-page", daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def serve_forever(self, poll_interval: float = 0.5) -> None:
        with limited_log():
            super().serve_forever(poll_interval)

    def verify_request(self, request: object, client_address: object) -> bool:
        return isinstance(request, socket.socket) and self.connections.admit(request)

    def service_actions(self) -> None:
        self.connections.cut_overdue()

    def handle_error(self, request: object, client_address: object) -> None:
        # A traceback could quote the query.
        if not isinstance(error := sys.exception(), OSError):
            log.error("a request to the page failed with %s", type(error).__name__)


class _Handler(BaseHTTPRequestHandler):
    server: PageServer

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if not self._is_own_host():
            self._fail(HTTPStatus.FORBIDDEN, "open the page as localhost or by its IP address")
        elif path == "/api/setup":
            self._json(HTTPStatus.OK, self.server.session.setup())
        elif path in _FILES:
            name, kind = _FILES[path]
            self._send(HTTPStatus.OK, files(__package__).joinpath(name).read_bytes(), kind)
        else:
            self._fail(HTTPStatus.NOT_FOUND, "no such page")

    def do_POST(self) -> None:
        length, host = self.headers.get("Content-Length", ""), self.headers.get("Host")
        # Another origin cannot post JSON without asking first, and is never told yes.
        is_json = self.headers.get_content_type() == "application/json"
        own_origin = self.headers.get("Origin") in (None, f"http://{host}", f"https://{host}")
        if not (self._is_own_host() and own_origin and is_json):
            self._fail(HTTPStatus.FORBIDDEN, "only the page itself may call the edge")
        elif not (length.isdecimal() and len(length) < 10 and int(length) <= _MAX_BODY_BYTES):
            self._fail(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "the query is too long")
        else:
            self._call(self.rfile.read(int(length)))

    def log_message(self, format: str, *args: Any) -> None:
        """An address could hold a query, so nothing is logged."""

    def _call(self, body: bytes) -> None:
        session = self.server.session
        self.server.connections.work_for(self.connection)
        try:
            values = json.loads(body)
        except (ValueError, RecursionError):
            self._fail(HTTPStatus.BAD_REQUEST, "the request is not JSON")
            return
        try:
            if self.path == "/api/link":
                self._json(HTTPStatus.OK, session.state(LinkChoice.parse(values, "request")))
            elif self.path == "/api/classify":
                self._json(HTTPStatus.OK, session.classify(Question.parse(values, "request")))
            elif self.path == "/api/reply":
                self._json(HTTPStatus.OK, session.reply(Question.parse(values, "request")))
            elif self.path == "/api/chat":
                self._json(HTTPStatus.OK, session.chat(ChatPrompt.parse(values, "request")))
            else:
                self._fail(HTTPStatus.NOT_FOUND, "no such call")
        except PwcmoeError as error:
            self._fail(HTTPStatus.BAD_REQUEST, str(error))
        except Exception:
            # With no response, the page would say that this program has stopped.
            self._fail(HTTPStatus.INTERNAL_SERVER_ERROR, "this page's program failed on that")
            raise

    def _is_own_host(self) -> bool:
        return is_own_host(self.headers.get("Host", ""), [self.server.wanted.host])

    def _fail(self, status: HTTPStatus, message: str) -> None:
        self._json(status, {"error": message})

    def _json(self, status: HTTPStatus, value: object) -> None:
        self._send(status, json.dumps(value).encode(), "application/json")

    def _send(self, status: HTTPStatus, body: bytes, kind: str) -> None:
        self.server.connections.wait_for(self.connection, REQUEST_S)
        self.send_response(status)
        own = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (_HEADERS | own).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
