"""A server on free ports, and ways to watch and hold it."""

import threading
import urllib.request

import grpc
from prometheus_client.parser import text_string_to_metric_families

from pwcmoe import (
    Classifier,
    Server,
    ServerOptions,
    Station,
)
from pwcmoe.wire.v1.station_pb2 import ClassifyRequest
from pwcmoe.wire.v1.station_pb2_grpc import BaseStationStub
from tests.helpers import ALL, NO_PROXY


def start(station, **options):
    return Server(station, ServerOptions(listen="127.0.0.1:0", metrics="127.0.0.1:0", **options))


def stub(server):
    return BaseStationStub(grpc.insecure_channel(server.address, NO_PROXY))


def request(model, text="i lost my card"):
    return ClassifyRequest.FromString(Classifier(model, offline=True).prepare(text, ALL).request)


def metric(server, name, **labels):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    page = direct.open(f"http://{server.metrics_address}/metrics").read().decode()
    samples = [s for family in text_string_to_metric_families(page) for s in family.samples]
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


class Held:
    """A station whose compute thread waits at a gate, so that a test can fill its queue."""

    def __init__(self, model):
        self.station = Station(model)
        self.entered, self.gate, self.batches = threading.Event(), threading.Event(), []
        hosted = self.station.models[0]
        run = hosted.run

        def held(batch):
            self.batches.append(len(batch))
            self.entered.set()
            assert self.gate.wait(20)
            return run(batch)

        hosted.run = held
