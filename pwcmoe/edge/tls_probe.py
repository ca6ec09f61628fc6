"""Tell a station that refuses this edge from one that is down.

gRPC reports both as a closed socket, and only the second may be answered by the edge alone.
"""

import socket
import ssl

from pwcmoe.wire.addresses import Address
from pwcmoe.wire.security import Security

_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


def why_refused(address: Address, security: Security, tls: bool, timeout_s: float) -> str | None:
    """None unless the station is up and speaks TLS, but will not talk to this edge."""
    try:
        context = _context(security)
        with socket.create_connection((address.host, address.port), timeout_s / 3) as plain:
            secured = context.wrap_socket(plain, server_hostname=address.host)
    except OSError:
        return None
    with secured:
        if not tls:
            return f"{address} uses TLS; give --tls or --tls-ca"
        try:
            secured.sendall(_HTTP2_PREFACE)
            if secured.recv(1):
                return None
        except TimeoutError:
            return None
        except OSError:
            pass
    return f"{address} wants a TLS certificate that its authority has signed; check --tls-cert"


def _context(security: Security) -> ssl.SSLContext:
    """A certificate names the device, so only a verified peer sees it. Nothing else is secret."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["h2"])
    if security.tls_cert is None:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context
    context.load_cert_chain(security.tls_cert, security.tls_key)
    if security.tls_ca is None:
        context.load_default_certs()
    else:
        context.load_verify_locations(security.tls_ca)
    return context
