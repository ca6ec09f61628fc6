"""A LoRaWAN cell in SimPy. No one schedules the uplink, and a lost frame is not sent again."""

import random
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import simpy

from pwcmoe.channel.cell import CellSettings, Exchange, Offer, arrivals, device_link
from pwcmoe.channel.links import LinkFactory, ModelledLink
from pwcmoe.channel.lorawan import Device, Frame, Gateway, Loss
from pwcmoe.channel.profile import LinkProfile
from pwcmoe.channel.regions import LEAST_SNR_DB, DataRate

_NO_LIMIT = 1 << 62
_Process = Generator[Any, Any, Loss | None]


@dataclass(slots=True)
class LorawanExchange(Exchange):
    asked_s: float = 0.0
    rate: DataRate | None = None
    loss: Loss | None = None
    frames: list[Frame] = field(default_factory=list)
    """All that went on the air for it, both ways."""


def simulate_lorawan(
    profile: LinkProfile,
    settings: CellSettings,
    offer: Callable[[int, int], Offer],
    *,
    seed: int,
    make_link: LinkFactory = ModelledLink,
) -> list[LorawanExchange]:
    """`offer` takes a query's number and its budget in bytes. An offer past the budget, which no
    edge makes, is split over frames."""
    env, gateway, settings = simpy.Environment(), Gateway(profile), settings.on(profile)
    station = simpy.Resource(env, settings.station_workers)
    exchanges: list[LorawanExchange] = []

    @cache
    def device_of(number: int) -> tuple[Device, simpy.Resource]:
        link = device_link(profile, settings, make_link, seed, number)
        return Device(profile, link, random.Random(f"{seed} hops {number}")), simpy.Resource(env)

    def ask(exchange: LorawanExchange) -> Generator[Any, Any, None]:
        device, radio = device_of(exchange.device)
        snr_db = device.measured_snr_db(env.now)
        exchange.rate = profile.data_rate(snr_db)
        exchange.budget_bytes = profile.budget_bytes(snr_db, settings.deadline_ms)
        wanted = offer(exchange.query, exchange.budget_bytes)
        if exchange.rate is None:
            by_law = profile.lorawan.dwell_s and snr_db >= LEAST_SNR_DB
            exchange.loss = "dwell_time" if by_law else "out_of_reach"
        elif not wanted.uplink_bytes:
            in_time = offer(exchange.query, profile.budget_bytes(snr_db)).uplink_bytes
            exchange.loss = "late" if in_time else "too_large"
        else:
            yield env.timeout(profile.setup_ms / 1000)
            with radio.request() as turn:
                yield turn
                exchange.loss = yield from call(device, exchange, exchange.rate, wanted)
            if not exchange.loss:
                exchange.outcome, exchange.latency_s = "station", env.now - exchange.asked_s
                exchange.downlink_bytes = wanted.downlink_bytes
            elif exchange.attempts:
                exchange.outcome, exchange.latency_s = "deadline", settings.deadline_ms / 1000

    def call(device: Device, exchange: LorawanExchange, rate: DataRate, wanted: Offer) -> _Process:
        deadline_s = exchange.asked_s + settings.deadline_ms / 1000
        room = profile.room_bytes(rate)
        for sent in range(0, wanted.uplink_bytes, room):
            if exchange.frames:
                exchange.listening_s += device.listen(exchange.frames[-1], None)
            payload_bytes = min(room, wanted.uplink_bytes - sent)
            latest_s = deadline_s - profile.round_trip_s(rate, payload_bytes)
            uplink = device.send(env.now, rate, payload_bytes + profile.framing_bytes, latest_s)
            if isinstance(uplink, str):
                return uplink
            yield from carry(device, exchange, uplink)
            exchange.uplink_bytes += payload_bytes
        uplink = exchange.frames[-1]
        answer: Frame | Loss | None = next((f.loss for f in exchange.frames if f.loss), None)
        if answer is None:
            with station.request() as turn:
                yield turn
                exchange.station_wait_s = env.now - uplink.end_s
                if env.now < deadline_s:
                    yield env.timeout(settings.station_ms / 1000)
            answer = gateway.answer(device, uplink, wanted.downlink_bytes, env.now, deadline_s)
        exchange.listening_s += device.listen(uplink, None if isinstance(answer, str) else answer)
        if isinstance(answer, str):
            return answer
        exchange.frames.append(answer)
        yield env.timeout(answer.end_s - env.now)
        return answer.loss

    def carry(device: Device, exchange: LorawanExchange, uplink: Frame) -> _Process:
        yield env.timeout(uplink.start_s - env.now)
        device.transmit(uplink)
        gateway.begin(uplink)
        yield env.timeout(uplink.airtime_s)
        gateway.end(uplink)
        exchange.frames.append(uplink)
        exchange.attempts += 1
        exchange.on_air_bytes += uplink.frame_bytes
        exchange.airtime_s += uplink.airtime_s
        return uplink.loss

    def asking() -> Generator[Any, Any, None]:
        for query, (gap_s, device) in enumerate(arrivals(settings, seed)):
            yield env.timeout(gap_s)
            exchanges.append(LorawanExchange(device, query, 0, asked_s=env.now))
            # A device that has nothing to send on any link does not measure this one.
            if offer(query, _NO_LIMIT).uplink_bytes:
                env.process(ask(exchanges[-1]))

    env.process(asking())
    env.run()
    return exchanges
