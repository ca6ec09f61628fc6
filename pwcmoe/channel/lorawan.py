"""A class A device and a half-duplex gateway: when each may send, and what the other hears."""

import math
import random
from collections import defaultdict, deque
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from pwcmoe.channel.links import Link
from pwcmoe.channel.profile import LinkProfile
from pwcmoe.channel.regions import (
    LORAWAN_HEADER_BYTES,
    PREAMBLE_SYMBOLS,
    UPLINK_HZ,
    Channel,
    DataRate,
    Window,
)

Loss = Literal[
    "out_of_reach",
    "dwell_time",
    "too_large",
    "device_duty_cycle",
    "faded",
    "collision",
    "gateway_sending",
    "gateway_busy",
    "gateway_duty_cycle",
    "late",
]
"""Why a call got no answer."""

_HOUR_S = 3600
_MEASUREMENTS = 4
_DEMODULATORS = 8
_CAPTURE_DB = 6
# How far a frame may lie under those of other spreading factors: the strictest entry of each row
# of Goursaud's matrix, as ns-3's lorawan module has it.
_REJECTION_DB = {7: 16, 8: 20, 9: 23, 10: 26, 11: 29, 12: 36}


@dataclass(slots=True, eq=False)
class Frame:
    channel: Channel
    rate: DataRate
    frame_bytes: int
    start_s: float
    end_s: float
    downlink: bool = False
    snr_db: float = 0.0
    loss: Loss | None = None

    @property
    def airtime_s(self) -> float:
        return self.end_s - self.start_s

    def overlaps(self, other: "Frame") -> bool:
        return self.start_s < other.end_s and other.start_s < self.end_s


class DutyCycle:
    """One transmitter's use of the bands. After a frame it rests in proportion, as LoRaWAN 1.0.2
    has it, and no hour holds more than its share, as EN 300 220 has it."""

    def __init__(self) -> None:
        self._sent: dict[str, deque[Frame]] = defaultdict(deque)
        self._used_s: dict[str, float] = defaultdict(float)

    def free_s(self, channel: Channel, airtime_s: float) -> float:
        """When a frame this long may start."""
        if not (sent := self._sent[channel.band]):
            return -math.inf
        free_s = sent[-1].start_s + sent[-1].airtime_s / channel.duty_cycle
        excess_s = self._used_s[channel.band] + airtime_s - _HOUR_S * channel.duty_cycle
        for frame in sent:
            if excess_s <= 0:
                break
            free_s, excess_s = max(free_s, frame.end_s + _HOUR_S), excess_s - frame.airtime_s
        return free_s

    def spend(self, frame: Frame) -> None:
        if frame.channel.duty_cycle < 1:
            sent = self._sent[band := frame.channel.band]
            sent.append(frame)
            self._used_s[band] += frame.airtime_s
            while sent[0].end_s + _HOUR_S <= frame.start_s:
                self._used_s[band] -= sent.popleft().airtime_s


class Device:
    def __init__(self, profile: LinkProfile, link: Link, rng: random.Random) -> None:
        self._profile, self._link, self._rng = profile, link, rng
        self._channels = profile.lorawan.channels[: profile.channels]
        self._duty = DutyCycle()
        self._last: Frame | None = None
        self.idle_s = -math.inf
        """When the receive windows of its last uplink close."""

    def measured_snr_db(self, time_s: float) -> float:
        """The mean of the last few measurements, since a data rate does not follow each fade."""
        every_s = self._profile.report_interval_ms / 1000
        last_s = time_s - time_s % every_s
        times_s = (max(last_s - n * every_s, 0) for n in reversed(range(_MEASUREMENTS)))
        return fmean(map(self._link.snr_db, times_s))

    def free_s(self, airtime_s: float) -> float:
        """When the duty cycle next allows a frame this long."""
        return min(self._duty.free_s(channel, airtime_s) for channel in self._channels)

    def send(self, now_s: float, rate: DataRate, frame_bytes: int, latest_s: float) -> Frame | Loss:
        """The next uplink, on any channel that is free first, if it can start by `latest_s`."""
        airtime_s, now_s = rate.airtime_s(frame_bytes), max(now_s, self.idle_s)
        if now_s > latest_s:
            return "late"
        if (start_s := max(now_s, self.free_s(airtime_s))) > latest_s:
            return "device_duty_cycle"
        free = [each for each in self._channels if self._duty.free_s(each, airtime_s) <= start_s]
        frame = Frame(self._rng.choice(free), rate, frame_bytes, start_s, start_s + airtime_s)
        self._duty.spend(frame)
        self._last = frame
        self.listen(frame, None)
        return frame

    def transmit(self, frame: Frame, gain_db: float = 0.0) -> None:
        """Put a frame through this device's link, either way."""
        noise_db = 10 * math.log10(frame.rate.bandwidth_hz / UPLINK_HZ)
        frame.snr_db = self._link.snr_db((frame.start_s + frame.end_s) / 2) + gain_db - noise_db
        if frame.snr_db < frame.rate.least_snr_db:
            frame.loss = "faded"

    def listen(self, uplink: Frame, answer: Frame | None) -> float:
        """The seconds with the receiver on. An empty window lasts as long as a preamble."""
        listening_s = closes_s = 0.0
        for window in self._profile.lorawan.windows(uplink.channel, uplink.rate):
            opens_s = uplink.end_s + window.delay_s
            if answer is not None and answer.start_s == opens_s and not answer.loss:
                listening_s, closes_s = listening_s + answer.airtime_s, answer.end_s
                break
            empty_s = PREAMBLE_SYMBOLS * window.rate.symbol_s
            listening_s, closes_s = listening_s + empty_s, opens_s + empty_s
        if uplink is self._last:
            self.idle_s = closes_s
        return listening_s


class Gateway:
    """Tell it of each uplink when it begins and when it ends, in the order of time."""

    def __init__(self, profile: LinkProfile) -> None:
        self._profile, self._duty = profile, DutyCycle()
        self._on_air: dict[Channel, dict[Frame, list[Frame]]] = defaultdict(dict)
        """Each uplink, with those that have overlapped it on its channel."""
        self._demodulating: set[Frame] = set()
        self._answers: list[Frame] = []

    def begin(self, uplink: Frame) -> None:
        others = self._on_air[uplink.channel]
        for overlapping in others.values():
            overlapping.append(uplink)
        others[uplink] = list(others)
        if not uplink.loss and len(self._demodulating) < _DEMODULATORS:
            self._demodulating.add(uplink)

    def end(self, uplink: Frame) -> None:
        """Sets the frame's `loss`, to the first cause that would have lost it by itself."""
        overlapping = self._on_air[uplink.channel].pop(uplink)
        if not uplink.loss:
            if overlapping and not (self._profile.capture and _captures(uplink, overlapping)):
                uplink.loss = "collision"
            elif any(map(uplink.overlaps, self._answers)):
                uplink.loss = "gateway_sending"
            elif uplink not in self._demodulating:
                uplink.loss = "gateway_busy"
        self._demodulating.discard(uplink)

    def answer(
        self, device: Device, uplink: Frame, payload_bytes: int, ready_s: float, deadline_s: float
    ) -> Frame | Loss:
        """In the first window that can take it. The frame may yet fade on its way."""
        # No uplink is so long that it could still overlap what is forgotten here.
        self._answers = [each for each in self._answers if each.end_s > uplink.end_s - 10]
        refusals = list[Loss]()
        for window in self._profile.lorawan.windows(uplink.channel, uplink.rate):
            frame = _in_window(window, uplink, payload_bytes)
            if payload_bytes > window.rate.max_payload_bytes:
                refusals.append("too_large")
            elif frame.start_s < ready_s or frame.end_s > deadline_s:
                refusals.append("late")
            elif self._duty.free_s(frame.channel, frame.airtime_s) > frame.start_s:
                refusals.append("gateway_duty_cycle")
            elif any(map(frame.overlaps, self._answers)):
                refusals.append("gateway_busy")
            else:
                self._duty.spend(frame)
                self._answers.append(frame)
                device.transmit(frame, self._profile.downlink_gain_db + window.gain_db)
                return frame
        return "gateway_duty_cycle" if "gateway_duty_cycle" in refusals else refusals[-1]


def _in_window(window: Window, uplink: Frame, payload_bytes: int) -> Frame:
    frame_bytes, start_s = payload_bytes + LORAWAN_HEADER_BYTES, uplink.end_s + window.delay_s
    end_s = start_s + window.rate.airtime_s(frame_bytes, downlink=True)
    return Frame(window.channel, window.rate, frame_bytes, start_s, end_s, downlink=True)


def _captures(frame: Frame, others: list[Frame]) -> bool:
    """Whether it stands out from the sum of those of its own spreading factor, and of the rest."""
    factor, alike, unlike = frame.rate.spreading_factor, 0.0, 0.0
    for other in others:
        power = 10 ** (min(other.snr_db - frame.snr_db, 100) / 10)
        if other.rate.spreading_factor == factor:
            alike += power
        else:
            unlike += power
    return alike <= 10 ** (-_CAPTURE_DB / 10) and unlike <= 10 ** (_REJECTION_DB[factor] / 10)
