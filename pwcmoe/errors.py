"""The errors that a caller can act on. No message holds the text of a query."""

from pydantic import ValidationError


class PwcmoeError(Exception):
    """A mistake in a file, a setting or a query, described in one line."""


class BundleError(PwcmoeError):
    """A bundle is missing, damaged or of an unknown format."""


class QueryError(PwcmoeError):
    """One query cannot be handled, and nothing was sent for it."""


class DetectorError(QueryError):
    """A detector is missing or failed, so nothing was sent."""


class StationRefusedError(PwcmoeError):
    """The station refuses the edge's model or credential. Trying again will not help."""


class UpdateError(PwcmoeError):
    """An update could not be fetched, or was refused. The edge that was running goes on."""


class PlaintextError(PwcmoeError):
    """A link beyond loopback would have no TLS, so it was not opened."""


def describe(error: ValidationError) -> str:
    """Name each bad key of a validation error, on one line and without echoing values."""
    problems = []
    for item in error.errors():
        key = ".".join(str(part) for part in item["loc"])
        if item["type"] == "extra_forbidden":
            problems.append(f"unknown key '{key}'")
        else:
            message = item["msg"].removeprefix("Value error, ")
            problems.append(f"{key}: {message}" if key else message)
    return "; ".join(problems)
