"""One gRPC channel to a station or its replicas."""

import json
import socket
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future

import grpc

from pwcmoe.edge.stream import Stream
from pwcmoe.errors import PwcmoeError
from pwcmoe.wire.addresses import Address
from pwcmoe.wire.security import Security
from pwcmoe.wire.station import SERVICE
from pwcmoe.wire.v1.station_pb2 import ClassifyRequest, ClassifyResponse
from pwcmoe.wire.v1.station_pb2_grpc import BaseStationStub

# A stream stays with one replica. Only its sender can end it with no request on the way.
_STREAM_AGE_S = 10.0
_SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "healthCheckConfig": {"serviceName": SERVICE},
    # A call that a dying replica drops goes once more, to another.
    "methodConfig": [
        {
            "name": [{"service": SERVICE, "method": "Classify"}],
            "retryPolicy": {
                "maxAttempts": 2,
                "initialBackoff": "0.02s",
                "maxBackoff": "0.02s",
                "backoffMultiplier": 1,
                "retryableStatusCodes": ["UNAVAILABLE"],
            },
        }
    ],
}
_OPTIONS = (
    ("grpc.service_config", json.dumps(_SERVICE_CONFIG)),
    ("grpc.service_config_disable_resolution", 1),
    # Otherwise http_proxy captures even loopback, and channels share their back-off.
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.dns_min_time_between_resolutions_ms", 2000),
    ("grpc.max_receive_message_length", 1 << 16),
    ("grpc.http2.bdp_probe", 0),
)


class Connection:
    def __init__(self, target: str, authority: str, security: Security, tls: bool) -> None:
        self.opened_s = time.monotonic()
        self.calls = 0
        """How many calls are using it. Its owner counts them."""
        options = [*_OPTIONS, ("grpc.default_authority", authority)]
        if tls:
            credentials = grpc.ssl_channel_credentials(*security.pems())
            self._channel = grpc.secure_channel(target, credentials, options)
        else:
            self._channel = grpc.insecure_channel(target, options)
        self.stub = BaseStationStub(self._channel)  # type: ignore[no-untyped-call]
        self.check_health: grpc.UnaryUnaryMultiCallable[bytes, bytes]
        self.check_health = self._channel.unary_unary("/grpc.health.v1.Health/Check")
        token = security.authorization
        self.metadata = () if token is None else (("authorization", token),)
        self._stream: Stream | None = None
        self._lock = threading.Lock()

    def send_on_stream(self, request: ClassifyRequest) -> Future[ClassifyResponse]:
        with self._lock:
            if self._stream and time.monotonic() - self._stream.opened_s > _STREAM_AGE_S:
                self._stream.finish()
                self._stream = None
            if self._stream is None or self._stream.ended:
                self._stream = Stream(self.stub.ClassifyStream, self.metadata)
            return self._stream.send(request)

    def close(self) -> None:
        if self._stream is not None:
            self._stream.close()
        self._channel.close()


def target_of(addresses: Sequence[Address]) -> str:
    """One name is left to gRPC's resolver. It takes several only as IP addresses of one family."""
    if len(addresses) == 1:
        return f"dns:///{addresses[0]}"
    for scheme, family in (("ipv4", socket.AF_INET), ("ipv6", socket.AF_INET6)):
        try:
            found = [socket.getaddrinfo(a.host, a.port, family)[0][4] for a in addresses]
        except OSError:
            continue
        return f"{scheme}:" + ",".join(str(Address(str(f[0]), int(f[1]))) for f in found)
    listed = ", ".join(map(str, addresses))
    raise PwcmoeError(f"cannot resolve {listed} to IP addresses of one family")
