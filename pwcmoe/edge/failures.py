"""What a station's status means for the edge."""

from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.sender import EdgeReason
from pwcmoe.errors import StationRefusedError
from pwcmoe.wire.station import Status

_FAILURES: dict[int, tuple[EdgeReason, str]] = {
    Status.DEADLINE_EXCEEDED: ("deadline", "the station did not answer in time"),
    Status.RESOURCE_EXHAUSTED: ("unavailable", "the station is overloaded"),
    Status.OUT_OF_RANGE: ("unavailable", "a message to or from the station is too large"),
    Status.UNAVAILABLE: ("unavailable", "the station cannot be reached"),
}


def explain_failure(status: int, bundle: Bundle) -> tuple[EdgeReason, str]:
    """Raises for a refusal, which trying again would not cure."""
    if status == Status.FAILED_PRECONDITION:
        raise StationRefusedError(
            f"the station does not host this model ({bundle.contract.fingerprint}); "
            "serve this bundle, or one trained with --for-devices from it"
        )
    if status in (Status.UNAUTHENTICATED, Status.PERMISSION_DENIED):
        raise StationRefusedError("the station refused this edge's token or certificate")
    return _FAILURES.get(status, ("unavailable", f"the station failed with status {status}"))
