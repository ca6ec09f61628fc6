"""Whatever goes wrong with a chat completion, as one of OpenAI's errors."""

from contextlib import suppress

from pwcmoe.errors import DetectorError, QueryError, StationRefusedError
from pwcmoe.gateway.openai_errors import Failure
from pwcmoe.progress import log
from pwcmoe.replies.completions import Json, decoded
from pwcmoe.replies.faults import ModelServerError, describe
from pwcmoe.wire.chat_fields import FieldError
from pwcmoe.wire.station import RequestError, Status
from pwcmoe.wire.v1.station_pb2 import Fault

EXPECTED = (QueryError, RequestError, StationRefusedError)
_FAULTS: dict[int, int] = {Fault.TIMED_OUT: 504, Fault.QUOTA_SPENT: 429}
_TOKEN = 502, "the station refused the gateway's token or certificate"
# `{}` is what the station said.
_STATION: dict[int, tuple[int, str]] = {
    Status.INVALID_ARGUMENT: (400, "the station refused the request: {}"),
    Status.DEADLINE_EXCEEDED: (504, "the station did not answer in time"),
    Status.RESOURCE_EXHAUSTED: (429, "the station is overloaded: {}"),
    Status.FAILED_PRECONDITION: (404, "{}"),
    Status.OUT_OF_RANGE: (413, "the request is too large for the station"),
    Status.UNIMPLEMENTED: (501, "the station serves no chat completions: {}"),
    Status.UNAVAILABLE: (502, "the station cannot be reached, or its connection broke"),
    Status.UNAUTHENTICATED: _TOKEN,
    Status.PERMISSION_DENIED: _TOKEN,
}


def failure_of(error: Exception, owner: str) -> Failure:
    """For one of `EXPECTED`. What only the gateway's owner can mend is logged."""
    if isinstance(error, FieldError):
        status = 413 if error.code == "request_too_large" else 400
        return Failure(status, str(error), error.code, error.path or None)
    if isinstance(error, ModelServerError):
        return _of_model_server(error, owner)
    if isinstance(error, RequestError):
        status, message = _STATION.get(error.status, (502, "the station failed: {}"))
        log.error("%s", message.format("see its answer"))
        return Failure(status, message.format(error), "station_error")
    if isinstance(error, DetectorError | StationRefusedError):
        log.error("%s", error)
        return Failure(503 if isinstance(error, DetectorError) else 502, str(error))
    return Failure(400, str(error))


def _of_model_server(error: ModelServerError, owner: str) -> Failure:
    """The server's own words may quote the request, so they go to the client and to no log."""
    log.error("%s", message := describe(error.fault, error.http_status, owner))
    said: Json = {}
    with suppress(ModelServerError):
        said = {name: str(value) for name, value in decoded(error.said).items()}
    if "message" in said:
        message = f"{message}. It said: {said['message']}"
    status = error.http_status if 400 <= error.http_status < 600 else _FAULTS.get(error.fault, 502)
    known = error.fault in Fault.values()
    code = said.get("code") or (f"upstream_{Fault.Name(error.fault).lower()}" if known else None)
    return Failure(status, message, code, said.get("param"), said.get("type"), error.wait_s)
