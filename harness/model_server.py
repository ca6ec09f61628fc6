"""A mock of an OpenAI-compatible server on loopback.

`python -m harness.model_server FIRST_S REST_S` serves replies whose first piece and whose end
come after these waits.
"""

import asyncio
import json
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field

from aiohttp import web

DONE = b"data: [DONE]\n\n"
_ENVELOPE = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "mock"}
CUT = object()
"""A step that drops the connection."""


def event(text=None, finish=None):
    chunk = {"choices": [{"index": 0, "delta": {"content": text}, "finish_reason": finish}]}
    return f"data: {json.dumps(chunk)}\n\n".encode()


def says(*pieces, finish="stop"):
    return [*map(event, pieces), event(finish=finish), DONE]


def refuses(status, headers=None, **error):
    return [lambda: web.json_response({"error": error}, status=status, headers=headers)]


def answers(message, size=3):
    """A script for one message, whole or in chunks of `size` characters, as the call asks."""

    def steps(body):
        own = message(body) if callable(message) else message
        finish = "tool_calls" if "tool_calls" in own else "stop"
        if not body.get("stream"):
            choice = {"index": 0, "message": {"role": "assistant"} | own, "finish_reason": finish}
            return [lambda: web.json_response(_ENVELOPE | {"choices": [choice]})]
        deltas = [{"role": "assistant"}]
        for name, text in own.items():
            deltas += [{name: piece} for piece in _cut(text, size)] if isinstance(text, str) else []
        for i, call in enumerate(own.get("tool_calls", ())):
            pieces = [{"arguments": piece} for piece in _cut(call["function"]["arguments"], size)]
            calls = [call | {"function": call["function"] | {"arguments": ""}}]
            calls += [{"function": piece} for piece in pieces]
            deltas += [{"tool_calls": [each | {"index": i}]} for each in calls]
        return [b"".join(map(chunk, deltas)), chunk({}, finish), DONE]

    return steps


def echoes(size=3):
    return answers(lambda body: {"content": body["messages"][-1]["content"]}, size)


def chunk(delta, finish=None, index=0):
    choice = {"index": index, "delta": delta, "finish_reason": finish}
    document = _ENVELOPE | {"object": "chat.completion.chunk", "choices": [choice]}
    return f"data: {json.dumps(document)}\n\n".encode()


def _cut(text, size):
    return [text[i : i + size] for i in range(0, len(text), size)]


@dataclass
class Call:
    headers: dict
    data: bytes
    peer: tuple
    at_s: float = field(default_factory=time.monotonic)
    left: bool = False
    """The caller closed the connection before the end."""

    @property
    def body(self):
        return json.loads(self.data)


class Mock:
    """Each call plays the next script, and the last one repeats. A script's steps are bytes to
    send, seconds to wait, CUT, or a function that gives the whole response. A script may also be a
    function from the call's body to its steps."""

    def __init__(self):
        self.url = None
        self.plays(says("Hello."))

    def plays(self, *scripts):
        self._scripts, self.calls = list(scripts), []

    async def handle(self, request):
        peer = request.transport.get_extra_info("peername")
        self.calls.append(call := Call(dict(request.headers), await request.read(), peer))
        script = self._scripts.pop(0) if len(self._scripts) > 1 else self._scripts[0]
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        try:
            for step in script(call.body) if callable(script) else script:
                if callable(step):
                    return step()
                if step is CUT:
                    request.transport.close()
                elif isinstance(step, bytes):
                    await response.prepare(request)
                    await response.write(step)
                else:
                    await asyncio.sleep(step)
        except asyncio.CancelledError:
            call.left = True
            raise
        except ConnectionResetError:
            call.left = True
        return response


@contextmanager
def model_server():
    async def start():
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=512).start()

    mock, loop, app = Mock(), asyncio.new_event_loop(), web.Application(client_max_size=1 << 24)
    app.router.add_post("/v1/chat/completions", mock.handle)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
    (thread := threading.Thread(target=loop.run_forever, daemon=True)).start()
    try:
        asyncio.run_coroutine_threadsafe(start(), loop).result()
        mock.url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
        yield mock
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


if __name__ == "__main__":
    first_s, rest_s = map(float, sys.argv[1:])
    with model_server() as server:
        words = [step for _ in range(10) for step in (rest_s / 10, event(" word"))]
        server.plays([first_s, event("A"), *words, *says()])
        print("Listening on", server.url, flush=True)
        time.sleep(600)
