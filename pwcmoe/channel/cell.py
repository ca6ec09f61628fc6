"""A whole cell in SimPy: devices, a shared uplink, a queue at the station, and the downlink."""

import random
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import simpy
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from pwcmoe.channel.links import Link, LinkFactory, ModelledLink, wander
from pwcmoe.channel.profile import LinkProfile
from pwcmoe.channel.radio import Radio
from pwcmoe.channel.schedulers import Medium, RoundRobin, Scheduler
from pwcmoe.settings import Settings

MAX_DEVICES = 100_000


class CellSettings(Settings):
    devices: Annotated[int, Field(ge=1, le=MAX_DEVICES)] = 100
    queries: Annotated[int, Field(ge=1, le=10_000_000)] = 10_000
    query_interval_s: PositiveFloat = 30
    """The mean time between one device's queries."""
    deadline_ms: Annotated[float, Field(gt=0, le=3_600_000)] = 2000
    """Left out, it is the link's own."""
    station_workers: PositiveInt = 1
    station_ms: NonNegativeFloat = 2
    roaming: bool = True
    """Devices move all over the cell. Otherwise they circle at the profile's distance."""

    def on(self, profile: LinkProfile) -> Self:
        if "deadline_ms" in self.model_fields_set:
            return self
        return self.model_copy(update={"deadline_ms": profile.deadline_ms})


@dataclass(frozen=True, slots=True)
class Offer:
    """What an edge wants to send for a query. The cell sees no more of the model than this."""

    uplink_bytes: int
    downlink_bytes: int
    doubt: int


@dataclass(slots=True)
class Exchange:
    device: int
    query: int
    budget_bytes: int
    outcome: Literal["station", "unsent", "deadline"] = "unsent"
    latency_s: float = 0.0
    uplink_bytes: int = 0
    downlink_bytes: int = 0
    attempts: int = 0
    on_air_bytes: int = 0
    airtime_s: float = 0.0
    listening_s: float = 0.0
    station_wait_s: float = 0.0


def device_link(
    profile: LinkProfile, settings: CellSettings, make_link: LinkFactory, seed: int, device: int
) -> Link:
    rng = random.Random(f"{seed} device {device}")
    distance_m = wander(profile, rng) if settings.roaming else lambda _: profile.distance_m
    return make_link(profile, distance_m, rng)


def arrivals(settings: CellSettings, seed: int) -> Iterator[tuple[float, int]]:
    """The time since the last query, and the device that asks."""
    # The devices' Poisson streams add up to one, in which each query picks its device.
    rng, rate = random.Random(f"{seed} arrivals"), settings.devices / settings.query_interval_s
    for _ in range(settings.queries):
        yield rng.expovariate(rate), rng.randrange(settings.devices)


def simulate_cell(
    profile: LinkProfile,
    settings: CellSettings,
    offer: Callable[[int, int], Offer],
    *,
    seed: int,
    scheduler: Scheduler | None = None,
    make_link: LinkFactory = ModelledLink,
) -> list[Exchange]:
    """`offer` takes a query's number and its budget in bytes."""
    env, settings = simpy.Environment(), settings.on(profile)
    uplink = Medium(env, profile.channels, scheduler or RoundRobin())
    downlink = Medium(env, profile.channels, RoundRobin())
    station = simpy.Resource(env, settings.station_workers)
    exchanges: list[Exchange] = []

    def radio(device: int) -> Radio:
        return Radio(profile, device_link(profile, settings, make_link, seed, device), device)

    def serve(radio: Radio, exchange: Exchange, offer: Offer) -> Generator[Any, Any, None]:
        asked_s = env.now
        deadline_s = asked_s + settings.deadline_ms / 1000
        exchange.outcome, exchange.latency_s = "deadline", settings.deadline_ms / 1000
        yield env.timeout(profile.setup_ms / 1000)
        up = yield from radio.transfer(
            env, offer.uplink_bytes, deadline_s, medium=uplink, doubt=offer.doubt
        )
        exchange.attempts, exchange.airtime_s = up.attempts, up.airtime_s
        exchange.uplink_bytes = offer.uplink_bytes if up.attempts else 0
        exchange.on_air_bytes = up.attempts * (offer.uplink_bytes + profile.framing_bytes)
        if not up.delivered:
            return
        arrived_s = env.now
        with station.request() as turn:
            yield turn
            exchange.station_wait_s = env.now - arrived_s
            if env.now >= deadline_s:
                return
            yield env.timeout(settings.station_ms / 1000)
        down = yield from radio.transfer(
            env, offer.downlink_bytes, deadline_s, downlink=True, medium=downlink
        )
        exchange.listening_s = down.airtime_s
        if down.delivered:
            exchange.outcome, exchange.latency_s = "station", env.now - asked_s
            exchange.downlink_bytes = offer.downlink_bytes

    def asking() -> Generator[Any, Any, None]:
        radios = [radio(device) for device in range(settings.devices)]
        for query, (gap_s, device) in enumerate(arrivals(settings, seed)):
            yield env.timeout(gap_s)
            budget_bytes = radios[device].budget_bytes(env.now, settings.deadline_ms)
            exchanges.append(Exchange(device, query, budget_bytes))
            if (wanted := offer(query, budget_bytes)).uplink_bytes:
                env.process(serve(radios[device], exchanges[-1], wanted))

    env.process(asking())
    env.run()
    return exchanges
