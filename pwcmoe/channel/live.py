"""The link model in real time, for a live edge."""

import random
import threading
import time

import simpy

from pwcmoe.channel.links import LinkFactory, ModelledLink
from pwcmoe.channel.lorawan import Device, Frame, Gateway
from pwcmoe.channel.profile import LinkProfile
from pwcmoe.channel.radio import Radio
from pwcmoe.channel.regions import LORAWAN_HEADER_BYTES


class LiveLink:
    """A simulated radio on the wall clock: it sets each budget, and delays or loses messages.

    On LoRaWAN it is a gateway's only device, so nothing collides.
    """

    def __init__(
        self, profile: LinkProfile, *, seed: int = 0, make_link: LinkFactory = ModelledLink
    ) -> None:
        self.profile = profile
        link = make_link(profile, lambda _: profile.distance_m, random.Random(seed))
        self._radio = (
            Device(profile, link, random.Random(seed)) if profile.region else Radio(profile, link)
        )
        self._gateway = Gateway(profile)
        self._thread = threading.local()
        self._started_s = time.monotonic()
        self._lock = threading.RLock()

    def measured_snr_db(self) -> float:
        with self._lock:
            return self._radio.measured_snr_db(self._now_s())

    def silent_s(self) -> float:
        """How long the duty cycle, or a receive window still to come, holds back the next frame."""
        with self._lock:
            if not isinstance(device := self._radio, Device):
                return 0.0
            rate = self.profile.data_rate(self.measured_snr_db()) or self.profile.data_rates[0]
            longest_s = rate.airtime_s(rate.max_payload_bytes + LORAWAN_HEADER_BYTES)
            return max(max(device.free_s(longest_s), device.idle_s) - self._now_s(), 0.0)

    def budget_bytes(self, deadline_ms: float) -> int:
        """The payload that a query asked now may send."""
        left_ms = deadline_ms - 1000 * self.silent_s()
        return self.profile.budget_bytes(self.measured_snr_db(), left_ms)

    def delay_s(self, payload_bytes: int, within_s: float, *, downlink: bool) -> float | None:
        """How long a message sent now takes, retries included, or None if it is not in time.

        A downlink answers the last uplink of its thread.
        """
        now_s = self._now_s()
        start_s = now_s + (0 if downlink else self.profile.setup_ms / 1000)
        with self._lock:
            if isinstance(self._radio, Device):
                carry = self._answer if downlink else self._send
                frame = carry(self._radio, payload_bytes, start_s, now_s + within_s)
                return None if frame is None or frame.loss else frame.end_s - now_s
            env = simpy.Environment(start_s)
            transfer = self._radio.transfer(env, payload_bytes, now_s + within_s, downlink=downlink)
            result = env.run(env.process(transfer))
        return env.now - now_s if result and result.delivered else None

    def _send(self, device: Device, size: int, now_s: float, deadline_s: float) -> Frame | None:
        profile = self.profile
        frame_bytes = size + profile.framing_bytes
        # The budget was set a moment ago. If the signal has fallen since, the frame keeps its size.
        chosen = profile.data_rate(device.measured_snr_db(now_s)) or profile.data_rates[0]
        for rate in profile.data_rates[profile.data_rates.index(chosen) :]:
            if size <= profile.room_bytes(rate):
                frame = device.send(
                    now_s, rate, frame_bytes, deadline_s - rate.airtime_s(frame_bytes)
                )
                if isinstance(frame, str):
                    break
                device.transmit(frame)
                self._thread.uplink = frame
                return frame
        return None

    def _answer(self, device: Device, size: int, now_s: float, deadline_s: float) -> Frame | None:
        frame = self._gateway.answer(device, self._thread.uplink, size, now_s, deadline_s)
        if isinstance(frame, str):
            return None
        device.listen(self._thread.uplink, frame)
        return frame

    def _now_s(self) -> float:
        return time.monotonic() - self._started_s
