"""A TCP relay on loopback that counts bytes, keeps those that go up, and can stall."""

import socket
import socketserver
import threading
from contextlib import suppress


class Relay(socketserver.ThreadingTCPServer):
    """A connection that is open while `stalled` is set swallows everything from then on."""

    daemon_threads = True

    def __init__(self, target):
        host, _, port = target.rpartition(":")
        self.target, self.stalled = (host, int(port)), False
        self.bytes = {"up": 0, "down": 0}
        self.sent = bytearray()
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    dead = False

    def handle(self):
        with socket.create_connection(self.server.target) as station:
            back = (station, self.request, "down")
            threading.Thread(target=self._pump, args=back, daemon=True).start()
            self._pump(self.request, station, "up")

    def _pump(self, source, sink, direction):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            while data := source.recv(65536):
                self.dead = self.dead or self.server.stalled
                if not self.dead:
                    self.server.bytes[direction] += len(data)
                    self.server.sent.extend(data if direction == "up" else b"")
                    sink.sendall(data)
