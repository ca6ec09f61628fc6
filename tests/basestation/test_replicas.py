"""Replicas behind a name, which a DNS server of the test's own answers for. All on loopback."""

import socket
import socketserver
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from pwcmoe import Classifier, PwcmoeError, RemoteStation, Server, ServerOptions, Station
from pwcmoe.wire.v1.station_pb2 import ClassifyRequest
from tests.helpers import ALL, eventually, missing


@contextmanager
def name_server(hosts):
    """Answers every question for an IPv4 address with `hosts` as they are then."""

    def answer(request, client, _):
        data, link = request
        question = data[12 : data.index(0, 12) + 5]
        found = list(hosts) if question[-4:-2] == b"\0\1" else []
        head = data[:2] + struct.pack(">5H", 0x8580, 1, len(found), 0, 0)
        record = struct.pack(">3HIH", 0xC00C, 1, 1, 0, 4)
        link.sendto(head + question + b"".join(record + socket.inet_aton(h) for h in found), client)

    with socketserver.UDPServer(("127.0.0.1", 0), answer) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}"
        server.shutdown()


class Counting(Station):
    requests = 0

    def model_for(self, request):
        self.requests += 1
        return super().model_for(request)


def start(station, listen):
    return Server(station, ServerOptions(listen=listen, max_connection_age_s=0.3))


@pytest.mark.parametrize("stream", [False, True], ids=["unary", "stream"])
def test_a_new_replica_gets_traffic_from_a_running_edge_and_no_request_fails(
    small_bundle, stream, monkeypatch
):
    try:
        socket.create_server(("127.0.0.2", 0)).close()
    except OSError:
        missing("needs 127.0.0.2 on loopback")
    query = Classifier(small_bundle, offline=True).prepare("i lost my card", ALL)
    request, hosts = ClassifyRequest.FromString(query.request), ["127.0.0.1"]
    old, new = Counting(small_bundle), Counting(small_bundle)
    with name_server(hosts) as resolver, start(old, "127.0.0.1:0") as first:
        port = first.address.rpartition(":")[2]
        name = f"stations.test:{port}"
        monkeypatch.setattr("pwcmoe.edge.remote.target_of", lambda _: f"dns://{resolver}/{name}")
        monkeypatch.setattr("pwcmoe.edge.connection._STREAM_AGE_S", 0.1)
        remote = RemoteStation(name, stream=stream, allow_plaintext=True)
        with closing(remote), ThreadPoolExecutor(4) as pool:

            def ask():
                responses = pool.map(lambda _: remote.call(request, 20), range(100))
                assert {response.error for response in responses} == {0}
                return new.requests >= 300

            ask()
            with start(new, f"127.0.0.2:{port}"):
                hosts.append("127.0.0.2")
                eventually(ask, 30)


@pytest.mark.parametrize("age_s", [0, float("nan"), 1e7])
def test_a_connections_age_must_fit_grpcs_clock(age_s):
    with pytest.raises(PwcmoeError, match="max_connection_age_s"):
        ServerOptions(max_connection_age_s=age_s)
