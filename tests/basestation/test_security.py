import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from pwcmoe import (
    Classifier,
    PwcmoeError,
    RemoteStation,
    Security,
    Server,
    ServerOptions,
    Station,
    StationRefusedError,
)
from pwcmoe.edge.tls_probe import why_refused
from pwcmoe.wire.addresses import Address
from pwcmoe.wire.security import create_token_file
from tests.helpers import ALL


@pytest.fixture
def ask(small_bundle):
    def answered_by(station_security, edge_security, stream=False):
        options = ServerOptions(listen="127.0.0.1:0", security=station_security)
        with Server(Station(small_bundle), options) as server:
            remote = RemoteStation(server.address, security=edge_security, stream=stream)
            with closing(remote):
                edge = Classifier(small_bundle, station=remote)
                return edge.classify("i lost my card", ALL).answered_by

    return answered_by


@pytest.mark.parametrize("stream", [False, True])
def test_a_token_must_match(ask, stream):
    assert ask(Security(token="right"), Security(token="right"), stream) == "station"
    for wrong in (Security(token="wrong"), Security()):
        with pytest.raises(StationRefusedError, match="token"):
            ask(Security(token="right"), wrong, stream)


def test_tls_and_mutual_tls_work(ask, pki):
    ca = pki["ca"]["tls_cert"]
    assert ask(Security(**pki["station"]), Security(tls_ca=ca)) == "station"
    mutual = Security(**pki["station"], tls_ca=ca), Security(**pki["edge"], tls_ca=ca)
    assert ask(*mutual) == "station"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("station", "mutual", "edge"),
    [
        pytest.param(
            "stranger", False, "anonymous", id="a station that the authority did not sign"
        ),
        pytest.param(None, False, "anonymous", id="a station without TLS"),
        pytest.param("station", False, None, id="an edge without TLS"),
        pytest.param("station", True, "anonymous", id="an edge with no certificate"),
        pytest.param("station", True, "stranger", id="an edge that the authority did not sign"),
    ],
)
def test_a_wrong_certificate_is_an_error_and_not_a_quiet_fallback(
    ask, pki, station, mutual, edge, stream
):
    ca = pki["ca"]["tls_cert"]
    ends = (
        Security(**pki.get(station, {}), tls_ca=ca if mutual else None),
        Security(**pki.get(edge, {}), tls_ca=ca if edge else None),
    )
    with pytest.raises(StationRefusedError, match="TLS"):
        ask(*ends, stream)


@pytest.mark.parametrize(("peer", "shown"), [("station", True), ("stranger", False)])
def test_the_edge_shows_its_certificate_only_to_a_peer_that_it_has_verified(pki, peer, shown):
    ca = pki["ca"]["tls_cert"]
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=ca)
    context.load_cert_chain(pki[peer]["tls_cert"], pki[peer]["tls_key"])
    context.verify_mode, context.verify_flags = ssl.CERT_REQUIRED, ssl.VERIFY_DEFAULT

    def receive_certificate():
        with suppress(OSError), context.wrap_socket(listener.accept()[0], True) as secured:
            return secured.getpeercert()

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(10)
        received = pool.submit(receive_certificate)
        address = Address.parse(f"127.0.0.1:{listener.getsockname()[1]}")
        why_refused(address, Security(**pki["edge"], tls_ca=ca), True, 10)
        assert bool(received.result()) == shown


def test_a_key_that_does_not_fit_its_certificate_is_named(pki):
    with pytest.raises(PwcmoeError, match=r"edge\.key"):
        Security(tls_cert=pki["station"]["tls_cert"], tls_key=pki["edge"]["tls_key"])


def test_a_created_token_is_private_and_is_never_replaced(tmp_path):
    create_token_file(path := tmp_path / "token")
    first = path.read_text()
    create_token_file(path)
    assert len(first) > 30
    assert (path.read_text(), path.stat().st_mode & 0o077) == (first, 0)
    assert list(tmp_path.iterdir()) == [path]
