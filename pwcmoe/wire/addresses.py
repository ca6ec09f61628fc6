"""HOST:PORT addresses, and the origins of web pages."""

import ipaddress
import re
import socket
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from pwcmoe.errors import PlaintextError, PwcmoeError

_ORIGIN = re.compile(r"([a-z][a-z\d+.-]*)://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?/?", re.ASCII)


def parse_origin(text: str) -> str:
    """As a browser writes it."""
    if (found := _ORIGIN.fullmatch(text.strip().lower())) is None:
        raise PwcmoeError(
            f"'{text}' is not an origin: give a scheme, an ASCII host and any port, with no path "
            "or wildcard, as in https://app.example.com"
        )
    scheme, host, port = found.groups("")
    return f"{scheme}://{host}{'' if scheme + port in ('http:80', 'https:443') else port}"


def is_own_host(header: str, names: Collection[str]) -> bool:
    """Whether a Host header is `localhost`, an IP address or one of `names`.

    Any other name could be another site's, pointed at this machine by its DNS.
    """
    try:
        name = urlsplit(f"//{header}").hostname or ""
        return name in ("localhost", *map(str.lower, names)) or bool(ipaddress.ip_address(name))
    except ValueError:
        return False


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        host, _, port = text.strip().rpartition(":")
        bracketed = host.startswith("[") and host.endswith("]")
        well_formed = host and (bracketed or not set(host) & set(":/ ,"))
        if not (well_formed and port.isascii() and port.isdigit() and int(port) < 65536):
            raise PwcmoeError(f"'{text}' is not HOST:PORT")
        return cls(host.strip("[]"), int(port))

    @property
    def is_loopback(self) -> bool:
        """By its spelling alone. What DNS says of a name can change before the next connection."""
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"

    @property
    def family(self) -> socket.AddressFamily:
        return socket.AF_INET6 if ":" in self.host else socket.AF_INET

    def check_protected(self, protected: bool, for_tls: str) -> None:
        """Beyond loopback a link needs TLS, or its owner's word that it may go without.

        `for_tls` is what the user would give to have TLS.
        """
        if not (protected or self.is_loopback):
            raise PlaintextError(
                f"{self} is not loopback, so it needs TLS: give {for_tls}, "
                "or --allow-plaintext on a network that you trust"
            )

    def check_free(self) -> None:
        """gRPC does not say why it cannot listen, so the address is tried first."""
        self.listen().close()

    def listen(self, backlog: int | None = None) -> socket.socket:
        try:
            return socket.create_server((self.host, self.port), family=self.family, backlog=backlog)
        except OSError as error:
            cause = str(error.strerror).partition(" (while")[0]
            raise PwcmoeError(f"cannot listen on {self}: {cause}") from None

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
