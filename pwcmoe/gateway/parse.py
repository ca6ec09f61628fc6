"""`POST /model/parse`, as Rasa's server answers it."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from http import HTTPStatus
from typing import Any, NamedTuple

from aiohttp import web
from pydantic import BaseModel, ValidationError

from pwcmoe.edge.answer import Answer
from pwcmoe.edge.options import Options
from pwcmoe.errors import DetectorError, PwcmoeError, StationRefusedError, describe
from pwcmoe.gateway import rasa
from pwcmoe.gateway.server import MAX_CONNECTIONS, RefusalError
from pwcmoe.progress import log
from pwcmoe.wire.connections import REQUEST_S
from pwcmoe.wire.listener import read_whole


class _Body(BaseModel):
    """Rasa also sends `message_id` and `token`, which are not read."""

    text: str
    expect: str | None = None
    now: str | None = None


class Parser(NamedTuple):
    classify: Callable[[str, Options], Answer]
    options: Options
    """They must name the `unsure_below` that holds."""


class ParseRoute:
    """`parser` is asked once for each request, since an update may replace it."""

    def __init__(self, parser: Callable[[], Parser]) -> None:
        self._parser = parser
        # One for each connection, so that a silent station delays no query past its deadline.
        self._threads = ThreadPoolExecutor(MAX_CONNECTIONS, "pwcmoe-parse")
        self.routes = [web.post("/model/parse", self._handle)]

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    async def _handle(self, request: web.Request) -> web.Response:
        if "emulation_mode" in request.query:
            raise RefusalError(HTTPStatus.BAD_REQUEST, "the gateway emulates no other service")
        body = await read_whole(request, REQUEST_S)
        parsed = await asyncio.get_running_loop().run_in_executor(self._threads, self._parse, body)
        return web.json_response(parsed)

    def _parse(self, body: bytes) -> dict[str, Any]:
        classify, options = self._parser()
        text, options = self._read(body, options)
        if (own := rasa.without_a_model(text)) is not None:
            return own
        try:
            answer = classify(text, options)
        except (DetectorError, StationRefusedError) as error:
            # Only whoever runs the gateway can mend these.
            log.error("%s", error)
            raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from None
        except PwcmoeError as error:
            raise RefusalError(HTTPStatus.BAD_REQUEST, str(error)) from None
        if answer.edge_detail:
            log.warning("the edge answered alone: %s", answer.edge_detail)
        return rasa.parse_result(text, answer, options.unsure_below or 0.0)

    def _read(self, body: bytes, options: Options) -> tuple[str, Options]:
        """Whatever its content type, since Rasa's own examples give none."""
        try:
            asked = _Body.model_validate(json.loads(body))
        except ValidationError as error:
            raise RefusalError(HTTPStatus.BAD_REQUEST, describe(error)) from None
        except (ValueError, RecursionError):
            raise RefusalError(HTTPStatus.BAD_REQUEST, "the body is not JSON") from None
        if asked.expect is None and asked.now is None:
            return asked.text, options
        try:
            now = options.now if asked.now is None else datetime.fromisoformat(asked.now)
        except ValueError:
            advice = "now must be a time such as 2026-03-11T10:00:00+00:00"
            raise RefusalError(HTTPStatus.BAD_REQUEST, advice) from None
        return asked.text, replace(options, expect=asked.expect, now=now)
