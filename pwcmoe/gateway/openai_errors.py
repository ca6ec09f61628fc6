"""An error in the form that OpenAI's clients read."""

import math
from dataclasses import dataclass
from typing import Any

from aiohttp import web

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


@dataclass(frozen=True, slots=True)
class Failure:
    status: int
    message: str
    code: str | None = None
    param: str | None = None
    type: str | None = None
    wait_s: float | None = None

    def to_json(self) -> dict[str, Any]:
        usual = "server_error" if self.status >= 500 else "invalid_request_error"
        kind = self.type or _TYPES.get(self.status, usual)
        error = {"message": self.message, "type": kind, "param": self.param, "code": self.code}
        return {"error": error}

    def response(self) -> web.Response:
        waits = self.wait_s and 0 < self.wait_s < math.inf
        headers = {"Retry-After": str(math.ceil(self.wait_s or 0))} if waits else None
        return web.json_response(self.to_json(), status=self.status, headers=headers)
