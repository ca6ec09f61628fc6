"""An edge and a station over UDP, for a link too narrow for gRPC.

    python examples/udp.py station 9000
    python examples/udp.py edge 9000 "I'm Ana Ruiz and my card has not arrived"

A datagram is a 2-byte request number and a message: 14 bytes of scores make a 16-byte downlink.
It stays on loopback, since it has no encryption and no authentication.
"""

import secrets
import socket
import sys
import time

from pwcmoe import Classifier, Options, Station

HOST = "127.0.0.1"
TIMEOUT_S = 1.0


def station(port: int) -> None:
    model = Station()
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind((HOST, port))
        print(f"Listening on {HOST}:{udp.getsockname()[1]}", flush=True)
        while True:
            datagram, sender = udp.recvfrom(65535)
            udp.sendto(datagram[:2] + model.handle(datagram[2:]), sender)


def exchange(request: bytes, port: int) -> bytes | None:
    number, deadline_s = secrets.token_bytes(2), time.monotonic() + TIMEOUT_S
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.connect((HOST, port))
        udp.send(number + request)
        while (left_s := deadline_s - time.monotonic()) > 0:
            udp.settimeout(left_s)
            try:
                datagram = udp.recv(65535)
            except OSError:
                break
            if datagram[:2] == number:
                print(f"{2 + len(request)} bytes up, {len(datagram)} bytes down")
                return datagram[2:]
    return None


def edge(port: int, text: str) -> None:
    # By default the edge calls only in doubt. With `skip_above=1` it calls for every request.
    query = Classifier(offline=True).prepare(text, Options(max_bytes=11, skip_above=1))
    answer = query.finish(query.request and exchange(query.request, port))
    print(f"{answer.label}, answered by the {answer.answered_by}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["station", port]:
            station(int(port))
        case ["edge", port, text]:
            edge(int(port), text)
        case _:
            sys.exit(__doc__)
