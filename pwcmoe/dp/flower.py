"""Federated training across machines. Flower carries the questions and the updates."""

import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

# Flower reports on its use to its maker unless these are set before it is imported.
os.environ.update(FLWR_TELEMETRY_ENABLED="0", FLWR_DISABLE_UPDATE_CHECK="1")

import grpc
import safetensors.torch
from flwr.client import Client, start_client
from flwr.common import Code, FitIns, FitRes, Parameters, ReconnectIns, Status
from flwr.server import SimpleClientManager
from flwr.server.client_proxy import ClientProxy
from flwr.server.superlink.fleet.grpc_bidi.grpc_server import start_grpc_server

from pwcmoe import __version__
from pwcmoe.dp.clipping import Layers
from pwcmoe.dp.population import Federation
from pwcmoe.dp.settings import RemoteDevices
from pwcmoe.dp.task import SumRequest, Units
from pwcmoe.errors import PwcmoeError
from pwcmoe.progress import log
from pwcmoe.wire.addresses import Address
from pwcmoe.wire.security import Security

SetUp = Callable[[dict[str, Any], Layers], Units]
"""Makes a device's one unit from what the trainer gave `Fleet.set_up`."""
_SET_UP_S, _ROUND_S, _GOODBYE_S = 1800, 120, 5
_MAX_MESSAGE_BYTES = 256 << 20
logging.getLogger("flwr").setLevel(logging.CRITICAL)


def _pack(tensors: Layers) -> Parameters:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    return Parameters([safetensors.torch.save(plain)], "safetensors")


def _unpack(parameters: Parameters) -> Layers:
    return safetensors.torch.load(parameters.tensors[0])


class Fleet(Federation):
    """The devices that joined first. One that leaves adds nothing more, and is not replaced: a
    device that came back under a new name could count twice in a round."""

    def __init__(self, proxies: Sequence[ClientProxy]) -> None:
        self._proxies, self.size = dict(enumerate(proxies)), len(proxies)

    def set_up(self, note: dict[str, Any], state: Layers) -> None:
        """Give every device what it needs to make its `Units`."""
        told = {"set_up": json.dumps(note | {"version": __version__})}
        self._ask(FitIns(_pack(state), dict(told)), list(self._proxies), _SET_UP_S)

    def updates(self, request: SumRequest, devices: list[int]) -> Iterable[Layers]:
        told = {"request": json.dumps([request.kind, list(request.bounds.items()), request.shapes])}
        return self._ask(FitIns(_pack(request.weights), dict(told)), devices, _ROUND_S)

    def dismiss(self) -> None:
        for proxy in self._proxies.values():
            with suppress(Exception):
                proxy.reconnect(ReconnectIns(None), _GOODBYE_S, None)

    def _ask(self, question: FitIns, devices: list[int], timeout_s: float) -> list[Layers]:
        def ask(device: int) -> Layers | None:
            try:
                return _unpack(self._proxies[device].fit(question, timeout_s, None).parameters)
            except Exception:
                del self._proxies[device]
                log.warning("a device has left; %d of %d remain", len(self._proxies), self.size)
                return None

        with ThreadPoolExecutor(64) as pool:
            answers = list(pool.map(ask, [device for device in devices if device in self._proxies]))
        if len(self._proxies) < self.size / 2:
            raise PwcmoeError("over half of the devices have left; run the same command to resume")
        return [answer for answer in answers if answer is not None]


@contextmanager
def gather(devices: RemoteDevices) -> Iterator[Fleet]:
    """Listen, print the address, and wait for the devices."""
    address, manager = Address.parse(devices.listen), SimpleClientManager()
    _, key, certificate = devices.security.pems()
    # Flower would silently share a port that is in use.
    address.check_free()
    server: Any = start_grpc_server(
        manager,
        str(address),
        max_message_length=_MAX_MESSAGE_BYTES,
        certificates=(certificate, certificate, key) if key and certificate else None,
    )
    try:
        print(f"Waiting for {devices.count} devices at {server.bound_address}", flush=True)
        while not manager.wait_for(devices.count, timeout=1):
            pass
        fleet = Fleet(list(manager.all().values())[: devices.count])
        yield fleet
        fleet.dismiss()
    finally:
        server.stop(grace=1).wait()


class _Device(Client):
    def __init__(self, set_up: SetUp) -> None:
        self._set_up, self.asked = set_up, 0

    def fit(self, ins: FitIns) -> FitRes:
        update, tensors = Layers(), _unpack(ins.parameters)
        if "set_up" in ins.config:
            note = json.loads(str(ins.config["set_up"]))
            if note["version"] != __version__:
                raise PwcmoeError(f"the trainer has pwcmoe {note['version']}; install the same")
            self._units = self._set_up(note, tensors)
        else:
            kind, bounds, shapes = json.loads(str(ins.config["request"]))
            request = SumRequest(kind, tensors, {tuple(k): bound for k, bound in bounds}, shapes)
            update = self._units.clipped(request, 0)
            self.asked += 1
        # Flower would take the number of rows here, which is private.
        return FitRes(Status(Code.OK, ""), _pack(update), 1, {})


def take_part(set_up: SetUp, trainer: str, security: Security, allow_plaintext: bool) -> int:
    """Answer the trainer until it is done. Gives the number of questions."""
    address, device = Address.parse(trainer), _Device(set_up)
    address.check_protected(bool(security.tls_ca) or allow_plaintext, "--tls-ca")
    # Otherwise http_proxy captures even loopback.
    os.environ["no_grpc_proxy"] = address.host  # noqa: SIM112
    try:
        start_client(
            server_address=str(address),
            client=device,
            grpc_max_message_length=_MAX_MESSAGE_BYTES,
            root_certificates=None
            if security.tls_ca is None
            else Path(security.tls_ca).read_bytes(),
            insecure=security.tls_ca is None,
        )
    except (grpc.RpcError, StopIteration, RuntimeError):
        raise PwcmoeError(
            f"the trainer at {address} cannot be reached, refused this device's TLS or has stopped"
        ) from None
    return device.asked
