"""Beyond loopback, a link needs TLS. Nothing here opens a connection or looks a name up there."""

import socket
import ssl
import urllib.request

import grpc
import pytest

from harness.model_server import model_server
from pwcmoe import Classifier, PwcmoeError, RemoteStation, Replier, Security, Station
from pwcmoe.wire.addresses import Address
from tests.basestation.stations import start
from tests.helpers import ALL

FAR = "station.invalid:50051"
WRITER = "--language-model", "any", "--llm-url", "http://models.invalid/v1"


@pytest.fixture
def no_network(monkeypatch):
    def reached(*_, **__):
        raise AssertionError("the network was reached")

    for owner, names in [
        (socket, ["getaddrinfo", "gethostbyname"]),
        (socket.socket, ["connect", "bind"]),
        (grpc, ["insecure_channel", "secure_channel"]),
        (grpc.aio, ["server"]),
    ]:
        for name in names:
            monkeypatch.setattr(owner, name, reached)


@pytest.fixture
def nothing_is_loopback(monkeypatch):
    monkeypatch.setattr(Address, "is_loopback", False)


@pytest.mark.parametrize("host", ["localhost", "LocalHost", "127.0.0.1", "127.8.9.10", "[::1]"])
def test_loopback_needs_no_tls(no_network, host):
    assert Address.parse(f"{host}:1").is_loopback
    RemoteStation(f"{host}:1").close()


@pytest.mark.parametrize(
    "address",
    [
        *("localhost.invalid:1", "127.0.0.1.invalid:1", "a.localhost:1", "localhost@b.invalid:1"),
        *("192.0.2.1:1", "0.0.0.0:1", "[::]:1", "[2001:db8::1]:1", f"127.0.0.1:1,{FAR}"),
    ],
)
def test_nothing_else_passes_for_it(no_network, address):
    for opened in (RemoteStation, lambda a: Classifier(station=a), lambda a: Replier(station=a)):
        with pytest.raises(PwcmoeError, match=r"TLS.*--allow-plaintext"):
            opened(address)


@pytest.mark.parametrize("target", [f"dns:///{FAR}", "ipv4:127.0.0.1:1,192.0.2.1:1", "unix:/a:1"])
def test_grpcs_own_forms_are_no_way_round(no_network, target):
    with pytest.raises(PwcmoeError, match="not HOST:PORT"):
        RemoteStation(target)


@pytest.mark.parametrize(
    "arguments",
    [
        ("classify", "--station", FAR, "hello"),
        ("classify", "--station", FAR, "--token", "t", "--audio", "absent.wav"),
        ("reply", "hello", "--station", FAR),
        ("reply", "hello", *WRITER),
        ("serve", *WRITER),
        ("serve", "--metrics", "0.0.0.0:0"),
        ("serve", "--http", "[::]:0"),
        ("ui", "--station", FAR),
        ("ui", "--listen", "0.0.0.0:0"),
        ("ui", "--listen", "0.0.0.0:0", "--station", FAR, "--tls"),
    ],
    ids=" ".join,
)
def test_a_command_refuses_before_it_connects_or_listens(no_network, cli, arguments):
    run = cli(*arguments)
    assert run.is_one_line_about("TLS")
    assert ("--allow-plaintext" in run.err, run.out) == (True, "")


@pytest.mark.parametrize("command", ["sweep", "simulate"])
def test_a_dask_cluster_needs_tls_too(small_bundle, no_network, cli, command, toy_files, tmp_path):
    given = toy_files[1], "--model", small_bundle, "--out", tmp_path / "out"
    assert cli(command, *given, "--cluster", f"tcp://{FAR}").is_one_line_about("tls://")


def test_an_address_in_the_environment_is_checked_if_it_is_used(no_network, cli, monkeypatch):
    monkeypatch.setenv("PWCMOE_STATION", FAR)
    assert cli("classify", "hello").is_one_line_about("TLS")
    assert cli("classify", "hello", "--offline").status == 0


def test_tls_needs_no_flag(no_network, pki):
    for way in ({"tls": True}, {"security": Security(tls_ca=pki["ca"]["tls_cert"])}):
        RemoteStation(FAR, **way).close()


def test_the_flag_or_its_variable_allows_a_plain_link(
    small_bundle, nothing_is_loopback, cli, monkeypatch
):
    with start(Station(small_bundle), allow_plaintext=True) as server, model_server() as upstream:
        flags = "--model", small_bundle, "--station", server.address, "--send", "all"
        classify = "classify", "i lost my card", *flags
        reply = "reply", "hello", "--language-model", "any", "--llm-url", upstream.url
        for command, sign in [(classify, "with the station"), (reply, "Hello.")]:
            assert cli(*command).is_one_line_about("TLS")
            assert sign in cli(*command, "--allow-plaintext").out
        monkeypatch.setenv("PWCMOE_ALLOW_PLAINTEXT", "true")
        assert "with the station" in cli(*classify).out
        with Classifier(small_bundle, station=server.address, allow_plaintext=True) as edge:
            assert edge.classify("i lost my card", ALL).answered_by == "station"
        replier = Replier(small_bundle, station=server.address, allow_plaintext=True)
        with replier, pytest.raises(PwcmoeError, match="the station writes no replies"):
            replier.reply("i lost my card", ALL)


@pytest.mark.parametrize(("plain", "scheme"), [(False, "https"), (True, "http")])
def test_metrics_beyond_loopback_have_the_stations_tls(
    small_bundle, nothing_is_loopback, pki, plain, scheme
):
    tls = ssl.create_default_context(cafile=pki["ca"]["tls_cert"])
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
    with start(
        Station(small_bundle), security=Security(**pki["station"]), allow_plaintext=plain
    ) as server:
        page = urllib.request.build_opener(*handlers).open(f"{scheme}://{server.metrics_address}")
        assert b"pwcmoe_queue_length" in page.read()
