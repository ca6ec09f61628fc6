"""The ways in which a model server fails, in the same words for a station's log and an edge."""

from pwcmoe.wire.station import RequestError, Status
from pwcmoe.wire.v1.station_pb2 import Fault

_CHECK_URL = "check {owner}'s --llm-url and --language-model"
_FAULTS: dict[int, str] = {
    Fault.UNREACHABLE: "cannot be reached",
    Fault.TLS_FAILED: "failed the TLS handshake; check its certificate and {owner}'s --llm-url",
    Fault.TIMED_OUT: "did not answer in time",
    Fault.QUOTA_SPENT: "says that the quota is spent",
    Fault.NOT_A_STREAM: f"did not stream; {_CHECK_URL}",
    Fault.ERROR_EVENT: "reported an error in its stream",
    Fault.BROKE_OFF: "broke off",
    Fault.UNREADABLE: "sent something that cannot be read",
    Fault.TOO_LARGE: "sent an event or a stream that is too large",
    Fault.EMPTY: "sent an empty reply",
    Fault.TOKENS_SPENT: "spent all of its tokens on reasoning, and wrote no reply",
    Fault.FILTERED: "stopped the reply with its content filter",
}
_STATUSES = {
    401: "check the key in {owner}'s --llm-key-file or PWCMOE_LLM_KEY",
    403: "check that {owner}'s key may use this model",
    404: _CHECK_URL,
    429: "it is overloaded, or its rate limit is reached",
    503: "it is overloaded, or not ready",
}
_CLASSES = {
    3: "no redirect is followed, so give {owner}'s --llm-url the new address",
    4: "it refused the request",
    5: "it failed, and its own log may say why",
}


def describe(fault: int, http_status: int = 0, owner: str = "the station") -> str:
    """`owner` is the program that called the server."""
    if fault != Fault.HTTP_ERROR:
        return f"the model server {_FAULTS.get(fault, 'failed').format(owner=owner)}"
    meaning = _STATUSES.get(http_status) or _CLASSES.get(http_status // 100, _CHECK_URL)
    return f"the model server answered {http_status}; {meaning.format(owner=owner)}"


class ModelServerError(RequestError):
    """Its text is ours alone. What the server `said` may quote the request or the key, so it is
    never logged."""

    def __init__(
        self, fault: Fault, *, http_status: int = 0, wait_s: float | None = None, said: bytes = b""
    ) -> None:
        if fault == Fault.TIMED_OUT:
            status = Status.DEADLINE_EXCEEDED
        elif fault == Fault.QUOTA_SPENT or http_status == 429 or wait_s:
            status = Status.RESOURCE_EXHAUSTED
        else:
            # Passing 401 on would have the edge blame its own token.
            status = Status.INTERNAL if wait_s is None else Status.UNAVAILABLE
        super().__init__(status, describe(fault, http_status))
        self.fault, self.http_status, self.said = fault, http_status, said
        self.wait_s = wait_s
        """How long to wait before the same request is tried again, or None if that is no use."""
